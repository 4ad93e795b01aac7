"""The ensemble's options, and its steps from a sample to a density."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from mixexp.columns import Column, positions
from mixexp.data import Data
from mixexp.diagnostics.stability import stability_statistics
from mixexp.estimate import Estimate
from mixexp.estimators.chains import side_by_side, stream
from mixexp.estimators.ensemble.density import Pooled
from mixexp.estimators.ensemble.kernel import KernelMember, kernel_densities
from mixexp.estimators.ensemble.mixtures import FAMILIES, Mixtures, densities, stored
from mixexp.estimators.ensemble.weights import Pilots, run_pilots
from mixexp.estimators.regression_mixture import MAX_COLUMNS, RegressionMixture, check_order
from mixexp.estimators.sampled import Iterations
from mixexp.fit import Estimator
from mixexp.support.errors import MixexpError
from mixexp.support.progress import progress

# The kernel needs a few values of every column.
FEWEST_FOR_KERNEL = 10
# Of the progress bar.
PILOTS_SHARE = 0.3


class Ensemble(Estimator):
    """Short regression mixtures over orders of the columns, and the kernel, weighted by held-out scores.

    Parameters
    ----------
    chains : int, default 12
        Each has its own order of the columns. The weights share them out between a smooth and a flexible prior.
    iterations : int or "auto", default "auto"
        Of each chain, burn-in included. "auto" fits them to a budget that depends on the table's size.
    keep : int, default 240
        About how many draws there are, the kernel's included. `fit`'s default is 480.
    order : sequence of str, optional
        One order of the columns for every chain. Queries about its last column are the quickest.
    constraints : sequence of str, optional
        As for `Estimator`.

    Examples
    --------
    >>> fit = mixexp.Ensemble().fit(mixexp.simulate("two_regimes", 200, seed=1), seed=1)
    >>> fit.diagnose().converged, [name for name in fit.estimate.statistics if name.startswith("weight")]
    (True, ['weight[smooth]', 'weight[flexible]', 'weight[kernel]'])
    """

    chains: Annotated[int, Field(ge=1, le=256)] = 12
    iterations: Iterations | Literal["auto"] = "auto"
    keep: Annotated[int, Field(ge=1, le=1_000_000)] = 240
    order: tuple[str, ...] | None = None

    fit_defaults: ClassVar[dict[str, Any]] = {"keep": 480}

    def takes_numeric(self, name: str) -> bool:
        return True

    def check(self, columns: Sequence[Column]) -> None:
        if len(columns) > MAX_COLUMNS:
            raise MixexpError(
                f"The ensemble takes at most {MAX_COLUMNS} columns, not {len(columns)}. "
                "Pick fewer, or use the estimator `mixture`."
            )
        check_order(self.order, columns)

    def stored_bytes(self, columns: Sequence[Column]) -> int:
        return RegressionMixture(iterations=self.iterations, keep=self.keep, chains=self.chains).stored_bytes(
            columns
        )

    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate:
        rng, order = stream(seed, 0), positions(data.columns, self.order) if self.order else None
        mixtures = Mixtures(data, order)
        with progress("Fitting") as advance:
            has_kernel = (data.counts @ ~np.isnan(data.rows)).min() >= FEWEST_FOR_KERNEL
            kernel = KernelMember(data, seed, rng) if has_kernel else None
            pilots = run_pilots(data, order, kernel, rng, lambda share: advance(PILOTS_SHARE * share))
            estimate = self._run_chains(
                mixtures, pilots, rng, lambda share: advance((1 - PILOTS_SHARE) * share)
            )
        draws = estimate.posterior["m"].values.size
        # Where the chains have more draws than their weight asks for, the kernel still gets just its own.
        total = min(draws / pilots.weights[:-1].sum(), max(self.keep, draws))
        if kernel and (kernel_draws := round(pilots.weights[-1] * total)):
            estimate.parameters.update(kernel.stored(kernel_draws))
        density = self.density(data, estimate)
        weights = dict(estimate.statistics, **{"weight[kernel]": 1 - draws / density.draws})
        for family in FAMILIES:
            weights[f"weight[{family.name}]"] *= draws / density.draws
        return replace(estimate, statistics=weights | stability_statistics(data, density, self.chains, draws))

    def _run_chains(
        self, mixtures: Mixtures, pilots: Pilots, rng: np.random.Generator, advance: Callable[[float], None]
    ) -> Estimate:
        weights, workload = pilots.weights[:-1], mixtures.workload
        counts = np.diff(np.round(self.chains * weights.cumsum() / weights.sum()), prepend=0).astype(int)
        keep = max(2, round(self.keep * weights.sum() / self.chains))
        if self.iterations == "auto":
            schedule = workload.schedule(counts @ pilots.m / self.chains, keep)
        else:
            schedule = workload.fixed_schedule(self.iterations, keep)
        recipes = [
            recipe for pair in zip(FAMILIES, counts, strict=True) for recipe in mixtures.recipes(*pair, rng)
        ]
        parameters, posterior, traces = stored(
            side_by_side([partial(mixtures.run, recipe, schedule) for recipe in recipes], advance)
        )
        statistics = {"iterations": schedule.iterations, "m_mean": float(traces["m"].values.mean())}
        statistics |= {
            f"weight[{family.name}]": count / self.chains
            for family, count in zip(FAMILIES, counts.tolist(), strict=True)
        }
        return Estimate(parameters, posterior, traces, statistics)

    def density(self, data: Data, estimate: Estimate) -> Pooled:
        chains = densities(data.columns, estimate.parameters, estimate.posterior)
        return Pooled([*chains, *kernel_densities(data, estimate.parameters)])
