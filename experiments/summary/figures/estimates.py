"""One population's estimates about their true values, and their intervals."""

from collections.abc import Iterator

import numpy as np

from mixexp.experiments.summary.figures.style import (
    COLOURS,
    Picture,
    add_legend,
    box_panels,
    panels,
    suffixes,
    wrapped,
)
from mixexp.experiments.summary.groups import Family
from mixexp.experiments.summary.performance import Replicates
from mixexp.support.arrays import evenly

# Beyond these, figures show the first ones.
MAX_ESTIMANDS = 6
MAX_BOXES = 60
MAX_PANELS = 16
MAX_INTERVALS = 100

TAIL = 0.05


def _arms(family: Family, estimand: str) -> dict[str, Replicates]:
    """Those that have an estimate and a true value, by a name that says where they are."""
    return {
        ", ".join([*map("{} = {}".format, family.keys, family.key(group)), label]): found
        for group in family.groups
        for label, found in group.estimates.get(estimand, {}).items()
        if np.isfinite(found.errors).any()
    }


def spread(family: Family) -> Iterator[Picture]:
    shown = {name: arms for name in family.estimands[:MAX_ESTIMANDS] if (arms := _arms(family, name))}
    if not shown:
        return
    labels = list(dict.fromkeys(label for arms in shown.values() for label in arms))[:MAX_BOXES]
    errors = [{label: found.errors for label, found in arms.items()} for arms in shown.values()]
    figure, axes = box_panels(f"Estimates about the truth: {family.place}", labels, errors, TAIL)
    for panel, estimand in zip(axes, shown, strict=True):
        panel.axvline(0, color=COLOURS[2], linestyle="--", linewidth=0.8)
        panel.locator_params(axis="x", nbins=5)
        panel.set(title=wrapped(estimand), xlabel="estimate less the true value")
    caption = (
        "Each estimator's errors over the replicates: the 5% and 95% points, the quartiles and the median."
    )
    yield Picture("estimates", caption, figure)


def intervals(family: Family) -> Iterator[Picture]:
    estimands = family.estimands[:MAX_ESTIMANDS]
    for estimand, suffix in zip(estimands, suffixes(estimands), strict=True):
        arms = [pair for pair in _arms(family, estimand).items() if np.isfinite(pair[1].covers).any()][
            :MAX_PANELS
        ]
        if not arms:
            continue
        figure, axes = panels(len(arms), f"90% intervals for {estimand}: {family.place}", 4, (2.4, 2.0))
        legend: dict[str, object] = {}
        for panel, (label, found) in zip(axes, arms, strict=True):
            # Several states are shown about their own true values.
            first = np.isfinite(found.covers).nonzero()
            first = tuple(each[evenly(len(each), MAX_INTERVALS)] for each in first)
            truth = found.truth[first][0] if found.truth.shape[1] == 1 else 0.0
            estimate, lower, upper = (each[first] - found.truth[first] + truth for each in found[:3])
            places, covers = estimate.argsort().argsort(), found.covers[first]
            # A few very long intervals must not set the scale.
            ends = np.concatenate([lower, upper, estimate])
            low, high = np.quantile(ends[np.isfinite(ends)], [TAIL, 1 - TAIL])
            margin = 0.3 * (max(high, truth) - min(low, truth)) or 1
            limits = min(low, truth) - margin, max(high, truth) + margin
            for name, hit, colour, width in (("covers", 1, "0.7", 0.7), ("misses", 0, "black", 1.0)):
                rows = covers == hit
                legend[name] = panel.vlines(
                    places[rows],
                    lower[rows].clip(*limits),
                    upper[rows].clip(*limits),
                    colour,
                    linewidth=width,
                )
            legend["true value"] = panel.axhline(truth, color=COLOURS[2], linestyle="--")
            panel.set(ylim=limits, xticks=[], xlabel=f"{np.nanmean(found.covers):.0%} cover")
            panel.set_title(wrapped(label, 34), fontsize=8)
        add_legend(figure, legend)
        caption = (
            f"Up to {MAX_INTERVALS} of the intervals, sorted by estimate. The share that cover is of all."
        )
        yield Picture(f"intervals{suffix}", caption, figure)
