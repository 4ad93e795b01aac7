from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]

class Distance(IntEnum):
    ABSOLUTE = 0
    UNEQUAL = 1
    SQUARED = 2

class Kernels:
    def __init__(
        self, kinds: _Integers, rates: _Floats, places: _Floats, heights: _Floats, log_weights: _Floats
    ) -> None: ...
    def log_terms(self, points: _Floats) -> _Floats: ...
    def log_sums(self, points: _Floats) -> _Floats: ...
    def left_out(
        self,
        points: _Floats,
        own: _Integers,
        own_log_weights: _Floats,
        rate_slopes: _Floats,
        height_slopes: _Floats,
    ) -> tuple[_Floats, _Floats]: ...
