"""Rewrites stubs/exports from NVIDIA's real libraries (a download of several gigabytes)."""

from __future__ import annotations

import subprocess
from pathlib import Path

from .fetch import fetch_all
from .model import LIBRARIES, STUBS, releases


def exported_functions(path: Path) -> set[str]:
    listing = subprocess.run(["nm", "-D", "--defined-only", path], check=True, capture_output=True, text=True)
    symbols = (line.split() for line in listing.stdout.splitlines())
    return {name.split("@")[0] for _, kind, name in symbols if kind == "T" and name not in ("_init", "_fini")}


def main() -> None:
    wanted = [release for release in releases() if "exports" in release.read_for]
    directories = fetch_all(wanted, "lib")
    for library in LIBRARIES:
        # The driver is in no package: its names come from cuda.h, which declares all that it ever exported.
        for generation in library.generations if library.name != "driver" else ():
            since: dict[str, str] = {}
            for release in wanted:
                path = directories[release.name] / library.sonames[generation]
                if release.generation_in(library) == generation and path.exists():
                    since = dict.fromkeys(exported_functions(path), release.version) | since
            lines = [f"{name}\t{version}\n" for name, version in sorted(since.items())]
            (STUBS / "exports" / f"{library.name}-{generation}.tsv").write_text("".join(lines))


if __name__ == "__main__":
    main()
