"""Clusters and survey weights, against the textbook's design-based standard errors."""

import io
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import invoke
from scipy import stats

import mixexp
from mixexp.columns import Continuous, Count
from mixexp.estimators.ensemble.density import Pooled
from mixexp.experiments.populations.entry_exit import EntryExit
from mixexp.probability.intervals import PROBABILITY, interval_of
from mixexp.tables.to_data import to_data

UNITS, PERIODS = 150, 6
MEAN = {"kind": "mean", "target": "y"}


@pytest.fixture(scope="module")
def panel():
    """x stays with its unit and z does not. The weights favour a large y."""
    rng = np.random.default_rng(3)
    unit = np.arange(UNITS).repeat(PERIODS)
    y = rng.normal(size=UNITS)[unit] + rng.normal(size=len(unit))
    frame = pd.DataFrame({"firm": unit, "year": np.tile(2000 + np.arange(PERIODS), UNITS), "y": y})
    return frame.assign(
        b=(y > 0).astype(int),
        z=rng.integers(2, size=len(y)),
        w=np.where(y > 0, 3.0, 1.0) * rng.uniform(0.7, 1.3, len(y)),
    )


def design_based(values, cluster, weights):
    """A weighted mean and its linearised standard error."""
    mean = np.average(values, weights=weights)
    return mean, np.linalg.norm(np.bincount(cluster, weights * (values - mean))) / weights.sum()


def designs(panel, name):
    cluster = panel["firm"].to_numpy() if "cluster" in name else np.arange(len(panel))
    weights = panel["w"].to_numpy() if "weights" in name else np.ones(len(panel))
    options = {
        "cluster": "firm" if "cluster" in name else False,
        "weights": "w" if "weights" in name else None,
    }
    return cluster, weights, options


DESIGNS = pytest.mark.parametrize("design", ["cluster", "weights", "cluster and weights"])


def mean_and_sd(fit, estimand):
    row = fit.evaluate(estimand, draws=True)
    return row["estimate"].item(), row.filter(like="draw_").to_numpy().std()


@DESIGNS
@pytest.mark.parametrize("kind", [mixexp.Frequency, mixexp.Kernel, mixexp.Logit])
def test_the_bootstrap_gives_the_design_based_error(panel, design, kind):
    cluster, weights, options = designs(panel, design)
    own = {mixexp.Kernel: {"bandwidth": 0}, mixexp.Logit: {"target": "b", "degree": 0}}.get(kind, {})
    fit = kind(bootstrap=400, **own).fit(panel, ["b", "z"], **options, seed=1)
    mean, error = design_based(panel["b"], cluster, weights)
    found, sd = mean_and_sd(fit, {"kind": "mean", "target": "b"})
    assert found == pytest.approx(mean, abs=1e-3) and sd == pytest.approx(error, rel=4 / np.sqrt(2 * 400))


class Normals(mixexp.Density):
    def __init__(self, columns, means, sd):
        self.columns, self.means, self.sd, self.draws = columns, means[:, None], sd, len(means)

    def log_prob(self, rows):
        return np.where(np.isnan(rows.T), 0, stats.norm.logpdf(rows.T, self.means, self.sd))

    def conditional_mean(self, rows, target):
        return self.means.repeat(len(rows), axis=1)


class NormalMean(mixexp.Estimator):
    """The exact posterior of a mean, by a user's class that knows nothing of designs."""

    def estimate(self, data, seed):
        mean, sd = self._moments(data)
        draws = np.random.default_rng(seed).normal(mean, sd / np.sqrt(data.n), 3000)
        return mixexp.Estimate({"means": mixexp.Variable(draws, ("draw",))})

    def density(self, data, estimate):
        return Normals(data.columns, estimate.parameters["means"].values, self._moments(data)[1])

    def _moments(self, data):
        mean = data.counts @ data.rows[:, 0] / data.n
        return mean, np.sqrt(data.counts @ (data.rows[:, 0] - mean) ** 2 / data.n)


@DESIGNS
def test_a_posterior_is_widened_to_the_design_based_error(panel, design, tmp_path):
    cluster, weights, options = designs(panel, design)
    NormalMean().fit(panel, ["y:continuous"], **options, seed=1).save(tmp_path / "fit.h5")
    fit = mixexp.load(tmp_path / "fit.h5")
    mean, error = design_based(panel["y"], cluster, weights)
    if fit.data.is_weighted:  # its one choice of rows adds to the error
        records = fit.data.records
        fraction, gaps = records.expected % 1, fit.data.rows[records.row, 0] - mean
        error = np.sqrt(error**2 + fraction * (1 - fraction) @ gaps**2 / records.expected.sum() ** 2)
    found, sd = mean_and_sd(fit, MEAN)
    assert abs(found - mean) < error / 2 and sd == pytest.approx(error, rel=4 / np.sqrt(2 * 1000))
    predicted = fit.predict(target="y", mean=True)[["lower", "upper"]].to_numpy()
    assert predicted == pytest.approx(fit.evaluate(MEAN)[["lower", "upper"]].to_numpy())
    assert np.ptp(predicted) == pytest.approx(2 * 1.645 * error, rel=0.12)
    assert mean_and_sd(fit, MEAN | {"draws": 500})[1] == pytest.approx(error, rel=4 / np.sqrt(2 * 500))
    median = fit.predict(target="y", quantiles=0.5)[["lower", "upper"]].to_numpy()
    assert np.ptp(median) == pytest.approx(np.ptp(predicted), rel=0.05)


@pytest.mark.parametrize("target", [None, "y"])
def test_the_ensemble_widens_what_the_design_makes_uncertain_and_no_more(panel, target):
    cluster, weights, options = designs(panel, "cluster and weights")
    fit = mixexp.Ensemble(target=target).fit(panel, ["y", "z"], **options, seed=1)
    mean, error = design_based(panel["y"], cluster, weights)
    found, sd = mean_and_sd(fit, MEAN)
    # A covariance from 480 dependent draws is good to about a tenth.
    assert abs(found - mean) < error / 2 and sd == pytest.approx(error, rel=0.3)
    assert abs(panel["y"].mean() - mean) > 5 * error
    # z varies within units, so its effect is no less certain than on independent rows.
    plain_error = 2 * design_based(panel["y"], np.arange(len(panel)), weights)[1]
    assert mean_and_sd(fit, MEAN | {"change": {"z": [0, 1]}})[1] < 1.3 * plain_error
    assert fit.diagnose().is_sound


def test_rescaled_weights_change_nothing_and_a_trivial_design_is_none(panel):
    def content(table, **options):
        return (
            mixexp.Ensemble(iterations=20, keep=12, chains=3)
            .fit(table, ["y", "z"], **options, seed=1)
            .to_bytes()
        )

    assert content(panel, weights="w") == content(panel.assign(w=panel["w"] * 321.7)[::-1], weights="w")
    trivial = panel.assign(w=0.3, row=range(len(panel)))
    assert content(trivial, weights="w", cluster="row") == content(panel, cluster=False) != content(panel)


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 4), st.sampled_from([0, 0.5, 2, 7])),
        min_size=2,
    ),
    st.floats(0, 0.99),
)
def test_merging_rows_keeps_each_clusters_weight(records, offset):
    value, count, cluster, weight = np.array([*records, (0, 1, 0, 1), (1, 1, 0, 2)]).T
    data = mixexp.Data.from_rows([Count(name="y")], value[:, None], count, clusters=cluster, weights=weight)
    shares = pd.Series(count * weight / (count @ weight)).groupby([cluster, value]).sum()
    own = data.design
    found = pd.Series(own.totals / own.totals.sum()).groupby([own.cluster, data.rows[own.row, 0]]).sum()
    assert found.tolist() == pytest.approx(shares[shares > 0].tolist(), rel=1e-6)
    chosen = data.self_weighting(offset, 1000)
    assert (
        np.abs(chosen.counts - 1000 * data.weights / data.weights.sum()).max() < 1 and chosen.design is None
    )


def test_a_choice_of_rows_keeps_every_column_varying():
    rows = np.column_stack([np.arange(50.0), [np.nan] * 48 + [1, 2]])
    data = mixexp.Data.from_rows(
        [Continuous(name="a"), Continuous(name="b")], rows, weights=[1] * 48 + [1e-6] * 2
    )
    assert data.self_weighting(0.5).tally(1)[0].tolist() == [1, 2]


def test_the_kernels_bootstrap_follows_an_incomplete_row_to_its_cluster(panel):
    frame = panel.assign(z=panel["z"].where(panel["firm"] % 2 == 0))
    fit = mixexp.Kernel(bandwidth=0.01, bootstrap=400).fit(frame, ["y:continuous", "z"], seed=1)
    _, error = design_based(panel["y"], panel["firm"], np.ones(len(panel)))
    assert mean_and_sd(fit, MEAN)[1] == pytest.approx(error, rel=4 / np.sqrt(2 * 400))


def test_compare_weights_its_scores_and_their_errors(panel):
    found = mixexp.compare(panel, ["frequency"], ["b"], weights="w", folds=UNITS, seed=1)
    shares = [
        np.average((rest := panel[panel["firm"] != unit])["b"], weights=rest["w"]) for unit in range(UNITS)
    ]
    scores = stats.bernoulli.logpmf(panel["b"], np.repeat(shares, PERIODS))
    mean, error = design_based(scores, panel["firm"], panel["w"])
    assert found[["log_score", "se"]].iloc[0].tolist() == pytest.approx(
        [mean, error * np.sqrt(UNITS / (UNITS - 1))], rel=1e-5
    )


@pytest.mark.parametrize(
    ("change", "clusters"),
    [
        (lambda t: t, UNITS),
        (lambda t: t.sample(frac=0.7, random_state=1), UNITS),
        (lambda t: t.rename(columns={"firm": "gemeinde", "year": "jahr"}), UNITS),
        (
            lambda t: t.assign(firm=t["firm"].map("F{}".format), year=t["year"] - 1999).rename(
                columns={"firm": "who", "year": "wave"}
            ),
            UNITS,
        ),
        (lambda t: t.assign(month=t["year"] % 3, year=2000 + t["year"] % 2), UNITS),
        (lambda t: t.assign(year=pd.to_datetime(t["year"].astype(str), format="%Y")), UNITS),
        (lambda t: t.assign(year=t["year"].clip(upper=2003)), None),
        (lambda t: t.assign(firm=range(len(t))), None),
        (lambda t: t.drop(columns="year"), None),
        (
            lambda t: t.drop(columns="firm").assign(
                income=np.random.default_rng(0).integers(10**5, size=len(t))
            ),
            None,
        ),
    ],
)
def test_a_panel_is_clustered_whatever_is_chosen(panel, change, clusters, caplog):
    design = to_data(change(panel), ["y", "z"]).design
    assert (design and design.cluster.max() + 1) == clusters and ("--no-cluster" in caplog.text) == bool(
        clusters
    )


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"w": -1.0}, ["--weights", "w"], "line 2, column 'w': '-1' is negative"),
        ({"w": np.nan}, ["--weights", "w"], "the first of them line 2"),
        ({}, ["--weights", "w", "-c", "w"], "also the column of frequencies or weights"),
        ({}, ["--count", "w"], "--weights"),
        ({"w": 10**7}, ["--count", "w"], "--weights"),
        ({"firm": 1}, ["--cluster", "firm"], "one value only"),
        ({}, ["--cluster", "firm", "--no-cluster"], "either"),
    ],
)
def test_a_bad_design_is_refused(panel, tmp_path, values, options, message):
    panel.assign(**values).to_csv(tmp_path / "t.csv", index=False)
    result = invoke(
        "fit", tmp_path / "t.csv", "-o", tmp_path / "t.h5", "-c", "b", "--estimator", "frequency", *options
    )
    assert result.exit_code == 2 and message in result.stderr


def test_vast_frequencies_stop_beside_undeclared_measurements_and_else_point_to_weights(panel, caplog):
    survey = panel.assign(w=(panel["w"] * 10**5).round())
    with pytest.raises(mixexp.MixexpError, match=r"--weights.* y:continuous"):
        to_data(survey, ["b", "y"], "w", cluster=False)
    with caplog.at_level(logging.WARNING):
        assert to_data(survey, ["b", "y:continuous"], "w", cluster=False).n == survey["w"].sum()
    assert "--weights" in caplog.text


def test_compare_spends_nothing_on_intervals(panel, monkeypatch):
    monkeypatch.setattr("mixexp.fit.Sandwich.compute", lambda *_, **__: pytest.fail("draws were widened"))
    scores = mixexp.compare(panel, [mixexp.Mixture(iterations=50, keep=10)], ["b", "z"], folds=2, seed=1)
    assert scores["log_score"].item() == pytest.approx(np.log(1 / 4), abs=0.05)


def test_an_end_near_a_bound_moves_onto_it():
    events = np.array([0.5, 2.5, 3.5])
    draws = stats.beta.ppf(np.linspace(0.001, 0.999, 999)[:, None], events, 100)
    ends, plain = interval_of(draws, 0.9, PROBABILITY, Pooled.near_a_bound), interval_of(draws, 0.9)
    assert ends[0].tolist() == [0, 0, plain[0, 2]] and (ends[1] == plain[1]).all()
    assert interval_of(1 - draws, 0.9, PROBABILITY, Pooled.near_a_bound) == pytest.approx(1 - ends[::-1])
    fit = mixexp.Ensemble(iterations=100).fit(pd.DataFrame({"y": [0, 1] * 50}), ["y:ordered:0..2"], seed=1)
    assert fit.predict(target="y")["lower"].eq(0).tolist() == [False, False, True]
    assert fit.evaluate("{kind: probability, event: y < 2}")["upper"].item() == 1


def test_a_simulated_panel_follows_the_game_and_keeps_its_stationary_distribution():
    options = ["--set", "periods=7", "--set", "with_growth=true", "--set", "market_sizes=6"]
    table = pd.read_csv(
        io.StringIO(invoke("simulate", "entry_exit", "-n", 70_003, "--seed", 1, *options).stdout)
    )
    assert len(table) == 70_003 and table["period"].iloc[-1] == 3
    after = table.groupby("market").shift(-1).dropna()
    before = table.loc[after.index]
    assert (after["firms"] == before["firms"] - before["exits"] + before["entrants"]).all()
    assert (after["market_size"] == before["market_size"] + after["growth"]).all()
    truth = EntryExit(periods=7, with_growth=True, market_sizes=6).truth(1)
    last = table[table["period"] == 7].iloc[:, 2:]
    for j, column in enumerate(truth.columns):
        expected = len(last) * truth.grid([column.codes() if k == j else None for k in range(5)])
        seen = last[column.name].value_counts().reindex(column.levels, fill_value=0).to_numpy()
        assert (np.abs(seen - expected) < 4 * np.sqrt(expected) + 1).all()
    assert truth.draw_data(20, np.random.default_rng(1)).design.cluster.max() == 2


def test_a_quantile_of_levels_is_widened_where_all_draws_agree_on_it():
    """The share below 20 is 0.44. That is three standard errors from a half for rows, and one for clusters."""
    firm = np.arange(50).repeat(16)
    frame = pd.DataFrame({"firm": firm, "y": np.select([firm < 22, firm < 45], [10, 20], 50)})
    ends = {}
    for cluster in (False, "firm"):
        fit = mixexp.Mixture(m=3, iterations=2000).fit(frame, ["y"], cluster=cluster, seed=1)
        tables = fit.predict(target="y", quantiles=0.5), fit.evaluate({"kind": "quantile", "target": "y"})
        ends[cluster] = [table[["estimate", "lower", "upper"]].iloc[0].tolist() for table in tables]
    assert ends == {False: [[20, 20, 20]] * 2, "firm": [[20, 10, 20]] * 2}


def test_a_number_that_is_fixed_for_each_unit_does_not_make_the_ensemble_collapse():
    rng, firm = np.random.default_rng(1), np.arange(60).repeat(10)
    x, effect = rng.normal(size=(2, 60))[:, firm]
    frame = pd.DataFrame({"firm": firm, "x": x, "y": x + effect + rng.normal(size=600)})
    fit = mixexp.Ensemble(target="y").fit(frame, cluster="firm", seed=1)
    found = fit.predict(pd.DataFrame({"x": [-1, -0.5, 0, 0.5, 1]}), target="y", mean=True)
    linear_error = np.sqrt(1.1 * (1 + found["x"] ** 2) / 60)
    assert (abs(found["estimate"] - found["x"]) < 3 * linear_error).all()
    assert (found["upper"] - found["lower"] < 3 * 3.29 * linear_error).all()


def test_thinning_leaves_enough_draws_to_widen(panel):
    fit = mixexp.Ensemble(iterations=100).fit(panel, ["b", "z"], seed=1)
    assert fit.evaluate({"kind": "mean", "target": "b", "draws": 3}).notna().all(axis=None)


def test_bins_and_typical_states_follow_the_weights(panel):
    fit = mixexp.Frequency().fit(panel, ["y:binned:3", "b"], weights="w", seed=1)
    assert fit.evaluate(MEAN)["estimate"].item() == pytest.approx(np.average(panel["y"], weights=panel["w"]))
    names = fit.evaluate(MEAN | {"given": "b", "states": 100})["estimand"]
    assert names.str.endswith("b=1").mean() == pytest.approx(
        np.average(panel["b"], weights=panel["w"]), abs=0.01
    )
