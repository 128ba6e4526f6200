#!/usr/bin/env bash
# Installs the real libraries (3 GB) for test_real_libraries.c into a directory. Then configure with
# -DCUDASHIM_REAL_LIBRARIES=DIRECTORY.
set -euo pipefail
for package in nvidia-cudnn-cu13==9.19.0.56 nvidia-cudnn-cu13==9.14.0.64 nvidia-cudnn-cu13==9.29.0.40 \
    nvidia-cudnn-cu12==9.10.2.21 nvidia-cudnn-cu12==8.9.7.29 nvidia-cublas==13.1.0.3 nvidia-cublas==13.3.0.5; do
    target=${1:?usage: fetch.sh DIRECTORY}/${package#*==}
    [[ -d $target ]] || python3 -m pip install --quiet --no-deps --no-compile --target "$target" "$package"
done
