"""Writes the exported functions of one cuBLAS API. Each fills a `struct call` and submits it.

usage: generate_wrappers.py INCLUDE_DIR HANDLE|LEGACY|XT OUTPUT
"""

import sys
from pathlib import Path

from prototypes import ELEMENT_TYPES, TYPED_FIELDS, Function, Parameter, preamble, read_functions


def initialisers(parameter: Parameter) -> list[str]:
    field, name = parameter.fields[0], parameter.name
    if field in TYPED_FIELDS:
        address = f".{field}.data = (void *){'' if parameter.indirect else '&'}{name}"
        element = ELEMENT_TYPES.get(parameter.base)
        return [address, f".{field}.type = {element}"] if element else [address]
    if field in ("pivots", "info", "item_info"):
        return [f".{field} = (int *){name}"]
    if parameter.base == "char":
        return [f".{field} = legacy_{field.rstrip('ab')}({name})"]
    return [f".{each} = {name}" for each in parameter.fields]


def is_per_group(parameter: Parameter) -> bool:
    return parameter.name.endswith("_array") or parameter.name.startswith("group_")


def wrapper(function: Function) -> str:
    batching = "POINTERS" if function.batching == "GROUPED" else function.batching
    fields = [
        ".name = __func__",
        f".family = &{function.family}_family",
        f".variant = {function.flags}",
        f".api = API_{function.api}",
        f".batching = BATCHING_{batching}",
        f".extended = {int(function.extended)}",
        f".has_compute = {int(any(p.fields == ['compute'] for p in function.parameters))}",
    ]
    groups = []
    for parameter in function.parameters:
        if is_per_group(parameter):
            groups.append(f".{parameter.fields[0].replace('.', '_')} = {parameter.name}")
            if parameter.fields[0] in TYPED_FIELDS:
                fields += initialisers(parameter)
        else:
            fields += initialisers(parameter)
    # Without a C, the triangular routines work on B in place.
    if function.family == "trmm" and not any(p.fields == ["c"] for p in function.parameters):
        fields.append(".in_place = true")

    before, after = "", "return blas_submit(&call);"
    if groups:
        groups.append(".index_size = sizeof group_count")
        after = f"return blas_submit_groups(&call, &(struct groups){{{', '.join(groups)}}});"
    elif function.result == "void":
        after = "blas_submit(&call);"
    elif function.api == "LEGACY":
        before, after = f"{function.result} result = {{0}};", "blas_submit(&call); return result;"
        fields += [".result.data = &result", f".result.type = {ELEMENT_TYPES[function.result]}"]
    return f"{function.prototype} {{\n{before}\nstruct call call = {{{', '.join(fields)}}};\n{after}\n}}\n"


def main() -> None:
    include_dir, api, output = sys.argv[1:]
    wrappers = [wrapper(function) for function in read_functions(Path(include_dir), api)]
    Path(output).write_text("\n".join([preamble(api), '#include "cpu/blas/call.h"\n', *wrappers]))


if __name__ == "__main__":
    main()
