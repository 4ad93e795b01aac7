from typing import Any

import numpy as np
from numpy.typing import NDArray

def mixture_cdfs(
    shares: NDArray[Any],
    means: NDArray[Any],
    roots: NDArray[Any],
    sizes: NDArray[np.int64],
    states: NDArray[np.int64],
    ends: NDArray[np.float64],
) -> NDArray[np.float64]: ...
def mixture_means(
    shares: NDArray[Any],
    means: NDArray[Any],
    sizes: NDArray[np.int64],
    table: NDArray[np.float64],
    rows: NDArray[np.int64],
    row_shares: NDArray[np.float64],
    reach: float,
) -> NDArray[np.float64]: ...
