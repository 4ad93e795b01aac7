"""Worker processes on this machine, each a fresh interpreter that runs this module.

The standard pools break as a whole when one worker dies, cannot say which task killed it, and import
the caller's script again.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any

from mixexp.experiments.executors.base import ONE_THREAD, Death

PR_SET_PDEATHSIG = 1


class LocalPool:
    """Workers start when first needed. What they print goes to `log`, or with None where our own output goes."""

    def __init__(self, workers: int, log: Path | None = Path(os.devnull)) -> None:
        self._workers = workers
        self._log = log
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._tickets: dict[Connection, int] = {}

    def capacity(self) -> int:
        return self._workers

    def submit(self, ticket: int, function: Callable[[Any], Any], task: Any) -> None:
        line = next((line for line in self._processes if line not in self._tickets), None) or self._start()
        self._tickets[line] = ticket
        with suppress(OSError):  # a worker that died while idle is found by `collect`
            line.send((function, task))

    def collect(self, timeout: float) -> list[tuple[int, Any]]:
        ready = wait(self._tickets, timeout)
        return [
            (self._tickets.pop(line), self._receive(line)) for line in list(self._tickets) if line in ready
        ]

    def close(self) -> None:
        for line in list(self._processes):
            self._stop(line)

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with theirs, self._log.open("ab") if self._log else nullcontext() as log:
            self._processes[ours] = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", __name__, str(theirs.fileno()), str(os.getpid())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
            )
        return ours

    def _receive(self, line: Connection) -> Any:
        try:
            return line.recv()
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._processes[line].wait(1)
            status = self._stop(line)
        if status >= 0:
            return Death(f"the worker exited with status {status}")
        hint = "; it may have run out of memory" if status == -signal.SIGKILL else ""
        return Death(f"the worker was killed by signal {-status} ({signal.strsignal(-status)}){hint}")

    def _stop(self, line: Connection) -> int:
        process = self._processes.pop(line)
        process.kill()
        line.close()
        return process.wait()


def _serve(line: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    if sys.platform == "linux":
        # The kernel's own notice, which reaches even a fit that holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, task = line.recv()
            line.send(function(task))


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
