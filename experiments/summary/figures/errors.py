"""One population's errors: against n or its options, over replicates, and against CPU time."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from mixexp.experiments.scoring.names import JOINT_METRICS
from mixexp.experiments.storage.results import ARM
from mixexp.experiments.summary.figures.options import series
from mixexp.experiments.summary.figures.style import (
    Picture,
    add_legend,
    box_panels,
    log_scale,
    metric_title,
    panels,
    series_style,
    wrapped,
)
from mixexp.experiments.summary.groups import Family, Group
from mixexp.experiments.summary.performance import is_squared_error
from mixexp.experiments.summary.study import Study
from mixexp.options.yaml_text import DECIMAL

logger = logging.getLogger(__name__)

MAX_PANELS = 12


def headline(groups: Sequence[Group]) -> str:
    """The first metric that the most estimators have."""
    counts = {metric: len(errors) for group in groups for metric, errors in group.errors.items()}
    return max(counts, key=counts.__getitem__)


def _main_metrics(groups: Sequence[Group]) -> list[str]:
    metrics = dict.fromkeys(name for group in groups for name in group.errors)
    return [name for name in metrics if name == "l1" or name not in JOINT_METRICS][:MAX_PANELS]


def _can_be_logged(groups: Sequence[Group], metric: str) -> bool:
    means = [mean.mean for group in groups for mean in group.means.get(metric, {}).values()]
    return min(means) >= 0 < max(means)


def by_option(family: Family) -> Iterator[Picture]:
    """Against the option with the most values. Each estimator has a line for each size and each other option."""
    values = [list(dict.fromkeys(own)) for own in zip(*family.points.values(), strict=True)]
    j = max(range(len(values)), key=lambda j: len(values[j]))
    is_numeric = all(map(DECIMAL.fullmatch, values[j]))
    places = {text: float(text) if is_numeric else rank for rank, text in enumerate(values[j])}
    shown = _main_metrics(family.groups)
    title = f"Mean error against {family.options[j]}: {family.place}"
    figure, axes = panels(len(shown), title, size=(3.6, 3.2))
    legend: dict[str, object] = {}
    for panel, metric in zip(axes, shown, strict=True):
        lines: dict[str, list[tuple[float, float, float]]] = {}
        for group in family.groups:
            key = family.key(group)
            rest = [
                f"{name} = {text}"
                for k, (name, text) in enumerate(zip(family.keys, key, strict=True))
                if k != j
            ]
            for label, mean in group.means.get(metric, {}).items():
                lines.setdefault(", ".join([label, *rest]), []).append((places[key[j]], mean.mean, mean.mcse))
        for name, found in lines.items():
            x, means, mcse = np.array(sorted(found)).T
            legend[name] = panel.errorbar(x, means, 2 * mcse, **series_style([*legend, name].index(name)))[0]
        heights = [height for found in lines.values() for _, height, _ in found]
        if 0 < 30 * min(heights) < max(heights):
            log_scale(panel.yaxis)
        if not is_numeric:
            panel.set_xticks(list(places.values()), [wrapped(text, 12) for text in places])
        elif 0 < 30 * min(places.values()) < max(places.values()):
            log_scale(panel.xaxis)
        panel.set(title=metric_title(metric), xlabel=family.options[j])
    add_legend(figure, legend)
    caption = (
        "Mean error against an option of the population. Bars are two Monte Carlo standard errors each way."
    )
    yield Picture("error_by_option", caption, figure)


def by_n(study: Study, groups: Sequence[Group]) -> Iterator[Picture]:
    groups = sorted(groups, key=lambda group: group.n)
    shown = [name for name in _main_metrics(groups) if _can_be_logged(groups, name)]
    if len(groups) < 2 or not shown:
        return
    population, sizes = groups[0].population, [group.n for group in groups]
    figure, axes = panels(len(shown), f"Mean error against n: {population}", size=(3.6, 3.2))
    legend = {}
    for panel, metric in zip(axes, shown, strict=True):
        for index, label in enumerate(groups[0].arms):
            found = [(g.n, *g.means[metric][label][:2]) for g in groups if label in g.means.get(metric, {})]
            if found:
                n, mean, mcse = np.array(found).T
                legend[label] = panel.errorbar(n, mean, 2 * mcse, **series_style(index))[0]
        if metric == "l1" and (line := _minimax_line(study, groups)):
            (legend["slope of the minimax rate"],) = panel.plot(*line, color="0.7", linewidth=3)
        panel.set(title=metric_title(metric), xlabel="n")
        log_scale(panel.xaxis, sizes if len(sizes) <= 6 else None)
        log_scale(panel.yaxis)
    add_legend(figure, legend)
    caption = "Mean error against n, on log axes. Bars are two Monte Carlo standard errors each way."
    yield Picture("error_by_n", caption, figure)


def _minimax_line(study: Study, groups: Sequence[Group]) -> tuple[list[int], list[float]] | None:
    """Only its slope means anything, so it runs just below every estimator."""
    known = [g for g in groups if "l1" in g.means and (g.population, g.n) in study.minimax_rates]
    rates = [study.minimax_rates[group.population, group.n] for group in known]
    ratios = [
        mean.mean / rate for g, rate in zip(known, rates, strict=True) for mean in g.means["l1"].values()
    ]
    return ([group.n for group in known], [0.8 * min(ratios) * rate for rate in rates]) if known else None


def spread(study: Study, groups: Sequence[Group]) -> Iterator[Picture]:
    if is_squared_error(metric := headline(groups)):  # the estimates have a figure of their own
        return
    labels = [label for label in groups[0].arms if any(label in g.errors.get(metric, {}) for g in groups)]
    title = f"Spread over replicates: {groups[0].population}"
    figure, axes = box_panels(title, labels, [group.errors.get(metric, {}) for group in groups])
    for panel, group in zip(axes, groups, strict=True):
        panel.set(title=f"n = {group.n}", xlabel=metric)
    caption = "Each estimator's errors over the replicates: their range, quartiles and median."
    yield Picture("spread", caption, figure)


def by_time(study: Study, groups: Sequence[Group]) -> Iterator[Picture]:
    metric, population = headline(groups), groups[0].population
    seconds = study.tables.diagnostics.groupby(ARM)["seconds"].median()
    if not all(
        (population, group.n, label) in seconds for group in groups for label in group.means.get(metric, {})
    ):
        logger.warning("%s: leaving out the figure error_by_time. It needs diagnostics.csv.", study.path)
        return
    figure, axes = panels(len(groups), f"Mean error against CPU time: {population}")
    names = list(dict.fromkeys(name for group in groups for name in series(group)))
    legend = {}
    for panel, group in zip(axes, groups, strict=True):
        means = group.means.get(metric, {})
        for name, labels in series(group).items():
            if labels[0] in means:
                # A clock may not have ticked during a very short fit.
                times = [max(seconds[population, group.n, label], 1e-6) for label in labels]
                style = series_style(names.index(name))
                style |= {"markersize": 3} if labels[1:] else {"markersize": 6, "linestyle": ""}
                (legend[name],) = panel.plot(times, [means[label].mean for label in labels], **style)
        panel.set(title=f"n = {group.n}", xlabel="CPU seconds a fit", ylabel=metric)
        panel.update_datalim([(x * factor, 0) for x in panel.dataLim.intervalx for factor in (1 / 3, 3)])
        log_scale(panel.xaxis)
        panel.autoscale_view()
        heights = [0, *(1.1 * mean.mean for mean in means.values())]
        panel.set_ylim(min(heights), max(heights) or 1)
    add_legend(figure, legend)
    yield Picture("error_by_time", "Mean error against the median CPU time of a fit.", figure)
