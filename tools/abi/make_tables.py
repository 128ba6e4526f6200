"""Makes the tables in stubs/abi from NVIDIA's headers, stubs/exports and stubs/cuda10."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from .fetch import fetch_all
from .model import (
    LIBRARIES,
    STUBS,
    Library,
    Release,
    Table,
    earlier,
    exports_path,
    load_exports,
    releases,
    split_twin,
    table_path,
)
from .read_headers import read_headers

# cuDNN's headers need some CUDA beside them, and CUDA 10 is described by its differences from the oldest 11.
CUDA_FOR_CUDNN = "cuda-11.8"
BASE_OF_CUDA_10 = "cuda-11.7"


def _read(library: Library, release: Release, headers: dict[str, Path], windows: bool = False) -> Table:
    directories = [headers[release.name]] + [headers[CUDA_FOR_CUDNN]] * (release.family == "cudnn")
    return read_headers(library, release.version, directories, windows)


def _declared(library: Library, sources: list[Release], headers: dict[str, Path]) -> Table:
    """The newest declaration of everything, with the first release that had each function."""
    merged = Table()
    for release in sources:
        table = _read(library, release, headers)
        for name, function in table.functions.items():
            merged.functions[name] = replace(function, since=merged.functions.get(name, function).since)
        merged.records |= table.records
        merged.enums |= table.enums
    return merged


def _drop_unreachable_types(table: Table) -> None:
    pending = [t for f in table.functions.values() for t in (f.result, *(p.type for p in f.parameters))]
    reached: set[str] = set()
    while pending:
        for name in set(re.findall(r"(?:struct|enum) ([\w:]+)", pending.pop())) - reached:
            reached.add(name)
            pending += [field.type for field in table.records[name].fields] if name in table.records else []
    table.records = {name: record for name, record in table.records.items() if name in reached}
    table.enums = {name: constants for name, constants in table.enums.items() if name in reached}


def _windows_differences(table: Table, on_windows: Table, exported: dict[str, str]) -> Table:
    return Table(
        undeclared={name: since for name, since in exported.items() if not table.exports(name)},
        records={n: r for n, r in on_windows.records.items() if table.records.get(n, r) != r},
    )


def make_tables(library: Library, generation: str, headers: dict[str, Path]) -> dict[Path, str]:
    """A generation's table, and its differences on Windows if it has any."""
    with_headers = [release for release in releases() if release.name in headers]
    sources = [release for release in with_headers if release.generation_in(library) == generation]
    declared = _declared(library, sources or [r for r in with_headers if r.name == BASE_OF_CUDA_10], headers)
    if not sources:
        # The differences accumulate backwards: 10.0 has its own and those of 10.1 and 10.2.
        for newer in ("10.2", "10.1", "10.0"):
            differences = STUBS / "cuda10" / f"{library.name}-{newer}.tsv"
            if newer >= generation and differences.exists():
                declared.apply(differences)
    exported = load_exports(exports_path(library, generation))
    if library.name == "driver":
        exported |= {name: function.since for name, function in declared.functions.items()}

    table = Table(records=declared.records, enums=declared.enums)
    for name, since in exported.items():
        function = declared.functions.get(name) or declared.functions.get(split_twin(name)[0])
        if function:
            table.functions[name] = replace(function, since=earlier(since, function.since))
        else:
            table.undeclared[name] = since
    _drop_unreachable_types(table)
    on_windows = _read(library, sources[-1], headers, windows=True) if sources else Table()
    windows = _windows_differences(table, on_windows, load_exports(exports_path(library, generation, True)))
    texts = {table_path(library, generation): table.text()}
    return texts | ({table_path(library, generation, True): windows.text()} if windows != Table() else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a committed table is out of date")
    check = parser.parse_args().check
    wanted = [release for release in releases() if "headers" in release.read_for]
    skipped = [
        release for release in wanted if release.registry == "conda" and not shutil.which("micromamba")
    ]
    for release in skipped:
        print(f"Leaving out {release.name}: it needs micromamba, which is not installed")
    headers = fetch_all([release for release in wanted if release not in skipped], "include")
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(make_tables, library, generation, headers)
            for library in LIBRARIES
            for generation in library.generations
            if all(release.generation_in(library) != generation for release in skipped)
        ]
    texts = {path: text for job in jobs for path, text in job.result().items()}
    stale = [path for path, text in texts.items() if not path.exists() or path.read_text() != text]
    if check and stale:
        sys.exit(f"Out of date: {', '.join(path.name for path in stale)}. Run tools.abi.make_tables.")
    for path in stale:
        path.write_text(texts[path])
    print(f"{len(texts) - len(stale)} tables are current, {len(stale)} rewritten")


if __name__ == "__main__":
    main()
