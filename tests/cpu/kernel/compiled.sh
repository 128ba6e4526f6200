#!/bin/sh
# compiled.sh MOST_REFUSED COMMAND...
# Runs a test with its kernels compiled. It fails unless some were, if LLVM failed on one, or if the compiler
# left more than MOST_REFUSED to the interpreter.
most_refused=$1
shift
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
SHIM_BACKEND=cpu SHIM_KERNELS=${SHIM_KERNELS:-compile} SHIM_LOG=info SHIM_CACHE_DIR=$scratch "$@" 2> "$scratch/log"
status=$?
compiled=$(grep -c ': compiled by LLVM ' "$scratch/log")
refused=$(grep -c ': stays on the interpreter: ' "$scratch/log")
grep -v -e ': compiled by LLVM ' -e '^running seed' -e '^  ' -e '\[kernel-fault]' "$scratch/log" | tail -n 200
grep '^running seed' "$scratch/log" | tail -n 1
echo "$compiled kernels compiled, $refused left to the interpreter (at most $most_refused may be)"
[ "$status" = 0 ] && [ "$compiled" -gt 0 ] && [ "$refused" -le "$most_refused" ] && ! grep -q 'LLVM failed' "$scratch/log"
