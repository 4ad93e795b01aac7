import io
import itertools
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs import invoke
from scipy import stats
from scipy.optimize import brentq

import mixexp
from mixexp.estimands.entry_exit_costs import EntryExitCosts
from mixexp.experiments.populations.entry_exit import EntryExit
from mixexp.experiments.scoring.scene import Scene
from mixexp.probability.predictive import Predictive

SMALL = {"potential_entrants": 2, "max_firms": 4, "market_sizes": 4, "profit_scale": 8, "size_ratio": 1.2}
GAMES = [
    {},
    {"discount": 0.95, "market_sizes": 20, "max_firms": 8, "sell_off_rate": 0.4, "fee_rate": 0.25},
    SMALL | {"potential_entrants": 5, "sell_off_rate": 0.3, "growth": {"flat": [0.1, 0.6, 0.3]}},
]


@pytest.mark.parametrize("options", GAMES)
def test_the_true_distribution_gives_the_games_own_costs(options):
    game = EntryExit(with_growth=True, **options)
    found = Scene(game, 500, False, (), {}, {"entry_exit_costs": EntryExitCosts()}).true_values
    assert found == pytest.approx({"sell_off_rate": game.sell_off_rate, "fee_rate": game.fee_rate}, abs=1e-8)


def test_growth_splits_the_papers_population():
    plain, split = (EntryExit(with_growth=kept, **SMALL).truth(1) for kept in (False, True))
    assert [column.name for column in split.columns][:2] == ["market_size", "growth"]
    axes = [column.codes() for column in plain.columns]
    assert split.grid([axes[0], None, *axes[1:]]) == pytest.approx(plain.grid(axes))


def by_loops(table, game):
    """The second stage on frequencies, with dense matrices filled in one outcome at a time."""
    most, entrants, beta = game.max_firms, game.potential_entrants, game.discount
    states = list(itertools.product(range(1, game.market_sizes + 1), (-1, 0, 1), range(most + 1)))
    sums = table.assign(w=1).groupby(["market_size", "growth", "firms"]).sum().reindex(states, fill_value=0)
    w, (z, _, n) = sums["w"].to_numpy(), np.array(states).T
    px = (sums["exits"] / (w * n)).fillna(table.exits.sum() / table.firms.sum()).to_numpy()
    pe = (
        (sums["entrants"] / (w * entrants))
        .fillna(table.entrants[table.firms < most].mean() / entrants)
        .to_numpy()
    )
    pe = np.where(n < most, pe, 0)
    moves = np.array([game.growth.down, game.growth.flat, game.growth.up])
    mc, me = np.zeros((2, len(states), len(states)))
    for s, (size, growth, firms) in enumerate(states):
        for matrix, others, newcomers in ((mc, max(firms - 1, 0), entrants), (me, firms, entrants - 1)):
            for x, e, step in itertools.product(range(others + 1), range(newcomers + 1), (-1, 0, 1)):
                after = int(np.clip(size + step, 1, game.market_sizes))
                chance = (
                    stats.binom.pmf([x, e], [others, newcomers], [px[s], pe[s]]).prod()
                    * moves[growth + 1, step + 1]
                )
                matrix[s, states.index((after, after - size, min(others - x + e + 1, most)))] += chance
    profit = game.profit_scale * game.size_ratio ** (2 * (z - 1)) / (n + 1) ** 2

    def vc(rate):
        return np.linalg.solve(np.eye(len(states)) - beta * mc, mc @ (profit + beta * px / rate))

    rate = brentq(lambda rate: (w * n) @ (np.exp(-rate * vc(rate)) - px), 0.01, 10)
    ve = me @ (profit + beta * px / rate + beta * vc(rate))
    return rate, brentq(
        lambda a: (w * (n < most)) @ (stats.gamma.cdf(beta * ve, 2, 1 / a, 1 / a) - pe), 0.01, 10
    )


@pytest.fixture(scope="module")
def markets():
    return mixexp.simulate(
        "entry_exit", 150, seed=1, options=SMALL | {"with_growth": True, "sell_off_rate": 0.3}
    )


def test_on_a_sample_with_empty_states_it_matches_plain_loops(markets):
    found = mixexp.Frequency().fit(markets[markets.columns[::-1]]).evaluate(EntryExitCosts(**SMALL))
    assert found["estimand"].tolist() == ["sell_off_rate", "fee_rate"]
    assert found["estimate"].tolist() == pytest.approx(by_loops(markets, EntryExit(**SMALL)))


def test_the_estimate_is_of_the_mean_distribution_and_the_interval_of_single_draws(markets):
    fit = mixexp.Mixture(m=3, iterations=100, keep=5, chains=1).fit(markets, seed=1)
    estimand = EntryExitCosts(**SMALL)
    found = fit.evaluate(estimand, draws=True).set_index("estimand")
    for name, estimate in estimand.values(Predictive(fit.density), fit.data).items():
        alone = np.ravel(
            [estimand.values(fit.density.select(np.array([k])), fit.data)[name] for k in range(5)]
        )
        assert found.loc[name, "estimate"] == pytest.approx(estimate.item())
        assert found.filter(like="draw_").loc[name].tolist() == pytest.approx(alone * estimate / alone.mean())


def test_without_exits_the_costs_are_undefined_and_data_beyond_the_rules_are_refused(markets):
    fit = mixexp.Frequency().fit(markets.assign(exits=0))
    assert fit.evaluate(EntryExitCosts(**SMALL))["estimate"].isna().all()
    with pytest.raises(mixexp.MixexpError, match="market_size = 4, and the game allows 1 to 3"):
        fit.evaluate(EntryExitCosts(**SMALL | {"market_sizes": 3}))


def test_the_documented_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[3] / "docs/estimands.md").read_text(encoding="utf-8")
    Path("static.py").write_text(re.search("```python\n(.*?)```", page, re.DOTALL)[1])
    printed = []
    for command, output in re.findall(
        r"^\$ mixexp ((?!.*(?:wages|stores)).*?)(?: > (\S+))?$", page, re.MULTILINE
    ):
        result = invoke(*shlex.split(command))
        assert result.exit_code == 0, result.stderr
        printed.append(result.stdout)
        if output:
            Path(output).write_text(result.stdout)
    found = pd.concat(pd.read_csv(io.StringIO(text)) for text in printed[2:])
    assert found["estimand"].tolist() == ["sell_off_rate", "fee_rate", "intercept", "slope"]
    assert found["estimate"].between(found["lower"], found["upper"]).all()


def test_a_table_may_have_its_own_names(markets):
    names = {"market_size": "pop", "firms": "exits", "exits": "closed"}
    own, plain = (mixexp.Frequency().fit(table) for table in (markets.rename(columns=names), markets))
    asked = {"kind": "entry_exit_costs", **SMALL}
    assert own.evaluate(asked | {"columns": names}).equals(plain.evaluate(asked))
    for columns, message in [
        ({}, "columns: {market_size: NAME}"),
        ({"firm": "exits"}, "Did you mean 'firms'"),
        (names | {"exits": "exits"}, "two of the game's columns"),
    ]:
        with pytest.raises(mixexp.MixexpError, match=message):
            own.evaluate(asked | {"columns": columns})
