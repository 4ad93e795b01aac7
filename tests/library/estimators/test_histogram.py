"""The ensemble's quick routes to means and quantiles, against summation and quadrature of its own probabilities."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from own_tables import WithoutShortcuts

import mixexp
from mixexp.data import keeping, without
from mixexp.estimate import Variable
from mixexp.estimators.chains import stack
from mixexp.probability.conditionals import Target, probabilities
from mixexp.probability.rows import with_values

N = 400


@cache
def table(design):
    rng = np.random.default_rng(3)
    z, noise = rng.normal(size=(2, N))
    y, x = {
        "sharp": (z, 2 * z + 0.02 * noise),
        "outlier": (np.append(z[1:], 99_999), z + 0.5 * noise),
        "two peaks": (z, z**2 + 0.2 * noise),
        "zeros": (np.maximum(z, 0) ** 2, z + 0.5 * noise),
        "long count": (rng.negative_binomial(2, 1 / (1 + np.exp(2 + z / 2))), z + 0.5 * noise),
        "levels": (np.digitize(z, [-1, 0, 0.3, 1.5]), z + 0.5 * noise),
    }[design]
    return pd.DataFrame({"y": y, "x": x, "d": (z + rng.normal(size=N) > 0).astype(int)})


@cache
def fitted(design, **options):
    columns = [{"long count": "y:count", "outlier": "y:continuous"}.get(design, "y"), "x", "d"]
    return mixexp.Ensemble(chains=3, iterations=150, keep=60, **options).fit(table(design), columns, seed=1)


@pytest.mark.parametrize("design", ["sharp", "two peaks", "zeros", "long count", "levels"])
@pytest.mark.parametrize(("options", "allowed"), [({"order": ("y", "x", "d")}, 0.2), ({"target": "y"}, 0.02)])
def test_their_error_is_small_beside_the_posteriors_spread(design, options, allowed):
    fit = fitted(design, **options)
    states = without(fit.data.rows[fit.data.spread(6)], [0])
    quick, plain = (Target(each, fit.data, 0) for each in (fit.density, WithoutShortcuts(fit.density)))
    rows = with_values(states, 0, fit.data.rows[fit.data.spread(3), 0])
    for found, exact in zip(
        *(
            [each.means(states), each.quantiles(states, [0.25, 0.9]), each.cdf(rows)]
            for each in (quick, plain)
        ),
        strict=True,
    ):
        # Where all draws agree, the error is measured against the spread between states instead.
        spread = np.maximum(exact.draws.std(axis=0), 0.01 * exact.estimate.std())
        assert np.sqrt(np.mean(((found.estimate - exact.estimate) / spread) ** 2)) < allowed
        assert np.sqrt(np.mean(((found.draws - exact.draws) / spread) ** 2)) < 2 * allowed


def test_a_mean_with_a_column_summed_out_is_that_of_each_draws_own_samples():
    fit, rng = fitted("zeros", order=("x", "y", "d")), np.random.default_rng(0)
    chain, state = fit.density.members[0].select(np.arange(6)), np.array([[np.nan, np.nan, 1]])
    for draw, found in enumerate(Target(chain, fit.data, 0).means(state).draws[:, 0]):
        rows = chain.select(np.array([draw])).sample(200_000, rng)
        own = rows[rows[:, 2] == 1, 0]
        assert found == pytest.approx(own.mean(), abs=4.5 * own.std() / np.sqrt(len(own)))


def test_simulated_probabilities_of_a_columns_levels_sum_to_one_in_every_draw():
    fit = fitted("levels", order=("x", "y", "d"))
    rows = with_values(keeping(fit.data.rows[:1], [2]), 0, np.arange(5.0))
    np.testing.assert_allclose(probabilities(fit.density, rows, [0]).draws.sum(axis=1), 1, rtol=1e-12)


def test_an_answer_does_not_depend_on_what_else_is_asked():
    fit = fitted("two peaks", order=("y", "x", "d"))
    states = without(fit.data.rows[fit.data.spread(8)], [0])
    states[::3, 2] = np.nan
    target = Target(fit.density, fit.data, 0)
    alone = np.hstack([target.means(state[None]).draws for state in states])
    np.testing.assert_allclose(target.means(states).draws, alone, rtol=1e-5, atol=1e-6)


def test_the_bulk_is_found_beside_a_far_outlier():
    fit = fitted("outlier", order=("y", "x", "d"))
    found = fit.predict(pd.DataFrame({"x": [-1, 0.2, 1.5], "d": 1}), target="y", given="x,d", quantiles=0.5)
    assert found[["lower", "estimate", "upper"]].abs().max(axis=None) < 3


@pytest.mark.parametrize("given", ["x", "x,d"])
@pytest.mark.parametrize("order", [("x", "d", "y"), ("x", "y", "d")])
def test_a_given_value_far_beyond_the_data_loses_no_digits(order, given):
    """Beyond the data a regressor is constant, and the widest component takes over."""
    chain = fitted("zeros", order=order).density.members[0]
    states = keeping(np.array([[np.nan, 1e5, 1], [np.nan, 1e7, 1]]), [1, 2][: len(given.split(","))])
    near, far = Target(chain, fitted("zeros", order=order).data, 0).means(states).draws.T
    np.testing.assert_allclose(near, far, rtol=0.02)


def test_quantiles_of_a_clustered_fit_are_widened_at_each_row_and_share():
    rows = table("zeros").loc[np.arange(60).repeat(4)].assign(unit=np.arange(60).repeat(4))
    fit = mixexp.Ensemble(target="x", chains=4, iterations=150).fit(rows, ["x", "d"], cluster="unit", seed=1)
    asked = {"target": "x", "quantiles": [0.3, 0.7]}
    together = fit.predict(pd.DataFrame({"d": [0, 1]}), **asked)
    alone = fit.predict(pd.DataFrame({"d": [1]}), target="x", quantiles=0.7)
    np.testing.assert_allclose(together.iloc[-1:, -3:], alone.iloc[:, -3:], atol=1e-3)
    fit.density.sandwich = None
    plain = fit.predict(pd.DataFrame({"d": [0, 1]}), **asked)
    assert (together.eval("upper - lower") > plain.eval("upper - lower")).all()


def test_chains_are_padded_alike_where_one_lacks_a_variable():
    few, many = (Variable(np.ones(m), ("component",)) for m in (2, 5))
    stacked = stack([{"alpha": few, "slope": few}, {"alpha": many}], "chain")
    assert stacked["slope"].values.shape == stacked["alpha"].values.shape == (2, 5)
