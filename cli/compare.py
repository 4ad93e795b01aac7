"""`mixexp compare`."""

from pathlib import Path
from typing import Any

import click

from mixexp.cli import own_data
from mixexp.support.errors import MixexpError


@click.command()
@click.argument("data", type=own_data.FILE)
@own_data.table_options
@click.option(
    "--estimator",
    "choices",
    multiple=True,
    metavar="KIND",
    help="A kind, or one with options such as '{kind: mixture, m: 5}'; repeatable.  "
    "[default: kernel, mixture, regression_mixture, ensemble]",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="[LABEL.]KEY=VALUE",
    help="An option of every estimator that has it, or of the one with that label.",
)
@own_data.constraint_option
@click.option("--target", multiple=True, metavar="A,B", help="Score the distribution of these columns only.")
@own_data.given_option
@click.option("--folds", default=5, show_default=True, help="Parts of the data, each held out once.")
@own_data.chains_option
@own_data.seed_option
def command(
    data: Path,
    choices: tuple[str, ...],
    settings: tuple[str, ...],
    constraints: tuple[str, ...],
    target: tuple[str, ...],
    given: tuple[str, ...],
    folds: int,
    chains: int | None,
    seed: int | None,
    **table: Any,
) -> None:
    """Cross-validated log scores of estimators on your own table.

    Writes CSV. Higher is better, and differences are from the best estimator.
    """
    from mixexp.comparison import DEFAULT_ESTIMATORS, compare
    from mixexp.estimators.choice import build_estimator, read_choice

    estimators, unused = {}, set(settings)
    for label, kind, options in map(read_choice, choices or DEFAULT_ESTIMATORS):
        if label in estimators:
            raise MixexpError(f"--estimator {label} is given twice.")
        if constraints:
            options["constraints"] = constraints
        if chains is not None and "chains" in kind.model_fields:
            options["chains"] = chains
        own = [
            text
            for text in settings
            if text.startswith(f"{label}.") or own_data.option_of(text) in kind.model_fields
        ]
        unused -= set(own)
        estimators[label] = build_estimator(kind, options, [text.removeprefix(f"{label}.") for text in own])
    if unused:
        raise MixexpError(f"--set {min(unused)}: no estimator among {', '.join(estimators)} has that option.")
    scores = compare(
        data, estimators, target=target, given=given, folds=folds, seed=seed, **own_data.reading(**table)
    )
    own_data.write_csv([scores])
