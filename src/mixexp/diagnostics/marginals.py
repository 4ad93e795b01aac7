"""Each column's fitted distribution beside the one observed."""

from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from mixexp.columns import Levelled, atoms_of, bins_of, is_discrete, positions
from mixexp.data import Data, keeping
from mixexp.density import Density
from mixexp.probability.conditionals import Target
from mixexp.probability.rows import log_mean_probs, required_columns, typical_states
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError
from mixexp.tables.encoding import decode
from mixexp.tables.raw_column import brief, spell

CELLS = 20
MAX_COUNTS = 1000
CONDITIONAL_ROWS = 1000
SIMULATED_ROWS = 100_000
# A miss is a gap that is both large enough to matter and too large to be chance.
LEAST_GAP = 0.01
SIGNIFICANCE = 0.001


def marginals(density: Density, data: Data) -> pd.DataFrame:
    """A row for each cell of each column: `column`, `cell`, `observed`, `fitted` and `misses`.

    Cells of a continuous column also have their ends, `low` and `high`. A fit of one conditional is checked
    on its target, averaged over the states in the data.
    """
    given = required_columns(density)
    checked = positions(data.columns, [density.only.target]) if density.only else range(len(data.columns))
    simulated = _simulated_rows(density, data)
    # Weights become counts, so many that their rounding does not show.
    tables, effective = [], data.records.least_size
    data = data.self_weighting(0.5, max(data.n, SIMULATED_ROWS))
    for j in checked:
        known = ~np.isnan(data.rows[:, [j, *given]]).any(axis=1)
        if (used := data.with_counts(data.counts * known)).n:
            own = _marginal(density, used, j, simulated)
            tables.append(own.assign(n=own["n"].clip(upper=max(1, round(effective * used.n / data.n)))))
    table = pd.concat(tables, ignore_index=True)
    n, fitted = table.pop("n"), table["fitted"].clip(0, 1)
    seen = (table["observed"] * n).round()
    chance = 2 * np.minimum(bdtr(seen, n, fitted), bdtrc(seen - 1, n, fitted))
    table["misses"] = (chance < SIGNIFICANCE / len(table)) & ((table["observed"] - fitted).abs() > LEAST_GAP)
    return table


def _simulated_rows(density: Density, data: Data) -> Floats | None:
    """Far quicker where columns cannot be summed out exactly, or where a kernel sums over very many rows."""
    is_costly = density.draws == 1 and not density.only and len(data.rows) > SIMULATED_ROWS
    if density.marginal_error or is_costly:
        with suppress(MixexpError):  # not every estimate can be sampled
            return density.sample(SIMULATED_ROWS, np.random.default_rng(0))
    return None


def _marginal(density: Density, data: Data, j: int, simulated: Floats | None) -> pd.DataFrame:
    column, given = data.columns[j], required_columns(density)
    if given and len(data.rows) > CONDITIONAL_ROWS:
        # Both sides of the comparison use the same rows, so thinning them adds no error of its own.
        chosen = np.random.default_rng(0).multivariate_hypergeometric(data.counts, CONDITIONAL_ROWS)
        data = data.with_counts(chosen)
    if given:
        states = keeping(data.rows, given)[data.spread(SIMULATED_ROWS)]
        drawn = density.complete(states, np.random.default_rng(0))
        simulated = None if np.isnan(drawn[:, j]).any() else drawn
    values = data.rows[:, j]
    if is_discrete(column):
        edges = (
            column.codes() if isinstance(column, Levelled) else np.arange(min(values.max(), MAX_COUNTS) + 1)
        )
        cells = list(map(brief if bins_of(column) else spell, decode(column, edges).tolist()))
        ends = np.full(len(cells) + 1, np.nan)
    else:
        edges = _edges(values, data, atoms_of(column))
        ends = np.concatenate([[values.min()], edges, [values.max()]])
        cells = [f"{low:.4g}..{high:.4g}" if low < high else f"{high:.4g}" for low, high in pairwise(ends)]
    observed = _shares(values, data.counts, edges)[: len(cells)]
    fitted = _fitted(density, data, j, edges) if simulated is None else _shares(simulated[:, j], None, edges)
    shares = {"observed": observed, "fitted": fitted[: len(cells)]}
    return pd.DataFrame(
        {"column": column.name, "cell": cells, **shares, "low": ends[:-1], "high": ends[1:], "n": data.n}
    )


def _shares(values: Floats, counts: Integers | None, edges: Floats) -> Floats:
    totals = np.bincount(np.searchsorted(edges, values), counts, len(edges) + 1)
    return np.asarray(totals / totals.sum())


def _fitted(density: Density, data: Data, j: int, edges: Floats) -> Floats:
    states = typical_states(data, required_columns(density), len(data.rows))
    if is_discrete(data.columns[j]):
        shares = np.exp(log_mean_probs(density, states.rows, j, edges))
    else:
        shares = np.diff(Target(density, data, j).predictive_cdf(states.rows, edges), prepend=0, append=1)
    return np.asarray(states.counts @ shares / states.n)


def _edges(values: Floats, data: Data, atoms: Floats) -> Floats:
    """Upper ends of cells of about equal weight, halfway between observed values, or at an atom below them all."""
    distinct, which = np.unique(values, return_inverse=True)
    cumulative = np.bincount(which, data.counts).cumsum()
    last = np.searchsorted(cumulative, np.arange(1, CELLS) * data.n / CELLS)
    edges = (distinct[last] + distinct[np.minimum(last + 1, len(distinct) - 1)]) / 2
    floor = atoms[atoms <= distinct[0]][:1]
    return np.union1d(edges[(distinct[last] > floor.max(initial=-np.inf)) & (edges < distinct[-1])], floor)
