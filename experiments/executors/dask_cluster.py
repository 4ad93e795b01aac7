"""Workers of a dask.distributed scheduler."""

import logging
import queue
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from mixexp.experiments.executors.base import Death
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)

RECOUNT_SECONDS = 1.0
# These print warnings and tracebacks about lost workers and connections, which we handle and report.
CONNECTION_LOGGERS = ("distributed.batched", "distributed.client")


class DaskExecutor:
    """Workers may come and go. Each is given one fit a thread, so that a crash takes no queue with it."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise MixexpError("--scheduler needs Dask. Install mixexp with its extra [cluster].") from None
        self._address = address
        for name in CONNECTION_LOGGERS:
            logging.getLogger(name).disabled = True
        try:
            self._client: Any = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise MixexpError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._futures: dict[int, Any] = {}
        self._finished: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._threads, self._counted_at = 0, -RECOUNT_SECONDS
        if not self.capacity():
            logger.info("The scheduler at %s has no workers yet. Waiting for them.", address)

    def capacity(self) -> int:
        if time.monotonic() - self._counted_at >= RECOUNT_SECONDS:
            if self._client.status != "running":
                raise self._lost()
            try:
                self._threads = sum(self._client.nthreads().values())
            except (OSError, RuntimeError, CancelledError):
                raise self._lost() from None
            self._counted_at = time.monotonic()
        return self._threads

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
        try:
            return future.result(timeout=60)
        except Exception as error:  # fits catch their own errors, so this one is the cluster's
            if future.cancelled() or isinstance(error, OSError) or self._client.status != "running":
                raise self._lost() from None
            return Death(f"Dask gave it up: {type(error).__name__}: {error}"[:500])

    def _lost(self) -> MixexpError:
        return MixexpError(f"Lost the Dask scheduler at {self._address}. Finished fits are kept; run again.")


class _Call:
    """Opaque to Dask, which would search tuples for tasks of its own."""

    def __init__(self, function: Callable[[Any], Any], task: Any) -> None:
        self.function, self.task = function, task


def _call(call: _Call) -> Any:
    return call.function(call.task)
