"""A command loads no heavy library that it does not need."""

import pytest
from own_tables import market_fit
from runs import finish, start, write_config

import mixexp

SLOW = {"matplotlib", "jinja2", "arviz_stats", "distributed", "scipy.stats", "scipy.optimize"}


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        ("--help", {"numpy", "pydantic"}),
        ("status results/toy", {"scipy", "pandas", "h5py"}),
        ("run toy.yaml", {"pandas", "h5py"}),
        ("predict f.h5 --target exits --given firms", {"mixexp.experiments"}),
    ],
)
def test_imports(arguments, unneeded, tmp_path):
    if arguments.startswith("predict"):
        market_fit().save(tmp_path / "f.h5")
    elif arguments != "--help":
        config = write_config(tmp_path, estimators="frequency", population="entry_exit", replicates=1)
        mixexp.run(config, output=tmp_path / "results/toy", workers=1)
    status, output = finish(start(*arguments.split(), cwd=tmp_path, env={"PYTHONVERBOSE": "1"}))
    loaded = {line.split("'")[1] for line in output.splitlines() if line.startswith("import '")}
    assert status == 0 and "click" in loaded and not loaded & (SLOW | unneeded)
