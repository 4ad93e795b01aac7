import click


@click.command("status")
@click.argument("run", required=False, type=click.Path())
def command(run: str | None) -> None:
    """Show how many fits are done, failed and left.

    RUN is a run's folder; by default the one last changed under results/.
    """
    from mixexp.experiments.storage.status import status

    click.echo(status(run))
