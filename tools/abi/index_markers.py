"""Leaves the generations in an archive's index by their markers alone: index_markers.py ARCHIVE.

Every such member defines the same CUDA names. With --as-needed and LTO, GNU ld would take the first member
for those names instead of the shared library, and the program would silently get CUDA 10.0's ABI.
"""

import re
import struct
import sys
from pathlib import Path

MARKER = re.compile(rb"cudashim_[a-z]+_[0-9]+")
INDEX_START = 8 + 60  # after the archive's magic and the index's own header


def main() -> None:
    path = Path(sys.argv[1])
    archive = bytearray(path.read_bytes())
    if not archive.startswith(b"!<arch>\n/ "):
        sys.exit(f"{path} is not a GNU archive with an index")
    size = int(archive[INDEX_START - 12 : INDEX_START - 2])
    index = bytes(archive[INDEX_START : INDEX_START + size])
    (count,) = struct.unpack_from(">I", index)
    members = struct.unpack_from(f">{count}I", index, 4)
    names = index[4 + 4 * count :].split(b"\0")
    markers = {name: member for name, member in zip(names, members) if MARKER.fullmatch(name)}
    # An import library has other members too. They come after the markers, so that a generation's names win.
    kept = markers | {name: member for name, member in zip(names, members) if member not in markers.values()}
    smaller = struct.pack(f">I{len(kept)}I", len(kept), *kept.values()) + b"\0".join(kept)
    archive[INDEX_START : INDEX_START + size] = smaller.ljust(size, b"\0")  # The members stay where they are.
    path.write_bytes(archive)


if __name__ == "__main__":
    main()
