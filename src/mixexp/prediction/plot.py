"""The figure of `predict --plot`: its answers along one column, as a line for each value of the others."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

import pandas as pd
from matplotlib.ticker import MaxNLocator

from mixexp.columns import Column, Unordered, atoms_of, is_discrete
from mixexp.prediction.request import Request
from mixexp.support.errors import MixexpError
from mixexp.support.figures import drawing, format_of
from mixexp.tables.encoding import encode
from mixexp.tables.raw_column import RawColumn, brief, match_name, spell

MAX_LINES = 10
MAX_ROWS = 100_000
# Up to so many discrete values are drawn as points with bars.
FEW_POINTS = 12


def plotted(
    frames: Iterable[pd.DataFrame], columns: Sequence[Column], request: Request, path: Path
) -> Iterator[pd.DataFrame]:
    """The same frames, once they have been drawn."""
    format_of(path)
    kept: list[pd.DataFrame] = []
    for frame in frames:
        kept.append(frame)
        if sum(map(len, kept)) > MAX_ROWS:
            raise MixexpError(
                f"A plot takes at most {MAX_ROWS:,} answers. Give the states that you want as rows."
            )
    _draw(pd.concat(kept, ignore_index=True), columns, request, path)
    yield from kept


def _draw(table: pd.DataFrame, columns: Sequence[Column], request: Request, path: Path) -> None:
    targets = request.targets or list(range(len(columns)))
    asked = request.given if request.is_summary else targets + request.given
    ours = ["estimate", "lower", "upper", "n_obs", *["quantile"] * bool(request.quantiles)]
    names = {j: f"{columns[j].name}_query" if columns[j].name in ours else columns[j].name for j in asked}
    headers = {j: header for j in asked if (header := match_name(names[j], table.columns))}
    table = table.rename(columns=str).dropna(subset=["estimate", *headers.values()])
    varying = {j: count for j, header in headers.items() if (count := table[header].nunique()) > 1}
    along = max(varying, key=lambda j: (varying[j], j in targets), default=None)
    keys = [headers[j] for j in varying if j != along] + ["quantile"] * (len(request.quantiles) > 1)
    lines = list(table.groupby(keys, sort=False)) if keys else [((), table)]
    if along is None:
        raise MixexpError(
            "A plot needs answers at several values of a column. Give them as rows, or use --given."
        )
    if len(lines) > MAX_LINES:
        raise MixexpError(
            f"A plot needs answers along one column, in at most {MAX_LINES} states of the others, and there are "
            f"{len(lines):,}. Give the states that you want as rows."
        )
    column, header = columns[along], headers[along]
    is_pointwise = isinstance(column, Unordered) or (is_discrete(column) and varying[along] <= FEW_POINTS)
    is_density = not (request.is_summary or request.cdf or all(is_discrete(columns[j]) for j in targets))
    raw = RawColumn(table, header)
    has_labels = isinstance(column, Unordered) or bool(raw.is_word.any())
    places = pd.Series(raw.spread(encode(column, raw)[0] if has_labels else raw.numbers), index=table.index)
    with drawing(path, 6.4, 3.8) as figure:
        panel = figure.add_subplot()
        for index, ((state, line), style) in enumerate(zip(lines, cycle(["-", "--", ":", "-."]))):
            x = places.loc[line.index].sort_values()
            line = line.loc[x.index]
            label = ", ".join(f"{key} = {brief(value)}" for key, value in zip(keys, state, strict=True))
            y, lower, upper = (pd.to_numeric(line[name], errors="coerce") for name in ours[:3])
            if y.isna().any():
                raise MixexpError("The quantiles are labels, which cannot be drawn. Plot the CDF instead.")
            # A point mass is a probability, so it is not joined to the density around it.
            apart = x.isin(atoms_of(column) if is_density and along in targets else []) | is_pointwise
            colour, shift = f"C{index}", is_pointwise * 0.3 * (index - (len(lines) - 1) / 2) / len(lines)
            panel.plot(x[~apart], y[~apart], style, color=colour, label=None if is_pointwise else label)
            panel.fill_between(x[~apart], lower[~apart], upper[~apart], color=colour, alpha=0.2, linewidth=0)
            panel.plot(
                x[apart] + shift,
                y[apart],
                "o",
                color=colour,
                markersize=4,
                label=label if is_pointwise else None,
            )
            panel.vlines(x[apart] + shift, lower[apart], upper[apart], color=colour)
        if has_labels:
            ticks = places.drop_duplicates()
            panel.set_xticks(ticks, [spell(value) for value in table[header].loc[ticks.index]])
        elif (places % 1 == 0).all():
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        fixed = [f"{name} = {brief(table[name].iloc[0])}" for j, name in headers.items() if j not in varying]
        panel.set(xlabel=column.name, ylabel=_quantity(columns, request, is_density), title=", ".join(fixed))
        if keys:
            panel.legend()


def _quantity(columns: Sequence[Column], request: Request, is_density: bool) -> str:
    if not request.is_summary:
        return "cumulative probability" if request.cdf else "density" if is_density else "probability"
    name = columns[request.targets[0]].name
    if len(request.quantiles) == 1:
        return f"{request.quantiles[0]:g} quantile of {name}"
    return f"{'mean' if request.mean else 'quantiles'} of {name}"
