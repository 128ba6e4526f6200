"""Checks with abidiff that a build keeps the ABI of the last release, or records it as the new release's.

released/types.abi is abidw's record of types.c. released/exports.txt is its record of the libraries, which
would take megabytes as XML: under each group of "library PATH SONAME VERSION_NODE" lines stand the names that
just those libraries export.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

RELEASED = Path(__file__).with_name("released")
NO_NODE = "-"
ABIDW = ["abidw", "--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed"]
ABIDW += ["--no-show-locs", "--short-locs"]
ABIDIFF = ["abidiff", "--no-default-suppression", "--no-architecture", "--no-added-syms"]


class Library(NamedTuple):
    path: str
    soname: str
    node: str


def described(binary: Path) -> str:
    return subprocess.run([*ABIDW, str(binary)], check=True, stdout=subprocess.PIPE, text=True).stdout


def record(lib: Path, types: Path) -> None:
    exporters: dict[str, list[Library]] = defaultdict(list)
    for binary in [lib / "libcudashim.so.1", *sorted(lib.glob("cudashim/drop-in/*"))]:
        corpus = ElementTree.fromstring(described(binary))
        path = binary.relative_to(lib).as_posix()
        for symbol in corpus.iterfind("elf-function-symbols/elf-symbol"):
            library = Library(path, corpus.attrib["soname"], symbol.get("version", NO_NODE))
            exporters[symbol.attrib["name"]].append(library)
    groups: dict[tuple[Library, ...], list[str]] = defaultdict(list)
    for name, libraries in sorted(exporters.items()):
        groups[tuple(libraries)].append(name)
    paragraphs = [
        [*(f"library {' '.join(library)}" for library in group), *textwrap.wrap(" ".join(names), 120)]
        for group, names in sorted(groups.items())
    ]
    (RELEASED / "exports.txt").write_text("\n".join("\n".join(lines) + "\n" for lines in paragraphs))
    # A count grows when its enum does, and no program holds it.
    lines = [line for line in described(types).splitlines(keepends=True) if "_COUNT' value=" not in line]
    (RELEASED / "types.abi").write_text("".join(lines))


def released_exports() -> dict[Library, list[str]]:
    exports: dict[Library, list[str]] = defaultdict(list)
    for paragraph in (RELEASED / "exports.txt").read_text().split("\n\n"):
        rows = [line.split() for line in paragraph.splitlines()]
        names = [name for row in rows if row[0] != "library" for name in row]
        for row in rows:
            if row[0] == "library":
                exports[Library(*row[1:])] += names
    return exports


def as_corpus(library: Library, names: list[str]) -> str:
    version = "" if library.node == NO_NODE else f"version='{library.node}' is-default-version='yes'"
    kind = "type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'"
    symbols = "".join(f"<elf-symbol name='{name}' {version} {kind}/>\n" for name in names)
    return (
        f"<abi-corpus version='2.1' soname='{library.soname}'>\n"
        f"<elf-function-symbols>\n{symbols}</elf-function-symbols>\n</abi-corpus>\n"
    )


def is_kept(released: Path, binary: Path, *options: str) -> bool:
    command = [*ABIDIFF, *options, str(released), str(binary)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        print(f"{binary} breaks the released ABI:\n{result.stdout}")
    return result.returncode == 0


def check(lib: Path | None, types: Path | None, only: str | None) -> bool:
    results = [is_kept(RELEASED / "types.abi", types, "--fail-no-debug-info")] if types else []
    if lib:
        with tempfile.TemporaryDirectory() as scratch:
            corpus = Path(scratch) / "released.abi"
            for library, names in released_exports().items():
                if only in (None, library.path):
                    corpus.write_text(as_corpus(library, names))
                    results.append(is_kept(corpus, lib / library.path))
    print(f"{sum(results)} of {len(results)} keep the released ABI")
    return bool(results) and all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lib", type=Path, help="the directory of libcudashim.so.1")
    parser.add_argument("--types", type=Path, help="types.c, as a shared library with debugging information")
    parser.add_argument("--only", metavar="PATH", help="just this library under --lib")
    parser.add_argument("--record", action="store_true", help="if they keep the last release's, replace that")
    options = parser.parse_args()
    if not (all if options.record else any)((options.lib, options.types)):
        parser.error("checking needs --lib or --types, and recording needs both")
    if (RELEASED.exists() or not options.record) and not check(options.lib, options.types, options.only):
        sys.exit(1)
    if options.record:
        RELEASED.mkdir(exist_ok=True)
        record(options.lib, options.types)


if __name__ == "__main__":
    main()
