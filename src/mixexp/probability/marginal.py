"""One column's distribution in one state, as a list of values with their probabilities."""

import numpy as np
from scipy.special import ndtr

from mixexp.columns import is_discrete, is_whole, numbers_of
from mixexp.data import Data
from mixexp.density import Density
from mixexp.probability.quadrature import Line, integrate
from mixexp.probability.rows import support, with_values
from mixexp.support.arrays import Floats, blocks, normalized

# A column with a density is cut at predictive quantiles that are even on a normal scale.
CELLS = 400
NORMAL_REACH = 5.0


def marginal_codes(density: Density, data: Data, j: int, state: Floats) -> tuple[Floats, Floats]:
    """Codes, and their probabilities of shape (draws, codes)."""
    column = data.columns[j]
    if is_discrete(column):
        codes = support(density, data, state[None], j)
        rows = with_values(state[None], j, codes)
        logs = [density.log_prob(rows[block]) for block in blocks(len(rows), density.draws)]
        return codes, normalized(np.hstack(logs), axis=1)
    curves = integrate(density, Line(data, j), state, for_mean=True)
    predictive, atoms = curves.pooled(), curves.line.atoms
    cuts = predictive.quantiles(ndtr(np.linspace(-NORMAL_REACH, NORMAL_REACH, CELLS - 1)))[0]
    if np.isnan(cuts).any():
        return np.zeros(1), np.full((density.draws, 1), np.nan)
    cuts = np.unique([*cuts, *atoms, *np.nextafter(atoms, -np.inf)])
    cuts = np.unique(np.floor(cuts)[:, None] + [-0.5, 0.5, 1.5]) if is_whole(column) else cuts
    ends = np.concatenate([[0], predictive.cdf(cuts)[0], [1]])
    codes = predictive.quantiles(((ends[:-1] + ends[1:]) / 2).clip(1e-9, 1 - 1e-9))[0]
    masses, used = np.diff(curves.cdf(cuts), prepend=0, append=1).clip(0), np.diff(ends) > 1e-12
    return (np.rint(codes) if is_whole(column) else codes)[used], masses[:, used]


def marginal(density: Density, data: Data, j: int, state: Floats) -> tuple[Floats, Floats]:
    codes, masses = marginal_codes(density, data, j, state)
    return numbers_of(data.columns[j], codes), masses
