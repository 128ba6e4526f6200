"""Builds and runs the benchmarks, then rewrites docs/benchmarks.md, its chart, and the README's figures.

A suite that cannot run here says so, and its table stays as it was.
"""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from . import chart, figures, pages
from .suites import SUITES

ROOT = Path(__file__).resolve().parents[2]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def is_busy() -> bool:
    """Whether other work takes over a fifth of the processors that the benchmarks will use."""

    def idle_ticks() -> int:
        rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
        return sum(int(row[4]) for row in rows if row[0] in processors)

    processors = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    before = idle_ticks()
    time.sleep(0.5)
    return idle_ticks() - before < 0.8 * 0.5 * os.sysconf("SC_CLK_TCK") * len(processors)


def this_machine() -> str:
    def first(path: str, pattern: str, otherwise: str) -> str:
        match = re.search(pattern, Path(path).read_text()) if Path(path).exists() else None
        return match[1] if match else otherwise

    processor = first("/proc/cpuinfo", r"model name\s*: (.*)", platform.machine())
    system = first("/etc/os-release", r'PRETTY_NAME="(.*)"', platform.system())
    caveat = ", **while other work was running**" if is_busy() else ""
    return f"Measured on {len(os.sched_getaffinity(0))} cores ({processor}), {system}{caveat}"


def build(directory: Path, names: list[str]) -> None:
    print(f"Building in {directory}", flush=True)
    output_of("cmake", "-S", ROOT, "-B", directory, "-DCUDASHIM_TESTS=ON", "-DCUDASHIM_BENCHMARKS=ON")
    known = re.findall(r"\w+", output_of("cmake", "--build", directory, "--target", "help"))
    targets = {SUITES[name].target for name in names}.intersection(known)
    command = ["cmake", "--build", str(directory), "--parallel", str(len(os.sched_getaffinity(0)))]
    subprocess.run([*command, "--target", "shimprobe", *targets], check=True)


def measure(name: str, directory: Path, python: str) -> str:
    suite, machine = SUITES[name], this_machine()
    command = [word.format(build=directory, python=python) for word in suite.command.split()]
    if suite.needs and not Path(command[0]).exists():
        printed = f"skipped\tit needs {suite.needs}\n"
    else:
        variables = os.environ | {"SHIM_BACKEND": suite.backend, "SHIM_LOG": "off"}
        printed = subprocess.run(
            command, cwd=ROOT, env=variables, check=True, stdout=subprocess.PIPE, text=True
        ).stdout
    return f"suite\t{name}\t{machine}\n{printed}\n"


def publish(results: dict[str, figures.Result], chart_path: Path | None) -> None:
    manual, readme = ROOT / "docs/benchmarks.md", ROOT / "README.md"
    page = manual.read_text("utf-8")
    for name, result in results.items():
        if result.figures:
            page = pages.with_block(page, name, pages.table(result))
    front = pages.with_block(readme.read_text("utf-8"), "summary", pages.summary(page))
    manual.write_text(page, "utf-8")
    readme.write_text(front, "utf-8")
    chart.draw(page, chart_path or ROOT / "docs/benchmarks.svg")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/benchmark", description=__doc__)
    add = parser.add_argument
    add(
        "--only", nargs="*", choices=SUITES, default=list(SUITES), help="these suites; with none, just redraw"
    )
    add("--build", type=Path, default=ROOT / "build", help="the build directory")
    add("--built", action="store_true", help="take the programs there as they are")
    add("--python", default="python3", help="a Python that has PyTorch and cuda-pathfinder")
    add("--save", type=Path, metavar="FILE", help="write the run to FILE, and leave the manual alone")
    add("--merge", type=Path, nargs="+", default=[], metavar="FILE", help="take in runs saved elsewhere")
    add("--chart", type=Path, metavar="FILE", help="draw into FILE instead: .svg or .png")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    results: dict[str, figures.Result] = {}
    for path in options.merge:
        results |= {
            name: each for name, each in figures.parse(path.read_text("utf-8")).items() if each.figures
        }
    directory, saved, status = options.build.resolve(), "", 0
    python = os.path.abspath(options.python) if os.sep in options.python else options.python
    if options.only and not options.built:
        build(directory, options.only)
    for name in options.only:
        try:
            run = measure(name, directory, python)
            result = figures.parse(run)[name]
            if not result.figures and not result.skipped:
                raise ValueError("it printed no figure")
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            print(f"== {name} failed: {error}", file=sys.stderr)  # The others' minutes are not lost.
            status = 1
            continue
        lines = pages.table(result) if result.figures else [f"Skipped: {why}" for why in result.skipped]
        print(f"== {name}", *lines, sep="\n", flush=True)
        saved += run
        if options.save:
            options.save.write_text(saved, "utf-8")
        if result.figures:
            results[name] = result
    if not options.save:
        publish(results, options.chart)
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, subprocess.CalledProcessError) as problem:
        sys.exit(f"tools/benchmark: {problem}")
