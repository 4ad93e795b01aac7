"""Options and output that the commands on a user's own table share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

    from mixexp.columns import Column

FILE = click.Path(dir_okay=False, path_type=Path)

TABLE_OPTIONS = (
    click.option(
        "-c",
        "--column",
        "columns",
        multiple=True,
        metavar="NAME[:KIND[:RANGE]]",
        help="A column to model; repeatable; by default all. Kinds: ordered (1..45 or low,mid,high), count, "
        "unordered, continuous (0.. or 0..1), semicontinuous, binned. A kind left out is inferred.",
    ),
    click.option("--count", metavar="NAME", help="A column of row frequencies."),
    click.option("--weights", metavar="NAME", help="A column of survey weights."),
    click.option(
        "--cluster",
        metavar="NAME",
        help="The units whose rows depend on each other.  [default: a panel's identifier]",
    ),
    click.option("--no-cluster", is_flag=True, help="Take the rows of a panel as independent."),
    click.option(
        "--missing",
        multiple=True,
        metavar="[NAME=]CODE,...",
        help="Codes that stand for a missing value, in one column or in all, as in income=999999; repeatable.",
    ),
)
constraint_option = click.option(
    "--constraint",
    "constraints",
    multiple=True,
    metavar="TEXT",
    help="Rule out impossible cells, as in 'exits <= firms'; repeatable.",
)
chains_option = click.option(
    "--chains", type=int, help="Markov chains, run side by side.  [default: 12 for the ensemble, else 4]"
)
given_option = click.option("--given", multiple=True, metavar="A,B", help="The columns to condition on.")
interval_option = click.option(
    "--interval", default=0.9, show_default=True, help="The probability of the credible interval."
)
draws_option = click.option(
    "--draws", is_flag=True, help="Add the value under each posterior draw: draw_1, draw_2, ..."
)
seed_option = click.option("--seed", type=click.IntRange(min=0), help="By default one is picked and printed.")


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """How to read the table. The command takes them as `**table`, and passes them through `reading`."""
    for option in reversed(TABLE_OPTIONS):
        command = option(command)
    return command


def reading(cluster: str | None, no_cluster: bool, **others: Any) -> dict[str, Any]:
    """The table's options as the library takes them."""
    if cluster is not None and no_cluster:
        raise click.UsageError("Give either --cluster or --no-cluster.")
    return others | {"cluster": False if no_cluster else cluster}


def option_of(setting: str) -> str:
    """The `prior` of `prior.a=10`."""
    return setting.partition("=")[0].partition(".")[0].strip()


def write_csv(frames: Iterable[pd.DataFrame], columns: Sequence[Column] = ()) -> None:
    """Write blocks of one table to standard output as they come, with values as the data spelt them."""
    from mixexp.support.cores import one_blas_thread
    from mixexp.tables.encoding import as_spelt

    with one_blas_thread():
        for index, frame in enumerate(frames):
            text = as_spelt(frame, columns).to_csv(index=False, header=index == 0, lineterminator="\n")
            sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
