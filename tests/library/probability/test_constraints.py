import numpy as np
import pytest
from own_tables import SHORT, market_fit, markets, workers
from scipy import stats

import mixexp
from mixexp import Data, Density, MixexpError
from mixexp.columns import Ordered
from mixexp.density import grid_rows
from mixexp.probability.constraints import constrain


def test_every_marginal_matches_renormalising_each_draw_by_brute_force():
    fit = market_fit("exits <= firms", "size != 0.5")
    axes = [column.codes() for column in fit.data.columns]
    cells = grid_rows(axes)
    table = np.exp(market_fit().density.log_prob(cells)) * (cells[:, 2] <= cells[:, 1])
    table = (table / table.sum(axis=1, keepdims=True)).reshape(-1, *map(len, axes))
    for hidden in [(), (1,), (2,), (1, 2), (0, 2, 3), (0, 1, 2, 3)]:
        rows = grid_rows([None if j in hidden else axis for j, axis in enumerate(axes)])
        expected = table.sum(axis=tuple(j + 1 for j in hidden)).reshape(len(table), -1)
        np.testing.assert_allclose(np.exp(fit.density.log_prob(rows)), expected, rtol=1e-9)


def test_nobody_exits_an_empty_market():
    def chance(fit):
        table = fit.predict(target="exits", given="firms")
        return table.query("firms == 0 and exits > 0")["estimate"].sum()

    assert chance(market_fit()) > 0.001
    assert chance(market_fit("exits <= firms")) == 0


def test_counts_on_both_sides():
    estimator = mixexp.Mixture(constraints="exits <= firms", **SHORT)
    fit = estimator.fit(markets(), ["size", "firms:count", "exits:count"], seed=1)
    assert fit.predict(target="size")["estimate"].sum() == pytest.approx(1)
    assert fit.predict(target="firms,exits")["estimate"].sum() == pytest.approx(1, abs=1e-5)
    assert fit.sample(2000, seed=1).eval("exits <= firms").all()


def test_a_conditional_estimator_is_renormalised_in_each_state():
    def table(constraints):
        estimator = mixexp.Logit(target="exits", given=["firms"], degree=0, constraints=constraints)
        return estimator.fit(markets(), seed=1).predict(target="exits")

    free = table([])
    allowed = free["estimate"] * free.eval("exits <= firms")
    expected = allowed / allowed.groupby(free["firms"]).transform("sum")
    np.testing.assert_allclose(table(["exits <= firms"])["estimate"], expected)


class TwoDraws(Density):
    columns, draws = (Ordered(name="y", levels=(0, 1, 2)),), 2
    table = np.array([[0.08, 0.02, 0.9], [0.2, 0.7, 0.1]])

    def log_prob(self, rows):
        return np.log(self.table[:, rows[:, 0].astype(int)])

    def sample(self, n, rng):
        return rng.choice(3, (n, 1), p=self.table.mean(axis=0)).astype(float)


def test_samples_weigh_the_draws_equally():
    density = constrain(TwoDraws(), Data.from_rows(TwoDraws.columns, np.zeros((1, 1))), ["y < 2"])
    zeros = int((density.sample(4000, np.random.default_rng(0)) == 0).sum())
    assert stats.binomtest(zeros, 4000, (0.8 + 2 / 9) / 2).pvalue > 0.001


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        (markets(), "exits < firms", r"break the constraint 'exits < firms' in \d+ of 400 rows"),
        (markets(), "exit <= firms", "Did you mean 'exits'"),
        (markets(), "region == 1", "needs discrete numbers"),
        (markets(), "1 < 2", "names no column"),
        (workers(), "wage > 0", "needs discrete numbers"),
    ],
)
def test_mistakes_get_a_message(table, text, message):
    with pytest.raises(MixexpError, match=message):
        mixexp.Kernel(constraints=[text]).fit(table)
