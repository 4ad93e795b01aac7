import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from mixexp import Data, Fit, Logit, MixexpError
from mixexp.columns import Continuous, Count, Ordered, Unordered

CHOICE = Unordered(name="choice", levels=("a", "b", "c"))
COLUMNS = (Continuous(name="x"), CHOICE, Unordered(name="region", levels=("n", "s", "w")))


def choices(n=400):
    rng = np.random.default_rng(0)
    x, region = rng.normal(size=n), rng.integers(3, size=n)
    utilities = np.column_stack([0 * x, x + region, x**2 - 1]) + rng.gumbel(size=(n, 3))
    return np.column_stack([x, utilities.argmax(axis=1), region])


def log_probs(rows, columns=COLUMNS, **options):
    fit = Fit.compute(Logit(target="choice", **options), Data.from_rows(columns, rows), 1)
    return fit.density.log_prob(rows)[0]


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_it_is_the_maximum_likelihood_logit(degree):
    rows = choices()
    x, chosen, dummies = rows[:, :1], rows[:, 1].astype(int), np.eye(3)[rows[:, 2].astype(int)]
    design = np.hstack([[x**0], [dummies, x], [dummies, x * dummies, x**2]][degree])

    def plain(point):
        utilities = np.column_stack([np.zeros(len(rows)), design @ point.reshape(-1, 2)])
        return log_softmax(utilities, axis=1)[np.arange(len(rows)), chosen]

    best = minimize(lambda point: -plain(point).sum(), np.zeros(2 * design.shape[1])).x
    assert log_probs(rows, degree=degree, ridge=1e-8) == pytest.approx(plain(best), abs=1e-3)


def test_units_and_labels_do_not_matter():
    rows = choices()
    changed = np.column_stack([1e6 * rows[:, 0] + 1e9, (rows[:, 1] + 1) % 3, 2 - rows[:, 2]])
    assert log_probs(changed, degree=2) == pytest.approx(log_probs(rows, degree=2), abs=1e-4)


def test_separated_data_give_finite_probabilities():
    rows = np.array([[-1.0, 0, 0], [-2, 0, 0], [1, 1, 0], [2, 1, 0]])
    assert -0.5 < log_probs(rows).min() < log_probs(rows).max() < -1e-4


def test_a_count_has_mass_above_every_value_seen():
    columns = (Count(name="visits"), Ordered(name="age", levels=(20, 30, 70)))
    data = Data.from_rows(columns, np.array([[0.0, 0], [1, 1], [4, 2], [1, 2]]))
    table = Fit.compute(Logit(target="visits"), data, 1).density.grid([np.arange(60.0), np.arange(3.0)])
    assert table.min() > 0
    assert table.sum(axis=0) == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "its `target`"), ({"target": "x"}, "discrete target"), ({"target": "x", "given": ["x"]}, "twice")],
)
def test_wrong_requests_are_refused(options, message):
    with pytest.raises(MixexpError, match=message):
        Logit(**options).check(COLUMNS)


def test_a_huge_model_is_refused_at_once():
    data = Data.from_rows((Count(name="choice"), Count(name="x")), np.array([[0.0, 0], [1e9, 1]]))
    with pytest.raises(MixexpError, match="too large"):
        Fit.compute(Logit(target="choice"), data, 1)
