"""Who may work in a run's folder. The operating system drops these locks when their holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from mixexp.support.errors import MixexpError


class RunBusy(MixexpError):
    """Another process holds this run."""

    exit_status = 75


def _open(folder: Path, name: str) -> BinaryIO:
    (folder / ".locks").mkdir(exist_ok=True)
    return (folder / ".locks" / name).open("a+b")


def _take(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def gate(folder: Path) -> Iterator[None]:
    """Held briefly, and waited for: to take or test the other locks, and to write the manifest and tables."""
    with _open(folder, "gate") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def claim(folder: Path, shard: str | None, held: ExitStack) -> bool:
    """Inside the gate, lock the run or one shard until `held` closes. True if nobody else is at work."""
    run = held.enter_context(_open(folder, "run"))
    alone = _take(run, fcntl.LOCK_EX)
    if shard is None:
        granted = alone
    else:
        granted = _take(run, fcntl.LOCK_SH) and _take(held.enter_context(_open(folder, shard)), fcntl.LOCK_EX)
    if not granted:
        raise RunBusy(f"Another process is running {folder}. See `mixexp status`, or try again later.")
    return alone


def is_running(folder: Path) -> bool:
    try:
        with gate(folder), _open(folder, "run") as run:
            return not _take(run, fcntl.LOCK_EX)
    except OSError:  # a folder that this user may only read
        return False
