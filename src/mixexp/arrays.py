"""Array types, and the split of big jobs into blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]

BLOCK_NUMBERS = 1_000_000


def blocks(length: int, numbers_each: int) -> Iterator[slice]:
    """Slices of range(length) so short that a temporary of `numbers_each` per item stays near 8 MB."""
    step = max(1, BLOCK_NUMBERS // max(1, numbers_each))
    return (slice(start, start + step) for start in range(0, length, step))
