"""What all figures share. Every series has its own marker and dashes, so colour is never needed."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mixexp.support.arrays import Floats

SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "legend.handlelength": 3.2,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "figure.dpi": 150,
}
# Okabe and Ito's palette for the colour-blind, without its yellow, which vanishes in grey.
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^vPX<>*h"
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (9, 3)))
SHADE = "#BBD5E8"


class Picture(NamedTuple):
    name: str
    caption: str
    figure: Figure


def series_style(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
    }


def panels(
    count: int, title: str, across: int = 3, size: tuple[float, float] = (3.2, 2.8), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """So many panels in rows, each of this size in inches."""
    columns = 2 if count == 4 else min(count, across)
    rows = math.ceil(count / columns)
    width = max(size[0] * columns, 5.5)
    figure = Figure(figsize=(width, size[1] * rows + 0.3), layout="constrained")
    figure.suptitle(textwrap.fill(title, int(12 * width)))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def add_legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Below the panels, in as many columns as fit. The figure grows to hold it."""
    width, height = figure.get_size_inches()
    labels = [wrapped(label, 70) for label in entries]
    longest = max(len(line) for label in labels for line in label.splitlines())
    columns = max(1, min(len(labels), int(width / (0.8 + 0.075 * longest))))
    lines = math.ceil(len(labels) / columns) * max(label.count("\n") + 1 for label in labels)
    figure.set_size_inches(width, height + 0.2 * lines)
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=columns)


def log_scale(axis: Axis, ticks: Sequence[float] | None = None) -> None:
    """With plain numbers at the ticks. Call it after plotting."""
    name = axis.axis_name  # type: ignore[attr-defined]
    axis.axes.set(**{f"{name}scale": "log"})
    low, high = axis.get_view_interval()
    if ticks is not None:
        axis.set_ticks(ticks)
    elif high < 8 * low:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        crowded = high > (50 if name == "x" else 1000) * low
        axis.set_major_locator(LogLocator(subs=(1,) if crowded else (1, 2, 5)))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:g}" if value < 1000 else f"{value:,.0f}")
    )
    axis.set_minor_locator(NullLocator())


def box_panels(
    title: str, labels: Sequence[str], values: Sequence[Mapping[str, Floats]], tail: float = 0.0
) -> tuple[Figure, list[Axes]]:
    """A panel for each mapping, with a row for each label."""
    names = [wrapped(label, 60) for label in labels]
    height = 0.8 + 0.19 * len(names) * max(name.count("\n") + 1 for name in names)
    figure, axes = panels(len(values), title, size=(2.8, max(height, 1.4)), sharey=True)
    figure.set_figwidth(max(2.8 * min(len(values), 3), 5) + 0.07 * min(max(map(len, names)), 60))
    shares = [tail, 0.25, 0.5, 0.75, 1 - tail]
    for panel, own in zip(axes, values, strict=True):
        rows = [row for row, label in enumerate(labels) if label in own]
        points = [np.nanquantile(own[labels[row]], shares) for row in rows]
        least, low, median, high, most = np.reshape(points, (-1, len(shares))).T
        # Three collections draw many times faster than a box plot's seven lines a box.
        panel.hlines(rows, least, most, color="black", linewidth=0.8)
        panel.hlines(rows, low, high, color=SHADE, linewidth=8)
        panel.plot(median, rows, "|", color="black", markersize=8, markeredgewidth=1.5)
        panel.grid(axis="x", color="0.9")
        panel.set_axisbelow(True)
    axes[0].set_yticks(range(len(labels)), names)
    axes[0].set_ylim(len(labels) - 0.4, -0.6)
    return figure, axes


def wrapped(text: str, width: int = 40) -> str:
    return textwrap.fill(text, width, max_lines=4) or " "


def suffixes(labels: Sequence[str]) -> list[str]:
    """Endings that tell the labels' files apart, and are safe on any system. One label needs none."""
    slugs = ["_" + re.sub("[^a-z0-9]+", "-", label.lower())[:60].strip("-") for label in labels]
    if len(set(slugs)) < len(slugs):
        return [f"{slug}-{number}" for number, slug in enumerate(slugs, start=1)]
    return [""] if len(slugs) == 1 else slugs


def metric_title(metric: str) -> str:
    return "\n".join(map(wrapped, metric.replace("[", "\n[", 1).splitlines()))
