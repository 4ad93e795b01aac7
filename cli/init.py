from importlib.resources import files
from pathlib import Path

import click

from mixexp.support.errors import MixexpError, suggest
from mixexp.support.files import write_whole


@click.command("init")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Write one of the shipped configs here, or list them.

    The file is NAME.yaml. One that you have changed is never overwritten.
    """
    configs = {
        file.name.removesuffix(".yaml"): file.read_bytes()
        for file in sorted(files("mixexp.configs").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".yaml")
    }
    if name is None:
        for shipped, text in configs.items():
            heading = text.decode().partition("\n")[0].lstrip("# ")
            click.echo(f"{shipped:<{max(map(len, configs))}}  {heading}")
        return
    name = name.removesuffix(".yaml")
    if name not in configs:
        raise MixexpError(f"There is no shipped config '{name}'. {suggest(name, configs)}")
    path = Path(f"{name}.yaml")
    if path.exists() and not (path.is_file() and path.read_bytes() == configs[name]):
        raise MixexpError(f"{path} is already here, and differs. Rename it or use another folder.")
    write_whole(path, configs[name])
    click.echo(f"Wrote {path}. Run it with: mixexp run {path}", err=True)
