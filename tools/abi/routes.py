"""Decides how a call made for one generation reaches the library of another."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from .compare import Comparison, Conversion, Incompatible
from .model import STUBS, Function, Library, load_tables, rows, split_twin

CPU = "cpu"  # A provider with the newest generation's ABI.
CALLEE = re.compile(r"(\w+)@(\d+(?:\.\d)?)")


@dataclass(frozen=True)
class Adapter:
    name: str
    abi: str
    providers: tuple[str, ...]
    expression: str


@dataclass(frozen=True)
class Route:
    """The caller's prototype, as generation `abi` declares it, is converted to the target's."""

    abi: str
    target: str | Adapter
    target_abi: str
    conversions: tuple[Conversion | None, ...] = ()
    renumbered: bool = False

    @property
    def is_direct(self) -> bool:
        return isinstance(self.target, str) and not self.renumbered and not any(self.conversions)


def _stem(name: str) -> tuple[str, str]:
    base, twin = split_twin(name)
    return re.sub(r"_v\d+$", "", base), twin


class Router:
    def __init__(self, library: Library, windows: bool = False) -> None:
        self.library = library
        self.tables = load_tables(library, windows)
        self.names = sorted(
            {n for table in self.tables.values() for n in (*table.functions, *table.undeclared)}
        )
        self.providers = (*library.generations, CPU)
        self._by_stem: dict[tuple[str, str], list[str]] = {}
        for name in self.names:
            self._by_stem.setdefault(_stem(name), []).append(name)
        self._adapters: dict[str, list[Adapter]] = {}
        for name, abi, providers, expression in rows(STUBS / "adapters.tsv"):
            self._adapters.setdefault(name, []).append(
                Adapter(name, abi, tuple(providers.split()), expression)
            )
        self._comparison = functools.cache(lambda a, b: Comparison(library, self.tables[a], self.tables[b]))

    def is_public(self, name: str) -> bool:
        """cudart's undeclared names are public too: they are in headers that need EGL or VDPAU."""
        return self.library.name in ("driver", "cudart") or any(
            name in t.functions for t in self.tables.values()
        )

    def callers(self, name: str) -> list[str]:
        return [generation for generation, table in self.tables.items() if table.exports(name)]

    def numbering(self, generation: str) -> str:
        """The newest generation whose statuses have the same numbers."""
        return next(
            g for g in reversed(self.library.generations) if not self._comparison(generation, g).renumbered
        )

    def prototype(self, name: str, generation: str) -> Function:
        functions = self.tables[generation].functions
        return functions.get(name) or functions[split_twin(name)[0]]

    def twin_of(self, name: str, like: str, generation: str) -> str:
        """`name` for the default stream that `like` uses."""
        twins = [name + suffix for suffix in ("_ptsz", "_ptds")] if split_twin(like)[1] else []
        return next((twin for twin in twins if self.tables[generation].exports(twin)), name)

    def _declaring(self, name: str, caller: str) -> str | None:
        """A name that a library keeps only for old binaries has the prototype that it last had."""
        older = self.library.generations[: self.library.generations.index(caller) + 1]
        return next((g for g in reversed(older) if name in self.tables[g].functions), None)

    def _converted(self, name: str, abi: str, target: str | Adapter, target_abi: str) -> Route | None:
        comparison = self._comparison(abi, target_abi)
        ours = self.prototype(name, abi)
        theirs = self.prototype(target if isinstance(target, str) else target.name, target_abi)
        try:
            conversions = comparison.conversions(ours, theirs)
        except Incompatible:
            return None
        return Route(
            abi, target, target_abi, conversions, comparison.renumbered and ours.result == comparison.status
        )

    def _applies(self, adapter: Adapter, name: str, abi: str, provider: str, own: bool) -> bool:
        generation = self.library.newest if provider == CPU else provider
        if adapter.providers[0] in ("all", "none"):
            return True
        if adapter.providers[0] == "foreign":
            return not own or provider == CPU
        if own or generation not in adapter.providers or abi in adapter.providers:
            return False
        callees = CALLEE.findall(adapter.expression)
        return all(self.route(self.twin_of(callee, name, g), g, provider) for callee, g in callees)

    def route(self, name: str, caller: str, provider: str) -> Route | None:
        """None: unavailable."""
        generation = self.library.newest if provider == CPU else provider
        own = self.library.sonames[caller] == self.library.sonames[generation]
        abi = self._declaring(name, caller)
        for adapter in self._adapters.get(split_twin(name)[0], []):
            route = self._converted(name, abi, adapter, adapter.abi) if abi else None
            if route and self._applies(adapter, name, route.abi, provider, own):
                return route
        if own and (provider != CPU or abi in (caller, None)):
            return Route(caller, name, generation) if self.tables[generation].exports(name) else None
        for target in sorted(self._by_stem[_stem(name)], key=lambda other: other != name):
            declared = target in self.tables[generation].functions
            if abi and declared and (route := self._converted(name, abi, target, generation)):
                return route
        return None
