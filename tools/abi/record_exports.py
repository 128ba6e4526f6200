"""Adds the exports of NVIDIA's real libraries to stubs/exports (about a gigabyte to download for each)."""

from __future__ import annotations

import argparse
import re
import subprocess
from pathlib import Path

import pefile

from .fetch import fetch_all
from .model import LIBRARIES, Library, earlier, exports_path, load_exports, releases


def _on_linux(library: Library, generation: str, directory: Path) -> set[str]:
    """The driver is in no package: its names come from cuda.h, which declares all that it ever exported."""
    path = directory / library.sonames[generation]
    if not path.exists():
        return set()
    listing = subprocess.run(["nm", "-D", "--defined-only", path], check=True, capture_output=True, text=True)
    symbols = (line.split() for line in listing.stdout.splitlines())
    return {name.split("@")[0] for _, kind, name in symbols if kind == "T" and name not in ("_init", "_fini")}


def _on_windows(library: Library, directory: Path) -> set[str]:
    """Without cuBLASLt's C++ names, and the variable by which a laptop's driver picks the GPU."""
    names: list[bytes] = []
    if library.name == "driver" and (directory / "cuda.lib").exists():
        # An import library up to CUDA 12; from 13 it holds a loader, and imports none of these.
        names = re.findall(rb"__imp_(cu\w+)\0", (directory / "cuda.lib").read_bytes())
    for path in directory.glob(f"{library.name}64_*.dll"):
        with pefile.PE(path, fast_load=True) as dll:
            dll.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
            names += [symbol.name for symbol in dll.DIRECTORY_ENTRY_EXPORT.symbols]
    return {name.decode() for name in names if re.fullmatch(rb"(?!NvOptimus)\w+", name)}


def _add(path: Path, names: set[str], version: str) -> None:
    if not names:
        return
    since = load_exports(path)
    since |= {name: earlier(version, since.get(name, version)) for name in names}
    comments = re.findall(r"^#.*\n", path.read_text(), re.MULTILINE) if path.exists() else []
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(comments + [f"{name}\t{first}\n" for name, first in sorted(since.items())]))


def main() -> None:
    known = {release.name: release for release in releases() if {"exports", "windows"} & {*release.read_for}}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", nargs="*", help=f"of {', '.join(known)}; all of them if none is named")
    names = parser.parse_args().release or known
    if unknown := [name for name in names if name not in known]:
        parser.error(f'stubs/releases.tsv does not mark {unknown[0]} "exports" or "windows"')
    wanted = [known[name] for name in names]
    linux = fetch_all([release for release in wanted if "exports" in release.read_for], "lib")
    windows = fetch_all([release for release in wanted if "windows" in release.read_for], "dll")
    for library in LIBRARIES:
        served = [(r, generation) for r in wanted if (generation := r.generation_in(library))]
        for release, generation in served:
            if release.name in linux:
                exported = _on_linux(library, generation, linux[release.name])
                _add(exports_path(library, generation), exported, release.version)
        for release, generation in served:
            if release.name in windows:
                exported = _on_windows(library, windows[release.name])
                further = exported - load_exports(exports_path(library, generation)).keys()
                _add(exports_path(library, generation, windows=True), further, release.version)


if __name__ == "__main__":
    main()
