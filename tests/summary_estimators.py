"""Instant estimators with the options that summaries look for, and a run of them."""

from typing import Literal

import numpy as np
import yaml

import mixexp
from mixexp.experiments.populations.listed import ListedTruth
from mixexp.support.errors import MixexpError

SHRUNK = "summary_estimators:Shrunk"


class Shrunk(mixexp.Estimator):
    """Frequencies of one column, with m · a / gamma added to each. It fails on one sample in `fails`."""

    m: int | Literal["variable"] = 1
    a: float = 1
    gamma: float = 1
    fails: int = 0

    def estimate(self, data, seed):
        if self.fails and data.counts[0] % self.fails == 0:
            raise ValueError("<script>an unlucky sample</script>")
        m = 1 + np.random.default_rng(seed).poisson(4, size=(2, 300)).astype(np.int32)
        return mixexp.Estimate(trace={"m": mixexp.Variable(m, ("chain", "iteration"))})

    def m_prior(self, m):
        return 0.5**m

    def density(self, data, estimate):
        codes = data.columns[0].codes()
        counts = np.bincount(data.rows[:, 0].astype(int), data.counts, len(codes))
        extra = (3 if self.m == "variable" else self.m) * self.a / self.gamma
        return ListedTruth(data.columns, codes[:, None], counts + extra)


def run_of(folder, estimators, batch=None, **config):
    """The folder of a finished run, whether or not some of its fits failed."""
    population = {"kind": "latent_mixture", "columns": {"k": {"levels": 4}}, "components": [{"sd": 0.3}]}
    defaults = {"seed": 1, "replicates": 12, "sample_sizes": [60], "population": population | {"label": "p"}}
    folder.mkdir(exist_ok=True)
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(defaults | config | {"estimators": estimators}))
    try:
        mixexp.run(path, output=folder / folder.name, workers=1, batch=batch)
    except MixexpError as error:
        if error.exit_status != 1:
            raise
    return folder / folder.name
