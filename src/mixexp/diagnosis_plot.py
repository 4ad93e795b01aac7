"""The figure of `diagnose`."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from mixexp.errors import MixexpError
from mixexp.files import write_whole

FORMATS = ("png", "pdf", "svg")
MAX_PANELS = 36
TRACE_POINTS = 2000


def plot(marginals: pd.DataFrame, m_trace: NDArray[Any] | None, path: Path) -> None:
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise MixexpError(f"Cannot draw {path}. End its name in one of: .{', .'.join(FORMATS)}.")
    groups = [cells for _, cells in marginals.groupby("column", sort=False)]
    groups = sorted(groups, key=lambda cells: not cells["misses"].any())[:MAX_PANELS]
    m_varies = m_trace is not None and np.ptp(m_trace) > 0
    panels = len(groups) + 2 * m_varies
    across = min(panels, 2 if panels == 4 else 3)
    down = math.ceil(panels / across)
    # Users' names and labels are text, even with a dollar sign in them.
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(4.2 * across, 2.9 * down), layout="constrained")
        axes = [figure.add_subplot(down, across, index + 1) for index in range(panels)]
        if m_trace is not None and m_varies:
            _draw_m(axes.pop(0), axes.pop(0), m_trace)
        for panel, cells in zip(axes, groups, strict=True):
            _draw_marginal(panel, cells)
        axes[0].legend(frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format=suffix, dpi=110)
    write_whole(path, image.getvalue())


def _draw_m(trace: Axes, posterior: Axes, m: NDArray[Any]) -> None:
    steps = np.arange(0, m.shape[1], math.ceil(m.shape[1] / TRACE_POINTS))
    values = np.arange(m.min(), m.max() + 1)
    for chain in m:
        trace.plot(steps, chain[steps], linewidth=0.5, alpha=0.8)
        posterior.plot(values, np.bincount(chain - m.min(), minlength=len(values)) / len(chain), marker=".")
    trace.set(title="Trace of m", xlabel="iteration after burn-in", ylabel="m")
    posterior.set(title="Posterior of m, by chain", xlabel="m", ylabel="probability", ylim=(0, None))
    for axis in (trace.xaxis, trace.yaxis, posterior.xaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True))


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
