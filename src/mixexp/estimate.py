"""What an estimator learns from data: named arrays."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray


class Variable(NamedTuple):
    """A numeric array with a name for each axis.

    Parameters
    ----------
    values : ndarray
    dims : tuple of str
        A name for each axis of `values`. Axes that share a name must be equally long.

    Examples
    --------
    >>> mixexp.Variable(np.zeros((3, 2)), ("term", "outcome")).values.shape
    (3, 2)
    """

    values: NDArray[Any]
    dims: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Estimate:
    """All that an estimator learns from data, and all of it that a fit's file stores.

    Parameters
    ----------
    parameters : dict of Variable, optional
        Point estimates and constants, such as bandwidths.
    posterior : dict of Variable, optional
        Kept draws, with leading axes `chain` and `draw`.
    trace : dict of Variable, optional
        Quantities such as m at every iteration after burn-in, with axes `chain` and `iteration`.
    statistics : dict of float, optional
        Figures for `diagnostics.csv`, such as acceptance rates.

    Examples
    --------
    >>> shares = mixexp.Variable(np.array([0.2, 0.8]), ("level",))
    >>> mixexp.Estimate({"shares": shares}, statistics={"largest": 0.8}).parameters["shares"].dims
    ('level',)
    """

    parameters: dict[str, Variable] = field(default_factory=dict)
    posterior: dict[str, Variable] = field(default_factory=dict)
    trace: dict[str, Variable] = field(default_factory=dict)
    statistics: dict[str, float] = field(default_factory=dict)
