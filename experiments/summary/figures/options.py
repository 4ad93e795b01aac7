"""Error against an estimator's options: against m, and over a grid of two."""

import itertools
import json
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mixexp.experiments.summary.figures.style import (
    Picture,
    add_legend,
    metric_title,
    panels,
    series_style,
    wrapped,
)
from mixexp.experiments.summary.formats import with_error
from mixexp.experiments.summary.groups import Group, shared_words

MAX_GRIDS = 6


def families(group: Group, options: Sequence[str]) -> list[list[str]]:
    """The estimators that have these options, in sets that differ in nothing else."""
    found: dict[str, list[str]] = {}
    for label, arm in group.arms.items():
        if group.done[label] and all(option in arm.options for option in options):
            others = {name: value for name, value in arm.options.items() if name not in options}
            found.setdefault(json.dumps([arm.kind, others], sort_keys=True, default=str), []).append(label)
    return list(found.values())


def series(group: Group) -> dict[str, list[str]]:
    """Estimators that differ only in a fixed m form one series, by rising m. Any other stands alone."""
    curves = {}
    for family in families(group, ["m"]):
        fixed = {m: label for label in family if isinstance(m := group.arms[label].options["m"], int)}
        if len(fixed) > 1:
            labels = [fixed[m] for m in sorted(fixed)]
            name = f"{_name_of(labels)} m={min(fixed)}..{max(fixed)}"
            curves[f"{name} (from {labels[0]})" if name in curves else name] = labels
    joined = {label for labels in curves.values() for label in labels}
    return curves | {label: [label] for label in group.arms if group.done[label] and label not in joined}


def _name_of(labels: Sequence[str]) -> str:
    return shared_words(labels) or f"as {labels[0]},"


def by_m(group: Group) -> Iterator[Picture]:
    """The paper's Figure 3, and the same for the other metrics."""
    lines = series(group)
    curves = [labels for labels in lines.values() if len(labels) > 1]
    metrics = [
        metric for metric in group.errors if any(labels[0] in group.errors[metric] for labels in curves)
    ]
    first = [metric for metric in ("l1_support", "l2", "linf") if metric in metrics] or metrics
    others = [metric for metric in metrics if metric not in first]
    for name, shown in (("error_by_m", first), ("error_by_m_more", others)):
        if shown:
            title = f"Mean error against m: {group.population}, n = {group.n}"
            figure, axes = panels(len(shown), title)
            legend: dict[str, object] = {}
            for panel, metric in zip(axes, shown, strict=True):
                legend |= _against_m(panel, group, metric, lines)
            add_legend(figure, legend)
            yield Picture(
                name, "Mean error against m. Bands are two Monte Carlo standard errors each way.", figure
            )


def _against_m(panel: Axes, group: Group, metric: str, lines: dict[str, list[str]]) -> dict[str, object]:
    means, drawn = group.means[metric], {}
    every_m = [group.arms[label].options["m"] for labels in lines.values() if labels[1:] for label in labels]
    for index, (name, labels) in enumerate(lines.items()):
        if labels[0] not in means:
            continue
        style = series_style(index)
        if len(labels) > 1:
            m = [group.arms[label].options["m"] for label in labels]
        else:
            m, labels = [min(every_m), max(every_m)], labels * 2
            style["marker"] = style["marker"] if len(lines) > 6 else ""
        mean, mcse = np.array([means[label][:2] for label in labels]).T
        (drawn[name],) = panel.plot(m, mean, markersize=3, **style)
        panel.fill_between(m, mean - 2 * mcse, mean + 2 * mcse, color=style["color"], alpha=0.15, linewidth=0)
    panel.set(title=metric_title(metric), xlabel="m")
    panel.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    return dict(drawn)


def sensitivity(group: Group) -> Iterator[Picture]:
    """A panel for each set of estimators that fills a grid of two options."""
    grids = list(itertools.islice(_grids(group), MAX_GRIDS))
    if not grids:
        return
    figure, axes = panels(len(grids), f"Sensitivity: {group.population}, n = {group.n}", 2, (5.0, 3.4))
    for panel, (metric, pair, levels, labels) in zip(axes, grids, strict=True):
        means = [group.means[metric][label] for label in labels]
        values = np.reshape([mean.mean for mean in means], [len(axis) for axis in levels])
        # A scale of at least a quarter of the mean, so that trifles do not look large.
        top = max(values.max(), 1.25 * values.min(), 1e-12)
        panel.imshow(values, cmap="Blues", vmin=values.min(), vmax=top, aspect="auto")
        for (row, column), mean in zip(np.ndindex(values.shape), means, strict=True):
            colour = "white" if mean.mean > (values.min() + top) / 2 else "black"
            text = with_error(mean.mean, mean.mcse).replace(" ", "\n")
            panel.text(column, row, text, ha="center", va="center", color=colour)
        panel.set_yticks(range(len(levels[0])), levels[0])
        panel.set_xticks(range(len(levels[1])), levels[1])
        title = wrapped(f"Mean {metric}: {_name_of(labels)}", 60)
        panel.set(ylabel=pair[0], xlabel=pair[1], title=title)
        panel.spines[:].set_visible(True)
    caption = "Mean error over a grid of two options, with its Monte Carlo standard error. Darker is worse."
    yield Picture("sensitivity", caption, figure)


def _grids(group: Group) -> Iterator[tuple[str, tuple[str, str], list[list[str]], list[str]]]:
    """A metric that all have, two options, the values of each, and the estimators row by row."""
    seen: dict[str, set[str]] = {}
    for arm in group.arms.values():
        for name, value in arm.options.items():
            seen.setdefault(name, set()).add(str(value))
    for pair in itertools.combinations([name for name, values in seen.items() if len(values) > 1], 2):
        for family in families(group, pair):
            at = {tuple(str(group.arms[label].options[name]) for name in pair): label for label in family}
            levels = [list(dict.fromkeys(values)) for values in zip(*at, strict=True)]
            places = list(itertools.product(*levels))
            shared = [metric for metric, errors in group.errors.items() if errors.keys() >= set(family)]
            if shared and all(2 <= len(values) <= 10 for values in levels) and len(places) == len(at):
                yield shared[0], pair, levels, [at[place] for place in places]
