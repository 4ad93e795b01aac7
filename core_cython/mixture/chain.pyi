from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mixexp.core_cython.mixture.model import Model
from mixexp.core_cython.mixture.spec import ChainState, ColumnSpec, Moves, Rows, WeightPrior

class Chain(Model):
    def __init__(
        self,
        specs: Sequence[ColumnSpec],
        rows: Rows,
        weight_prior: WeightPrior,
        moves: Moves,
        state: ChainState,
        generator: np.random.Generator,
    ) -> None: ...
    def advance(self, iterations: int) -> NDArray[np.int32]: ...
    def settle_imputations(self, rounds: int) -> None: ...
    def acceptance(self) -> dict[str, float]: ...
    def forget_tries(self) -> None: ...
