"""Writes the data of layouts.h, and each fake runtime's functions that take such a struct."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from tools.abi.model import LIBRARY, Record, Table, load_tables, split_type

RUNTIME = LIBRARY["cudart"]


def family(name: str) -> str:
    return re.sub(r"_v\d$", "", name)


def changing_structs(tables: dict[str, Table]) -> set[str]:
    sizes: dict[str, set[int]] = {}
    for table in tables.values():
        for name, record in table.records.items():
            sizes.setdefault(family(name), set()).add(record.size)
    return {name for name, seen in sizes.items() if len(seen) > 1}


def members(record: Record) -> str:
    end, entries = 0, []
    for field in record.fields:
        if field.offset >= end and not re.search("reserved|unused", field.name, re.IGNORECASE):
            entries.append(f'{{"{field.name}", {field.offset}, {field.size}}}')
            end = field.offset + field.size
    return f"(const struct member[]){{{', '.join(entries)}, {{0}}}}"


def main() -> None:
    directory, tables = Path(sys.argv[2]), load_tables(RUNTIME, sys.argv[1] == "windows")
    changing, uses = changing_structs(tables), []
    for generation, table in tables.items():
        soname = RUNTIME.sonames[generation]
        lines = ['#include "fakes/layouts.h"', "#include <string.h>", "const char *fake_called;"]
        lines += ["char fake_structs[MOST_STRUCT_ARGUMENTS][LARGEST_STRUCT];"]
        lines += ["int cudaDeviceGetAttribute(int *value, int which) { *value = 1000 + which; return 0; }"]
        for name, function in table.functions.items():
            body = []
            for index, parameter in enumerate(function.parameters):
                base, depth = split_type(parameter.type)
                record = table.records.get(base.removeprefix("struct "))
                # A texture reference is an object that the runtime keeps, not a value that it reads.
                if record and depth == 1 and family(base[7:]) in changing and "textureReference" not in base:
                    is_input = parameter.type.startswith("const ")
                    ends = [f"fake_structs[{index}]", f"a{index}"][:: 1 if is_input else -1]
                    body.append(f"memcpy({ends[0]}, {ends[1]}, {record.size});")
                    facts = f"{index}, {int(is_input)}, {record.size}, {members(record)}"
                    uses.append(f'{{"{soname}", "{name}", "{family(name)}", {facts}}},')
            if body:
                parameters = ", ".join(f"void *a{i} __attribute__((unused))" for i in range(6))
                lines.append(
                    f'int {name}({parameters}) {{ {" ".join(body)} fake_called = "{name}"; return 0; }}'
                )
        (directory / f"structs-{soname.removeprefix('libcudart.so.')}.c").write_text("\n".join(lines) + "\n")
    lines = ['#include "fakes/layouts.h"', "const struct struct_use struct_uses[] = {", *uses, "};"]
    (directory / "layouts.c").write_text(
        "\n".join([*lines, f"const size_t struct_use_count = {len(uses)};\n"])
    )


if __name__ == "__main__":
    main()
