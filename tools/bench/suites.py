"""The benchmarks, and which of their figures the chart and the README show."""

from __future__ import annotations

from typing import NamedTuple


class Suite(NamedTuple):
    target: str  # CMake's
    command: str  # with {build} and {python}
    backend: str = "cpu"
    needs: str = ""  # without which there is no such target


SUITES = {
    "core": Suite("bench_core", "{python} tests/bench/core/compare.py {build} core", "auto"),
    "gpu": Suite("bench_core", "{python} tests/bench/core/compare.py {build} gpu", "auto"),
    "runtime": Suite("bench_runtime", "{build}/bench/bench_runtime"),
    "blas": Suite("bench_gemm", "{build}/bench/bench_gemm"),
    "dnn": Suite("bench_lenet", "{python} tests/bench/dnn/compare.py {build}"),
    "kernel": Suite("bench_kernels", "{build}/bench/bench_kernels", needs="nvcc 13 and OpenMP"),
    "launch": Suite("bench_launches", "{build}/bench/bench_launches", needs="nvcc 13 and OpenMP"),
}


class Headline(NamedTuple):
    """The geometric mean of the ratios whose names match."""

    label: str
    peer: str
    suite: str
    pattern: str
    in_readme: bool = False


DIRECT = "NVIDIA's libraries, linked directly"
HEADLINES = {
    "What the shim costs": [
        Headline("start and exit with no CUDA call", DIRECT, "core", "^start and exit", True),
        Headline("an empty launch on a GPU", DIRECT, "gpu", "^an empty launch"),
        Headline("sgemm on a GPU", DIRECT, "gpu", "^sgemm"),
        Headline("a whole short program on a GPU", DIRECT, "gpu", "^a whole short", True),
        Headline("import torch under shimprobe run", "the same without it", "gpu", "^import torch"),
    ],
    "The CPU path": [
        Headline("sgemm and dgemm on the CPU", "OpenBLAS", "blas", "^[sd]gemm", True),
        Headline("batched sgemm", "a loop over OpenBLAS", "blas", "batched"),
        Headline("convolutions on the CPU", "PyTorch", "dnn", "^convolution", True),
        Headline("pooling and batch normalisation", "PyTorch", "dnn", "pooling|^batch norm"),
        Headline("a LeNet training step", "PyTorch", "dnn", "^LeNet"),
        Headline("your own kernels, compiled", "OpenMP C", "kernel", ", JIT$", True),
        Headline("the same", "PoCL, on the kernels in OpenCL", "kernel", ", JIT against PoCL$"),
        Headline("your own kernels, interpreted", "OpenMP C", "kernel", ", interpreter$", True),
    ],
}
