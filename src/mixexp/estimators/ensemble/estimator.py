"""The ensemble's options, and its steps from a sample to a density."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.diagnostics.stability import stability_statistics
from mixexp.estimate import Estimate
from mixexp.estimators.chains import side_by_side, stream
from mixexp.estimators.conditional import ConditionalEstimator
from mixexp.estimators.ensemble.density import Pooled
from mixexp.estimators.ensemble.kernel import KernelMember, kernel_densities
from mixexp.estimators.ensemble.mixtures import Aim, Mixtures, densities, stored
from mixexp.estimators.ensemble.weights import Pilots, run_pilots
from mixexp.estimators.missing import complete_rows, require_complete_rows
from mixexp.estimators.regression_mixture import MAX_COLUMNS, RegressionMixture, check_order
from mixexp.estimators.sampled import Iterations
from mixexp.support.errors import MixexpError
from mixexp.support.progress import progress

logger = logging.getLogger(__name__)

# The kernel needs a few values of every column.
FEWEST_FOR_KERNEL = 10
# Of the progress bar.
PILOTS_SHARE = 0.3


class Ensemble(ConditionalEstimator):
    """Short regression mixtures over orders of the columns, and the kernel, weighted by held-out scores.

    Parameters
    ----------
    target : str, optional
        Fit only this column's conditional distribution. Experts then take the kernel's place.
    given : sequence of str, optional
        The columns to condition on. By default all others.
    chains : int, default 12
        Each has its own order of the columns. The weights share them out between the families.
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

    revision: ClassVar[int] = 2
    fit_defaults: ClassVar[dict[str, Any]] = {"keep": 480}
    takes_weights: ClassVar[bool] = True
    can_be_joint: ClassVar[bool] = True

    def takes_numeric(self, name: str) -> bool:
        return True

    def check(self, columns: Sequence[Column]) -> None:
        used = columns if self.target is None else [columns[j] for j in self.places(columns)]
        if self.order is not None:
            ordered = used if self.target is None else used[1:]
            spare = {column.name for column in columns} - {column.name for column in ordered}
            check_order([name for name in self.order if name not in spare], ordered)
        if len(used) > MAX_COLUMNS:
            raise MixexpError(
                f"The ensemble takes at most {MAX_COLUMNS} columns, not {len(used)}. "
                "Pick fewer, or use the estimator `mixture`."
            )

    def stored_bytes(self, columns: Sequence[Column]) -> int:
        return RegressionMixture(iterations=self.iterations, keep=self.keep, chains=self.chains).stored_bytes(
            columns
        )

    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate:
        whole, rng, is_conditional = data, stream(seed, 0), self.target is not None
        data = self._rows_with_target(data) if is_conditional else data
        names = [column.name for column in data.columns]
        # A target that the order leaves out comes last all the same.
        order = self.order and [
            names.index(name) for name in dict.fromkeys([*self.order, *names]) if name in names
        ]
        aim = Aim.of(data, order or None, is_conditional)
        mixtures = Mixtures(data, aim)
        with progress("Fitting") as advance:
            has_kernel = (
                not is_conditional and (data.counts @ ~np.isnan(data.rows)).min() >= FEWEST_FOR_KERNEL
            )
            kernel = KernelMember(data, seed, rng) if has_kernel else None
            pilots = run_pilots(data, aim, kernel, rng, lambda share: advance(PILOTS_SHARE * share))
            estimate = self._run_chains(
                mixtures, pilots, rng, lambda share: advance((1 - PILOTS_SHARE) * share)
            )
        draws = estimate.posterior["m"].values.size
        # Where the chains have more draws than their weight asks for, the kernel still gets just its own.
        total = min(draws / pilots.weights[:-1].sum(), max(self.keep, draws))
        if kernel and (kernel_draws := round(pilots.weights[-1] * total)):
            estimate.parameters.update(kernel.stored(kernel_draws))
        density, statistics = self.density(whole, estimate), estimate.statistics
        for family in aim.families:
            statistics[f"weight[{family.name}]"] *= draws / density.draws
        if not is_conditional:
            statistics["weight[kernel]"] = 1 - draws / density.draws
        return replace(
            estimate, statistics=statistics | stability_statistics(whole, density, self.chains, draws)
        )

    def _rows_with_target(self, data: Data) -> Data:
        """The target, in first place, and the given columns, which may be missing."""
        used = data.select(self.places(data.columns))
        if complete_rows(used).n < 2:
            require_complete_rows(used, "A fit of one conditional", 2)
        kept = ~np.isnan(used.rows[:, 0])
        if lost := used.counts[~kept].sum():
            logger.warning("Rows left out because they lack the target: %s.", f"{lost:,}")
        return used.where(kept)

    def _run_chains(
        self, mixtures: Mixtures, pilots: Pilots, rng: np.random.Generator, advance: Callable[[float], None]
    ) -> Estimate:
        weights, families = pilots.weights[:-1], mixtures.aim.families
        counts = np.diff(np.round(self.chains * weights.cumsum() / weights.sum()), prepend=0).astype(int)
        keep = max(2, round(self.keep * weights.sum() / self.chains))
        if self.iterations == "auto":
            schedule = mixtures.schedule(counts, pilots.m, keep)
        else:
            schedule = mixtures.workload.fixed_schedule(self.iterations, keep)
        recipes = [
            recipe for pair in zip(families, counts, strict=True) for recipe in mixtures.recipes(*pair, rng)
        ]
        parameters, posterior, traces = stored(
            side_by_side([partial(mixtures.run, recipe, schedule) for recipe in recipes], advance)
        )
        statistics = {"iterations": schedule.iterations, "m_mean": float(traces["m"].values.mean())}
        statistics |= {
            f"weight[{family.name}]": count / self.chains
            for family, count in zip(families, counts.tolist(), strict=True)
        }
        return Estimate(parameters, posterior, traces, statistics)

    def density(self, data: Data, estimate: Estimate) -> Pooled:
        places = None if self.target is None else self.places(data.columns)
        chains = densities(data, places, estimate.parameters, estimate.posterior)
        return Pooled([*chains, *kernel_densities(data, estimate.parameters)])
