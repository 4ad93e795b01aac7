"""Runs Markov chains side by side, and gathers their draws."""

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from mixexp.estimate import Variable
from mixexp.support.cores import usable_cores

Traces = Mapping[str, NDArray[Any]]
Result = TypeVar("Result")
Tick = Callable[[float], None]
"""A job calls it now and then with the share of its work done since the last call. It raises to stop the job."""

# The core returns to Python about this often, which is when Ctrl-C is noticed.
SECONDS_PER_CALL = 0.1


class Chain(Protocol):
    """One Markov chain. How its iterations are split into calls must not change its path."""

    def advance(self, iterations: int, burning_in: bool) -> Traces | NDArray[Any]:
        """Run so many iterations. It may adapt while burning in, and runs in parallel if it frees the GIL.

        Returns the value after each iteration of every quantity to watch, by name. A bare array is m.
        """

    def draw(self) -> dict[str, Variable]:
        """A copy of the current state. Axes may differ in length from draw to draw."""

    def acceptance(self) -> dict[str, float]:
        """The acceptance rate of each Metropolis move since burn-in."""


@dataclass
class Stretch:
    traces: Traces
    draws: list[dict[str, Variable]]


def stream(seed: np.random.SeedSequence, *key: int) -> np.random.Generator:
    # Not `seed.spawn`, which would give other streams the second time that the same seed is used.
    child = np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *key))
    return np.random.Generator(np.random.SFC64(child))


def side_by_side(jobs: Sequence[Callable[[Tick], Result]], advance: Callable[[float], None]) -> list[Result]:
    """The jobs' results, from as many threads as may be used. `advance` is told the share of all their work."""
    stop = threading.Event()

    def tick(share: float) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        advance(share / len(jobs))

    # A run's workers set OMP_NUM_THREADS to 1, as do many clusters.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(len(jobs), int(limit) if limit.isdigit() else usable_cores())
    if threads <= 1:
        return [job(tick) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(lambda job: job(tick), jobs))
        finally:
            stop.set()


def run_chain(chain: Chain, burn_in: int, length: int, keep: int, tick: Tick) -> Stretch:
    most = 1

    def advance(iterations: int, burning_in: bool) -> None:
        nonlocal most
        while iterations:
            step, began = min(iterations, most), time.perf_counter()
            traced = chain.advance(step, burning_in)
            pace = step / max(time.perf_counter() - began, 1e-6)
            most = max(1, min(4 * most, int(pace * SECONDS_PER_CALL)))
            iterations -= step
            tick(step / (burn_in + length))
            if not burning_in:
                pieces.append(traced if isinstance(traced, Mapping) else {"m": traced})

    pieces: list[Traces] = []
    draws = []
    advance(burn_in, True)
    for gap in np.diff(np.arange(keep + 1) * length // keep).tolist():
        advance(gap, False)
        draws.append(chain.draw())
    return Stretch({name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}, draws)


def gather(stretches: Sequence[Stretch]) -> tuple[dict[str, Variable], dict[str, Variable]]:
    """The posterior and the traces of equally long stretches."""
    traces = {
        name: Variable(np.stack([stretch.traces[name] for stretch in stretches]), ("chain", "iteration"))
        for name in stretches[0].traces
    }
    draws = stack([draw for stretch in stretches for draw in stretch.draws], "draw")
    posterior = {
        name: Variable(
            values.reshape(len(stretches), len(values) // len(stretches), *values.shape[1:]), ("chain", *dims)
        )
        for name, (values, dims) in draws.items()
    }
    return posterior, traces


def stack(parts: Sequence[Mapping[str, Variable]], dim: str) -> dict[str, Variable]:
    """Arrays with a new leading axis, NaN where a part is shorter than the longest, or lacks the variable."""
    axes = {name: variable.dims for part in parts for name, variable in part.items()}
    longest: dict[str, int] = {}
    for values, dims in (variable for part in parts for variable in part.values()):
        for axis, length in zip(dims, values.shape, strict=True):
            longest[axis] = max(longest.get(axis, 0), length)
    stacked = {}
    for name, dims in axes.items():
        arrays = [part[name].values if name in part else np.empty((0,) * len(dims)) for part in parts]
        shape = tuple(longest[axis] for axis in dims)
        if all(array.shape == shape for array in arrays):
            values = np.stack(arrays)
        else:
            values = np.full((len(arrays), *shape), np.nan)
            for padded, array in zip(values, arrays, strict=True):
                padded[tuple(map(slice, array.shape))] = array
        stacked[name] = Variable(values, (dim, *dims))
    return stacked
