#!/usr/bin/env bash
# The tests that need a GPU, on a build that may have been made elsewhere: run.sh BUILD_DIRECTORY
set -uo pipefail
build=$(realpath "$1") tests=$(dirname "$(dirname "$(realpath "$0")")") scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
export LD_LIBRARY_PATH=$build/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} NVIDIA_TF32_OVERRIDE=0 SHIM_LOG=off
programs=$build/tests/programs/bin

# expect TEXT COMMAND...: it must succeed and print the text.
expect() {
    local output
    if output=$("${@:2}" 2>&1) && [[ $output == *"$1"* ]]; then
        echo "ok      ${*:2}"
    else
        printf 'FAILED  %s\n%s\n' "${*:2}" "$(tail -n 8 <<<"$output")"
        touch "$scratch/failed"
    fi
}

export SHIM_BACKEND=gpu
expect '"backend": "gpu", "passed": true' "$build/bin/shimprobe" selftest --json
expect 'total 1503507' "$programs/kernels"
expect 'total 1503507' "$programs/kernels_rdc"
expect 'status 0, version 10020, there and back, properties agree' "$build/bin/shimprobe" run -- "$programs/cuda10"

# Broken files under SHIM_CUDA_PATH send just these libraries to the CPU.
touch "$scratch"/lib{cublas.so.13,cudnn.so.9}
mixed=(env SHIM_BACKEND=auto SHIM_CUDA_PATH="$scratch")
expect '"backend": "mixed", "passed": true' "${mixed[@]}" "$build/bin/shimprobe" selftest --json

for recording in "$tests"/conformance/*/*.txt; do
    program=$build/conformance/conformance_$(basename "$recording" .txt)
    [[ -x $program ]] || continue
    expect '' "$program" "$recording" &
    # Not cuRAND's, which captures a stream: mixed refuses that.
    case $recording in */blas/* | */dnn/*) expect '' "${mixed[@]}" "$program" "$recording" & ;; esac
    while (($(jobs -r | wc -l) >= $(nproc))); do wait -n; done
done
wait
[[ ! -e $scratch/failed ]]
