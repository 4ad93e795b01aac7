"""`mixexp rate`."""

import json

import click


def _coordinates(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> object:
    pairs = []
    for text in texts:
        size, _, smoothness = text.partition(":")
        try:
            pairs.append((int(size), float(smoothness)))
        except ValueError:
            raise click.BadParameter(f"'{text}' is not SIZE:SMOOTHNESS, such as 45:2 or 4:inf.") from None
    return pairs


def _sample_size(context: click.Context, option: click.Parameter, value: float) -> int:
    if not value.is_integer():
        raise click.BadParameter(f"{value} is not a whole number.")
    return int(value)


@click.command("rate")
@click.option("--n", required=True, type=float, callback=_sample_size, metavar="N", help="The sample size.")
@click.option(
    "--discrete",
    multiple=True,
    callback=_coordinates,
    metavar="SIZE:SMOOTHNESS",
    help="A discrete coordinate. Repeatable.",
)
@click.option(
    "--continuous", multiple=True, type=float, metavar="SMOOTHNESS", help="A continuous one. Repeatable."
)
@click.option("--tau1", default=0.0, show_default=True, help="The power of log m in the prior of m.")
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(
    n: int, discrete: list[tuple[int, float]], continuous: tuple[float, ...], tau1: float, style: str
) -> None:
    """Print the minimax rate for given smoothness, support sizes and n.

    Theorems 1 and 2 of Norets and Pelenis. A smoothness may be 0 or inf.
    """
    from mixexp.experiments.populations.rate import minimax_rate

    best = minimax_rate(n, discrete, continuous, tau1)
    if style == "json":
        click.echo(json.dumps(best._asdict()))
        return
    unsmoothed = [f"{j} ({discrete[j - 1][0]} levels)" for j in best.unsmoothed]
    click.echo(f"rate        {best.rate:<12.6g}(N_J / n)^exponent, with N_J the unsmoothed cells")
    click.echo(f"exponent    {best.exponent:.6g}")
    click.echo(f"unsmoothed  {', '.join(unsmoothed) or 'none'}")
    click.echo(f"log_power   {best.log_power:<12.6g}the mixture attains rate * (log n)^t for any larger t")
