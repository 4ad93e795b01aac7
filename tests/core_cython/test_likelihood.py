import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_mixture import ALL_KINDS, Plain, log_probs
from scipy.integrate import quad
from scipy.stats import norm

from mixexp.core_cython.mixture.chain import Chain
from mixexp.core_cython.mixture.particles import Particles
from mixexp.core_cython.mixture.predictor import Predictor
from mixexp.core_cython.mixture.spec import FAR, ChainState, ColumnSpec, Gamma, Moves, Regressor, Rows, Swarm

KINDS = st.lists(st.sampled_from([*ALL_KINDS, "binary"]), min_size=1, max_size=6)


@given(KINDS, st.sampled_from([1, 9, 70, 1300]), st.integers(0, 2), st.integers(0, 2**32))
def test_the_tuned_likelihood_equals_the_plain_one(kinds, n, degree, seed):
    plain, rng = Plain(tuple(kinds), n, degree=degree, missing=0.1), np.random.default_rng(seed)
    specs = plain.specs()
    state = plain.draw_state(specs, rng)
    rows, x = plain.draw_rows(specs, state, rng)
    expected, m = log_probs(specs, state, rows, x), len(state.log_alpha)
    log_alpha = state.log_alpha - np.logaddexp.reduce(state.log_alpha)
    swarm = Swarm(
        state.theta, state.shared[None], np.arange(m), np.zeros(m, int), log_alpha, [], np.empty((0, 0))
    )
    particles = Particles(specs, rows)
    np.testing.assert_allclose(particles.log_probs(swarm, np.float64)[0], expected, atol=1e-9)
    # In single precision, which the sampler has too.
    np.testing.assert_allclose(particles.log_probs(swarm, np.float32)[0], expected, atol=1e-4, rtol=1e-5)
    predictor = Predictor(specs, rows)
    predictor.set_state(state)
    found, *_ = predictor.fill_in(np.full(rows.lower.T.shape, 0.5), [0])
    is_whole = ((rows.lower > -FAR) | (rows.upper < FAR)).all(axis=0) | (degree == 0)
    np.testing.assert_allclose(found[is_whole], expected[is_whole], atol=2e-5, rtol=1e-6)


@pytest.mark.parametrize(
    "moves", [Moves(False, 3, 1, 2), Moves(True, 3, 1), Moves(reversible_jumps=1), Moves(jain_neals=1)]
)
def test_a_path_does_not_depend_on_how_it_is_split_into_calls(moves):
    plain, rng = Plain(ALL_KINDS, 40), np.random.default_rng(0)
    specs = plain.specs()
    state = plain.draw_state(specs, rng)
    rows, _ = plain.draw_rows(specs, state, rng)
    whole, pieces = (Chain(specs, rows, plain.weights, moves, state, np.random.default_rng(1)) for _ in "ab")
    np.testing.assert_array_equal(
        whole.advance(60), np.concatenate([pieces.advance(k) for k in (1, 0, 22, 37)])
    )
    np.testing.assert_array_equal(whole.get_state().theta, pieces.get_state().theta)


def one_normal(lower, upper, counts=1):
    """A standard normal column with these intervals, after a continuous one that keeps it out of the tables."""
    specs = [ColumnSpec(Gamma(1, 1), regressor=Regressor(1)), ColumnSpec(Gamma(1, 1), coefficients=2)]
    rows = Rows(np.array([[0.0], [lower]]), np.array([[0.0], [upper]]), np.array([counts]))
    zeros, theta = np.zeros(5), np.array([[0.0, 2 * np.pi, 0, 0, 1]])
    return specs, rows, ChainState(zeros[:1], theta, np.ones(2), zeros, zeros, np.ones(2))


@given(st.floats(-300, 300) | st.floats(-3, 3), st.floats(-7, 3), st.sampled_from(["both", "lower", "upper"]))
def test_an_intervals_log_probability_holds_however_narrow_or_far_out(start, log_width, ends):
    lower, upper = start if ends != "upper" else -FAR, start + 10**log_width if ends != "lower" else FAR
    near = min(max(0, lower), upper)
    scaled, _ = quad(
        lambda z: np.exp((near - z) * (near + z) / 2),
        *np.clip([lower, upper], *(near + np.array([-40, 40]) / max(1, abs(near) / 4))),
        epsabs=0,
        epsrel=1e-12,
    )
    expected = np.log(scaled) + norm.logpdf(near)
    specs, rows, state = one_normal(lower, upper)
    swarm = Swarm(state.theta, state.shared[None], *np.zeros((2, 1), int), np.zeros(1), [], np.empty((0, 0)))
    for dtype, tolerance in (np.float64, 1e-10), (np.float32, 1e-5):
        found = Particles(specs, rows).log_probs(swarm, dtype).item()
        assert found == pytest.approx(expected, abs=tolerance, rel=tolerance / 10)


def test_the_sampler_has_double_precision_where_counts_would_magnify_rounding():
    specs, rows, state = one_normal(0.3, 0.9, counts=10**6)
    predictor = Predictor(specs, rows)
    predictor.set_state(state)
    found = predictor.fill_in(np.full((1, 2), 0.5), [0])[0].item()
    assert found == pytest.approx(np.log(norm.cdf(0.9) - norm.cdf(0.3)), abs=1e-12)


@given(KINDS, st.integers(0, 2), st.integers(0, 2**32))
def test_a_rows_probability_does_not_depend_on_the_rows_before_it(kinds, degree, seed):
    plain, rng = Plain(tuple(kinds), 3, degree=degree), np.random.default_rng(seed)
    specs = plain.specs()
    state = plain.draw_state(specs, rng)
    rows, _ = plain.draw_rows(specs, state, rng)
    # Rows that share many values, end at various columns, and lack a regressor that 150 particles simulate.
    picks, column = rng.integers(len(rows.counts), size=(len(specs), 30)), np.arange(len(specs))[:, None]
    simulated = [j for j, spec in enumerate(specs) if spec.regressor.terms][:1]
    is_missing = (column > rng.integers(2 * len(specs), size=30)) | np.isin(column, simulated)
    lower, upper = (
        np.where(is_missing, end, own[column, picks]) for end, own in zip((-FAR, FAR), rows, strict=False)
    )
    component = np.sort(rng.integers(len(state.theta), size=150))
    uniforms = rng.random((len(simulated), 150))
    swarm = Swarm(
        state.theta, state.shared[None], component, 0 * component, np.zeros(150), simulated, uniforms
    )

    def logs(own):
        return Particles(specs, Rows(lower[:, own], upper[:, own], np.ones(len(own), int))).log_probs(
            swarm, float
        )[0]

    order = np.lexsort(lower[::-1])
    np.testing.assert_allclose(
        logs(order), np.concatenate([logs([row]) for row in order]), rtol=1e-12, atol=1e-12
    )
