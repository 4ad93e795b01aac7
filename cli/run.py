import logging
import re
from typing import Any

import click

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
SPAN = r"(\d+(?:\.\d+)?)([smhd])"
POSITIVE = click.IntRange(min=1)


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(f"({SPAN})+", text):
        raise click.BadParameter("write a time with its unit, such as 90s, 50m, 1h30m or 2d.")
    return sum(float(number) * UNITS[unit] for number, unit in re.findall(SPAN, text))


@click.command("run")
@click.argument("config", type=click.Path())
@click.option(
    "-o", "--output", type=click.Path(), metavar="DIR", help="The run's folder.  [default: results/NAME]"
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change the config; repeatable.")
@click.option("--workers", type=POSITIVE, metavar="N", help="Worker processes.  [default: the usable cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
@click.option("--shard", metavar="I/K", help="Do the I-th of K equal parts, beside the others.")
@click.option("--batch", type=POSITIVE, metavar="N", help="Do at most N unfinished replicates.")
@click.option(
    "--max-time", callback=_seconds, metavar="TIME", help="Start no fit after this long, such as 50m."
)
@click.option("--fail-fast", is_flag=True, help="Stop at the first fit that fails.")
@click.option("--redo", multiple=True, metavar="LABEL", help="Do this estimator's fits again; repeatable.")
@click.option(
    "--replace", is_flag=True, help="Let a changed config drop rows from the tables. Their fits stay."
)
@click.option("--prune", is_flag=True, help="Delete the stored fits that the config does not ask for.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing unless something goes wrong.")
@click.option("--dry-run", is_flag=True, help="Only say what there is to do, and its time and disk space.")
@click.option("--verify", type=POSITIVE, metavar="K", help="Only recompute K finished fits and compare.")
@click.option("--replay", metavar="FIT", help="Only do one fit in the foreground, as failures.csv names it.")
def command(config: str, dry_run: bool, verify: int | None, replay: str | None, **options: Any) -> None:
    """Run an experiment, or whatever is left of it."""
    if dry_run + (verify is not None) + (replay is not None) > 1:
        raise click.UsageError("Give only one of --dry-run, --verify and --replay.")
    if options["quiet"]:
        logging.getLogger("mixexp").setLevel(logging.ERROR)

    def only(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in ("output", "settings", *names)}

    if dry_run:
        from mixexp.experiments.runner.dry_run import forecast

        click.echo(forecast(config, **only("workers", "shard", "batch", "redo", "replace")))
    elif verify is not None:
        from mixexp.experiments.runner.verify import verify_fits

        verify_fits(config, verify, **only("workers", "scheduler"))
    elif replay is not None:
        from mixexp.experiments.runner.verify import replay_fit

        for metric, value in replay_fit(config, replay, **only()).items():
            click.echo(f"{metric} {value!r}")
    else:
        from mixexp.experiments.runner.run import run

        run(config, **options)
