"""`mixexp diagnose`."""

from pathlib import Path

import click

from mixexp.cli import own_data
from mixexp.cli.imports import import_option


@click.command()
@click.argument("fit_file", metavar="FIT.h5", type=own_data.FILE)
@click.option("--plot", type=own_data.FILE, help="A PNG, PDF or SVG file.  [default: FIT.diagnose.png]")
@click.option("--no-plot", is_flag=True, help="Only print the figures and the verdict.")
@import_option
def command(fit_file: Path, plot: Path | None, no_plot: bool) -> None:
    """Check a fit: convergence, and fitted against observed marginals.

    Takes a file from `mixexp fit`, or any fit that a run stored.
    """
    from mixexp.fit import load

    diagnosis = load(fit_file).diagnose()
    click.echo(diagnosis)
    if not no_plot:
        path = plot or fit_file.with_suffix(".diagnose.png")
        diagnosis.plot(path)
        click.echo(f"Drew {path}.", err=True)
