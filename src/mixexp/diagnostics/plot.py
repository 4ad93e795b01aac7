"""The figure of `diagnose`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mixexp.support.figures import drawing

MAX_PANELS = 36
MAX_TRACES = 6
TRACE_POINTS = 2000
HISTOGRAM_BINS = 30


def plot(marginals: pd.DataFrame, traces: Mapping[str, NDArray[Any]], path: Path) -> None:
    groups = [cells for _, cells in marginals.groupby("column", sort=False)]
    groups = sorted(groups, key=lambda cells: not cells["misses"].any())[:MAX_PANELS]
    varying = [name for name, chains in traces.items() if np.ptp(chains) > 0][:MAX_TRACES]
    panels = len(groups) + 2 * len(varying)
    across = min(panels, 2 if panels == 4 else 3)
    down = math.ceil(panels / across)
    with drawing(path, 4.2 * across, 2.9 * down) as figure:
        axes = [figure.add_subplot(down, across, index + 1) for index in range(panels)]
        for name in varying:
            draw_trace(axes.pop(0), name, traces[name], title=f"Trace of {name}")
            _draw_posterior(axes.pop(0), name, traces[name])
        for panel, cells in zip(axes, groups, strict=True):
            _draw_marginal(panel, cells)
        axes[0].legend()


def draw_trace(panel: Axes, name: str, chains: NDArray[Any], title: str, step: int = 1) -> None:
    """`chains` hold every `step`-th iteration."""
    shown = np.arange(0, chains.shape[1], math.ceil(chains.shape[1] / TRACE_POINTS))
    panel.plot(step * shown, chains[:, shown].T, linewidth=0.5, alpha=0.8, drawstyle="steps-post")
    panel.set(title=title, xlabel="iteration after burn-in", ylabel=name)
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    panel.yaxis.set_major_locator(MaxNLocator(5, integer=chains.dtype.kind == "i"))


def _draw_posterior(panel: Axes, name: str, chains: NDArray[Any]) -> None:
    is_whole = chains.dtype.kind == "i"
    bins = np.arange(chains.min(), chains.max() + 2) - 0.5 if is_whole else HISTOGRAM_BINS
    edges = np.histogram_bin_edges(chains, bins)
    for chain in chains:
        panel.plot((edges[:-1] + edges[1:]) / 2, np.histogram(chain, edges, density=True)[0], marker=".")
    ylabel = "probability" if is_whole else "density"
    panel.set(title=f"Posterior of {name}, by chain", xlabel=name, ylabel=ylabel, ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=is_whole))


def _draw_marginal(panel: Axes, cells: pd.DataFrame) -> None:
    """Shares of a discrete column, or a histogram of a continuous one with its point mass in the title."""
    title = cells["column"].iloc[0][:30] + (" (misses)" if cells["misses"].any() else "")
    if cells["low"].isna().all():
        edges = np.arange(len(cells) + 1) - 0.5
        ticks = np.arange(0, len(cells), math.ceil(len(cells) / 6))
        panel.set_xticks(ticks, [cell[:9] for cell in cells["cell"].iloc[ticks]], fontsize=8)
        panel.set_ylabel("share")
    else:
        is_point = cells["low"] >= cells["high"]
        for _, point in cells[is_point].head(1).iterrows():
            title += f"\nat {point['cell']}: observed {point['observed']:.3f}, fitted {point['fitted']:.3f}"
        cells = cells[~is_point]
        edges = np.append(cells["low"], cells["high"].max())
        panel.set_ylabel("density")
    middles, widths, missed = (edges[:-1] + edges[1:]) / 2, np.diff(edges), cells["misses"].to_numpy()
    fitted = cells["fitted"].to_numpy() / widths
    panel.stairs(cells["observed"] / widths, edges, fill=True, color="0.8", label="observed")
    panel.plot(middles, fitted, "o", markersize=3.5, color="#0072B2", label="fitted")
    panel.plot(middles[missed], fitted[missed], "x", markersize=9, color="#D55E00")
    panel.set_title(title)
