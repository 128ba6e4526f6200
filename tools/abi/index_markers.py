"""Leaves only the generation markers in an archive's index: index_markers.py ARCHIVE.

Every member defines the same CUDA names. With --as-needed and LTO, GNU ld would take the first member for
those names instead of the shared library, and the program would silently get CUDA 10.0's ABI.
"""

import struct
import sys
from pathlib import Path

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
    kept = {name: member for name, member in zip(names, members) if name.startswith(b"cudashim_")}
    smaller = struct.pack(f">I{len(kept)}I", len(kept), *kept.values()) + b"\0".join(kept)
    archive[INDEX_START : INDEX_START + size] = smaller.ljust(size, b"\0")  # The members stay where they are.
    path.write_bytes(archive)


if __name__ == "__main__":
    main()
