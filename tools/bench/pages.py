"""The generated blocks of the manual. The tables of docs/benchmarks.md are the only record of the figures."""

from __future__ import annotations

import re
import statistics
from decimal import Decimal

from .figures import Figure, Result
from .suites import HEADLINES, Headline

NANOSECONDS = {"s": 1e9, "ms": 1e6, "µs": 1e3, "ns": 1.0}


def _block(page: str, name: str) -> re.Match[str]:
    match = re.search(f"<!-- tools/benchmark: {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
    if not match:
        raise ValueError(f"the manual has no block for {name}")
    return match


def with_block(page: str, name: str, lines: list[str]) -> str:
    start, end = _block(page, name).span(1)
    return page[:start] + "\n".join(["", *lines, "", ""]) + page[end:]


def rounded(value: float, digits: int) -> str:
    return f"{Decimal(f'{value:#.{digits}g}'):,f}"


def as_ratio(ratio: float) -> str:
    return rounded(ratio, 3 if 0.995 <= ratio < 2 else 2)


def _amount(value: float, unit: str) -> str:
    if scale := NANOSECONDS.get("µs" if unit == "us" else unit):
        unit = next((name for name, size in NANOSECONDS.items() if value * scale >= size), "ns")
        value *= scale / NANOSECONDS[unit]
    return f"{rounded(value, 3)} {unit}"


def _row(figure: Figure) -> str:
    cells = [figure.name, _amount(figure.ours, figure.unit), "", "", figure.peer_name]
    if figure.peer:
        cells[2:4] = _amount(figure.peer, figure.unit), as_ratio(figure.ours / figure.peer)
    return "| " + " | ".join(cell.replace("|", "&#124;") for cell in cells) + " |"


def table(result: Result) -> list[str]:
    remarks = [result.machine, *result.notes, *(f"Skipped: {reason}" for reason in result.skipped)]
    return [
        "| benchmark | cudashim | peer | ratio | the peer is |",
        "|---|---:|---:|---:|---|",
        *map(_row, result.figures),
        "",
        *(remark.rstrip(".") + "." for remark in remarks),
    ]


def ratios(page: str, headline: Headline) -> list[float]:
    rows = [
        line[2:].split(" | ") for line in _block(page, headline.suite)[1].splitlines() if line[:2] == "| "
    ]
    return [
        float(row[3].replace(",", "")) for row in rows[1:] if row[3] and re.search(headline.pattern, row[0])
    ]


def summary(page: str) -> list[str]:
    lines = ["| work | time | of that of |", "|---|---:|---|"]
    for headlines in HEADLINES.values():
        for headline in headlines:
            if headline.in_readme and (found := ratios(page, headline)):
                mean = as_ratio(statistics.geometric_mean(found))
                lines.append(f"| {headline.label} | {mean} × | {headline.peer} |")
    return lines
