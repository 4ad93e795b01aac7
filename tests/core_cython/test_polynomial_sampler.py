"""The core against a plain NumPy likelihood, finite differences and quadrature."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import eval_legendre
from scipy.stats import norm

from mixexp.columns import Continuous
from mixexp.data import Data
from mixexp.diagnostics.convergence import ess_and_rhat
from mixexp.estimators.polynomial.basis import FAMILIES, Covariates, list_terms
from mixexp.estimators.polynomial.chain import BasisValues, SeriesChain, TermPrior
from mixexp.estimators.polynomial.model import SeriesModel
from mixexp.estimators.polynomial.target import Linear

COLUMNS = [Continuous(name=name, lower=-1, upper=1) for name in "yx"]


def problem(n, degree, seed, tensor=False):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    rows = np.column_stack([np.tanh(0.4 * x + 0.3 + 0.6 * rng.normal(size=n)), x])
    data = Data.from_rows(COLUMNS, rows, 1 + (np.arange(n) % 5 == 0))
    terms = list_terms(COLUMNS, degree, tensor, 1000)
    return (
        data,
        terms,
        BasisValues(SeriesModel(Linear(-1, 1), Covariates.of(data), terms, FAMILIES["legendre"]), data),
    )


def plain(data, terms, a):
    """g and the log likelihood, for coefficients along the last axis of `a`."""
    p_k, p_l = (
        eval_legendre(d, v[:, None]) * np.sqrt(d + 0.5) for d, v in zip(terms.T, data.rows.T, strict=True)
    )
    g = a @ (p_k * p_l).T
    z = sum((a @ (p_l * (terms[:, 0] == k)).T) ** 2 for k in np.unique(terms[:, 0]))
    return g, np.log(g**2 / z) @ data.counts


@given(st.integers(2, 200), st.integers(1, 6), st.integers(0, 1000), st.booleans())
def test_likelihood_and_gradient_match_numpy_and_finite_differences(n, degree, seed, tensor):
    data, terms, design = problem(n, degree, seed, tensor)
    rng, series = np.random.default_rng(seed), design.series(positive=False)
    series.move_to(rng.normal(size=len(terms)), np.ones(len(terms), dtype=bool))  # must leave no trace
    included = np.append(True, rng.random(len(terms) - 1) < 0.5)
    a = np.append(0.5, 0.02 * rng.normal(size=len(terms) - 1)) * included
    value, gradient = series.move_to(a, included)
    assert value == pytest.approx(plain(data, terms, a)[1])
    steps = 1e-7 * np.eye(len(a))[included]
    differences = (plain(data, terms, a + steps)[1] - plain(data, terms, a - steps)[1]) / 2e-7
    assert gradient == pytest.approx(differences, rel=1e-4, abs=1e-5)


def test_the_information_is_the_variance_of_the_score():
    _, terms, _ = problem(5, 2, 0)
    a, every = np.array([0.5, 0.1, -0.05, 0.15, 0.1, -0.05]), np.ones(6, dtype=bool)
    expected, x = np.zeros((6, 6)), 0.3
    for y, weight in zip(*np.polynomial.legendre.leggauss(10), strict=True):
        data = Data.from_rows(COLUMNS, np.array([[y, x]]))
        design = BasisValues(
            SeriesModel(Linear(-1, 1), Covariates.of(data), terms, FAMILIES["legendre"]), data
        )
        series = design.series(positive=False)
        value, score = series.move_to(a, every)
        expected += weight * np.exp(value) * np.outer(score, score)
    # The basis is stored in single precision.
    assert design.information(series, every) == pytest.approx(expected, rel=1e-6)


def exact_moments(data, terms, prior):
    """Each free term's inclusion probability and mean, by a midpoint rule over every subset of them."""
    nodes = np.linspace(-5, 5, 500)
    masses = norm.pdf(nodes) * (nodes[1] - nodes[0])
    # Node 0 of each axis is the term left out.
    weights = [np.append(1, np.exp(log_odds) * masses) for log_odds in prior.log_odds[1:]]
    a = np.array(list(product([0.5], *(np.append(0, sd * nodes) for sd in prior.sd[1:]))))
    g, log_likelihood = plain(data, terms, a)
    posterior = (
        np.outer(*weights).ravel() * np.exp(log_likelihood) * ((g > 0).all(axis=1) | (not prior.positive))
    )
    return posterior @ np.hstack([a[:, 1:] != 0, a[:, 1:]]) / posterior.sum()


def errors_in_standard_errors(design, prior, exact, draws):
    chain = SeriesChain(design, prior, None, np.random.default_rng(1))
    chain.advance(300, True)
    a = np.empty((draws, 2))
    for row in a:
        chain.advance(1, False)
        row[:] = chain.series.a[1:]
    values = np.hstack([a != 0, a])
    ess, _ = ess_and_rhat(values.T[:, None])
    return np.abs(values.mean(axis=0) - exact) / (values.std(axis=0) / np.sqrt(ess))


@pytest.mark.parametrize("positive", [True, False])
@pytest.mark.parametrize("draws", [20_000, pytest.param(400_000, marks=pytest.mark.slow)])
def test_inclusion_probabilities_and_means_match_quadrature(positive, draws):
    data, terms, design = problem(12, 1, 3)
    prior = TermPrior(np.array([1, 0.5, 0.5]), np.array([0, 0.3, -0.4]), positive)
    assert errors_in_standard_errors(design, prior, exact_moments(data, terms, prior), draws).max() < 4


def test_that_comparison_notices_wrong_odds():
    data, terms, design = problem(12, 1, 3)
    prior = TermPrior(np.array([1, 0.5, 0.5]), np.array([0, 0.3, -0.4]), True)
    wrong = prior._replace(log_odds=prior.log_odds + 0.2)
    assert errors_in_standard_errors(design, wrong, exact_moments(data, terms, prior), 20_000).max() > 8


def test_hmc_alone_matches_quadrature():
    data, terms, design = problem(12, 1, 3)
    prior = TermPrior(np.array([1, 0.5, 0.5]), None, True)
    exact = exact_moments(data, terms, prior._replace(log_odds=np.full(3, 50.0)))
    with np.errstate(invalid="ignore"):
        assert errors_in_standard_errors(design, prior, exact, 20_000)[2:].max() < 4


def test_a_path_does_not_depend_on_how_it_is_split_into_calls():
    _, terms, design = problem(100, 4, 0)
    prior, ends = TermPrior(np.full(len(terms), 0.3), np.zeros(len(terms)), True), []
    for calls in [300], [1, 7, 33, 259]:
        chain = SeriesChain(design, prior, None, np.random.default_rng(0))
        for burning_in, iterations in product([True, False], calls):
            chain.advance(iterations, burning_in)
        ends.append(chain.draw()["a"].values)
    assert (ends[0] == ends[1]).all()
