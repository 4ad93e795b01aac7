"""What all MCMC estimators share: burn-in, thinning, parallel chains, and lengthening until they agree."""

import logging
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.diagnostics.convergence import chains_agree, convergence_statistics
from mixexp.estimate import Estimate, Variable
from mixexp.estimators.chains import Chain, gather, run_chain, side_by_side, stream
from mixexp.fit import Estimator
from mixexp.support.progress import progress

logger = logging.getLogger(__name__)

MAX_ITERATIONS = 100_000_000
Iterations = Annotated[int, Field(ge=1, le=MAX_ITERATIONS)]

# Automatic lengthening starts from the budget halved this many times.
DOUBLINGS = 5
DEFAULT_BUDGET = 320_000


class SampledEstimator(Estimator):
    """An estimator that averages over draws of Markov chains. Subclasses write `start` and `density`.

    It adds burn-in, thinning, parallel chains, and ESS and R-hat of whatever the chains trace. A chain is any
    object with the three methods of `mixexp.estimators.chains.Chain`.

    Parameters
    ----------
    iterations : int or "auto", default 10,000
        Of each chain, burn-in included. "auto" doubles them until the chains agree, and is `fit`'s default.
    max_iterations : int, optional
        The budget of "auto". By default `iteration_budget` gives it.
    burn_in : int, optional
        By default a tenth of the iterations; with "auto", a fifth at first and half once lengthened.
    keep : int, default 200
        Evenly spaced draws that are stored and averaged, over all chains. `fit`'s default is 1,000.
    chains : int, default 1
        `fit`'s default is 4.
    constraints : sequence of str, optional
        As for `Estimator`.

    Examples
    --------
    >>> class CoinChain:
    ...     def __init__(self, data, rng):
    ...         self.heads, self.n, self.rng = data.counts @ data.rows[:, 0], data.n, rng
    ...
    ...     def advance(self, iterations, burning_in):
    ...         self.p = self.rng.beta(1 + self.heads, 1 + self.n - self.heads, iterations)
    ...         return {"p": self.p}
    ...
    ...     def draw(self):
    ...         return {"p": mixexp.Variable(self.p[-1], ())}
    ...
    ...     def acceptance(self):
    ...         return {}
    >>> class CoinDensity(mixexp.Density):
    ...     def __init__(self, columns, p):
    ...         self.columns, self.p, self.draws = columns, p.reshape(-1, 1), p.size
    ...
    ...     def log_prob(self, rows):
    ...         return np.nan_to_num(rows.T * np.log(self.p) + (1 - rows.T) * np.log1p(-self.p))
    >>> class Coin(SampledEstimator):
    ...     def start(self, data, parameters, rng):
    ...         return CoinChain(data, rng)
    ...
    ...     def density(self, data, estimate):
    ...         return CoinDensity(data.columns, estimate.posterior["p"].values)
    >>> fit = Coin().fit(pd.DataFrame({"heads": [0, 1, 1] * 20}), seed=1)
    >>> round(fit.estimate.statistics["p_mean"], 2), fit.diagnose().converged
    (0.66, True)
    """

    iterations: Iterations | Literal["auto"] = 10_000
    max_iterations: Iterations | None = None
    burn_in: Annotated[int, Field(ge=0)] | None = None
    keep: Annotated[int, Field(ge=1, le=1_000_000)] = 200
    chains: Annotated[int, Field(ge=1, le=256)] = 1

    fit_defaults: ClassVar[dict[str, Any]] = {"iterations": "auto", "keep": 1000, "chains": 4}

    @model_validator(mode="after")
    def _burn_in_leaves_draws(self) -> Self:
        if self.burn_in is not None and (self.iterations == "auto" or self.burn_in >= self.iterations):
            raise ValueError("burn_in needs a larger number of iterations beside it, which includes it")
        return self

    @abstractmethod
    def start(self, data: Data, parameters: dict[str, Variable], rng: np.random.Generator) -> Chain:
        """A new chain that draws from `rng` alone."""

    def iteration_budget(self, data: Data, m: float | None) -> int:
        """The default `max_iterations`, from the data's size and the mean of m so far, if m is traced.

        It must not look at a clock, so that a seed fixes the fit.
        """
        return DEFAULT_BUDGET

    def parameters(self, data: Data) -> dict[str, Variable]:
        """Constants that the chains and the density share, such as the centres and scales of columns."""
        return {}

    def stored_bytes(self, columns: Sequence[Column]) -> int:
        length = self.max_iterations or 0 if self.iterations == "auto" else self.iterations
        return 4 * self.chains * length + 8 * self.keep * self.numbers_per_draw(columns)

    def numbers_per_draw(self, columns: Sequence[Column]) -> int:
        return 0

    def default_burn_in(self, iterations: int) -> int:
        return iterations // 10

    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate:
        parameters = self.parameters(data)
        chains = [self.start(data, parameters, stream(seed, index)) for index in range(self.chains)]
        done, burn_in, total = 0, self.first_burn_in(data), self._first_length(data)
        while True:
            estimate = self._extend(chains, data, parameters, burn_in, total - done - burn_in, total)
            if self.iterations != "auto" or chains_agree(estimate.statistics):
                return estimate
            budget = self.max_iterations or self.iteration_budget(data, estimate.statistics.get("m_mean"))
            # A stretch much shorter than the last would only make the estimate noisier.
            if budget < 1.5 * total:
                return estimate
            logger.info("The chains do not agree yet after %d of at most %d iterations.", total, budget)
            done, burn_in, total = total, 0, budget if budget < 3 * total else 2 * total

    def first_burn_in(self, data: Data) -> int:
        """The iterations that a chain is told are burn-in. Lengthening discards more, but adapts no more."""
        if self.iterations == "auto":
            return self._first_length(data) // 5
        return self.default_burn_in(self.iterations) if self.burn_in is None else self.burn_in

    def _first_length(self, data: Data) -> int:
        if self.iterations != "auto":
            return self.iterations
        budget = self.max_iterations or self.iteration_budget(data, None)
        return max(budget >> DOUBLINGS, min(budget, 2 * math.ceil(self.keep / self.chains)))

    def _extend(
        self,
        chains: list[Chain],
        data: Data,
        parameters: dict[str, Variable],
        burn_in: int,
        length: int,
        total: int,
    ) -> Estimate:
        """Run every chain further, and make an estimate from this stretch alone."""
        keep = min(length, math.ceil(self.keep / self.chains))
        with progress(f"{total:,} iterations") as advance:
            jobs = [partial(run_chain, chain, burn_in, length, keep) for chain in chains]
            posterior, traces = gather(side_by_side(jobs, advance))
        rates = [chain.acceptance() for chain in chains]
        estimate = Estimate(
            parameters,
            posterior,
            traces,
            {f"accept_{move}": float(np.mean([rate[move] for rate in rates])) for move in rates[0]},
        )
        convergence = convergence_statistics(data, self.density(data, estimate), traces, self.chains)
        return replace(estimate, statistics={"iterations": total, **convergence, **estimate.statistics})
