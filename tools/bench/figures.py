"""What a benchmark prints, as lines of tab-separated fields. Other lines are ignored.

    figure   NAME  UNIT  OURS  PEER  PEER_NAME    both are costs; the last two are empty if there is no peer
    note     TEXT                                 stands under the table
    skipped  REASON

A saved run is the same, with a line "suite NAME MACHINE" before each suite's.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field


@dataclass
class Figure:
    name: str
    unit: str
    ours: float
    peer: float | None
    peer_name: str


@dataclass
class Result:
    machine: str
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def _cost(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise ValueError(f"{text} is not a cost")
    return value


def parse(run: str) -> dict[str, Result]:
    results: dict[str, Result] = {}
    result = None
    for line in run.splitlines():
        kind, *fields = line.split("\t")
        try:
            if kind == "suite":
                name, machine = fields
                result = results[name] = Result(machine)
            elif kind not in ("figure", "note", "skipped"):
                continue
            elif result is None:
                raise ValueError("no suite has begun")
            elif kind == "figure":
                name, unit, ours, peer, peer_name = fields
                result.figures.append(
                    Figure(name, unit, _cost(ours), _cost(peer) if peer else None, peer_name)
                )
            else:
                (result.notes if kind == "note" else result.skipped).append(" ".join(fields))
        except ValueError as error:
            raise ValueError(f"cannot read {line!r}: {error}") from None
    return results
