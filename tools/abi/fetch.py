"""Fetches the headers, or the libraries, of releases named in stubs/releases.tsv.

Wheels are read with range requests where the index allows: the headers are 1% of a wheel.
"""

from __future__ import annotations

import argparse
import functools
import io
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import remotezip
import requests
import unearth

from .model import LIBRARIES, ROOT, Release, releases

DEPS = ROOT / ".deps"
MOST_RANGE_REQUESTS = 60  # A wheel with more members than this is nearly all headers.
LIBRARY_NAMES = "|".join(library.name for library in LIBRARIES)
WINDOWS = ["win_amd64"]
# On any machine: the tables are those of x86-64, and the older releases have no wheels for Arm.
LINUX = [f"manylinux{glibc}_x86_64" for glibc in ("1", "2010", "2014", *(f"_2_{n}" for n in range(5, 50)))]
WANTED = {
    "include": re.compile(r"(?:^|/)include/(.*[^/])$"),
    "lib": re.compile(rf"(?:^|/)lib/(lib(?:{LIBRARY_NAMES})\.so\.[\d.]+)$"),
    # cuda.lib stands for the driver, which is in no package.
    "dll": re.compile(rf"/((?:{LIBRARY_NAMES})64_\d+\.dll|cuda\.lib)$"),
}


def _pip(*arguments: str, check: bool) -> str:
    command = [sys.executable, "-m", "pip", *arguments]
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def _finder(windows: bool) -> unearth.PackageFinder:
    """Asks the index that pip is set up to use."""
    indexes = re.findall(r"\.index-url='(.*)'", _pip("config", "list", check=False))
    target = unearth.TargetPython(platforms=WINDOWS if windows else LINUX)
    return unearth.PackageFinder(index_urls=indexes[-1:], target_python=target)


def _open_wheel(package: str, windows: bool, session: requests.Session, scratch: Path) -> zipfile.ZipFile:
    try:
        if match := _finder(windows).find_best_match(package).best:
            url = match.link.url_without_fragment
            remote: zipfile.ZipFile = remotezip.RemoteZip(url, session=session, timeout=120)
            if len(remote.namelist()) <= MOST_RANGE_REQUESTS:
                return remote
            return zipfile.ZipFile(io.BytesIO(session.get(url, timeout=120).content))
    except (remotezip.RemoteZipError, zipfile.BadZipFile, OSError):
        pass  # No range requests, or an index that only pip knows how to reach.
    directory = Path(tempfile.mkdtemp(dir=scratch))
    options = ["--quiet", "--no-deps", "--only-binary=:all:"]
    options += [f"--platform={platform}" for platform in (WINDOWS if windows else LINUX)]
    _pip("download", *options, "-d", str(directory), package, check=True)
    return zipfile.ZipFile(next(directory.glob("*.whl")))


def _destination(member: str, kind: str, directory: Path) -> Path | None:
    match = WANTED[kind].search(member)
    if not match or ".." in match[1].split("/") or match[1].startswith("/"):
        return None
    path = directory / match[1]
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _from_pip(release: Release, kind: str, directory: Path, scratch: Path) -> None:
    session = requests.Session()  # One connection for a request per header.
    for package in release.packages:
        with _open_wheel(package, kind == "dll", session, scratch) as wheel:
            for member in wheel.namelist():
                if path := _destination(member, kind, directory):
                    with wheel.open(member) as source, path.open("wb") as target:
                        shutil.copyfileobj(source, target, 1 << 20)


def _from_conda(release: Release, kind: str, directory: Path, scratch: Path) -> None:
    prefix = scratch / "prefix"
    command = ["micromamba", "create", "-q", "-y", "--no-deps", "-c", "conda-forge", "-p", str(prefix)]
    command += ["--platform", "linux-64"]
    subprocess.run([*command, *release.packages], check=True, stdout=subprocess.DEVNULL)
    for source in prefix.glob(f"{kind}/*"):
        if source.is_file() and (
            path := _destination(source.relative_to(prefix).as_posix(), kind, directory)
        ):
            shutil.copyfile(source, path)


def fetch(release: Release, kind: str, into: Path) -> Path:
    """Gives <into>/<kind>/<release>, which appears only when it is complete."""
    directory = into / kind / release.name
    if not directory.is_dir():
        print(f"Fetching {kind}/ of {' '.join(release.packages)}", flush=True)
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=into) as scratch:
            partial = Path(scratch) / "partial"
            partial.mkdir()
            (_from_pip if release.registry == "pip" else _from_conda)(release, kind, partial, Path(scratch))
            partial.rename(directory)
    return directory


def fetch_all(wanted: list[Release], kind: str, into: Path = DEPS) -> dict[str, Path]:
    with ThreadPoolExecutor(8) as pool:
        return dict(zip((r.name for r in wanted), pool.map(lambda r: fetch(r, kind, into), wanted)))


def main() -> None:
    known = {release.name: release for release in releases()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libraries", action="store_true", help="fetch the libraries instead of the headers")
    parser.add_argument("--into", type=Path, default=DEPS, help="in place of .deps")
    parser.add_argument("release", nargs="+", choices=known)
    arguments = parser.parse_args()
    kind = "lib" if arguments.libraries else "include"
    fetch_all([known[name] for name in arguments.release], kind, arguments.into)


if __name__ == "__main__":
    main()
