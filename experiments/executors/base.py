"""Where fits are computed. Local processes and Dask stand behind one small interface."""

from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
POLL_SECONDS = 0.5

Work = TypeVar("Work")
Result = TypeVar("Result")


class Death(NamedTuple):
    """What a task gives when its worker dies."""

    cause: str


class Executor(Protocol):
    def capacity(self) -> int:
        """How many tasks can run at once just now."""

    def submit(self, ticket: int, function: Callable[[Any], Any], task: Any) -> None: ...

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
        """The tickets that have finished, each with its result or a `Death`."""

    def close(self) -> None:
        """Abandon whatever is still running."""


def execute(
    executor: Executor,
    function: Callable[[Work], Result],
    tasks: Iterator[Work],
    out_of_time: Callable[[], bool] = lambda: False,
) -> Generator[tuple[Work, Result | Death], None, None]:
    """Results as they come. Tasks are taken only as workers fall free, and none once time is out.

    A worker may die for reasons of its own, so a task is blamed only for a second death.
    """
    running: dict[int, Work] = {}
    suspects: set[int] = set()
    tickets = enumerate(tasks)

    def fill() -> None:
        # At least one, so that a cluster whose workers are still queued has something to wait for.
        while len(running) < max(1, executor.capacity()) and (taken := next(tickets, None)):
            running[taken[0]] = taken[1]
            executor.submit(taken[0], function, taken[1])

    try:
        fill()
        while running and (executor.capacity() or not out_of_time()):
            finished = []
            for ticket, result in executor.collect(POLL_SECONDS):
                if isinstance(result, Death) and ticket not in suspects:
                    suspects.add(ticket)
                    executor.submit(ticket, function, running[ticket])
                else:
                    finished.append((running.pop(ticket), result))
            if not out_of_time():
                fill()  # first, so that no worker waits while results are written
            yield from finished
    finally:
        executor.close()
