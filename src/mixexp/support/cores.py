"""How many cores this process may use, and keeping sums on one of them."""

import os
from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def usable_cores() -> int:
    """Within its affinity, its container's quota and its Slurm allocation."""
    from joblib import cpu_count

    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    cores: int = cpu_count()
    return min(cores, int(allotted) or cores) if allotted.isdecimal() else cores


def one_blas_thread() -> AbstractContextManager[object]:
    """Sums taken over several threads differ in their last bits, which a Markov chain then amplifies."""
    limit: AbstractContextManager[object] = _blas_libraries().limit(limits=1)
    return limit


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
