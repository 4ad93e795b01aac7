"""`mixexp sample`."""

import re
from pathlib import Path

import click

from mixexp.cli import own_data
from mixexp.cli.imports import import_option


@click.command()
@click.argument("fit_file", metavar="FIT.h5", type=own_data.FILE)
@click.argument("rows", required=False, type=own_data.FILE)
@click.option("-n", type=int, help="How many rows to draw; with ROWS, for each of them (default 1).")
@click.option("--given", multiple=True, metavar="A=1,B=2", help="Hold these columns at these values.")
@own_data.seed_option
@import_option
def command(
    fit_file: Path, rows: Path | None, n: int | None, given: tuple[str, ...], seed: int | None
) -> None:
    """Synthetic rows from a fit.

    Writes CSV. With --given or a table ROWS, the other columns are drawn conditionally on those values.
    """
    from mixexp.fit import load, settle_seed, warn_if_unreliable
    from mixexp.prediction.sample import sample

    pairs = [pair.partition("=") for text in given for pair in re.split(r",(?=[^,]*=)", text)]
    values = {name.strip(): value for name, _, value in pairs}
    if len(values) < len(pairs) or not all(value.strip() for value in values.values()):
        raise click.UsageError("--given takes one value for each column, as in --given size=10,firms=3.")
    if rows and given:
        raise click.UsageError("Give either ROWS or --given.")
    if n is None and not rows:
        raise click.UsageError("Say how many rows to draw, as in -n 1000.")
    fit = load(fit_file)
    warn_if_unreliable(fit)
    frames = sample(fit.density, fit.data, 1 if n is None else n, rows or values, settle_seed(seed))
    own_data.write_csv(frames, fit.data.columns)
