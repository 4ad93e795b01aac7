"""Figures that need a population itself, or stored fits."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mixexp.columns import Levelled, Semicontinuous, is_discrete
from mixexp.density import Density
from mixexp.diagnostics.plot import draw_trace
from mixexp.experiments.populations.base import Truth
from mixexp.experiments.scoring.metrics import ConditionalQuery
from mixexp.experiments.scoring.points import Grid, Integrator
from mixexp.experiments.summary.figures.style import (
    COLOURS,
    SHADE,
    Picture,
    add_legend,
    panels,
    suffixes,
    wrapped,
)
from mixexp.experiments.summary.study import Group, Study
from mixexp.fit import Fit, load
from mixexp.probability.rows import keeping
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)

# Beyond these, figures show the first ones.
MAX_MARGINALS = 12
MAX_TRACED = 3
MAX_CONDITIONALS = 12

MAX_BARS = 100
GIVEN_QUANTILES = (0.1, 0.5, 0.9)


def marginals(study: Study, groups: Sequence[Group]) -> Iterator[Picture]:
    """The paper's Figure 1."""
    group = groups[0]
    if (truth := _truth(study, group)) is None:
        return
    columns, integrator = truth.columns[:MAX_MARGINALS], Integrator(truth)
    title = f"Marginal distributions: {group.population}" + f", n = {group.n}" * (len(groups) > 1)
    figure, axes = panels(len(columns), title, size=(3.2, 2.2))
    for j, (panel, column) in enumerate(zip(axes, columns, strict=True)):
        codes, _ = integrator.axis(j, 200)
        heights = truth.grid([codes if k == j else None for k in range(len(truth.columns))])
        panel.set(xlabel=wrapped(column.name), ylabel="probability" if is_discrete(column) else "density")
        if is_discrete(column) and len(codes) <= MAX_BARS:
            panel.bar(codes, heights, color=COLOURS[1])
        elif isinstance(column, Semicontinuous):
            panel.plot(codes[1:], heights[1:], color=COLOURS[1])
            panel.set_title(f"probability {heights[0]:.3g} at {column.bound:g}")
        else:
            panel.plot(codes, heights, color=COLOURS[1])
        panel.set_ylim(0, 1.05 * heights[isinstance(column, Semicontinuous) :].max())
        if isinstance(column, Levelled):
            _name_levels(panel, column)
    yield Picture("marginals", "The population's marginal distributions.", figure)


def _name_levels(panel: Axes, column: Levelled) -> None:
    names = [str(level)[:20] for level in column.levels]
    step = -(-len(names) // 9)
    panel.set_xticks(range(0, len(names), step), names[::step])
    if sum(map(len, names[::step])) > 30:
        panel.tick_params(axis="x", labelrotation=90)


def posterior_of_m(study: Study, groups: Sequence[Group]) -> Iterator[Picture]:
    """The paper's Figure 2, at the largest sample size."""
    group = max(groups, key=lambda group: group.n)
    variable = [label for label, arm in group.arms.items() if arm.options.get("m") == "variable"]
    for label, suffix in list(zip(variable, suffixes(variable), strict=True))[:MAX_TRACED]:
        found = {replicate: _stored(study, group, label, replicate) for replicate in (1, 2)}
        fits = {replicate: fit for replicate, fit in found.items() if fit and "m" in fit.estimate.trace}
        if not fits:
            continue
        title = f"{label}: {group.population}, n = {group.n}"
        figure, axes = panels(2 * len(fits), title, across=2, size=(4.2, 2.2))
        for (replicate, fit), left, right in zip(fits.items(), axes[::2], axes[1::2], strict=True):
            left.set_prop_cycle(color=COLOURS)
            draw_trace(left, "m", fit.estimate.trace["m"].values, title=f"Replicate {replicate}")
            _prior_and_posterior(right, fit)
        caption = "The trace of m after burn-in, and its prior and posterior, on the first samples."
        yield Picture(f"posterior_of_m{suffix}", caption, figure)


def _prior_and_posterior(panel: Axes, fit: Fit) -> None:
    draws = fit.estimate.trace["m"].values.ravel()
    m = np.arange(1, draws.max() + 3)
    posterior = np.bincount(draws, minlength=len(m) + 1)[1:] / len(draws)
    panel.stairs(posterior, np.arange(len(m) + 1) + 0.5, fill=True, color=SHADE, label="posterior")
    if prior := getattr(fit.estimator, "m_prior", None):
        panel.plot(m, prior(m), "o--", color="black", markersize=3, label="prior")
    panel.set(xlabel="m", ylabel="probability")
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    panel.legend()


def conditionals(study: Study, group: Group) -> Iterator[Picture]:
    """As the poster's figures: a row for each estimator, at three values of the given columns."""
    if (truth := _truth(study, group)) is None or truth.implied is None:
        return
    query = ConditionalQuery(truth.columns, truth.implied)
    found = {label: _stored(study, group, label, 1) for label in list(group.arms)[:MAX_CONDITIONALS]}
    fits = {label: fit for label, fit in found.items() if fit and query.applies_to(fit.density)}
    if not fits:
        return
    slices = _slices(truth, query)
    title = f"Estimated and true conditional densities: {group.population}, n = {group.n}, replicate 1"
    figure, axes = panels(len(slices) * len(fits), title, len(slices), (3.0, 1.7), sharex=True, sharey="col")
    legend: dict[str, object] = {}
    for index, panel in enumerate(axes):
        row, column = divmod(index, len(slices))
        (label, fit), (place, grid) = list(fits.items())[row], slices[column]
        y, true = grid.rows[:, query.target], query.on(grid, truth).ravel()
        (legend["truth"],) = panel.plot(y, true, "--", color="black")
        (legend["estimate"],) = panel.plot(y, query.on(grid, fit.density).ravel(), color=COLOURS[1])
        if fit.density.draws > 1:
            band = _band(fit.density, query, grid)
            legend["90% pointwise credible band"] = panel.fill_between(y, *band, color=SHADE, linewidth=0)
        panel.set_ylim(0, 1.5 * true.max())
        panel.set(title=place * (row == 0), xlabel=truth.implied.target * (row == len(fits) - 1))
        if column == 0:
            panel.set_ylabel(wrapped(label, 22), fontsize=8)
    add_legend(figure, legend)
    yield Picture(
        "conditionals", "Estimated against true conditional densities, on the first sample.", figure
    )


def _slices(truth: Truth, query: ConditionalQuery) -> list[tuple[str, Grid]]:
    integrator, slices = Integrator(truth), []
    for quantile in GIVEN_QUANTILES:
        axes: list[Floats | None] = [None] * len(truth.columns)
        axes[query.target] = integrator.axis(query.target, 200)[0]
        names = []
        for j in query.given:
            column, values = truth.columns[j], integrator.typical_rows[:, j]
            code = float(np.quantile(values, quantile, method="nearest"))
            if not is_discrete(column) and values.std() > 0:
                code = round(code, 1 - int(np.floor(np.log10(values.std()))))
            axes[j] = np.array([code])
            names.append(
                f"{column.name} = {column.levels[int(code)] if isinstance(column, Levelled) else code + 0.0}"
            )
        slices.append((wrapped(", ".join(names)), Grid(axes)))
    return slices


def _band(density: Density, query: ConditionalQuery, grid: Grid) -> Floats:
    log_given = density.log_prob(keeping(grid.rows[:1], query.given))
    return np.quantile(np.exp(density.log_prob(grid.rows) - log_given), [0.05, 0.95], axis=0)


def _truth(study: Study, group: Group) -> Truth | None:
    population = study.populations.get(group.population)
    return population.truth(group.n) if population else None


def _stored(study: Study, group: Group, estimator: str, replicate: int) -> Fit | None:
    """None where the run kept no draws. A figure is not worth failing the summary for."""
    path = study.folder.fit_path(group.population, group.n, estimator, replicate)
    try:
        return load(path) if path and study.populations else None
    except MixexpError as error:
        logger.warning("Leaving a fit out of the figures. %s", error)
        return None
