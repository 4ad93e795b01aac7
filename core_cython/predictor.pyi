import numpy as np
from numpy.typing import NDArray

from mixexp.core_cython.model import Model
from mixexp.core_cython.spec import Floats

class Predictor(Model):
    def log_probs(self, out: Floats) -> None: ...
    def simulated_log_probs(self, uniforms: Floats, out: Floats) -> None: ...
    def simulate(self, components: NDArray[np.int64], values: Floats) -> None: ...
