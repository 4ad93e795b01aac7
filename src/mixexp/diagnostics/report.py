"""Whether a fit can be trusted: do its chains agree, and does it reproduce the data's marginals?"""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mixexp.data import Data
from mixexp.density import Density
from mixexp.diagnostics.convergence import watched_quantities
from mixexp.diagnostics.marginals import marginals
from mixexp.diagnostics.verdict import verdict_on_chains
from mixexp.estimate import Estimate
from mixexp.support.errors import listed

MOST_DETAILED = 3


class Diagnosis:
    """What `Fit.diagnose` gives. It prints as a report.

    Attributes
    ----------
    verdict : str
    converged : bool
    misses : list of str
        The columns whose fitted marginal is further from the data than chance explains.
    convergence : DataFrame
        ESS and R-hat of each trace, and the worst over some rows' probabilities. Empty without chains,
        and for the ensemble, whose chains differ by design.
    m_posterior : Series
    marginals : DataFrame
        Each column's `observed` and `fitted` shares.

    Examples
    --------
    >>> diagnosis = mixexp.Frequency().fit(pd.DataFrame({"y": [0, 1, 1, 1]})).diagnose()
    >>> diagnosis.marginals["observed"].tolist(), diagnosis.misses
    ([0.25, 0.75], [])
    """

    def __init__(self, title: str, density: Density, data: Data, estimate: Estimate) -> None:
        self.title, self._on_chains = title, verdict_on_chains(estimate, density.draws)
        self.marginals = marginals(density, data)
        self.statistics = estimate.statistics
        self.watched = watched_quantities(self.statistics) if "iterations" in self.statistics else []
        self.traces = {name: trace.values for name, trace in estimate.trace.items()}

    @property
    def convergence(self) -> pd.DataFrame:
        """NaN for what never varies or has too few draws."""
        rows = {
            name: [self.statistics[f"{name}_ess"], self.statistics[f"{name}_rhat"]] for name in self.watched
        }
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["ess", "rhat"], dtype=float)
        return table.rename({"prob": "row probabilities (worst)"})

    @property
    def m_posterior(self) -> pd.Series:
        m = pd.Series(np.ravel(self.traces.get("m", [])), name="m")
        return m.value_counts(normalize=True).sort_index().rename("probability")

    @property
    def converged(self) -> bool:
        return self._on_chains.is_good

    @property
    def misses(self) -> list[str]:
        return list(self.marginals.loc[self.marginals["misses"], "column"].unique())

    @property
    def is_sound(self) -> bool:
        return self.converged and not self.misses

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, [self._on_chains.text, self._on_marginals()]))

    def _on_marginals(self) -> str:
        if not self.misses:
            return "The fitted marginals match the data."
        missed = self.marginals[self.marginals["misses"]]
        worst = [
            f"{row['column']} (at {row['cell']}: fitted {row['fitted']:.3f}, observed {row['observed']:.3f})"
            for _, row in _widest_gaps(missed).iloc[:MOST_DETAILED].iterrows()
        ]
        if others := self.misses[MOST_DETAILED:]:
            worst.append(f"also {listed(others)}")
        return f"These fitted marginals miss the data: {'; '.join(worst)}."

    def __str__(self) -> str:
        parts = [self.title]
        if self.watched:
            parts.append(self.convergence.round({"ess": 0, "rhat": 3}).to_string(na_rep="-"))
        if len(posterior := self.m_posterior) > 1:
            likely = posterior.nlargest(12).sort_index().to_frame().T.round(3)
            parts.append(
                f"Posterior of m, with mean {posterior @ posterior.index:.2f}:\n{likely.to_string()}"
            )
        shown = {
            "iterations",
            "m_mean",
            *(f"{name}_{end}" for name in self.watched for end in ("ess", "rhat")),
        }
        if others := {name: value for name, value in self.statistics.items() if name not in shown}:
            parts.append(pd.Series(others).to_string(float_format="{:.4g}".format))
        widest = _widest_gaps(self.marginals).drop(columns=["low", "high"]).round(4).to_string(index=False)
        return "\n\n".join([*parts, f"The widest gap in each marginal:\n{widest}", self.verdict])

    __repr__ = __str__

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the traces, their posteriors and the marginals, as PNG, PDF or SVG by the path's suffix."""
        from mixexp.diagnostics.plot import plot

        plot(self.marginals, self.traces, Path(path))


def _widest_gaps(cells: pd.DataFrame) -> pd.DataFrame:
    gaps = (cells["fitted"] - cells["observed"]).abs().fillna(0) + cells["misses"]  # a miss comes first
    return cells.loc[gaps.groupby(cells["column"], sort=False).idxmax()]
