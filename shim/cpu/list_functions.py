"""Writes, or checks, the page that lists every CUDA function as served by the CPU module or not."""

import argparse
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

TABLES = Path(__file__).parents[2] / "stubs" / "abi"
LIBRARIES = {
    "Runtime": "cudart-13",
    "Driver": "driver-13",
    "cuBLAS": "cublas-13",
    "cuBLASLt": "cublasLt-13",
    "cuDNN": "cudnn-9",
    "cuRAND": "curand-13",
}
INTRODUCTION = """# Functions on the CPU

Every function of CUDA 13 and cuDNN 9, as served by [the CPU path](cpu.md) or not. One that is not served
returns its library's "not supported" status, with a notice; so does a use that a served function lacks.
The `_ptsz` and `_ptds` forms go with their plain names. Programs built for older releases reach these
functions through the core's adapters.

This page is generated from the module's exports, and a test keeps it current:

    cmake --build build --target update_cpu_functions
"""


def declared_functions(table: str) -> set[str]:
    rows = (line.split("\t") for line in (TABLES / f"{table}.tsv").read_text().splitlines())
    return {re.sub(r"_pt(sz|ds)$", "", row[1]) for row in rows if row[0] == "function"}


def exported_functions(module: Path) -> set[str]:
    if module.suffix == ".dll":
        listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", module], text=True)
        return set(re.findall(r"^\t\[ *\d+\] (\w+)$", listing, re.M))
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", module], text=True)
    return set(re.findall(r" [TWi] (\w+)", listing))


def page(exported: set[str]) -> Iterator[str]:
    declared = {library: declared_functions(table) for library, table in LIBRARIES.items()}
    yield INTRODUCTION
    yield "| library | served | of |\n|---|---:|---:|"
    for library, names in declared.items():
        yield f"| [{library}](#{library.lower()}) | {len(names & exported)} | {len(names)} |"
    for library, names in declared.items():
        yield f"\n## {library}"
        for title, group in (("Served", names & exported), ("Not served", names - exported)):
            if group:
                yield f"\n{title}:\n"
                yield textwrap.indent(textwrap.fill(" ".join(sorted(group)), 110), "    ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path)
    parser.add_argument("page", type=Path)
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    options = parser.parse_args()
    text = "\n".join(page(exported_functions(options.module))) + "\n"
    if not options.check:
        options.page.write_text(text)
    elif options.page.read_text() != text:
        sys.exit(f"{options.page} is out of date: build the target update_cpu_functions.")


if __name__ == "__main__":
    main()
