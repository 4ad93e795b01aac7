"""Errors that are the user's to mend. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class MixexpError(Exception):
    """Bad usage, config or data. The message names the place and the remedy."""

    exit_status = 2


def suggest(name: object, valid: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, or else all of them."""
    choices = list(valid)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
