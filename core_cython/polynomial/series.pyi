import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]

BLOCK_ROWS: int

class Series:
    a: memoryview
    included: memoryview
    def __init__(
        self,
        y_basis: NDArray[np.float32],
        x_basis: NDArray[np.float32],
        counts: _Floats,
        k: _Integers,
        x_function: _Integers,
        positive: bool,
    ) -> None: ...
    def move_to(self, a: _Floats, included: NDArray[np.bool_]) -> tuple[float, _Floats]: ...
    def values(self) -> tuple[_Floats, _Floats]: ...
