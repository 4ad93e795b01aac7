import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixexp import Data, Fit, Frequency, MixexpError
from mixexp.columns import Continuous, Count, Ordered, Unordered
from mixexp.density import Density

COLUMNS = (Ordered(name="a", levels=(1, 2, 3)), Unordered(name="b", levels=("x", "y", "z")), Count(name="c"))
CODES = st.sampled_from([0.0, 1.0, 2.0])
ROWS = st.lists(st.tuples(CODES, CODES, CODES), min_size=1, max_size=30).map(np.array)


def shares(rows):
    return Fit.compute(Frequency(), Data.from_rows(COLUMNS, rows), 1).density


@given(ROWS, st.lists(st.tuples(*[CODES | st.just(np.nan)] * 3), min_size=1, max_size=10).map(np.array))
def test_a_probability_is_the_share_of_matching_rows(rows, queries):
    expected = [((rows == query) | np.isnan(query)).all(axis=1).mean() for query in queries]
    assert np.exp(shares(rows).log_prob(queries)[0]) == pytest.approx(expected)


@given(ROWS, st.tuples(*[st.none() | st.lists(CODES, min_size=1, max_size=4).map(np.array)] * 3))
def test_the_grid_agrees_with_single_rows(rows, axes):
    density = shares(rows)
    assert density.grid(axes) == pytest.approx(Density.grid(density, axes))


def test_incomplete_rows_are_left_out_aloud(caplog):
    density = shares(np.array([[0, 0, 0], [1, 0, 0], [1, np.nan, 0]]))
    assert density.grid([np.arange(3.0), None, None]) == pytest.approx([0.5, 0.5, 0])
    assert "1 of 3 rows" in caplog.text


def test_a_continuous_column_is_refused():
    with pytest.raises(MixexpError, match="'x' is continuous"):
        Frequency().check([Continuous(name="x")])
