"""Generates every per-symbol source from the ABI tables: emit.py posix|windows OUTPUT_DIRECTORY|--list."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

from .emit_wrappers import Wrappers, generation_number
from .model import LIBRARIES, Library, split_type
from .routes import CPU, Adapter, Router

NO_SYMBOL = 0xFFFF
CPU_BIT = 1 << 7
FLOATING_RESULTS = {
    "f32": "RESULT_REAL",
    "f64": "RESULT_REAL",
    "struct float2": "RESULT_FLOAT_PAIR",
    "struct double2": "RESULT_DOUBLE_PAIR",
}


class Names:
    """One string for all names: offsets into it need no relocation at start-up."""

    def __init__(self) -> None:
        self.offsets: dict[str, int] = {}
        self._size = 0

    def __call__(self, name: str) -> int:
        if name not in self.offsets:
            self.offsets[name] = self._size
            self._size += len(name) + 1
        return self.offsets[name]


def _dll(library: Library, generation: str) -> str:
    suffix = library.sonames[generation].partition(".so.")[2].replace(".", "")
    return "nvcuda.dll" if library.name == "driver" else f"{library.name}64_{suffix}.dll"


def _bits(router: Router, generations: Iterable[str]) -> int:
    return sum(CPU_BIT if g == CPU else 1 << router.library.generations.index(g) for g in generations)


def _result(router: Router, name: str) -> str:
    result = next((t.functions[name].result for t in router.tables.values() if name in t.functions), None)
    if result is None or result == f"enum {router.library.status}":
        return "RESULT_STATUS"
    if split_type(result) == ("char", 1):
        return "RESULT_STRING"
    return FLOATING_RESULTS.get(result, "RESULT_OTHER")


def _routes(router: Router, name: str, index: dict[str, int], wrappers: Wrappers) -> list[str]:
    callers: dict[tuple[int, int, int], list[str]] = {}
    for caller in router.callers(name):
        providers: dict[tuple[int, int], list[str]] = {}
        needs_none = False
        for provider in router.providers:
            route = router.route(name, caller, provider)
            if route is None:
                if router.tables[router.library.newest if provider == CPU else provider].exports(name):
                    providers.setdefault((NO_SYMBOL, 0), []).append(provider)
            elif not route.is_direct or route.target != name:
                target = NO_SYMBOL if isinstance(route.target, Adapter) else index[route.target]
                wrapper = 0 if route.is_direct else wrappers.add(router, name, caller, route)
                providers.setdefault((target, wrapper), []).append(provider)
                needs_none = isinstance(route.target, Adapter) and route.target.providers == ("none",)
        for (target, wrapper), group in providers.items():
            callers.setdefault((0 if needs_none else _bits(router, group), target, wrapper), []).append(
                caller
            )
    return [f"{{{_bits(router, group)}, {p}, {t}, {w}}}," for (p, t, w), group in callers.items()]


def _libraries(routers: list[Router], names: Names) -> list[str]:
    lines, entries = [], []
    for router in routers:
        library, generations = router.library, []
        for generation, table in router.tables.items():
            array = f"{library.name}_{generation_number(generation)}_statuses"
            statuses = table.enums[library.status]
            values = ", ".join(f"{{{names(key)}, {value}}}" for key, value in statuses.items())
            lines.append(f"static const struct abi_status {array}[] = {{{values}}};")
            files = f'"{library.sonames[generation]}", "{_dll(library, generation)}"'
            generations.append(f"{{{generation_number(generation)}, {files}, {array}, {len(statuses)}}}")
        facts = f'"{library.name}", "{library.title}", "{library.package}", {int(library.is_extra)}'
        facts += "".join(f", {status}" for status in library.refusals)
        entries.append(f"{{{facts}, {len(generations)}, {{{', '.join(generations)}}}}},")
    return [*lines, "const struct abi_library abi_libraries[] = {", *entries, "};"]


def tables_source(routers: list[Router], wrappers: Wrappers) -> str:
    names = Names()
    owners = dict(
        sorted((name, router) for router in routers for name in router.names if router.is_public(name))
    )
    index = {name: position for position, name in enumerate(owners)}
    symbols: list[str] = []
    routes: list[str] = []
    for name, router in owners.items():
        own = _routes(router, name, index, wrappers)
        facts = (
            names(name),
            routers.index(router),
            _bits(router, router.callers(name)),
            _result(router, name),
        )
        symbols.append(f"{{{', '.join(map(str, facts))}, {len(own)}, {len(routes)}}}, /* {name} */")
        routes += own
    lines = ['#include "abi.h"', *_libraries(routers, names)]
    lines += ["const struct abi_symbol abi_symbols[] = {", *symbols, "};"]
    lines += [
        f"const size_t abi_symbol_count = {len(symbols)};",
        f'_Static_assert({len(symbols)} <= MOST_SYMBOLS, "");',
    ]
    lines += ["const struct abi_route abi_routes[] = {", *routes, "};"]
    lines += ["const char abi_names[] =", *(f'"{name}\\0"' for name in names.offsets), ";"]
    return "\n".join(lines) + "\n"


def _trampolines(router: Router, names: Iterable[str], generation: int, hidden: bool = False) -> str:
    library = LIBRARIES.index(router.library)
    return "".join(f"trampoline {name}, {library}, {generation}, {int(hidden)}\n" for name in names)


def trampoline_sources(routers: list[Router], windows: bool) -> dict[str, str]:
    """The core's exports, a drop-in for each file name, and hidden trampolines for each older generation."""
    sources = {"exports.S": ""}
    for router in routers:
        library = router.library
        sources["exports.S"] += _trampolines(router, filter(router.is_public, router.names), 0)
        for generation, table in router.tables.items():
            names, number = sorted((*table.functions, *table.undeclared)), generation_number(generation)
            file_name = _dll(library, generation) if windows else library.sonames[generation]
            sources[f"{file_name}.S"] = _trampolines(router, names, number)
            if generation != library.newest:
                marker = f"cudashim_{library.family}_{number}"
                sources.setdefault(f"{marker}.S", f"generation_marker {marker}\n")
                sources[f"{marker}.S"] += _trampolines(
                    router, filter(router.is_public, names), number, hidden=True
                )
    return {name: f'#include "trampoline.h"\n{text}' for name, text in sources.items()}


def main() -> None:
    windows = sys.argv[1] == "windows"
    routers = [Router(library, windows) for library in LIBRARIES]
    if sys.argv[2] == "--list":
        print(";".join(["abi_tables.c", "abi_wrappers.c", *trampoline_sources(routers, windows)]))
        return
    directory = Path(sys.argv[2])
    wrappers = Wrappers()
    sources = {"abi_tables.c": tables_source(routers, wrappers), "abi_wrappers.c": wrappers.source()}
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in (sources | trampoline_sources(routers, windows)).items():
        (directory / name).write_text(f"/* Generated by tools/abi/emit.py. */\n{text}")


if __name__ == "__main__":
    main()
