"""Writes a table of one cuBLAS API's computing functions, each with a caller that takes a `struct problem`.

usage: generate_callers.py INCLUDE_DIR HANDLE|LEGACY|XT OUTPUT
"""

import sys
from pathlib import Path

from prototypes import ELEMENT_TYPES, TYPED_FIELDS, Function, Parameter, preamble, read_functions

LETTERS = {"transa": "NTC", "transb": "ntc", "uplo": "LU", "diag": "nu", "side": "LR"}
# A grouped GEMM gets a second group, of one item, with these arguments exchanged.
SECOND_GROUP = {"m": "p->n", "n": "p->m", "transa": "p->transb", "transb": "p->transa", "batch": "1"}


def argument(parameter: Parameter) -> str:
    field = parameter.fields[0]
    if field in TYPED_FIELDS or field in ("pivots", "info", "item_info"):
        return f"p->{field}.data" if parameter.indirect else f"*({parameter.base} *)p->{field}.data"
    if field == "group_count":
        return "2"
    if parameter.indirect:
        return f"({parameter.base}[]){{p->{field}, {SECOND_GROUP.get(field, f'p->{field}')}}}"
    if parameter.base == "char":
        return f'"{LETTERS[field]}??????"[p->{field}]'
    return f"p->{field}"


def caller(function: Function) -> str:
    call = f"{function.name}({', '.join(map(argument, function.parameters))})"
    if function.api != "LEGACY":
        body = f"return {call};"
    elif function.result == "void":
        body = f"{call}; return cublasGetError();"
    else:
        body = f"*({function.result} *)p->result.data = {call}; return cublasGetError();"
    # C sees no prototype of the half-precision functions.
    return f"{function.prototype};\nstatic int call_{function.name}(const struct problem *p) {{ {body} }}\n"


def entry(function: Function) -> str:
    fields = [field for parameter in function.parameters for field in parameter.fields]
    types = {p.fields[0]: ELEMENT_TYPES[p.base] for p in function.parameters if p.base in ELEMENT_TYPES}
    if function.result in ELEMENT_TYPES:
        fields.append("result")
        types["result"] = ELEMENT_TYPES[function.result]
    typed = "".join(f".{field}.type = {name}, " for field, name in types.items() if field in TYPED_FIELDS)
    return (
        f'{{"{function.name}", "{function.family}", " {" ".join(fields)} ", call_{function.name}, '
        f"CALLER_{function.api}, ITEMS_{function.batching}, {int(function.extended)}, {{{typed}.m = 0}}}},"
    )


def main() -> None:
    include_dir, api, output = sys.argv[1:]
    functions = read_functions(Path(include_dir), api)
    table = [f"const struct function {api.lower()}_functions[] = {{", *map(entry, functions), "{0}};\n"]
    lines = [preamble(api), '#include "conformance/blas/problem.h"', *map(caller, functions), *table]
    Path(output).write_text("\n".join(lines))


if __name__ == "__main__":
    main()
