"""Draws the headline ratios of docs/benchmarks.md."""

from __future__ import annotations

import importlib
import statistics
from pathlib import Path

from . import pages
from .suites import HEADLINES

FASTER, SLOWER, FAINT = "#2b7bba", "#d9822b", "#555555"


def draw(page: str, path: Path) -> None:
    pyplot = importlib.import_module("matplotlib.pyplot")  # Measuring must work without it.
    pyplot.rcParams.update({"svg.hashsalt": "cudashim", "svg.fonttype": "none", "font.size": 10})
    groups = {
        title: rows
        for title, headlines in HEADLINES.items()
        if (rows := [(each, found) for each in headlines if (found := pages.ratios(page, each))])
    }
    heights = [len(rows) for rows in groups.values()]
    size = (9, 1.3 + 0.42 * sum(heights))
    figure, grid = pyplot.subplots(
        len(groups), sharex=True, squeeze=False, height_ratios=heights, figsize=size, layout="constrained"
    )
    for axes, (title, rows) in zip(grid.flat, groups.items()):
        for place, (headline, found) in enumerate(rows):
            mean = statistics.geometric_mean(found)
            axes.barh(place, mean - 1, left=1, height=0.6, color=FASTER if mean <= 1 else SLOWER)
            if len(found) > 1:
                axes.plot(found, [place] * len(found), "o", color="black", markersize=3, alpha=0.6)
            beside = {"transform": axes.get_yaxis_transform(), "va": "center", "ha": "right"}
            axes.text(1.13, place, f"{pages.as_ratio(mean)} ×", weight="bold", **beside)
            axes.text(-0.02, place - 0.17, headline.label, **beside)
            axes.text(-0.02, place + 0.22, f"against {headline.peer}", color=FAINT, size=8, **beside)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", yticks=[], ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
        axes.use_sticky_edges = False
        axes.set_title(title, loc="left", weight="bold")
        axes.grid(axis="x", color="#dddddd")
        axes.spines[["top", "right", "left"]].set_visible(False)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("cudashim's time over its peer's: left of 1 is faster. A dot is one benchmark.")
    figure.savefig(path, metadata={"Date": None, "Creator": None}, bbox_inches="tight", pad_inches=0.2)
