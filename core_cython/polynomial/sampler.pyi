import numpy as np
from numpy.typing import NDArray

from mixexp.core_cython.polynomial.series import Series

_Floats = NDArray[np.float64]

class Sampler:
    iterations: int
    hmc_accepted: int
    jumps_accepted: int
    def __init__(
        self, series: Series, sd: _Floats, log_odds: _Floats, jumps: int, generator: np.random.Generator
    ) -> None: ...
    def set_mass(self, mass: _Floats) -> None: ...
    def advance(self, iterations: int, adapting: bool) -> NDArray[np.int32]: ...
