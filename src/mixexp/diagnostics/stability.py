"""How far another seed would move the answers of a fit whose chains are independent, and differ by design."""

import numpy as np
from scipy.special import expit

from mixexp.columns import positions
from mixexp.data import Data
from mixexp.density import Density
from mixexp.probability.rows import typical_states
from mixexp.support.arrays import Floats

ROWS = 120


def watched_answers(data: Data, density: Density) -> Floats:
    """Conditional probabilities that need no sum, of shape (draws, answers).

    Each is that of a row's own value in one column, against another row's, given the rest of the row.
    """
    rng = np.random.default_rng(0)
    columns = np.arange(ROWS) % len(data.columns)
    if density.only:
        places = positions(data.columns, [density.only.target, *density.only.given])
        data, columns = typical_states(data, places, len(data.rows)), np.full(ROWS, places[0])
    rows = data.rows[data.spread(ROWS)]
    changed = rows.copy()
    for j in np.unique(columns):
        codes, counts = data.tally(j)
        for row in np.flatnonzero((columns == j) & ~np.isnan(rows[:, j]) & (len(codes) > 1)):
            chances = counts * (codes != rows[row, j])
            changed[row, j] = rng.choice(codes, p=chances / chances.sum())
    return np.asarray(expit(density.log_prob(rows) - density.log_prob(changed)))


def stability_statistics(data: Data, density: Density, chains: int, chain_draws: int) -> dict[str, float]:
    """In posterior standard deviations, as a root mean square over answers. The chains' draws come first.

    `seed_shift` is the difference to expect between two seeds, and `drift` that between the chains' halves.
    """
    answers = watched_answers(data, density)
    sd = answers.std(axis=0)
    # Where all draws agree that one value is all but certain, their ratios mean nothing to a reader.
    answers = answers[:chain_draws, sd > 1e-4] / sd[sd > 1e-4] * chain_draws / density.draws
    if not answers.size:
        return {"seed_shift": 0.0, "drift": 0.0}
    answers = answers.reshape(chains, chain_draws // chains, -1)
    if chains < 2 or answers.shape[1] < 2:
        return {"seed_shift": np.nan, "drift": np.nan}
    early, late = (half.mean(axis=(0, 1)) for half in np.array_split(answers, 2, axis=1))
    return {
        "seed_shift": float(np.sqrt(2 * answers.mean(axis=1).var(axis=0, ddof=1).mean() / chains)),
        "drift": float(np.sqrt(np.mean((late - early) ** 2))),
    }
