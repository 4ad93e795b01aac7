import numpy as np
import pytest

from mixexp.experiments.populations.sine import Sine
from mixexp.experiments.populations.two_regimes import TwoRegimes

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
