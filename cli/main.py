"""The `mixexp` command. Commands import the library inside their bodies, so that `--help` is instant."""

import atexit
import gc
import importlib
import logging
import signal
import sys

import click

from mixexp.support.errors import MixexpError

COMMANDS = (
    "run",
    "summarize",
    "status",
    "init",
    "simulate",
    "fit",
    "predict",
    "estimate",
    "sample",
    "diagnose",
    "compare",
    "rate",
)
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class Commands(click.Group):
    """Finds `mixexp NAME` as `command` in `mixexp.cli.NAME`, and turns errors into exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"mixexp.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> None:
        # Leaving by an exception lets a run stop its workers and bring its tables up to date.
        caught = [number for number in STOP_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
        for number in caught:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
        try:
            super().invoke(ctx)
        except MixexpError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_status)
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        finally:
            for number in caught:
                signal.signal(number, signal.SIG_DFL)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mixexp")
def main() -> None:
    """Monte Carlo experiments with Bayesian estimators of discrete and mixed distributions."""
    atexit.register(gc.freeze)  # or Python searches every imported library for garbage as it leaves
    logger = logging.getLogger("mixexp")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
