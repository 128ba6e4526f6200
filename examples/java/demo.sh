#!/usr/bin/env bash
# A JNI library built for CUDA 11 fails to load, then works under shimprobe run, then works relinked.
# Usage: demo.sh PREFIX CUDA_11_HEADERS    After tools/test: demo.sh build .deps/include/cuda-11.8
set -euo pipefail
prefix=$(realpath "$1") headers=$(realpath "$2") here=$(dirname "$(realpath "$0")")
jdk=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
javac -d . "$here/Gpu.java"
compile() { cc -shared -fPIC "$here/gpu.c" "$@" -I"$headers" -I"$jdk/include" -I"$jdk/include/linux" -o libgpu.so; }
program=(java -Djava.library.path=. -cp . Gpu)

# The drop-ins have NVIDIA's names, so they can stand in at link time for the CUDA 11 of the author's machine.
compile -L"$prefix/lib/cudashim/drop-in" -l:libcudart.so.11.0 -l:libcublas.so.11
echo "== As it was shipped"
"${program[@]}" 2>&1 | sed -n 1p || true

echo "== Under shimprobe run"
"$prefix/bin/shimprobe" run -- "${program[@]}"

echo "== Relinked"
read -ra shim <<<"$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs cudashim)"
compile "${shim[@]}"
"${program[@]}"
