import numpy as np
import pytest

from mixexp.experiments.populations.sine import Sine
from mixexp.experiments.populations.two_regimes import TwoRegimes
from mixexp.experiments.scoring.metrics import Scorer

STEP = 0.005
AXIS = np.arange(-2, 2.5, STEP) + STEP / 2


@pytest.mark.parametrize("population", [Sine(), TwoRegimes()])
def test_density_marginals_and_samples_agree(population):
    truth = population.truth(100)
    masses = truth.grid([AXIS, AXIS]) * STEP**2
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    assert truth.grid([AXIS, None]) == pytest.approx(masses.sum(axis=1) / STEP, abs=1e-3)
    assert truth.grid([None, AXIS]) == pytest.approx(masses.sum(axis=0) / STEP, abs=1e-3)
    y, x = truth.sample(90_000, np.random.default_rng(0)).T
    for y_power, x_power in (1, 0), (2, 0), (0, 2), (1, 1), (2, 1), (4, 0):
        values = y**y_power * x**x_power
        assert values.mean() == pytest.approx(
            AXIS**y_power @ masses @ AXIS**x_power, abs=4 * values.std() / 300
        )


def test_the_grids_of_the_error_metrics():
    shapes = {name: [len(axis) for axis in axes] for name, axes in Sine().truth(100).mae_grids().items()}
    assert shapes == {"mae": [100, 100], "mae_inner": [100, 90]}


def test_idle_covariates_leave_the_conditional_and_the_authors_grid_follows_the_sample():
    truth = TwoRegimes(covariates=3, authors_grid=True).truth(50)
    data = truth.draw_data(50, np.random.default_rng(0))
    assert truth.implied.given == ("x", "x2", "x3")
    assert (truth.log_prob(data.rows) == TwoRegimes().truth(50).log_prob(data.rows[:, :2])).all()
    y, *states = truth.sample_grids(data)["mae_authors"]
    assert (y[0], y[-1], len(y), len(states)) == (data.rows[:, 0].min(), data.rows[:, 0].max(), 100, 3)
    assert Scorer(truth).score(truth, data)["mae_authors"] == pytest.approx(0, abs=1e-12)
