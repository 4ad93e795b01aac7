import numpy as np
from scipy import stats

from mixexp.estimators.latent.rejection import Rejection

POOL = 1024


def accepted(log_weights, rows, seed):
    """So many uniforms for each state, drawn in proportion to that state's weights, and the pools that it took."""
    rng, drawn, rounds = np.random.default_rng(seed), [[] for _ in log_weights], 0
    rejection = Rejection(len(log_weights), rng)
    while len(states := np.flatnonzero([len(each) < rows for each in drawn])):
        pool = np.arange(len(states)).repeat([rows - len(drawn[state]) for state in states])
        uniforms = rng.random((len(states), POOL))
        logs = np.array([log_weights[state](u) for state, u in zip(states, uniforms, strict=True)])
        chosen = rejection.choose(logs, states, pool)
        for place, state in enumerate(states):
            drawn[state].extend(uniforms.ravel()[chosen[(pool == place) & (chosen >= 0)]])
        rounds += 1
    return np.array(drawn), rounds


def test_each_state_gets_distinct_draws_from_its_own_distribution_and_a_pool_serves_many():
    truths = [stats.beta(1, 1), stats.beta(2, 5), stats.beta(90, 30)]
    drawn, rounds = accepted([truth.logpdf for truth in truths], 5000, seed=1)
    for values, truth in zip(drawn, truths, strict=True):
        assert stats.kstest(values, truth.cdf).pvalue > 0.001
    assert len(np.unique(drawn)) == drawn.size
    assert rounds < 100


def test_a_narrow_peak_keeps_its_mass_though_some_pools_miss_it():
    width, height = 0.005, 2000
    drawn, _ = accepted([lambda u: np.log(np.where(u < width, height, 1))], 2000, seed=1)
    mass = width * height / (width * height + 1 - width)
    assert stats.binomtest(int((drawn < width).sum()), drawn.size, mass).pvalue > 0.001
