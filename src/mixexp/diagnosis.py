"""Whether a fit can be trusted: do its chains agree, and does it reproduce the data's marginals?"""

import math
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mixexp.convergence import ESS_WANTED, RHAT_LIMIT, chains_agree
from mixexp.fit import Fit
from mixexp.marginals import marginals

QUANTITIES = {"m": "m", "prob": "row probabilities (worst)"}
FIGURES = ("m_mean", "m_ess", "m_rhat", "prob_ess", "prob_rhat", "iterations")


class Diagnosis:
    """Prints as a report. Its parts are `convergence`, `m_posterior`, `marginals` and `verdict`."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.marginals = marginals(fit.density, fit.data)
        self.statistics = fit.estimate.statistics
        self.is_sampled = set(FIGURES) <= set(self.statistics)
        self.m_trace = fit.estimate.trace["m"].values if "m" in fit.estimate.trace else None

    @property
    def convergence(self) -> pd.DataFrame:
        """ESS and R-hat, NaN for what never varies or has too few draws. Empty if no chains were run."""
        rows = {
            label: [self.statistics[f"{name}_{figure}"] for figure in ("ess", "rhat")]
            for name, label in QUANTITIES.items()
            if self.is_sampled
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["ess", "rhat"], dtype=float)

    @property
    def m_posterior(self) -> pd.Series:
        shares = (
            np.array([]) if self.m_trace is None else np.bincount(self.m_trace.ravel()) / self.m_trace.size
        )
        return pd.Series(shares, name="probability").rename_axis("m")[shares > 0]

    @property
    def converged(self) -> bool:
        if not self.is_sampled:
            return True
        return chains_agree(self.statistics) and self.fit.density.draws >= ESS_WANTED

    @property
    def misses(self) -> list[str]:
        """The columns whose fitted marginal is further from the data than chance explains."""
        return list(self.marginals.loc[self.marginals["misses"], "column"].unique())

    @property
    def is_sound(self) -> bool:
        return self.converged and not self.misses

    @property
    def verdict(self) -> str:
        return " ".join(filter(None, [self._on_chains(), self._on_marginals()]))

    def _on_chains(self) -> str:
        if not self.is_sampled:
            return ""
        iterations, table = int(self.statistics["iterations"]), self.convergence
        rhat, ess = table["rhat"].max(), table["ess"].min()
        single = self.m_trace is not None and len(self.m_trace) == 1
        chains = "The two halves of the one chain" if single else "The chains"
        figures = f"after {iterations:,} iterations (R-hat up to {rhat:.3f}, ESS from {ess:.0f})"
        if self.converged:
            return (
                f"{chains} agree {figures}." if math.isfinite(rhat) else "Nothing varies between the draws."
            )
        remedy = f"--set iterations={4 * iterations}"
        if self.fit.density.draws < ESS_WANTED:
            return (
                f"Only {self.fit.density.draws} draws were kept, too few to judge. Raise keep and iterations."
            )
        if rhat >= RHAT_LIMIT:
            return (
                f"{chains} disagree {figures}, so do not rely on this fit's estimates or intervals. "
                f"Run longer, as with {remedy}, or fit fewer columns."
            )
        return f"{chains} agree {figures}, but {ESS_WANTED} effective draws are wanted. Run longer: {remedy}."

    def _on_marginals(self) -> str:
        if not self.misses:
            return "The fitted marginals match the data."
        missed = self.marginals[self.marginals["misses"]]
        worst = [
            f"{row['column']} (at {row['cell']}: fitted {row['fitted']:.3f}, observed {row['observed']:.3f})"
            for _, row in _widest_gaps(missed).iterrows()
        ]
        return f"These fitted marginals miss the data: {'; '.join(worst)}."

    def __str__(self) -> str:
        parts = [repr(self.fit).strip("<>")]
        if self.is_sampled:
            parts.append(self.convergence.round({"ess": 0, "rhat": 3}).to_string(na_rep="-"))
        if len(posterior := self.m_posterior) > 1:
            likely = posterior.nlargest(12).sort_index().to_frame().T.round(3)
            parts.append(
                f"Posterior of m, with mean {posterior @ posterior.index:.2f}:\n{likely.to_string()}"
            )
        if others := {name: value for name, value in self.statistics.items() if name not in FIGURES}:
            parts.append(pd.Series(others).to_string(float_format="{:.4g}".format))
        widest = _widest_gaps(self.marginals).drop(columns=["low", "high"]).round(4).to_string(index=False)
        return "\n\n".join([*parts, f"The widest gap in each marginal:\n{widest}", self.verdict])

    __repr__ = __str__

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the trace and posterior of m and the marginals, as PNG, PDF or SVG by the path's suffix."""
        from mixexp.diagnosis_plot import plot

        plot(self.marginals, self.m_trace, Path(path))


def _widest_gaps(cells: pd.DataFrame) -> pd.DataFrame:
    gaps = (cells["fitted"] - cells["observed"]).abs().fillna(0) + cells["misses"]  # a miss comes first
    return cells.loc[gaps.groupby(cells["column"], sort=False).idxmax()]
