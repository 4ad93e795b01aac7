import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_mixture import ALL_KINDS, Plain, log_probs

from mixexp.core_cython.mixture.chain import Chain
from mixexp.core_cython.mixture.predictor import Predictor
from mixexp.core_cython.mixture.spec import Moves

KINDS = st.lists(st.sampled_from([*ALL_KINDS, "binary"]), min_size=1, max_size=6)


@given(KINDS, st.sampled_from([1, 9, 70, 1300]), st.integers(0, 2), st.integers(0, 2**32))
def test_the_tuned_likelihood_equals_the_plain_one(kinds, n, degree, seed):
    plain, rng = Plain(tuple(kinds), n, degree=degree, missing=0.1), np.random.default_rng(seed)
    specs = plain.specs()
    state = plain.draw_state(specs, rng)
    rows, x = plain.draw_rows(specs, state, rng)
    predictor, out = Predictor(specs, rows), np.empty(len(rows.counts))
    predictor.set_state(state)
    predictor.log_probs(out)
    np.testing.assert_allclose(out, log_probs(specs, state, rows, x), atol=1e-9)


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
