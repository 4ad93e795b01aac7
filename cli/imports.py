"""`--import`, for the commands that read what a user's own classes made."""

import importlib
import sys
from pathlib import Path

import click

from mixexp.support.errors import MixexpError


def _import(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> None:
    for name in names:
        folder, module = (Path(name).parent, Path(name).stem) if name.endswith(".py") else (Path(), name)
        # Last, so that no file there stands in for a library.
        sys.path.append(str(folder.absolute()))
        try:
            importlib.import_module(module)
        except Exception as error:  # a user's module can fail in any way
            raise MixexpError(
                f"--import {name}: {type(error).__name__}: {error}. Give a .py file, or a module that is in this "
                "folder or on PYTHONPATH."
            ) from error


import_option = click.option(
    "--import",
    multiple=True,
    callback=_import,
    expose_value=False,
    metavar="MODULE",
    help="Run this module or .py file first, for your own classes in it; repeatable.",
)
