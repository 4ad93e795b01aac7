"""The numbers behind the figures of a truth and of its first fits.

A run stores them as it goes, so that drawing needs neither the population's files nor anyone's code.
"""

from pydantic import BaseModel

SKETCHED_REPLICATES = 2


class Sketch(BaseModel, ser_json_inf_nan="strings", defer_build=True):
    pass


class Marginal(Sketch):
    name: str
    is_discrete: bool
    has_atom: bool
    """Whether the first height is the probability of a point."""
    codes: list[float]
    heights: list[float]
    ticks: dict[int, str]


class Slice(Sketch):
    """The true conditional density in one state."""

    state: str
    target: str
    values: list[float]
    heights: list[float]


class TruthSketch(Sketch):
    minimax_rate: float | None = None
    marginals: list[Marginal] = []
    slices: list[Slice] = []


class Components(Sketch):
    """The trace of m at every `step`-th iteration of each chain, and its distributions from m = 1."""

    step: int
    trace: list[list[int]]
    posterior: list[float]
    prior: list[float]


class FitSketch(Sketch):
    m: Components | None = None
    curves: list[list[list[float]]] = []
    """For each of the truth's slices, the estimate and, with draws, the two ends of its band."""
