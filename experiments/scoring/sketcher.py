"""Works out the sketches of a truth and of its fits."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from mixexp.columns import Levelled, Semicontinuous, is_discrete
from mixexp.data import keeping
from mixexp.density import Density
from mixexp.estimands.evaluation import INTERVAL
from mixexp.experiments.scoring.metrics import ConditionalQuery
from mixexp.experiments.scoring.points import Grid, Integrator
from mixexp.experiments.scoring.sketches import Components, FitSketch, Marginal, Slice, TruthSketch
from mixexp.fit import Fit
from mixexp.probability.intervals import DENSITY, interval_of, widened
from mixexp.support.arrays import Floats

logger = logging.getLogger(__name__)

MAX_MARGINALS = 12
MAX_POINTS = 2000
CURVE_POINTS = 200
MAX_TICKS = 9
GIVEN_QUANTILES = (0.1, 0.5, 0.9)


class Sketcher:
    def __init__(self, integrator: Integrator) -> None:
        self.integrator, self.truth = integrator, integrator.truth

    def of_truth(self, minimax_rate: float | None) -> TruthSketch:
        sketch = TruthSketch(minimax_rate=minimax_rate)
        with _only_a_figure():
            sketch.slices = [self._slice(*each) for each in self._grids]
            shown = range(0 if self.truth.only else len(self.truth.columns))
            sketch.marginals = list(map(self._marginal, shown[:MAX_MARGINALS]))
        return sketch

    def of_fit(self, fit: Fit, replicate: int) -> FitSketch:
        sketch = FitSketch()
        with _only_a_figure():
            sketch.m = components(fit)
            if replicate == 1 and self._grids and self._query.applies_to(fit.density):
                sketch.curves = [self._curves(fit.density, grid) for _, grid in self._grids]
        return sketch

    def _marginal(self, j: int) -> Marginal:
        column, codes = self.truth.columns[j], self.integrator.axis(j, CURVE_POINTS)[0]
        codes = codes[:: math.ceil(len(codes) / MAX_POINTS)]
        heights = self.truth.grid([codes if k == j else None for k in range(len(self.truth.columns))])
        levels = column.levels if isinstance(column, Levelled) else ()
        named = range(0, len(levels), math.ceil(len(levels) / MAX_TICKS) or 1)
        return Marginal(
            name=column.name,
            is_discrete=is_discrete(column),
            has_atom=isinstance(column, Semicontinuous),
            codes=codes.tolist(),
            heights=heights.tolist(),
            ticks={code: str(levels[code])[:20] for code in named},
        )

    @cached_property
    def _query(self) -> ConditionalQuery:
        assert self.truth.implied is not None
        return ConditionalQuery(self.truth.columns, self.truth.implied)

    @cached_property
    def _grids(self) -> list[tuple[str, Grid]]:
        """The target's values in a low, a middle and a high state."""
        return [self._grid(quantile) for quantile in GIVEN_QUANTILES] if self.truth.implied else []

    def _grid(self, quantile: float) -> tuple[str, Grid]:
        axes: list[Floats | None] = [None] * len(self.truth.columns)
        axes[self._query.target] = self.integrator.axis(self._query.target, CURVE_POINTS)[0]
        names = []
        for j in self._query.given:
            column, values = self.truth.columns[j], self.integrator.typical_rows[:, j]
            code = float(np.quantile(values, quantile, method="nearest"))
            if not is_discrete(column) and values.std() > 0:
                code = round(code, 1 - int(np.floor(np.log10(values.std()))))
            axes[j] = np.array([code])
            shown = column.levels[int(code)] if isinstance(column, Levelled) else code or 0.0
            names.append(f"{column.name} = {shown}")
        return ", ".join(names), Grid(axes)

    def _slice(self, state: str, grid: Grid) -> Slice:
        query = self._query
        values, heights = grid.rows[:, query.target].tolist(), query.on(grid, self.truth).ravel().tolist()
        return Slice(state=state, target=query.conditional.target, values=values, heights=heights)

    def _curves(self, density: Density, grid: Grid) -> list[list[float]]:
        curves = [self._query.on(grid, density).ravel()]
        if density.draws > 1:
            log_given = density.log_prob(keeping(grid.rows[:1], self._query.given))
            draws = widened(np.exp(density.log_prob(grid.rows) - log_given), density.sandwich, DENSITY)
            curves += list(interval_of(draws, INTERVAL))
        return [curve.tolist() for curve in curves]


def components(fit: Fit) -> Components | None:
    """None unless m is variable and traced."""
    if getattr(fit.estimator, "m", None) != "variable" or "m" not in fit.estimate.trace:
        return None
    chains = fit.estimate.trace["m"].values
    m, step = np.arange(1, chains.max() + 3), math.ceil(chains.size / MAX_POINTS)
    posterior = np.bincount(chains.ravel(), minlength=len(m) + 1)[1:] / chains.size
    prior = getattr(fit.estimator, "m_prior", None)
    return Components(
        step=step,
        trace=chains[:, ::step].tolist(),
        posterior=list(posterior),
        prior=list(prior(m)) if prior else [],
    )


@contextmanager
def _only_a_figure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's class can fail in any way, and no result depends on this
        logger.warning("A figure will be left out: %s: %s", type(error).__name__, error)
