import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from mixexp.experiments.populations.entry_exit import EntryExit
from mixexp.probability.conditionals import probabilities

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def words(text):
    """What a command prints, less the figures, which may differ from one processor to another."""
    return set(re.findall(r"[A-Za-z_]{3,}", text))


def test_the_tutorial_runs_and_halves_the_error_of_frequencies(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "MPLBACKEND": "agg"}, "text": True}
    for language, block in re.findall(r"```(console|python)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        for code, shown in COMMAND.findall(block) if language == "console" else [(block, "")]:
            program = "sh" if language == "console" else sys.executable
            result = subprocess.run([program, "-c", code], capture_output=True, **options)
            assert result.returncode == 0, result.stderr
            assert words(shown) <= words(result.stdout + result.stderr)
    assert (tmp_path / "entry.png").stat().st_size > 0

    entry = pd.read_csv(tmp_path / "entry.csv")
    rows = np.column_stack(
        [entry["market_size"] - 1, entry["firms"], entry["firms"] * np.nan, entry["entrants"]]
    )
    true = probabilities(EntryExit().truth(1000), rows, [3]).estimate
    markets = pd.read_csv(tmp_path / "markets.csv")
    ignoring_the_state = entry["entrants"].map(markets["entrants"].value_counts(normalize=True)).fillna(0)
    shares = markets.groupby(["market_size", "firms"])["entrants"].value_counts(normalize=True)
    frequencies = entry.join(shares, on=["market_size", "firms", "entrants"])["proportion"].fillna(0)
    ours, *plain = (
        (entry["n_obs"] * (guess - true).abs()).sum()
        for guess in (entry["estimate"], frequencies, ignoring_the_state)
    )
    assert ours < min(plain) / 2


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", TUTORIAL.with_name("python.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["mean_firms"]["estimate"].is_monotonic_increasing
    assert names["scores"]["estimator"].tolist() == ["kernel", "logit degree=1"]
