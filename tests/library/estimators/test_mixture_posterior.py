"""The mixture's posterior against answers that owe nothing to its samplers."""

import json
from functools import cache
from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln, ndtr, roots_genlaguerre

import mixexp
from mixexp.columns import Continuous, Ordered, Unordered
from mixexp.diagnostics.convergence import ess_and_rhat

SAMPLERS = ("collapsed", "reversible_jump", "split_merge")
COLUMNS = (
    Ordered(name="k", levels=(0, 1, 2, 3)),
    Continuous(name="x"),
    Unordered(name="c", levels=("a", "b")),
)
ROWS = np.array([[0, -1.0, 0], [0, -1.1, 0], [3, 2.0, 1], [2, 2.1, np.nan], [3, 0.3, 1]])
A, GAMMA, TAU1 = 4.0, 0.3, 0.5


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [(items[0],), *rest]
        for i, group in enumerate(rest):
            yield [*rest[:i], (items[0], *group), *rest[i + 1 :]]


def gamma_nodes(mode, count):
    """Quadrature for the Gamma with this mode and variance 1."""
    shape = ((mode + np.sqrt(mode**2 + 4)) / 2) ** 2
    nodes, weights = roots_genlaguerre(count, shape - 1)
    return nodes * mode / (shape - 1), weights / weights.sum()


def latent_evidence(values, is_ordered):
    """The marginal likelihood of one column, as a function of the partition."""
    if not is_ordered:
        values = (values - values.mean()) / values.std(ddof=1)
    mean, sd = values.mean(), values.std(ddof=1)
    (root_h, h_weights), (nu, nu_weights) = gamma_nodes(1 / sd, 40), gamma_nodes(1.0, 24)
    z = np.linspace(-7, 7, 1401)
    mu, root = mean + sd * z / np.sqrt(nu)[:, None], root_h[:, None, None] * np.sqrt(nu)[:, None]
    if is_ordered:
        edges = np.array([-np.inf, 0.5, 1.5, 2.5, np.inf])
        factors = [
            ndtr((edges[v + 1] - mu) * root) - ndtr((edges[v] - mu) * root) for v in values.astype(int)
        ]
    else:
        factors = [root * stats.norm.pdf((v - mu) * root) for v in values]

    @cache
    def of_group(group):
        return np.prod([factors[i] for i in group], axis=0) @ (stats.norm.pdf(z) * 0.01) @ nu_weights

    return lambda groups: h_weights @ np.prod([of_group(group) for group in groups], axis=0)


def category_evidence(groups):
    kappa, weights = roots_genlaguerre(60, 0)
    logs = 0
    for group in groups:
        counts = np.array([(ROWS[list(group), 2] == c).sum() for c in (0, 1)])[:, None]
        logs += (gammaln(kappa + counts) - gammaln(kappa)).sum(axis=0)
        logs += gammaln(2 * kappa) - gammaln(2 * kappa + counts.sum())
    return weights @ np.exp(logs)


@cache
def exact_posterior_of_m():
    """A sum over all 52 partitions, with quadrature over everything else."""
    columns = [latent_evidence(ROWS[:, 0], True), latent_evidence(ROWS[:, 1], False), category_evidence]
    posterior = np.zeros(61)
    for groups in partitions(tuple(range(len(ROWS)))):
        evidence = np.prod([column(groups) for column in columns])
        for m in range(len(groups), len(posterior)):
            log_sizes = sum(gammaln(A / m + len(group)) - gammaln(A / m) for group in groups)
            labellings = factorial(m) / factorial(m - len(groups))
            posterior[m] += evidence * labellings * np.exp(log_sizes - GAMMA * m * np.log(m) ** TAU1)
    return posterior / posterior.sum()


@pytest.mark.parametrize("sweep", ["latents", "counts"])
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("iterations", [20_000, pytest.param(600_000, marks=pytest.mark.slow)])
def test_the_posterior_of_m_on_five_rows_is_the_exact_one(sampler, sweep, iterations):
    prior = {"a": A, "gamma": GAMMA, "tau1": TAU1}
    estimator = mixexp.Mixture(sampler=sampler, sweep=sweep, iterations=iterations, prior=prior, keep=10)
    m = mixexp.Fit.compute(estimator, mixexp.Data.from_rows(COLUMNS, ROWS), 1).estimate.trace["m"].values
    exact = exact_posterior_of_m()
    draws = np.array([m, *(m == value for value in range(1, 7))], dtype=float)
    errors = draws.std(axis=(1, 2)) / np.sqrt(ess_and_rhat(draws)[0])
    expected = [exact @ np.arange(len(exact)), *exact[1:7]]
    assert (np.abs(draws.mean(axis=(1, 2)) - expected) < 4.5 * errors).all()
    assert errors[0] < 0.2


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m15", {"m": 15, "iterations": 100_000}),
        ("variable", {"iterations": 150_000}),
        pytest.param("m15", {"m": 15, "sweep": "counts", "iterations": 200_000}, marks=pytest.mark.slow),
        *[
            pytest.param("variable", {"sampler": sampler, "iterations": 400_000}, marks=pytest.mark.slow)
            for sampler in SAMPLERS
        ],
    ],
)
def test_long_chains_match_an_independent_implementation(shared, name, options):
    specs = [
        "market_size:ordered:1..45",
        "firms:ordered:0..19",
        "exits:ordered:0..5",
        "entrants:ordered:0..3",
    ]
    estimator = mixexp.Mixture(chains=1, keep=4000, **options)
    fit = estimator.fit(shared / "data" / "sample_01.csv", specs, seed=1)
    reference = pd.read_csv(shared / "reference" / "sample_01_estimates.csv")
    posterior = json.loads((shared / "reference" / "sample_01_posterior.json").read_text())[name]

    cells = reference.iloc[:, :4].to_numpy() - [1, 0, 0, 0]
    distance = np.abs(
        fit.density.grid([c.codes() for c in fit.data.columns])[tuple(cells.T)] - reference[name]
    ).sum()
    log_h = np.log(fit.estimate.posterior["h"].values).transpose(2, 0, 1)
    errors = np.hypot(log_h.std(axis=(1, 2)) / np.sqrt(ess_and_rhat(log_h)[0]), posterior["mean_log_h_mcse"])
    print(f"{options}: L1 {distance:.4f}, {fit.estimate.statistics}")
    assert distance < 0.01
    assert (np.abs(log_h.mean(axis=(1, 2)) - posterior["mean_log_h"]) < 4 * errors).all()
    if name == "variable":
        error = np.hypot(
            posterior["m_sd"] / np.sqrt(fit.estimate.statistics["m_ess"]), posterior["m_mean_mcse"]
        )
        assert abs(fit.estimate.statistics["m_mean"] - posterior["m_mean"]) < 4 * error
