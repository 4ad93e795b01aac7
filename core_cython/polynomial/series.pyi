import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]

BLOCK_ROWS: int

def aligned_zeros(shape: tuple[int, ...]) -> _Floats: ...

class Series:
    a: memoryview
    included: memoryview
    def __init__(
        self,
        y_basis: _Floats,
        x_basis: _Floats,
        counts: _Floats,
        k: _Integers,
        x_function: _Integers,
        positive: bool,
    ) -> None: ...
    def move_to(self, a: _Floats, included: NDArray[np.bool_]) -> tuple[float, _Floats]: ...
    def values(self) -> tuple[_Floats, _Floats]: ...
