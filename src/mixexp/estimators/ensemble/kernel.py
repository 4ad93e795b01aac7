"""The ensemble's kernel member: tilted to keep the marginals, and with draws from a bootstrap."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimate import Variable
from mixexp.estimators.kernel.estimator import Kernel, completed, kernels_at
from mixexp.estimators.kernel.resampled import ResampledKernel
from mixexp.estimators.kernel.tilt import tilted, tilts


class QuickKernel(Kernel):
    effort: ClassVar[float] = 0.2


class KernelMember:
    """Its bandwidths are chosen once, by leaving single rows out of the whole sample."""

    def __init__(self, data: Data, seed: np.random.SeedSequence, rng: np.random.Generator) -> None:
        self.data, self.rng = data, rng
        self.parameters = QuickKernel().estimate(data, seed).parameters
        self.smoothers = Kernel().smoothers(data, self.parameters)

    def on_part(self, part: Data) -> Density:
        rate = self.parameters["rate"]
        parameters = self._with_tilts(
            part, {"rate": rate} | completed(part, self.smoothers, rate.values, self.rng)
        )
        return kernels_at(part, tilted(self.smoothers, parameters), parameters)

    def stored(self, draws: int) -> dict[str, Variable]:
        bootstrap = {"kernel_draws": draws, "bootstrap_seed": self.rng.integers(2**63)}
        return self._with_tilts(self.data, self.parameters) | {
            k: Variable(np.array(v), ()) for k, v in bootstrap.items()
        }

    def _with_tilts(self, data: Data, parameters: dict[str, Variable]) -> dict[str, Variable]:
        plain = kernels_at(data, self.smoothers, parameters)
        return parameters | tilts(plain.centres, plain.rates, data.n)


def kernel_densities(data: Data, parameters: Mapping[str, Variable]) -> list[Density]:
    """The stored member, if there is one."""
    if "kernel_draws" not in parameters:
        return []
    plain = kernels_at(data, tilted(Kernel().smoothers(data, parameters), parameters), parameters)
    draws, seed = (int(parameters[name].values) for name in ("kernel_draws", "bootstrap_seed"))
    return [ResampledKernel(plain, data.n, draws, seed)]
