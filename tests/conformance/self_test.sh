#!/bin/sh
# Usage: self_test.sh PROGRAM RECORDING
set -eu
"$1" --record "$2"
for harmless in none rounding f16 bf16; do
    FAULT=$harmless "$1" "$2"
done
for fault in isolated exit integer bytes fewer more unrecorded missing order value nan; do
    status=0
    FAULT=$fault "$1" "$2" || status=$?
    [ $status = 1 ] || { echo "the fault '$fault' gave status $status"; exit 1; }
done
