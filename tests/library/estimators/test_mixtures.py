"""What both mixtures promise for every kind of column."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mixexp
from mixexp.columns import Continuous, Count, Ordered, Semicontinuous, Unordered
from mixexp.density import Density, grid_rows
from mixexp.estimators.latent import draws as latent_draws
from mixexp.support.arrays import log_mean_exp

BOTH = pytest.mark.parametrize("kind", [mixexp.Mixture, mixexp.RegressionMixture])
ALL_SAMPLERS = pytest.mark.parametrize(
    "estimator",
    [
        *(
            mixexp.Mixture(sampler=name, iterations=400)
            for name in ("collapsed", "reversible_jump", "split_merge")
        ),
        mixexp.Mixture(sweep="counts", iterations=400),
        mixexp.RegressionMixture(iterations=400),
        mixexp.RegressionMixture(sweep="counts", iterations=400),
    ],
)
COLUMNS = (
    Ordered(name="grade", levels=tuple(range(6))),
    Continuous(name="wage", lower=0),
    Unordered(name="sector", levels=("a", "b", "c")),
    Count(name="visits"),
    Semicontinuous(name="hours"),
)


def mixed_rows(n, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    sector = rng.integers(3, size=n)
    ability = rng.normal(0.5 * (sector == 1), 1)
    noise = rng.normal(size=(3, n))
    grade, wage = np.rint(2.5 + ability + 0.7 * noise[0]).clip(0, 5), np.exp(0.4 * ability + 0.3 * noise[1])
    rows = np.column_stack(
        [grade, wage, sector, rng.poisson(np.exp(0.4 * ability)), (ability + noise[2]).clip(0)]
    )
    return np.where(rng.random(rows.shape) < missing, np.nan, rows)


def fitted(estimator, columns, rows, seed=1):
    return mixexp.Fit.compute(estimator, mixexp.Data.from_rows(columns, rows), seed)


def quadrature(column):
    """Codes and weights that sum or integrate over a column."""
    if isinstance(column, Continuous):
        line = np.linspace(-7, 7, 561)
        return np.exp(line), np.exp(line) * 0.025
    if isinstance(column, Semicontinuous):
        return np.append(0, np.arange(0.0125, 16, 0.025)), np.append(1, np.full(640, 0.025))
    codes = np.arange(40.0) if isinstance(column, Count) else column.codes()
    return codes, np.ones(len(codes))


@BOTH
@pytest.mark.parametrize("kept", [(0, 2, 3), (1, 2), (0, 4), (1, 4)])
def test_an_estimate_sums_to_one_and_its_marginals_match_brute_force(kind, kept):
    columns = [COLUMNS[j] for j in kept]
    density = fitted(kind(iterations=300, keep=4), columns, mixed_rows(150, missing=0.1)[:, kept]).density
    axes, weights = zip(*map(quadrature, columns), strict=True)
    masses = density.grid(axes) * np.prod(np.meshgrid(*weights, indexing="ij"), axis=0)
    exact = kept == (0, 2, 3)
    assert masses.sum() == pytest.approx(1, abs=1e-9 if exact else 2e-4)
    for j, own in enumerate(weights):
        marginal = density.grid([axis if i == j else None for i, axis in enumerate(axes)]) * own
        summed = np.moveaxis(masses, j, 0).reshape(len(own), -1).sum(axis=1)
        # Where regressors are simulated, a marginal may misplace half a percent of its mass.
        assert np.abs(marginal - summed).sum() < (1e-9 if exact else 0.005)


def test_the_matrix_product_equals_the_rows_of_the_grid():
    density = fitted(mixexp.Mixture(iterations=200, keep=7), COLUMNS, mixed_rows(80)).density
    axes = [np.arange(6.0), np.array([-1, 0.5, 2]), np.arange(3.0), None, np.array([-1, 0, 0.7])]
    np.testing.assert_allclose(density.grid(axes), Density.grid(density, axes), rtol=1e-9, atol=1e-30)


def test_simulated_sums_over_regressors_match_exact_ones(monkeypatch):
    columns, sample = [COLUMNS[j] for j in (0, 2, 3)], mixed_rows(200)[:, [0, 2, 3]]
    density = fitted(mixexp.RegressionMixture(iterations=400, keep=40), columns, sample).density
    rows = grid_rows([None, None, np.arange(5.0)])
    monkeypatch.setattr(latent_draws, "MOST_COMBINATIONS", 1)
    simulated = np.exp(density.log_prob(rows))
    monkeypatch.setattr(latent_draws, "MOST_COMBINATIONS", 10**6)
    errors = simulated / np.exp(density.log_prob(rows)) - 1
    assert (np.abs(errors.mean(axis=0)) < 4.5 * errors.std(axis=0) / np.sqrt(len(errors))).all()
    assert errors.std(axis=0).max() < 0.1


@BOTH
def test_samples_follow_the_estimate(kind):
    density = fitted(kind(iterations=300, keep=10), COLUMNS, mixed_rows(200)).density
    rows = density.sample(40_000, np.random.default_rng(0))
    for axes in (
        [np.arange(6.0), None, np.arange(3.0), None, None],
        [None, None, None, np.arange(3.0), np.zeros(1)],
    ):
        cells = grid_rows(axes)
        shares = np.array([((rows == cell) | np.isnan(cell)).all(axis=1).mean() for cell in cells])
        expected = density.grid(axes).ravel()
        # Where regressors are simulated, the estimate is itself off by about 1%.
        assert (
            np.abs(shares - expected) < 4.5 * np.sqrt(expected / len(rows) + (0.01 * expected) ** 2)
        ).all()


@BOTH
@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1, 1e9)])
def test_units_change_only_the_jacobian(kind, factor, shift):
    columns = (COLUMNS[0], Continuous(name="x"))
    rows = mixed_rows(100)[:, :2]
    rows[:, 1] = np.round(rows[:, 1] * 2**16) / 2**16  # so that the shift loses no digit
    moved = rows * [1, factor] + [0, shift]
    # Few iterations, since rounding in the standardised values eventually sends two chains their own ways.
    before, after = (fitted(kind(iterations=20), columns, r).density.log_mean_prob(r) for r in (rows, moved))
    np.testing.assert_allclose(after + np.log(factor), before, atol=1e-4)


@BOTH
def test_renaming_labels_changes_nothing_beyond_monte_carlo_error(kind):
    columns, rows = (COLUMNS[0], COLUMNS[2]), mixed_rows(150)[:, [0, 2]]
    cells = grid_rows([column.codes() for column in columns])

    def chain_means(names):
        renamed = [np.column_stack([r[:, 0], names[r[:, 1].astype(int)]]) for r in (rows, cells)]
        density = fitted(kind(iterations=1000, chains=12, keep=600), columns, renamed[0]).density
        return np.exp(density.log_prob(renamed[1])).reshape(12, 50, -1).mean(axis=1)

    first, second = chain_means(np.arange(3.0)), chain_means(np.array([2.0, 0.0, 1.0]))
    errors = np.sqrt((first.var(axis=0, ddof=1) + second.var(axis=0, ddof=1)) / 12)
    assert (np.abs(first.mean(axis=0) - second.mean(axis=0)) < 5.5 * errors).all()


def test_the_order_of_a_files_columns_does_not_matter():
    rows, order = mixed_rows(100), [3, 1, 4, 0, 2]
    first = fitted(mixexp.RegressionMixture(iterations=10), COLUMNS, rows)
    second = fitted(mixexp.RegressionMixture(iterations=10), [COLUMNS[j] for j in order], rows[:, order])
    names = [[c.column.name for c in fit.density.coordinates] for fit in (first, second)]
    assert names[0] == names[1] == ["sector", "wage", "hours", "grade", "visits"]
    # The rows are sorted otherwise, so the chains differ, but the model that they sample is the same.
    models = [fit.estimator.model(fit.data, fit.density.coordinates) for fit in (first, second)]
    for ours, theirs in zip(*(model.specs for model in models), strict=True):
        assert (ours.shared_prior, ours.width) == (theirs.shared_prior, theirs.width)
        for part in ("cuts", "scores", "projection", "clip"):
            np.testing.assert_allclose(
                getattr(ours.regressor, part), getattr(theirs.regressor, part), atol=1e-6
            )
    density = second.estimator.density(
        second.data, replace(second.estimate, posterior=first.estimate.posterior)
    )
    np.testing.assert_allclose(density.log_prob(rows[:, order]), first.density.log_prob(rows), atol=1e-5)


def test_the_order_can_be_set_and_must_be_whole():
    order = ("visits", "sector", "hours", "wage", "grade")
    fit = fitted(mixexp.RegressionMixture(iterations=10, order=order), COLUMNS, mixed_rows(50, missing=0.1))
    assert tuple(c.column.name for c in fit.density.coordinates) == order
    with pytest.raises(mixexp.MixexpError, match="every column once"):
        fitted(mixexp.RegressionMixture(order=order[1:]), COLUMNS, mixed_rows(50))


def test_learnt_cut_points_let_one_component_be_flat_or_long_tailed():
    rng = np.random.default_rng(0)
    for column, codes in [
        (Ordered(name="y", levels=tuple(range(30))), rng.integers(30, size=2000)),
        (Count(name="y"), np.floor(np.exp(rng.normal(2, 1, 2000)))),
    ]:
        rows = codes[:, None].astype(float)
        learnt, equal = (
            fitted(mixexp.RegressionMixture(m=1, iterations=200, cut_points=cuts), [column], rows).density
            for cuts in ("learnt", "equal")
        )
        assert learnt.log_mean_prob(rows).mean() > equal.log_mean_prob(rows).mean() + 0.03


def test_missing_regressors_do_not_weaken_a_relation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    y = x + 0.3 * rng.normal(size=1500)
    columns = (Continuous(name="x"), Continuous(name="y"))
    # Missing wherever y is large: dropping those rows or filling in a mean would both bend the line.
    rows = np.column_stack([np.where((y > 0) & (rng.random(1500) < 0.6), np.nan, x), y])
    density = fitted(mixexp.RegressionMixture(iterations=1500, order=("x", "y")), columns, rows).density
    drawn = density.sample(20_000, rng)
    # Against the sample before any value was hidden, within four standard errors of the complete rows'.
    error = 0.3 / np.sqrt((~np.isnan(rows[:, 0])).sum())
    assert np.polyfit(*drawn.T, 1) == pytest.approx(np.polyfit(x, y, 1), abs=4 * error)
    assert np.std(drawn[:, 1] - drawn[:, 0]) == pytest.approx(np.std(y - x), abs=4 * error / np.sqrt(2))
    assert drawn[:, 0].mean() == pytest.approx(x.mean(), abs=4 * np.hypot(error, len(drawn) ** -0.5))


@ALL_SAMPLERS
def test_five_rows_and_a_column_that_never_varies(estimator):
    rows = mixed_rows(5)
    rows[:, 0] = 0
    density = fitted(estimator, COLUMNS, rows).density
    assert np.isfinite(density.log_mean_prob(mixed_rows(20, seed=1))).all()
    assert density.grid([np.arange(6.0), None, None, None, None])[0] > 0.6


@ALL_SAMPLERS
@pytest.mark.parametrize("column", [Continuous(name="x"), Count(name="x")])
def test_a_row_fifty_standard_deviations_out(estimator, column):
    x = np.append(np.random.default_rng(0).normal(100, 10, 3000).round(), 100 + 1500)[:, None]
    assert (x[-1] - x.mean()) / x.std() > 50
    x += np.random.default_rng(1).uniform(-0.5, 0.5, x.shape) * isinstance(column, Continuous)
    logs = fitted(estimator.model_copy(update={"keep": 20}), [column], x).density.log_mean_prob(x)
    assert np.isfinite(logs).all()
    # A normal with the bulk's spread scores -3.72, and one stretched to hold the outlier -4.35.
    assert logs[:-1].mean() > -3.85


@ALL_SAMPLERS
def test_forty_columns(estimator):
    rng = np.random.default_rng(0)
    rows = (rng.integers(2, size=(160, 1)) * 3 + rng.normal(3, 1, (160, 40))).round().clip(0, 9)
    columns = [Ordered(name=f"c{j}", levels=tuple(range(10))) for j in range(40)]
    short = estimator.model_copy(update={"iterations": 100, "burn_in": 80, "keep": 10})
    held_out = fitted(short, columns, rows[:120]).density.log_mean_prob(rows[120:]).mean()
    # The truth scores about -59, and independent columns -80.
    assert -72 < held_out < -56


@BOTH
@pytest.mark.parametrize("options", [{"prior": {"a": 0.01}}, {"m": 50}, {"m": 50, "prior": {"a": 0.01}}])
def test_a_tiny_concentration_and_more_components_than_rows(kind, options):
    rows = mixed_rows(30)[:, [0, 2]]
    density = fitted(kind(iterations=500, **options), (COLUMNS[0], COLUMNS[2]), rows).density
    estimate = density.grid([np.arange(6.0), np.arange(3.0)])
    assert estimate.sum() == pytest.approx(1)
    assert estimate.sum(axis=1) @ np.arange(6) == pytest.approx(rows[:, 0].mean(), abs=0.25)


def test_products_that_underflow_are_taken_in_logs():
    rows = np.random.default_rng(0).integers(200, size=(30, 170)).astype(float)
    columns = [Ordered(name=f"c{j}", levels=tuple(range(200))) for j in range(170)]
    logs = fitted(mixexp.Mixture(m=2, iterations=50), columns, rows).density.log_prob(rows)
    assert log_mean_exp(logs).mean() == pytest.approx(-170 * np.log(200), rel=0.05)


@given(st.sampled_from([mixexp.Mixture, mixexp.RegressionMixture]), st.integers(1, 12), st.integers(0, 2**32))
def test_any_small_discrete_sample_gives_a_distribution(kind, n, seed):
    columns = (COLUMNS[0], COLUMNS[2], Ordered(name="one", levels=(7,)), Ordered(name="b", levels=(0, 1)))
    rng = np.random.default_rng(seed)
    rows = np.where(rng.random((n, 4)) < 0.3, np.nan, rng.integers([6, 3, 1, 2], size=(n, 4)))
    estimate = fitted(kind(iterations=40), columns, rows, seed).density.grid([c.codes() for c in columns])
    assert estimate.min() >= 0 and estimate.sum() == pytest.approx(1)


@BOTH
def test_a_continuous_column_that_never_varies_gets_a_remedy(kind):
    with pytest.raises(mixexp.MixexpError, match="make it ordered"):
        fitted(kind(), [Continuous(name="x")], np.ones((9, 1)))


def test_the_prior_of_m_has_the_stated_mean():
    m = np.arange(1, 200)
    assert mixexp.Mixture().m_prior(m) @ m == pytest.approx(1 / (1 - np.exp(-0.5)))


def test_a_heavy_tailed_regressor_is_summed_out_smoothly():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=500), 300)
    columns, rows = (
        (Continuous(name="x"), Continuous(name="y")),
        np.column_stack([x, x + rng.normal(0, 0.2, 501)]),
    )
    density = fitted(mixexp.RegressionMixture(iterations=1000, keep=50), columns, rows).density
    y, fine = np.linspace(-1, 1, 11), np.arange(-12, 12, 0.01)
    np.testing.assert_allclose(density.grid([None, y]), 0.01 * density.grid([fine, y]).sum(axis=0), rtol=0.01)


def test_imputation_finds_a_nearly_exact_relation():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1200)
    rows = np.column_stack([x, x + rng.normal(0, 0.01, 1200)])
    rows[rng.random(rows.shape) < 0.2] = np.nan
    columns = (Continuous(name="x"), Continuous(name="y"))
    drawn = fitted(mixexp.RegressionMixture(iterations=3000, burn_in=1500), columns, rows).density.sample(
        20_000, rng
    )
    assert (np.abs(drawn[:, 1] - drawn[:, 0]) > 0.05).mean() < 0.01
