"""The joint-distribution test of Geweke (2004), with independent replicates.

Draw a state from the prior and data given it. The state is then an exact posterior draw, and so is the state
after any number of iterations of a correct sampler. Any function of (state, data) therefore changes by zero on
average, and the replicates give that mean a plain standard error.
"""

import numpy as np
from plain_mixture import column_probs, split
from scipy.stats import norm

from mixexp.core_cython.mixture.chain import Chain

FALSE_ALARM = 1e-4


def statistics(specs, state, rows, x):
    alpha, m = np.exp(state.log_alpha), len(state.log_alpha)
    values = {"m": m, "m=1": m == 1, "m=2": m == 2, "largest weight": alpha.max()}
    values["smallest weight"] = np.log1p(-state.log_alpha.min())
    probs = column_probs(specs, state, rows, x)
    values["fit"] = np.arcsinh(rows.counts @ np.log(alpha @ probs.prod(axis=0) + 1e-300))
    parts = (split(specs, array) for array in (state.theta, state.centre, state.precision))
    for j, (spec, own, centre, precision) in enumerate(zip(specs, *parts, strict=True)):
        values[f"shared {j}"] = np.log(state.shared[j])
        values[f"fit {j}"] = np.arcsinh(rows.counts @ np.log(alpha @ probs[j] + 1e-300))
        first, last = np.arcsinh(own[:, 0]), np.arcsinh(own[:, -1]) if spec.categories else np.log(own[:, -1])
        values |= {f"first {j}": alpha @ first, f"spread {j}": (first**2).mean()}
        values |= {f"last {j}": alpha @ last, f"unweighted last {j}": last.mean()}
        if spec.pooling:
            values |= {f"slope {j}": alpha @ own[:, -2] ** 2, f"centre {j}": (centre[:-1] ** 2).mean()}
            values |= {
                f"precision {j}": np.log(precision[:-1]).mean(),
                f"scale {j}": np.log(state.slope_scale[j]),
            }
    return values


def run(plain, moves, replicates, iterations, seed=0, told=lambda specs, weights: (specs, weights)):
    """Each statistic's mean change in standard errors. `told` may give the sampler a wrong model."""
    rng = np.random.default_rng(seed)
    specs, changes = plain.specs(), []
    told_specs, told_weights = told(specs, plain.weights)
    for _ in range(replicates):
        state = plain.draw_state(specs, rng)
        rows, x = plain.draw_rows(specs, state, rng)
        # The true values of missing regressors stay known to the statistics, and a sampler that was started
        # at them is not independent of them. So rows with any are left out of the measures of fit.
        complete = rows._replace(counts=rows.counts * ~rows.imputed.any(axis=0))
        chain = Chain(told_specs, rows, told_weights, moves, state, rng)
        chain.advance(iterations)
        before, after = (statistics(specs, s, complete, x) for s in (state, chain.get_state()))
        changes.append([float(after[name]) - float(before[name]) for name in before])
    changes = np.array(changes)
    moved = dict(zip(before, (changes != 0).mean(axis=0), strict=True))
    assert moved["shared 0"] > 0.9 and moved["first 0"] > 0.9, "a sampler that stays put proves nothing"
    assert plain.m or moved["m"] > 0.1, "m hardly moves"
    errors = changes.std(axis=0, ddof=1) / np.sqrt(replicates)
    return {
        name: mean / error
        for name, mean, error in zip(before, changes.mean(axis=0), errors, strict=True)
        if error
    }


def failures(scores):
    limit = norm.isf(FALSE_ALARM / 2 / len(scores))
    return {name: round(score, 1) for name, score in scores.items() if not abs(score) < limit}
