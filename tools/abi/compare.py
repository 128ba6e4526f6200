"""The ABI check: whether one generation's prototype can be served by another's, and how."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Union

from .model import Field, Function, Library, Record, Table, split_type

SENTINEL = re.compile(r"(Max|Count|_MAX|_COUNT)$")
PADDING = re.compile(r"reserved|unused|^pad$|\.pad$", re.IGNORECASE)

# Parameters that point to several structs, and the parameter through which their number comes back.
RESULT_ARRAYS = {"perfResults": "returnedAlgoCount"}


class Incompatible(Exception):
    pass


@dataclass(frozen=True)
class Move:
    source: int
    target: int
    size: int


@dataclass(frozen=True)
class StatusValue:
    """A status passed by value."""


@dataclass(frozen=True)
class StatusesInPlace:
    """Results of an equal layout, each with a status to renumber."""

    offset: int
    stride: int
    count: str | None


@dataclass(frozen=True)
class StructCopy:
    """One struct, copied field by field through a buffer of the provider's layout."""

    is_input: bool
    caller_size: int
    provider_size: int
    moves: tuple[Move, ...]
    dropped: tuple[Field, ...]  # the caller's fields that the provider no longer has


Conversion = Union[StatusValue, StatusesInPlace, StructCopy]


def _family(type_name: str) -> str:
    """Structs keep their meaning across these changes of name."""
    return re.sub(r"(_v\d+|_t|_st|UnionStruct|Struct)$", "", type_name)


def _members(record: Record) -> dict[str, Field]:
    return {field.name: field for field in record.fields if not PADDING.search(field.name)}


def _overlap(first: Field, second: Field) -> bool:
    return first.offset < second.offset + second.size and second.offset < first.offset + first.size


def _merged(moves: list[Move]) -> tuple[Move, ...]:
    runs: list[Move] = []
    for move in sorted(moves, key=lambda m: m.source):
        last = runs[-1] if runs else None
        if (
            last
            and move.source - last.source == move.target - last.target
            and move.source <= last.source + last.size
        ):
            runs[-1] = Move(last.source, last.target, max(last.size, move.source + move.size - last.source))
        else:
            runs.append(move)
    return tuple(runs)


class Comparison:
    def __init__(self, library: Library, caller: Table, provider: Table) -> None:
        self.status = f"enum {library.status}"
        self.caller = caller
        self.provider = provider
        self._same_structs: dict[tuple[str, str], bool] = {}
        self._enum_differs = functools.cache(self._constants_differ)
        self.renumbered = self._enum_differs(library.status, library.status)

    def _constants_differ(self, ours: str, theirs: str) -> bool:
        first, second = self.caller.enums.get(ours, {}), self.provider.enums.get(theirs, {})
        return any(
            second.get(key, value) != value for key, value in first.items() if not SENTINEL.search(key)
        )

    def _records(self, ours: str, theirs: str) -> tuple[Record, Record] | None:
        """None for a handle, whose inside is the library's own business."""
        first = self.caller.records.get(ours.removeprefix("struct "))
        second = self.provider.records.get(theirs.removeprefix("struct "))
        return (first, second) if first and second and "Opaque" not in ours else None

    def _same_layout(self, first: Record, second: Record, but: str = "") -> bool:
        theirs = _members(second)
        return first.size == second.size and all(
            (field.offset, field.size) == (theirs[name].offset, theirs[name].size)
            and (field.type == but or self._same(field.type, theirs[name].type))
            for name, field in _members(first).items()
            if name in theirs
        )

    def _same(self, ours: str, theirs: str) -> bool:
        (first, depth), (second, other_depth) = split_type(ours), split_type(theirs)
        if depth != other_depth:
            return False
        if first.startswith("struct ") and second.startswith("struct "):
            if _family(first) != _family(second):
                return False
            if (first, second) not in self._same_structs:
                records = self._records(first, second)
                self._same_structs[first, second] = True  # A struct may point to its own kind.
                self._same_structs[first, second] = not records or self._same_layout(*records)
            return self._same_structs[first, second]
        if first.startswith("fn(") and second.startswith("fn("):
            mine, others = first[3:-1].split(","), second[3:-1].split(",")
            return len(mine) == len(others) and all(map(self._same, mine, others))
        if first.startswith("enum ") and second.startswith("enum "):
            return _family(first) == _family(second) and not self._enum_differs(first[5:], second[5:])
        if "enum" in (first[:4], second[:4]):
            return "u32" in (first, second)
        return first == second

    def _copy(self, ours: Record, theirs: Record, is_input: bool) -> StructCopy:
        mine, others = _members(ours), _members(theirs)
        pairs = [(field, others[name]) for name, field in mine.items() if name in others]
        for field, other in pairs:
            if field.size != other.size or not self._same(field.type, other.type):
                raise Incompatible(f"member {field.name} changed type")
            # Nothing says which member of a union is in use, so all must move together.
            if any(
                _overlap(field, a) and a.offset - field.offset != b.offset - other.offset for a, b in pairs
            ):
                raise Incompatible(f"the union around {field.name} changed")
        moves = [
            Move(a.offset, b.offset, a.size) if is_input else Move(b.offset, a.offset, a.size)
            for a, b in pairs
        ]
        dropped = tuple(field for name, field in mine.items() if name not in others)
        return StructCopy(is_input, ours.size, theirs.size, _merged(moves), dropped)

    def _parameter(self, name: str, ours: str, theirs: str) -> Conversion | None:
        if self._same(ours, theirs):
            return None
        (first, depth), (second, other_depth) = split_type(ours), split_type(theirs)
        if first == second == self.status and depth == other_depth <= 1:
            return StatusesInPlace(0, 4, None) if depth else StatusValue()
        if depth == other_depth == 1 and first.startswith("struct ") and _family(first) == _family(second):
            records = self._records(first, second)
            if records and name in RESULT_ARRAYS and self._same_layout(*records, but=self.status):
                offset = next(field.offset for field in records[0].fields if field.type == self.status)
                return StatusesInPlace(offset, records[0].size, RESULT_ARRAYS[name])
            if records and not re.search(r"(Array|List)$", name) and name not in RESULT_ARRAYS:
                return self._copy(*records, is_input=ours.startswith("const "))
        raise Incompatible(f"parameter {name} changed")

    def conversions(self, ours: Function, theirs: Function) -> tuple[Conversion | None, ...]:
        """One for each parameter. Raises Incompatible if no conversion can do."""
        if len(ours.parameters) != len(theirs.parameters):
            raise Incompatible("the number of parameters changed")
        if not (ours.result == theirs.result == self.status or self._same(ours.result, theirs.result)):
            raise Incompatible("the result changed")
        return tuple(
            self._parameter(a.name, a.type, b.type) for a, b in zip(ours.parameters, theirs.parameters)
        )
