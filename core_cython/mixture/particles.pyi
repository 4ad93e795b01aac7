from typing import Any

from numpy.typing import DTypeLike, NDArray

from mixexp.core_cython.mixture.model import Model
from mixexp.core_cython.mixture.spec import Floats, Swarm

class Particles(Model):
    def log_probs(self, swarm: Swarm, dtype: DTypeLike) -> Floats: ...
    def normals(
        self, swarm: Swarm, dtype: DTypeLike, column: int
    ) -> tuple[Floats, NDArray[Any], NDArray[Any]]: ...
