"""Shen and Ghosal's (2016) conditional density: f(y | x) = Σ_l B_l(x) Σ_k η_lk B̄_k(y), each η_l· Dirichlet(1).

The B-splines B_l sum to one, and each B̄_k integrates to one. A *cell* is a pair (l, k), of which a row touches few.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.interpolate import BSpline
from scipy.special import roots_legendre

from mixexp.columns import Column, Continuous, Unordered
from mixexp.data import Data
from mixexp.estimate import Estimate, Variable
from mixexp.estimators.chains import Traces
from mixexp.estimators.conditional import ConditionalDensity, ConditionalEstimator
from mixexp.estimators.polynomial.basis import Covariates
from mixexp.estimators.polynomial.target import Linear
from mixexp.estimators.sampled import Iterations, SampledEstimator
from mixexp.probability.conditionals import is_log_mapped
from mixexp.support.arrays import Floats, Integers, blocks
from mixexp.support.errors import MixexpError

DEGREE = 2
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 38, 48)
LEAVE_ONE_OUT_ROUNDS = 25
MEAN_NODES = 1000
Size = Annotated[int, Field(ge=1, le=100)] | Literal["auto"]


def splines(size: int) -> BSpline:
    """So many on [-1, 1], with even knots. Fewer than three have a lower degree."""
    degree = min(DEGREE, size - 1)
    return BSpline(np.pad(np.linspace(-1, 1, size - degree + 1), degree, mode="edge"), np.eye(size), degree)


@dataclass(frozen=True, eq=False)
class SplineModel:
    line: Continuous
    """Takes logarithms of a target that has one bound, and leaves any other as it is."""
    target: Linear
    covariates: Covariates
    y_size: int
    x_size: int

    def mapped(self, rows: Floats) -> tuple[Floats, Floats]:
        """The target on [-1, 1], and the log Jacobian."""
        mapped, log_jacobian = self.target.to_interval(self.line.to_line(rows[:, :1]))
        return mapped, log_jacobian + self.line.log_jacobian(rows[:, 0])

    @cached_property
    def y_splines(self) -> BSpline:
        plain = splines(self.y_size)
        return BSpline(plain.t, plain.c / plain.integrate(-1, 1), plain.k)

    def x_basis(self, states: Floats) -> Floats:
        """Shape (states, l): the products of one spline in each covariate."""
        product = np.ones((len(states), 1))
        for j, codes in enumerate(states.T):
            own = splines(self.x_size)(self.covariates.to_interval(j, codes))
            product = (product[:, :, None] * own[:, None]).reshape(len(states), -1)
        return product


class Cells:
    """The cells that each row touches, and B_l(x) B̄_k(y) in them."""

    def __init__(self, model: SplineModel, data: Data) -> None:
        q, self.counts = len(data.columns) - 1, data.counts
        self.shape = (model.x_size**q, model.y_size)
        self.log_jacobian = data.counts @ model.mapped(data.rows)[1]
        cells, heights = [], []
        for block in blocks(len(data.rows), sum(self.shape)):
            x, y = (
                model.x_basis(data.rows[block, 1:]),
                model.y_splines(model.mapped(data.rows[block])[0]),
            )
            ls, ks = (np.argsort(-own, axis=1)[:, : (DEGREE + 1) ** power] for own, power in ((x, q), (y, 1)))
            cells.append(ls[:, :, None] * model.y_size + ks[:, None])
            heights.append(np.take_along_axis(x, ls, 1)[:, :, None] * np.take_along_axis(y, ks, 1)[:, None])
        self.cells, self.heights = np.concatenate(cells), np.concatenate(heights).clip(min=0)

    def totals(self, amounts: Floats | Integers) -> Floats:
        return (
            np.bincount(self.cells.ravel(), amounts.ravel(), np.prod(self.shape))
            .reshape(self.shape)
            .astype(float)
        )

    def leave_one_out(self) -> float:
        """The log score of each row under the others, each shared out among its cells by its own such prediction."""
        terms = self.heights
        for _ in range(LEAVE_ONE_OUT_ROUNDS):
            own = terms / terms.sum(axis=(1, 2), keepdims=True)
            totals = 1 + self.totals(self.counts[:, None, None] * own)
            by_x = totals.sum(axis=1)[self.cells[:, :, :1] // self.shape[1]] - own.sum(axis=2, keepdims=True)
            terms = self.heights * (totals.ravel()[self.cells] - own) / by_x
        return float(self.counts @ np.log(terms.sum(axis=(1, 2))))


class SplineChain:
    """Gibbs steps: each observation's cell given η, and η given the cells."""

    def __init__(self, cells: Cells, eta: Floats, rng: np.random.Generator) -> None:
        self.cells, self.eta, self.rng = cells, eta, rng

    def advance(self, iterations: int, burning_in: bool) -> Traces:
        cells, log_likelihoods = self.cells, np.empty(iterations)
        for index in range(iterations):
            terms = (cells.heights * self.eta.ravel()[cells.cells]).reshape(len(cells.counts), -1)
            densities = terms.sum(axis=1)
            gammas = self.rng.standard_gamma(
                1 + cells.totals(self.rng.multinomial(cells.counts, terms / densities[:, None]))
            )
            self.eta, log_likelihoods[index] = (
                gammas / gammas.sum(axis=1, keepdims=True),
                cells.counts @ np.log(densities),
            )
        return {"log_likelihood": log_likelihoods + cells.log_jacobian}

    def draw(self) -> dict[str, Variable]:
        return {"eta": Variable(self.eta, ("x_spline", "y_spline"))}

    def acceptance(self) -> dict[str, float]:
        return {}


class SplineDensity(ConditionalDensity):
    def __init__(
        self, columns: Sequence[Column], places: Sequence[int], model: SplineModel, eta: Floats
    ) -> None:
        super().__init__(columns, places)
        self.model, self.eta, self.draws = (
            model,
            eta.reshape(-1, np.prod(eta.shape[2:])),
            int(np.prod(eta.shape[:2])),
        )

    def _mix(self, states: Floats, by_spline: Floats) -> Floats:
        """Each draw's mixture of a value for every state and spline in y."""
        parts = (
            self.model.x_basis(states[block])[:, :, None] * by_spline[block, None]
            for block in blocks(len(states), self.eta.shape[1])
        )
        return np.hstack([self.eta @ part.reshape(len(part), -1).T for part in parts])

    def log_conditional(self, rows: Floats) -> Floats:
        mapped, log_jacobian = self.model.mapped(rows)
        return np.asarray(np.log(self._mix(rows[:, 1:], self.model.y_splines(mapped))) + log_jacobian)

    def conditional_cdf(self, rows: Floats, target: int) -> Floats:
        rows, integrals = rows[:, self.places], self.model.y_splines.antiderivative()
        return self._mix(rows[:, 1:], integrals(self.model.mapped(rows)[0])).clip(0, 1)

    def conditional_mean(self, rows: Floats, target: int) -> Floats:
        (nodes, weights), ends = roots_legendre(MEAN_NODES), self.model.target
        values = self.model.line.from_line(ends.low + (nodes + 1) / 2 * (ends.high - ends.low))
        means = (weights * values) @ self.model.y_splines(nodes)
        return self._mix(rows[:, self.places[1:]], np.tile(means, (len(rows), 1)))


class Spline(SampledEstimator, ConditionalEstimator):
    """The density of a continuous target given one or two columns, as a tensor product of quadratic B-splines.

    Parameters
    ----------
    target : str
    given : sequence of str, optional
        The columns to condition on. By default all others.
    y_splines, x_splines : int or "auto", default "auto"
        How many there are in the target, and in each given column. "auto" leaves one row out at a time.
    iterations, max_iterations, burn_in, keep, chains, constraints
        As for `mixexp.estimators.sampled.SampledEstimator`, with 1,000 iterations in an experiment.

    Examples
    --------
    >>> fit = mixexp.Spline(target="y", iterations=200).fit(mixexp.simulate("sine", 200, seed=1), seed=1)
    >>> fit.predict(pd.DataFrame({"x": [-0.5, 0.5]}), target="y", mean=True)["estimate"].is_monotonic_increasing
    True
    """

    y_splines: Size = "auto"
    x_splines: Size = "auto"
    iterations: Iterations | Literal["auto"] = 1_000

    def check(self, columns: Sequence[Column]) -> None:
        target, *given = (columns[j] for j in self.places(columns))
        if (
            not isinstance(target, Continuous)
            or not 1 <= len(given) <= 2
            or any(isinstance(c, Unordered) and c.size > 2 for c in given)
        ):
            raise MixexpError(
                "The spline needs a continuous target, and one or two given columns whose values have an order. "
                "Choose such columns, or use the estimator `experts`."
            )

    def parameters(self, data: Data) -> dict[str, Variable]:
        data = self.rows_to_fit(data)
        column = data.columns[0]
        assert isinstance(column, Continuous)
        if not np.ptp(data.rows[:, 0]):
            raise MixexpError(f"'{column.name}' never varies, so it has no density. Choose another target.")
        line, covariates = _line_of(column), Covariates.of(data)
        on_line = replace(data, rows=line.to_line(data.rows[:, :1]))
        target = Linear.of(Continuous(name=column.name) if is_log_mapped(column) else column, on_line)

        @cache
        def score(y_size: int, x_size: int) -> float:
            return Cells(SplineModel(line, target, covariates, y_size, x_size), data).leave_one_out()

        ys, xs = (SIZES if size == "auto" else (size,) for size in (self.y_splines, self.x_splines))
        # Uphill from a middling pair, to any of its neighbours.
        best, here = (min(6, len(ys) - 1), min(3, len(xs) - 1)), None
        while best != here:
            here = best
            near = [
                (i, j)
                for i in range(len(ys))
                for j in range(len(xs))
                if abs(i - here[0]) <= 1 >= abs(j - here[1])
            ]
            best = max([here, *near], key=lambda pair: score(ys[pair[0]], xs[pair[1]]))
        return {
            "sizes": Variable(np.array([ys[best[0]], xs[best[1]]]), ("y_then_x",)),
            "covariate_ranges": Variable(covariates.ranges, ("covariate", "range")),
            **target.stored(),
        }

    def _model(self, data: Data, parameters: dict[str, Variable]) -> SplineModel:
        column, *given = (data.columns[j] for j in self.places(data.columns))
        covariates = Covariates(given, parameters["covariate_ranges"].values)
        return SplineModel(
            _line_of(column),
            Linear(*parameters["support"].values),
            covariates,
            *parameters["sizes"].values.tolist(),
        )

    def start(self, data: Data, parameters: dict[str, Variable], rng: np.random.Generator) -> SplineChain:
        cells = Cells(self._model(data, parameters), self.fitted_rows(data))
        return SplineChain(cells, rng.dirichlet(np.ones(cells.shape[1]), cells.shape[0]), rng)

    def iteration_budget(self, data: Data, m: float | None) -> int:
        return min(max(10_000_000 // len(data.rows), 500), 16_000)

    def density(self, data: Data, estimate: Estimate) -> SplineDensity:
        model = self._model(data, estimate.parameters)
        return SplineDensity(data.columns, self.places(data.columns), model, estimate.posterior["eta"].values)


def _line_of(column: Column) -> Continuous:
    return (
        column if isinstance(column, Continuous) and is_log_mapped(column) else Continuous(name=column.name)
    )
