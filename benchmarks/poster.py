"""The poster's question, as a table and a figure: error beside time on both of its designs.

Usage, after `mixexp run` on configs/polynomial.yaml and configs/two_regimes.yaml:
python benchmarks/poster.py results/polynomial results/two_regimes FIGURE.png
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from mixexp.support.figures import drawing

MARKERS = {"polynomial": "o", "spline": "s", "experts": "^", "kernel": "D"}


def means(folder: Path) -> pd.DataFrame:
    fits = pd.read_csv(folder / "errors.csv").merge(pd.read_csv(folder / "diagnostics.csv"))
    grouped = fits[fits["estimator"].isin(MARKERS)].groupby(["population", "estimator", "n"])
    # A worker's first fit of a kind includes imports.
    return grouped.agg(mae=("mae", "mean"), se=("mae", "sem"), seconds=("seconds", "median"))


if __name__ == "__main__":
    *folders, path = map(Path, sys.argv[1:])
    table = pd.concat(map(means, folders))
    print(table.round(3).to_string())
    with drawing(path, 9, 3.8) as figure:
        for panel, (design, own) in zip(
            figure.subplots(1, len(folders)), table.groupby("population"), strict=True
        ):
            for name, marker in MARKERS.items():
                line = own.loc[design, name]
                panel.loglog(line["seconds"], line["mae"], marker=marker, label=name)
            sizes = ", ".join(f"{n:,}" for n in line.index)
            panel.set(
                title=f"{design}, n = {sizes}", xlabel="CPU-seconds a fit", ylabel="mean absolute error"
            )
            panel.set_yticks([tick for tick in (0.02, 0.03, 0.05, 0.1, 0.2) if tick > 0.8 * own["mae"].min()])
            for axis in (panel.xaxis, panel.yaxis):
                axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
        panel.legend(frameon=False)
