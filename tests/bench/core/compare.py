"""The cost of the shim, beside direct linking: compare.py BUILD_DIRECTORY (core | gpu)."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Command = Sequence[object]
Measure = Callable[[], float]

PATHFINDER = """
import time
from cuda.pathfinder import load_nvidia_dynamic_lib as load
start = time.perf_counter(); load("cudart"); load("cublas"); print((time.perf_counter() - start) * 1e3)
"""
DIRECT = "linked directly"


class Skipped(Exception):
    """Its text is what the benchmark needs."""


def need_module(name: str, what: str) -> None:
    try:
        if importlib.util.find_spec(name):
            return
    except ModuleNotFoundError:
        pass
    raise Skipped(what)


def work_programs(build: Path) -> tuple[Path, Path]:
    direct, shim = build / "bench" / "work_direct", build / "bench" / "work_shim"
    if not direct.exists():
        raise Skipped("nvcc 13, cuBLAS and cuDNN")
    return direct, shim


def print_figure(title: str, unit: str, ours: float, peer: float, peer_name: str) -> None:
    print("figure", title, unit, ours, peer, peer_name, sep="\t", flush=True)


def run(command: Command, variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        list(map(str, command)), env=os.environ | variables, check=True, capture_output=True, text=True
    )


def timed(command: Command, **variables: str) -> Measure:
    """Without the subprocess module, whose own millisecond would count."""
    words, environment = list(map(str, command)), os.environ | variables

    def measure() -> float:
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(words[0], words, environment), 0)
        if status != 0:
            sys.exit(f"{' '.join(words)} failed")
        return (time.perf_counter() - start) * 1e3

    return measure


def printed(command: Command, **variables: str) -> Measure:
    return lambda: float(run(command, variables).stdout)


def compare(
    title: str, unit: str, rounds: int, peer: Measure, ours: Measure, peer_name: str = DIRECT
) -> None:
    """Medians of interleaved runs, after one of each to warm the caches."""
    pairs = [(peer(), ours()) for _ in range(rounds + 1)][1:]
    theirs, mine = (statistics.median(side) for side in zip(*pairs))
    print_figure(title, unit, mine, theirs, peer_name)


def instructions(build: Path, scratch: Path) -> None:
    if not shutil.which("valgrind"):
        raise Skipped("valgrind")
    fakes = build / "tests" / "fakes" / "lib"

    def per_call(program: str, runtime: str) -> float:
        directory = Path(tempfile.mkdtemp(dir=scratch))
        for name in ("libcuda.so.1", runtime):
            shutil.copy(fakes / name, directory)
        variables = dict.fromkeys(("SHIM_CUDA_PATH", "LD_LIBRARY_PATH"), str(directory))
        variables |= {"SHIM_SEARCH": "override", "SHIM_CACHE_DIR": "/dev/null"}
        callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={scratch}/out"]
        logs = [
            run([*callgrind, build / "bench" / program, n], variables).stderr for n in ("1000000", "2000000")
        ]
        fewer, more = (int(re.findall(r"Collected : (\d+)", log)[-1]) for log in logs)
        return (more - fewer) / 1e6

    direct = per_call("calls_direct", "libcudart.so.13")
    for title, runtime in (("", "libcudart.so.13"), (", across a bridge", "libcudart.so.12")):
        shim = per_call("calls_shim", runtime)
        print_figure(f"a loop around a trivial call{title}", "instructions", shim, direct, DIRECT)


def startup(build: Path, scratch: Path) -> None:
    direct, shim = work_programs(build)
    compare("start and exit with no CUDA call", "ms", 40, timed([direct]), timed([shim]))
    opened = set(re.findall(r"file=(libcu(?!dashim)\S+)", run([shim], {"LD_DEBUG": "files"}).stderr))
    print(f"note\tWith no CUDA call, the shim opened {len(opened)} of NVIDIA's files")


def decision(build: Path, scratch: Path) -> None:
    need_module("cuda.pathfinder", "cuda-pathfinder")
    pathfinder, decide = printed([sys.executable, "-c", PATHFINDER]), printed([build / "bench" / "decide"])
    compare("the decision", "ms", 15, pathfinder, decide, "cuda-pathfinder loading cudart and cuBLAS")


def candidates(build: Path, scratch: Path) -> None:
    def deciding_among(count: int) -> Measure:
        directories = [scratch / f"{count}-{index}" for index in range(count)]
        for directory in directories:
            directory.mkdir()
            for name in ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13"):
                shutil.copy(build / "tests" / "fakes" / "lib" / name, directory)
        path = ":".join(map(str, directories))
        return printed([build / "bench" / "decide"], SHIM_CUDA_PATH=path, SHIM_SEARCH="override")

    few, many = deciding_among(100), deciding_among(1000)
    compare("the decision among 1,000 installs", "ms", 9, few, many, "our own among 100")


def gpu_calls(build: Path, scratch: Path) -> None:
    direct, shim = work_programs(build)
    for mode, title in (("launch", "an empty launch"), ("gemm", "sgemm of order 2048")):
        compare(title, "us", 3, printed([direct, mode]), printed([shim, mode], SHIM_BACKEND="gpu"))


def gpu_program(build: Path, scratch: Path) -> None:
    direct, shim = ([program, "short"] for program in work_programs(build))
    title = "a whole short program: a kernel, a GEMM and a softmax"
    compare(title, "ms", 9, timed(direct), timed(shim, SHIM_BACKEND="gpu"))
    uncached = timed(shim, SHIM_BACKEND="gpu", SHIM_CACHE_DIR="/dev/null")
    compare("the same with no cache, so with every trial (one run)", "ms", 1, timed(direct), uncached)


def torch(build: Path, scratch: Path) -> None:
    need_module("torch", "PyTorch")
    command = [sys.executable, "-c", "import torch"]
    under_run = timed([build / "bin" / "shimprobe", "run", "--", *command])
    compare("import torch under shimprobe run", "ms", 3, timed(command), under_run, "the same without it")


def has_gpu(build: Path) -> bool:
    report = json.loads(subprocess.run([build / "bin" / "shimprobe", "--json"], capture_output=True).stdout)
    if report["backend"] != "gpu":
        print("skipped\tit needs a GPU, with cudart, cuBLAS and cuDNN")
        return False
    versions = ", ".join(
        f"{name} {report['libraries'][name]['version']}" for name in ("driver", "cudart", "cudnn")
    )
    print(f"note\t{report['gpus'][0]['name']}, {versions}")
    return True


def main() -> None:
    suites = {"core": (instructions, startup, decision, candidates), "gpu": (gpu_calls, gpu_program, torch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("suite", choices=suites)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHIM_CACHE_DIR"] = scratch
        if arguments.suite == "gpu" and not has_gpu(build):
            return
        for benchmark in suites[arguments.suite]:
            try:
                benchmark(build, Path(scratch))
            except Skipped as needed:
                print(f"skipped\t{benchmark.__name__}, which needs {needed}")


if __name__ == "__main__":
    main()
