"""The cost of the shim, beside direct linking: compare.py BUILD_DIRECTORY [BENCHMARK...]."""

from __future__ import annotations

import argparse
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


def compare(title: str, unit: str, rounds: int, peer: Measure, ours: Measure) -> None:
    """Medians of interleaved runs, after one of each to warm the caches."""
    pairs = [(peer(), ours()) for _ in range(rounds + 1)][1:]
    theirs, mine = (statistics.median(side) for side in zip(*pairs))
    print(f"{title}: {mine:.3f} {unit} against {theirs:.3f}, ratio {mine / theirs:.4f}", flush=True)


def instructions(build: Path, scratch: Path) -> None:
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
    for title, runtime in (("same generation", "libcudart.so.13"), ("bridged", "libcudart.so.12")):
        print(f"instructions per call, {title}: {per_call('calls_shim', runtime):.2f} against {direct:.2f}")


def startup(build: Path, scratch: Path) -> None:
    direct, shim = build / "bench" / "work_direct", build / "bench" / "work_shim"
    compare("start and exit with no CUDA call", "ms", 40, timed([direct]), timed([shim]))
    trace = run([shim], {"LD_DEBUG": "files"}).stderr
    print("NVIDIA files opened:", len(set(re.findall(r"file=(libcu(?!dashim)\S+)", trace))))


def decision(build: Path, scratch: Path) -> None:
    pathfinder, decide = printed([sys.executable, "-c", PATHFINDER]), printed([build / "bench" / "decide"])
    compare("the decision, against cuda-pathfinder", "ms", 15, pathfinder, decide)


def candidates(build: Path, scratch: Path) -> None:
    def deciding_among(count: int) -> Measure:
        directories = [scratch / f"{count}-{index}" for index in range(count)]
        for directory in directories:
            directory.mkdir()
            for name in ("libcuda.so.1", "libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13"):
                shutil.copy(build / "tests" / "fakes" / "lib" / name, directory)
        path = ":".join(map(str, directories))
        return printed([build / "bench" / "decide"], SHIM_CUDA_PATH=path, SHIM_SEARCH="override")

    compare("1000 installs, against 100", "ms", 9, deciding_among(100), deciding_among(1000))


def gpu_calls(build: Path, scratch: Path) -> None:
    direct, shim = build / "bench" / "work_direct", build / "bench" / "work_shim"
    for mode in ("launch", "gemm"):
        compare(mode, "us", 5, printed([direct, mode]), printed([shim, mode], SHIM_BACKEND="gpu"))


def gpu_program(build: Path, scratch: Path) -> None:
    direct, shim = timed([build / "bench" / "work_direct", "short"]), [build / "bench" / "work_shim", "short"]
    compare("a whole short program", "ms", 19, direct, timed(shim, SHIM_BACKEND="gpu"))
    compare("with no cache", "ms", 1, direct, timed(shim, SHIM_BACKEND="gpu", SHIM_CACHE_DIR="/dev/null"))


def torch(build: Path, scratch: Path) -> None:
    command = [sys.executable, "-c", "import torch"]
    under_run = timed([build / "bin" / "shimprobe", "run", "--", *command])
    compare("import torch under shimprobe run", "ms", 3, timed(command), under_run)


def main() -> None:
    benchmarks = {
        each.__name__: each
        for each in (instructions, startup, decision, candidates, gpu_calls, gpu_program, torch)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", default=list(benchmarks)[:4], help=", ".join(benchmarks))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SHIM_CACHE_DIR"] = scratch
        for name in arguments.names:
            benchmarks[name](arguments.build.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
