import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri
from scipy.stats import norm

from mixexp import Data, Fit, Kernel, MixexpError, load
from mixexp.columns import Continuous, Count, Ordered, Semicontinuous, Unordered
from mixexp.density import Density
from mixexp.estimators.kernel import cross_validation
from mixexp.experiments.populations.sine import SineTruth

KINDS = {
    "ordered": Ordered(name="ordered", levels=(0, 1, 5, 1000)),
    "count": Count(name="count"),
    "unordered": Unordered(name="unordered", levels=("a", "b", "c")),
    "real": Continuous(name="real"),
    "positive": Continuous(name="positive", lower=0),
    "share": Continuous(name="share", lower=0, upper=1),
    "hours": Semicontinuous(name="hours", bound=2),
}
NAMES = st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=2, unique=True)
SEEDS = st.integers(0, 1000)
METHODS = st.sampled_from(["cv_ml", "cv_ls"])


def simulate(names, n=60, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n) + 0.6 * rng.normal(size=(len(KINDS), n))
    values = [np.digitize(z[0], [-1, 0, 1]), rng.poisson(np.exp(z[1] / 2)), np.digitize(z[2], [-0.5, 0.5])]
    values += [z[3], np.exp(z[4] / 2), norm.cdf(z[5] / 2), 2 + np.maximum(z[6], 0)]
    return np.column_stack([values[list(KINDS).index(name)] for name in names]).astype(float)


def fit(names, rows, **options):
    return Fit.compute(Kernel(**options), Data.from_rows([KINDS[name] for name in names], rows), 1)


def bandwidths(fitted):
    return fitted.estimate.parameters["bandwidth"].values


def rule(name):
    """Codes and weights that sum or integrate over a whole column."""
    column = KINDS[name]
    if not isinstance(column, Continuous | Semicontinuous):
        size = getattr(column, "size", 150)
        return np.arange(size, dtype=float), np.ones(size)
    if name == "hours":
        nodes, weights = np.polynomial.legendre.leggauss(400)
        return np.append(2, 2 + 6 * (nodes + 1)), np.append(1, 6 * weights)
    codes = column.from_line(np.arange(-12, 12, 0.02))
    return codes, 0.02 * np.exp(-column.log_jacobian(codes))


def integrate(table, names):
    for name in names:
        table = np.tensordot(rule(name)[1], table, 1)
    return table


@given(NAMES, SEEDS, METHODS, st.booleans())
def test_the_estimate_is_a_distribution_and_marginals_are_its_sums(names, seed, method, holes):
    rows = simulate(names, seed=seed)
    if holes and len(names) > 1:
        rows[::5, 0] = rows[1::5, 1] = np.nan
    density = fit(names, rows, bandwidth=method).density
    axes = [rule(name)[0] for name in names]
    table = density.grid(axes)
    assert integrate(table, names) == pytest.approx(1, abs=1e-5)
    assert integrate(table, names[:1]) == pytest.approx(density.grid([None, *axes[1:]]), rel=1e-4, abs=1e-6)


@given(NAMES, SEEDS, st.booleans())
def test_the_grid_agrees_with_single_rows(names, seed, conditional):
    density = fit(names, simulate(names, seed=seed), target=names[-1] if conditional else None).density
    axes = list(simulate(names, 5, seed + 1).T)
    assert density.grid(axes) == pytest.approx(Density.grid(density, axes))


@pytest.mark.parametrize("name", KINDS)
def test_samples_follow_the_estimate(name):
    density = fit([name], simulate([name]), bandwidth=0.4).density
    drawn = density.sample(40_000, np.random.default_rng(0))[:, 0]
    codes, weights = rule(name)
    masses = weights * density.grid([codes])
    for function in np.sin, np.cos, np.arctan:
        values = function(drawn)
        assert values.mean() == pytest.approx(masses @ function(codes), abs=4 * values.std() / 200)


@pytest.mark.parametrize("name", ["real", "positive", "share", "hours"])
def test_conditional_means_and_cdfs_match_quadrature(name):
    names = [name, "unordered"]
    density = fit(names, simulate(names)).density
    codes, weights = rule(name)
    masses = weights * density.grid([codes, np.ones(1)])[:, 0]
    masses /= masses.sum()
    assert density.conditional_mean(np.array([[np.nan, 1]]), 0) == pytest.approx(masses @ codes)
    middles = np.column_stack([(codes[1:] + codes[:-1]) / 2, np.ones(len(codes) - 1)])
    assert density.conditional_cdf(middles, 0)[0] == pytest.approx(masses.cumsum()[:-1], abs=1e-3)


def test_values_off_the_support_have_no_density():
    names = ["share", "hours"]
    density = fit(names, simulate(names)).density
    assert np.isneginf(density.log_prob(np.array([[1.0, 3], [-1, 3], [0.5, 1]]))).all()


def left_out_log_probs(names, rows, **options):
    rest = [np.delete(rows, i, axis=0) for i in range(len(rows))]
    return np.array([fit(names, r, **options).density.log_prob(rows[[i]])[0, 0] for i, r in enumerate(rest)])


@pytest.mark.parametrize("target", [None, "positive"])
def test_cv_ml_maximises_the_likelihood_of_refits_without_each_row(target):
    names = ["ordered", "positive", "count", "unordered"]
    rows = simulate(names, 30)[[*range(30), 0, 1]]
    fitted = fit(names, rows, target=target)
    chosen = {name: fitted.estimate.statistics[f"bandwidth[{name}]"] for name in names}
    best = left_out_log_probs(names, rows, bandwidth=chosen, target=target).sum()
    assert fitted.estimate.statistics["cv_objective"] == pytest.approx(best)
    for name in names:
        nudged = chosen | {name: 0.9 * chosen[name] + 0.01}
        assert left_out_log_probs(names, rows, bandwidth=nudged, target=target).sum() < best


def test_cv_ls_is_the_integrated_square_less_twice_the_left_out_density():
    names = ["ordered", "real", "unordered", "count"]
    rows = simulate(names, 30)[[*range(30), 0, 1]]
    fitted = fit(names, rows, bandwidth="cv_ls")
    square = integrate(fitted.density.grid([rule(name)[0] for name in names]) ** 2, names)
    left_out = left_out_log_probs(names, rows, bandwidth=dict(zip(names, bandwidths(fitted), strict=True)))
    assert fitted.estimate.statistics["cv_objective"] == pytest.approx(square - 2 * np.exp(left_out).mean())


def test_cv_ls_on_a_semicontinuous_column_counts_its_point_mass():
    rows = simulate(["hours"], 40)
    rows = 2 + (rows - 2) / rows.std()  # the criterion is in standard deviations
    fitted = fit(["hours"], rows, bandwidth="cv_ls")
    square = integrate(fitted.density.grid([rule("hours")[0]]) ** 2, ["hours"])
    (spill, h), above = bandwidths(fitted), rows > 2
    kernels = np.where(above == above.T, 1 - spill, spill)
    kernels *= np.where(above, norm.pdf(rows, rows.T, h) / norm.sf(2, rows.T, h), 1)
    left_out = (kernels.sum() - kernels.trace()) / (40 * 39)
    assert fitted.estimate.statistics["cv_objective"] == pytest.approx(square - 2 * left_out)


@given(SEEDS, METHODS, st.sampled_from([(1e6, 0), (1, 1e9), (1e-6, 0)]))
def test_units_change_only_the_jacobian_and_labels_nothing(seed, method, change):
    names, (scale, shift) = ["real", "unordered", "ordered"], change
    rows = simulate(names, seed=seed)
    changed = np.column_stack([scale * rows[:, 0] + shift, (rows[:, 1] + 1) % 3, rows[:, 2]])
    before, after = (fit(names, r, bandwidth=method).density.log_prob(r) for r in (rows, changed))
    assert after + np.log(scale) == pytest.approx(before, abs=1e-3)


def test_ties_do_not_shrink_the_bandwidth_to_nothing():
    assert bandwidths(fit(["real"], simulate(["real"], 500).round())) == pytest.approx(0.5)


def test_a_far_outlier_and_many_columns_stay_finite():
    rows = np.random.default_rng(0).normal(size=(50, 40))
    rows[0] = 50
    data = Data.from_rows([Continuous(name=str(j)) for j in range(40)], rows)
    assert np.isfinite(Fit.compute(Kernel(), data, 1).density.log_prob(np.vstack([rows, -100 * rows]))).all()


def test_missing_values_do_not_weaken_dependence(tmp_path):
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=3000)
    rows = np.column_stack([first, np.where(rng.random(3000) < 0.9, first, (first + 1) % 3)]).astype(float)
    complete = fit(["ordered", "unordered"], rows).density.grid([np.arange(3.0)] * 2).trace()
    rows[rng.random(rows.shape) < 0.3] = np.nan
    fitted = fit(["ordered", "unordered"], rows)
    # About 1,500 complete rows tell the two columns' agreement.
    assert fitted.density.grid([np.arange(3.0)] * 2).trace() == pytest.approx(
        complete, abs=3 * 0.3 / 1500**0.5
    )
    fitted.save(tmp_path / "fit.h5")
    assert (load(tmp_path / "fit.h5").density.log_prob(rows) == fitted.density.log_prob(rows)).all()


@pytest.mark.parametrize(
    ("method", "limit"), [("cv_ml", "LIKELIHOOD_PAIRS"), ("cv_ls", "LEAST_SQUARES_PAIRS")]
)
def test_a_subsample_s_bandwidth_is_carried_over_to_the_whole_sample(monkeypatch, method, limit):
    monkeypatch.setattr(cross_validation, limit, 150**2)
    chosen = []
    for seed in range(15):
        fitted = fit(["real"], np.random.default_rng(seed).normal(size=(30_000, 1)), bandwidth=method)
        assert fitted.estimate.statistics["cv_rows"] < 250
        chosen.append(bandwidths(fitted)[0])
    # Without the rescaling it would be 2.9 times the best bandwidth for a normal density.
    assert np.median(chosen) == pytest.approx(1.06 * 30_000**-0.2, rel=0.3)


@pytest.mark.parametrize(
    ("bandwidth", "message"),
    [({"rael": 1}, "real"), ({"unordered": 0.7}, "0.666"), ({"real": 0}, "above 0"), (2, "from 0 to")],
)
def test_impossible_bandwidths_are_refused(bandwidth, message):
    with pytest.raises(MixexpError, match=message):
        fit(["real", "unordered"], simulate(["real", "unordered"]), bandwidth=bandwidth)


def test_zero_bandwidths_give_frequencies():
    rows = simulate(["unordered", "count"])
    density = fit(["unordered", "count"], rows, bandwidth=0).density
    assert np.exp(density.log_prob(rows[:1])) == pytest.approx((rows == rows[0]).all(axis=1).mean())


def np_results(shared, name):
    return json.loads((shared / "reference/kernel_np.json").read_text())[name]


def fit_as_np(shared, name, **options):
    ranges = {"market_size": "1..45", "firms": "0..19", "exits": "0..5", "entrants": "0..3"}
    columns = [f"{column}:ordered:{levels}" for column, levels in ranges.items()]
    return Kernel(normalize=False, **options).fit(shared / f"data/{name}.csv", columns, seed=1)


@pytest.mark.parametrize("name", [*(f"sample_0{k}" for k in range(1, 6)), "sample_01_cvls"])
def test_the_objective_is_that_of_np(shared, name):
    fitted = fit_as_np(shared, name[:9], bandwidth="cv_ls" if name.endswith("ls") else "cv_ml")
    expected = np_results(shared, name)["objective"]
    assert fitted.estimate.statistics["cv_objective"] == pytest.approx(
        expected, abs=min(1e-6, -1e-6 * expected)
    )


def test_the_estimate_is_that_of_np(shared):
    table = pd.read_csv(shared / "reference/sample_01_estimates.csv")
    log_probs = fit_as_np(shared, "sample_01").density.log_prob(table.to_numpy()[:, :4] - [1, 0, 0, 0])
    assert np.abs(np.exp(log_probs[0]) - table["kernel_np"]).sum() < 1e-3


def test_mixed_columns_match_np(shared):
    table, expected = pd.read_csv(shared / "reference/mixed_300.csv"), np_results(shared, "mixed_300")
    columns = ["x:continuous", "k:ordered", "c:unordered"]
    searched = Kernel(normalize=False).fit(table, columns, seed=1)
    assert searched.estimate.statistics["cv_objective"] == pytest.approx(expected["objective"], abs=1e-6)
    chosen = dict(zip("xkc", expected["bandwidths"], strict=True))
    fitted = Kernel(normalize=False, bandwidth=chosen).fit(table, columns, seed=1)
    assert fitted.predict(table[list("xkc")])["estimate"].to_numpy() == pytest.approx(
        table["density"], rel=1e-10
    )


def test_a_generated_sample_gives_the_figures_of_npudens():
    """Those of R's np 0.60.20, with okertype = "liracine" and ten starts."""
    u = np.outer(np.arange(1, 151), np.sqrt([2, 3, 5])) % 1
    table = pd.DataFrame(
        {
            "x": ndtri(u[:, 0]) + 2 * (u[:, 2] > 0.7),
            "k": 3 * (u[:, 0] + u[:, 1]) // 1,
            "c": 3 * u[:, 2] ** 2 // 1,
        }
    )

    def fitted(bandwidth):
        return Kernel(normalize=False, bandwidth=bandwidth).fit(
            table, ["x", "k:ordered", "c:unordered"], seed=1
        )

    for search, objective in (("cv_ml", -593.19620204962), ("cv_ls", -0.026614004610989)):
        assert fitted(search).estimate.statistics["cv_objective"] == pytest.approx(objective, rel=1e-6)
    chosen = fitted({"x": 0.529224156497622, "k": 0.035114724004822, "c": 0.027150386579194})
    densities = [0.043575164900978, 0.056451525888816, 0.017453304545379, 0.017271030638562]
    assert chosen.predict(table[:4])["estimate"].tolist() == pytest.approx(densities, rel=1e-10)


def test_conditional_bandwidths_match_npcdensbw():
    """The figures are those of R's np 0.60.20 on these rows."""
    rows = SineTruth().sample(1000, np.random.default_rng([1000, 0]))
    data = Data.from_rows([Continuous(name="y"), Continuous(name="x")], rows)
    fitted = Fit.compute(Kernel(target="y"), data, 1)
    assert bandwidths(fitted) == pytest.approx([0.06156208, 0.04422395], rel=1e-4)
    assert fitted.estimate.statistics["cv_objective"] == pytest.approx(204.50751507, abs=1e-6)
