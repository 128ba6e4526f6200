#!/bin/sh
# Usage: self_test.sh RECORDING [EMULATOR...] PROGRAM
set -eu
recording=$1
shift
"$@" --record "$recording"
for harmless in none rounding f16 bf16; do
    FAULT=$harmless "$@" "$recording"
done
for fault in isolated exit integer bytes fewer more unrecorded missing order value nan; do
    status=0
    FAULT=$fault "$@" "$recording" || status=$?
    [ $status = 1 ] || { echo "the fault '$fault' gave status $status"; exit 1; }
done
