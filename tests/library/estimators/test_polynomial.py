import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import mixexp
from mixexp import Data, Fit, MixexpError, Polynomial
from mixexp.columns import Continuous, Count, Ordered, Semicontinuous, Unordered
from mixexp.experiments.populations.sine import SineTruth
from mixexp.experiments.populations.two_regimes import TwoRegimesTruth
from mixexp.experiments.scoring.metrics import Scorer

COVARIATES = (
    Continuous(name="x"),
    Ordered(name="flag", levels=(0, 1)),
    Unordered(name="region", levels=("n", "s", "w")),
    Count(name="children"),
    Semicontinuous(name="hours"),
)
BOUNDS = [(None, None), (0, None), (None, 3), (-1, 4)]


def simulate(bounds=(None, None), covariates=1, n=150, seed=0):
    rng = np.random.default_rng(seed)
    x = [rng.normal(size=n), rng.integers(2, size=n), rng.integers(3, size=n), rng.poisson(2, n)]
    x = np.column_stack([*x, np.maximum(rng.normal(size=n), 0)])[:, :covariates]
    target = Continuous(name="y", lower=bounds[0], upper=bounds[1])
    y = target.from_line(0.2 * x.sum(axis=1) + 0.4 * rng.normal(size=n))
    return Data.from_rows([target, *COVARIATES[:covariates]], np.column_stack([y, x]))


def fit(data, **options):
    return Fit.compute(Polynomial(**{"target": "y", "iterations": 60, "keep": 5} | options), data, 1)


@given(
    st.sampled_from(BOUNDS),
    st.integers(0, 5),
    st.sampled_from([2, "variable"]),
    st.sampled_from(["linear", "detrended"]),
    st.sampled_from(["complete", "tensor"]),
)
def test_every_draw_integrates_to_one_and_has_its_cdf_and_mean(bounds, covariates, m, transform, basis):
    data = simulate(bounds, covariates)
    fitted = fit(data, m=m, transform=transform, basis=basis)
    density, column = fitted.density, data.columns[0]
    if transform == "linear":
        edges = np.linspace(*fitted.estimate.parameters["support"].values, 6001)
    else:
        edges = column.from_line(np.linspace(-10, 12, 12_001))
    rows = np.tile(data.rows[70], (len(edges) - 1, 1))
    rows[:, 0] = (edges[1:] + edges[:-1]) / 2
    masses = np.exp(density.log_prob(rows)) * np.diff(edges)
    assert masses.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert density.conditional_mean(rows[:1], 0)[:, 0] == pytest.approx(
        masses @ rows[:, 0], rel=1e-4, abs=1e-4
    )
    rows[:, 0] = edges[1:]
    assert density.conditional_cdf(rows[::50], 0) == pytest.approx(masses.cumsum(axis=1)[:, ::50], abs=1e-4)


@pytest.mark.parametrize("transform", ["linear", "detrended"])
def test_units_change_only_the_jacobian(transform):
    data = simulate()
    changed = Data(data.columns, data.rows * [2.0**20, 2.0**-20], data.counts)
    before, after = (fit(d, transform=transform).density.log_prob(d.rows) for d in (data, changed))
    assert after + 20 * np.log(2) == pytest.approx(before, abs=1e-6)


def test_a_covariate_is_held_at_the_edge_of_its_fitted_range():
    data = simulate()
    log_probs = fit(data).density.log_prob(np.array([[0.3, data.rows[:, 1].max()], [0.3, 1e6]]))
    assert log_probs[:, 0] == pytest.approx(log_probs[:, 1])


def test_terms_respect_levels_and_stay_few():
    assert len(fit(simulate()).estimate.parameters["terms"].values) == 16 * 17 // 2
    terms = fit(simulate(covariates=5)).estimate.parameters["terms"].values
    assert len(terms) <= 500 + 15
    assert terms[:, 0].max() == 15
    assert terms[:, 2].max() == 1


def test_it_learns_from_four_covariates():
    data, fresh = simulate(covariates=4, n=1000), simulate(covariates=4, n=1000, seed=1).rows
    truth = norm.logpdf(fresh[:, 0], 0.2 * fresh[:, 1:].sum(axis=1), 0.4)
    gap = truth - fit(data, iterations=600, keep=100).density.log_mean_prob(fresh)
    # Ignoring the covariates would lose 0.35 a row.
    assert gap.mean() < 0.04


def test_the_trend_takes_each_covariate_to_its_own_degree():
    data = simulate(covariates=2, n=2000)
    rows = data.rows.copy()
    rows[:, 0] += 0.3 * rows[:, 1] ** 3 - 0.2 * rows[:, 2]
    columns = (data.columns[0], Continuous(name="x", lower=-5, upper=5), data.columns[2])
    terms = fit(Data.from_rows(columns, rows)).estimate.parameters["trend_terms"].values
    assert terms.tolist() == [[0, 0], [1, 0], [2, 0], [3, 0]]


@pytest.mark.parametrize("n", [2, 3, 5])
def test_tiny_samples_give_finite_fits(n):
    data = simulate(covariates=3, n=n)
    assert np.isfinite(fit(data).density.log_prob(data.rows)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "not a joint"),
        ({"target": "flag"}, "continuous target"),
        ({"m": 30}, "3,000 terms"),
    ],
)
def test_wrong_requests_are_refused(options, message):
    with pytest.raises(MixexpError, match=message):
        fit(simulate(covariates=4), **options)


def test_a_target_that_is_a_function_of_the_covariates_is_refused():
    x = np.linspace(0.01, 0.99, 50)
    data = Data.from_rows(TwoRegimesTruth().columns, np.column_stack([3 * x**2, x]))
    with pytest.raises(MixexpError, match="exactly"):
        fit(data)


def test_a_table_is_fitted_saved_queried_and_compared(tmp_path):
    frame = pd.DataFrame(simulate(n=200).rows[:, ::-1], columns=["x", "y"])
    frame.loc[3, "x"] = np.nan
    estimator = Polynomial(target="y", iterations=200, keep=40, chains=2)
    fitted = estimator.fit(frame, seed=1)
    fitted.save(tmp_path / "fit.h5")
    asked = {"rows": frame.tail(5), "target": "y", "given": ["x"]}
    pd.testing.assert_frame_equal(mixexp.load(tmp_path / "fit.h5").predict(**asked), fitted.predict(**asked))
    with pytest.raises(MixexpError, match="given"):
        fitted.predict(target="x", given=["y"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "n", "metric", "published"),
    [
        # The poster's best degree at each size, then the mixture of experts of Norets and Pati.
        (SineTruth(), 500, "mae_inner", 0.102),
        (SineTruth(), 2000, "mae_inner", 0.054),
        (TwoRegimesTruth(), 1000, "mae", 0.062),
    ],
)
def test_the_default_is_no_worse_than_the_published_errors(truth, n, metric, published):
    samples = (truth.draw_data(n, np.random.default_rng(seed)) for seed in range(20))
    scorer = Scorer(truth)
    errors = [scorer.score(Fit.compute(Polynomial(target="y"), data, 1).density)[metric] for data in samples]
    assert np.mean(errors) < published + 3 * np.std(errors, ddof=1) / np.sqrt(len(errors))
