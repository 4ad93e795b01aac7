"""Workers of a dask.distributed scheduler."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from mixexp.experiments.executors.base import POLL_SECONDS, Death
from mixexp.experiments.executors.local import LocalPool
from mixexp.support.errors import MixexpError

RECOUNT_SECONDS = 1.0
# How long to wait for new workers once all have left.
PATIENCE_SECONDS = 600
# These print warnings and tracebacks about lost workers and connections, which we handle and report.
CONNECTION_LOGGERS = ("distributed.batched", "distributed.client")

_this_thread = threading.local()


class DaskExecutor:
    """Workers may come and go. Each is given one fit a thread, so that a lost worker takes no queue with it."""

    def __init__(self, address: str, warn: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise MixexpError("--scheduler needs Dask. Install mixexp with its extra [cluster].") from None
        self._address, self._warn = address, warn
        for name in CONNECTION_LOGGERS:
            logging.getLogger(name).disabled = True
        try:
            self._client: Any = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise MixexpError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._futures: dict[int, Any] = {}
        self._finished: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._threads, self._counted_at = 0, -RECOUNT_SECONDS
        self._deserted_at: float | None = None
        if not self.capacity():
            warn(f"The scheduler at {address} has no workers yet. Waiting for them.")

    def capacity(self) -> int:
        if time.monotonic() - self._counted_at >= RECOUNT_SECONDS:
            if self._client.status != "running":
                raise self._lost()
            try:
                threads = sum(self._client.nthreads().values())
            except (OSError, RuntimeError, CancelledError):
                raise self._lost() from None
            self._counted_at = time.monotonic()
            self._watch(threads)
        return self._threads

    def _watch(self, threads: int) -> None:
        if threads:
            self._deserted_at = None
        elif self._threads:
            self._deserted_at = self._counted_at
            self._warn(
                f"Every worker has left {self._address}. Waiting {PATIENCE_SECONDS // 60} minutes for more."
            )
        elif self._deserted_at and self._counted_at - self._deserted_at > PATIENCE_SECONDS:
            raise MixexpError(
                f"The Dask scheduler at {self._address} has no workers left; their jobs may have expired. "
                "Finished fits are kept. Start new workers, and run again."
            )
        self._threads = threads

    def submit(self, ticket: int, function: Callable[[Any], Any], task: Any) -> None:
        if self._client.status != "running":
            raise self._lost()
        self._futures[ticket] = self._client.submit(_call, _Call(function, task), pure=False)
        self._futures[ticket].add_done_callback(lambda _: self._finished.put(ticket))

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
        tickets = []
        with suppress(queue.Empty):
            tickets.append(self._finished.get(timeout=timeout))
            while True:
                tickets.append(self._finished.get_nowait())
        futures = [self._futures.pop(ticket) for ticket in tickets]
        return [(ticket, self._result(future)) for ticket, future in zip(tickets, futures, strict=True)]

    def close(self) -> None:
        self._client.close()

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return future.result(timeout=60)
        except Exception as error:  # fits catch their own errors, so this one is the cluster's
            cause = f"{type(error).__name__}: {error}"[:500]
            if self._client.status == "running" and isinstance(error, KilledWorker | TimeoutError):
                return Death(f"Dask lost its workers: {cause}")
            if future.cancelled() or isinstance(error, OSError) or self._client.status != "running":
                raise self._lost() from None
            raise MixexpError(
                f"The Dask cluster at {self._address} cannot run a fit. Install the same mixexp for its scheduler "
                f"and every worker. {cause}"
            ) from None

    def _lost(self) -> MixexpError:
        return MixexpError(f"Lost the Dask scheduler at {self._address}. Finished fits are kept; run again.")


class _Call:
    """Opaque to Dask, which would search tuples for tasks of its own."""

    def __init__(self, function: Callable[[Any], Any], task: Any) -> None:
        self.function, self.task = function, task


def _call(call: _Call) -> Any:
    """In a process of its own. Dask would hand a fit that crashes to one worker after another."""
    if not hasattr(_this_thread, "pool"):
        _this_thread.pool = LocalPool(1, log=None)
    _this_thread.pool.submit(0, call.function, call.task)
    while not (finished := _this_thread.pool.collect(POLL_SECONDS)):
        pass
    return finished[0][1]
