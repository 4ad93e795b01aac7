"""`mixexp simulate`."""

import click

from mixexp.cli import own_data


@click.command()
@click.argument("population")
@click.option("-n", type=int, required=True, help="How many rows to draw.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="An option of the population.")
@own_data.seed_option
def command(population: str, n: int, settings: tuple[str, ...], seed: int | None) -> None:
    """A table drawn from a population, such as entry_exit.

    Writes CSV.
    """
    from mixexp.experiments.populations.simulate import simulate
    from mixexp.options.validation import with_settings

    own_data.write_csv([simulate(population, n, seed=seed, options=with_settings({}, settings))])
