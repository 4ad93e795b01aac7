"""A progress bar for one fit, where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_wanted = ContextVar("is_wanted", default=False)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Fits show no bar outside this block, since an experiment has one of its own."""
    token = _is_wanted.set(sys.stderr is not None and sys.stderr.isatty())
    try:
        yield
    finally:
        _is_wanted.reset(token)


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A function that moves the bar on by a share of its length, from any thread."""
    if not _is_wanted.get():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.advance(task, share)
