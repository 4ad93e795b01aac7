"""Errors that are the user's to mend. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Sequence

MOST_CHOICES = 30


class MixexpError(Exception):
    """Bad usage, config or data. The message names the place and the remedy.

    Attributes
    ----------
    exit_status : int
        That of the command: 2, or 1 if fits failed, or 75 if another process holds the run.

    Examples
    --------
    >>> try:
    ...     mixexp.simulate("entry_exot", 10)
    ... except mixexp.MixexpError as error:
    ...     print(error)
    There is no population kind 'entry_exot'. Did you mean 'entry_exit'?
    """

    exit_status = 2


def suggest(name: object, valid: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, or else a list of them."""
    choices = list(valid)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {listed(choices, MOST_CHOICES)}."


def listed(texts: Sequence[str], most: int = 10) -> str:
    """For a message. Of more than so many, only the first few and the last two."""
    return ", ".join(texts if len(texts) <= most else [*texts[: most - 6], "...", *texts[-2:]])
