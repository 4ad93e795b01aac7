"""`--import`, for the commands that read what a user's own classes made."""

import importlib
import sys
from importlib.util import find_spec
from pathlib import Path

import click

from mixexp.support.errors import MixexpError


def _import_all(context: click.Context, option: click.Parameter, names: tuple[str, ...]) -> None:
    for name in names:
        try:
            _import(name)
        except Exception as error:  # a user's module can fail in any way
            raise MixexpError(
                f"--import {name}: {type(error).__name__}: {error}. Give a .py file, or a module that is in this "
                "folder or on PYTHONPATH."
            ) from error


def _import(name: str) -> None:
    importlib.import_module("pandas")  # first, for the reason below
    folder, before = Path.cwd(), list(sys.path)
    if name.endswith(".py"):
        folder, name = Path(name).resolve(strict=True).parent, Path(name).stem
        while (folder / "__init__.py").is_file():
            folder, name = folder.parent, f"{folder.name}.{name}"
        sys.path.append(str(folder))
    elif find_spec(name.partition(".")[0]) is None:
        sys.path.append(str(folder))
    try:
        importlib.import_module(name)
    finally:
        # Or other files there would be run in place of libraries' optional imports.
        sys.path[:] = [entry for entry in sys.path if entry in before or entry != str(folder)]


import_option = click.option(
    "--import",
    multiple=True,
    callback=_import_all,
    expose_value=False,
    metavar="MODULE",
    help="Run this module or .py file first, for your own classes in it; repeatable.",
)
