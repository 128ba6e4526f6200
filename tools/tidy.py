"""Runs clang-tidy on the C sources named, or on all, as build/ compiles them or else as build-windows/."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The bound on the analyser keeps the whole tree to a few minutes.
ANALYSER = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")
FOR_WINDOWS = " --target=x86_64-w64-mingw32 -Qunused-arguments"
# What can change the code that clang-tidy sees. CMake gives each library a NAME_EXPORTS, which nothing reads.
SIGNIFICANT = re.compile(r"(?<= )(?:-D(?!\w+_EXPORTS )|-m|-include )\S+")

Command = dict[str, str]


def commands_of(build: str, extra_flags: str = "") -> dict[Path, list[Command]]:
    """The distinct ways in which a build compiles each file."""
    distinct: dict[Path, dict[tuple[str, ...], Command]] = {}
    for entry in json.loads((ROOT / build / "compile_commands.json").read_text()):
        ways = distinct.setdefault(Path(entry["directory"], entry["file"]).resolve(), {})
        ways[tuple(SIGNIFICANT.findall(entry["command"]))] = entry | {
            "command": entry["command"] + extra_flags
        }
    return {path: list(ways.values()) for path, ways in distinct.items()}


def passes(source: Path, database: Path) -> bool:
    extra = [f"--extra-arg-before={argument}" for argument in ANALYSER]
    command = ["clang-tidy", "--quiet", "-p", str(database), *extra, str(source)]
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> None:
    listing = subprocess.check_output(["git", "ls-files", "-z", "*.c"], cwd=ROOT, text=True)
    sources = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT / n for n in listing.split("\0") if n]
    if not (ROOT / "build/compile_commands.json").exists():
        sys.exit("clang-tidy needs a build/: run tools/test first.")
    commands = commands_of("build")
    if (ROOT / "build-windows/compile_commands.json").exists():
        commands = commands_of("build-windows", FOR_WINDOWS) | commands
    elif left_out := [source for source in sources if source not in commands]:
        print(f"Leaving out {len(left_out)} sources that build/ does not compile: there is no build-windows/")
        sources = [source for source in sources if source in commands]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(scratch, "compile_commands.json").write_text(
            json.dumps([c for ways in commands.values() for c in ways])
        )
        # For a source that no build compiles, clang-tidy borrows the flags of a neighbour.
        verdicts = list(
            pool.map(lambda s: passes(s, Path(scratch) if s in commands else ROOT / "build"), sources)
        )
    print(f"clang-tidy: {verdicts.count(True)} of {len(verdicts)} sources are clean")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
