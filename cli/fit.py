"""`mixexp fit`."""

import logging
import os
from pathlib import Path
from typing import Any

import click

from mixexp.cli import own_data
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)


@click.command()
@click.argument("data", type=own_data.FILE)
@click.option("-o", "--output", required=True, type=own_data.FILE, metavar="FIT.h5", help="Where to save it.")
@own_data.table_options
@click.option(
    "--estimator",
    metavar="KIND",
    help="ensemble (the default), mixture, regression_mixture, kernel, "
    "frequency, logit, experts, polynomial, spline or package.module:Name.",
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="An option of the estimator.")
@own_data.constraint_option
@click.option("--target", metavar="NAME", help="Fit only this column, given the others.")
@own_data.given_option
@own_data.chains_option
@own_data.seed_option
def command(
    data: Path,
    output: Path,
    estimator: str | None,
    settings: tuple[str, ...],
    constraints: tuple[str, ...],
    target: str | None,
    given: tuple[str, ...],
    chains: int | None,
    seed: int | None,
    **table: Any,
) -> None:
    """Fit an estimator to your own table.

    DATA is text such as CSV, Stata, Parquet or Excel.
    """
    from mixexp.estimators.choice import build_estimator, read_choice
    from mixexp.estimators.conditional import ConditionalEstimator
    from mixexp.prediction.request import split_names
    from mixexp.tables.raw_column import in_table_order
    from mixexp.tables.read import Table, read_table

    _check_output(data, output)
    label, kind, options = read_choice(estimator or _default_for(settings))
    flags: dict[str, Any] = {
        "constraints": constraints or None,
        "chains": chains,
        "target": target,
        "given": split_names(given, []) if given else None,
    }
    for name, value in flags.items():
        if value is not None and name in kind.model_fields:
            options[name] = value
        elif value is not None:
            reason = (
                "runs no chains" if name == "chains" else "models all columns; give it to predict instead"
            )
            logger.warning("--%s has no effect: %s %s.", name, label, reason)
    chosen, reading = build_estimator(kind, options, settings), own_data.reading(**table)
    source: Table = data  # given a path, `fit` frees the table once it is encoded
    if isinstance(chosen, ConditionalEstimator) and chosen.target and chosen.given and not reading["columns"]:
        source = read_table(data)
        reading["columns"] = in_table_order(source, [chosen.target, *chosen.given])
    chosen.fit(source, seed=seed, **reading).save(output)
    logger.info("Saved %s.", output)


def _default_for(settings: tuple[str, ...]) -> str:
    """The ensemble sets its members' options itself, so one of those asks for a single regression mixture."""
    from mixexp import Ensemble, RegressionMixture

    keys = set(map(own_data.option_of, settings))
    if own := sorted(keys & (RegressionMixture.model_fields.keys() - Ensemble.model_fields.keys())):
        logger.info(
            "Fitting regression_mixture, since it has the option %s and the ensemble does not.", own[0]
        )
        return "regression_mixture"
    return "ensemble"


def _check_output(data: Path, output: Path) -> None:
    """Before any work, and so that a slip never replaces a table."""
    import h5py

    if not os.access(output.parent, os.W_OK | os.X_OK):
        raise MixexpError(f"Cannot write {output}. Check that its folder exists and is writable.")
    if not os.access(output, os.F_OK):
        return
    if os.access(data, os.F_OK) and output.samefile(data):
        raise MixexpError(f"{output} is the input. Give -o another name, such as {data.stem}.h5.")
    if not output.is_file() or (output.suffix != ".h5" and not h5py.is_hdf5(output)):
        raise MixexpError(f"{output} exists and is not a fit. Give -o another name, or delete it first.")
