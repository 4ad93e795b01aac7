import numpy as np
from numpy.typing import NDArray

from mixexp.core_cython.mixture.model import Model
from mixexp.core_cython.mixture.spec import Floats

class Predictor(Model):
    def regressors(self) -> Floats: ...
    def fill_in(self, uniforms: Floats, columns: list[int]) -> tuple[Floats, Floats, Floats]: ...
    def simulate(self, components: NDArray[np.int64], values: Floats) -> None: ...
