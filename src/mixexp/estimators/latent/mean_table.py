"""The mean of a function of a normal, tabulated over the normal's mean and standard deviation."""

from collections.abc import Callable

import numpy as np

from mixexp.core_cython.numerics.normal_mixtures import mixture_means
from mixexp.support.arrays import Floats, Integers

# The table goes on in straight lines beyond these, as a column's values do far out on its latent scale.
REACH, STEP = 12, 1 / 64
DEVIATIONS = np.append(0, np.geomspace(STEP / 2, 4, 80))
# The function is sampled this far out, and so many times for each step.
SAMPLED_REACH, SAMPLES = 32, 8


class MeanTable:
    def __init__(self, function: Callable[[Floats], Floats]) -> None:
        count, middle = round(2 * SAMPLED_REACH / STEP), round((SAMPLED_REACH - REACH) / STEP)
        latents = ((np.arange(count * SAMPLES) + 0.5) / SAMPLES - 0.5) * STEP - SAMPLED_REACH
        spectrum = np.fft.rfft(function(latents).reshape(count, SAMPLES).mean(axis=1))
        blurs = np.exp(-((2 * np.pi * np.fft.rfftfreq(count, STEP) * DEVIATIONS[:, None]) ** 2) / 2)
        self.means = np.fft.irfft(spectrum * blurs)[:, middle : 1 - middle].copy()

    def sums(self, shares: Floats, centres: Floats, sd: Floats, sizes: Integers) -> Floats:
        """Of share × mean over each draw's normals, shape (draws, states)."""
        row = DEVIATIONS.searchsorted(sd).clip(1, len(DEVIATIONS) - 1) - 1
        # A smooth function's mean is linear in the variance, but far out in the standard deviation.
        power = np.where(sd < DEVIATIONS[-1], 2, 1)
        below, above = DEVIATIONS[row] ** power, DEVIATIONS[row + 1] ** power
        return mixture_means(
            shares, centres, sizes, self.means, row, (sd**power - below) / (above - below), REACH
        )
