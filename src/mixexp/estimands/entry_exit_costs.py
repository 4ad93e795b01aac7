"""The second stage of Pakes, Ostrovsky and Berry (2007): the game's two costs, by the method of moments.

In each state, w is its share, px an incumbent's chance of exit and pe a newcomer's chance of entry. VC and VE are
the values of staying and of entering, λ is the rate of the sell-off value and a that of the entry fee.
"""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator
from scipy import sparse
from scipy.linalg import solve_banded
from scipy.optimize import brentq

from mixexp.columns import Column, bins_of, is_discrete, is_whole, numbers_of
from mixexp.data import Data
from mixexp.density import Density, grid_rows
from mixexp.entry_game import FIRST_VALUES, NAMES, Rivals, Rules, fee_cdf, market_moves, profits, rivals
from mixexp.estimands.asked import codes_of
from mixexp.estimands.base import Estimand, Values
from mixexp.estimands.subject import Subject
from mixexp.options.base import Kind
from mixexp.support.arrays import Floats, blocks
from mixexp.support.errors import MixexpError, suggest
from mixexp.tables.raw_column import match_name, plain

logger = logging.getLogger(__name__)

COSTS = ("sell_off_rate", "fee_rate")
SIZES_EXPECTED = 0.9
RATES = (1e-6, 1e6)


class EntryExitCosts(Rules, Estimand):
    columns: dict[str, str] = Field(default={})
    """A table's own names for the game's columns."""

    @field_validator("columns")
    @classmethod
    def _names_the_games_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        if unknown := [name for name in columns if name not in NAMES]:
            raise ValueError(f"the game has no column '{unknown[0]}'. {suggest(unknown[0], NAMES)}")
        return columns

    def for_population(self, population: Kind) -> Self:
        if not isinstance(population, Rules):
            return self
        unset = Rules.model_fields.keys() - self.model_fields_set
        return self.model_copy(update={name: getattr(population, name) for name in unset})

    def values(self, density: Density, data: Data) -> Values:
        return {name: values[1:] for name, values in self.answers(Subject(density, data)).items()}

    def answers(self, subject: Subject) -> Values:
        moments, stage = self._moments(subject.density, subject.data), SecondStage(self)
        draws = np.array([stage.costs(*each) for each in moments])
        estimate = stage.costs(*moments.mean(axis=0)) if len(draws) > 1 else draws[0]
        # The costs are not linear in the first stage, so a draw's own noise biases it. The estimate has none of that.
        return dict(zip(COSTS, np.vstack([estimate, draws * (estimate / draws.mean(axis=0))]).T, strict=True))

    def _moments(self, density: Density, data: Data) -> Floats:
        """Each state's probability, and that times its mean exits and entrants: shape (draws, 3, z, g, n).

        Cells with more exits than firms are left out, as the game rules them out.
        """
        sizes = (self.market_sizes, 3, self.max_firms + 1, self.max_firms + 1, self.potential_entrants + 1)
        places = _places(data.columns, self.columns)
        axes: list[Floats | None] = [None] * len(data.columns)
        ranks = list(axes)
        for j, first, size in zip(places, FIRST_VALUES, sizes, strict=True):
            codes = _codes(data, j, first + np.arange(size, dtype=float))
            axes[j], ranks[j] = codes[~np.isnan(codes)], np.flatnonzero(~np.isnan(codes)).astype(float)
        largest = numbers_of(data.columns[places[0]], data.tally(places[0])[0]).max()
        if "market_sizes" not in self.model_fields_set and largest < SIZES_EXPECTED * self.market_sizes:
            logger.warning(
                "entry_exit_costs assumes the default game, with %d market sizes, but the data reach only %d. "
                "Give it your game's rules.",
                *(self.market_sizes, largest),
            )
        cells = grid_rows(ranks)[:, places].astype(np.int64)
        is_possible = cells[:, 3] <= cells[:, 2]
        rows, cells = grid_rows(axes)[is_possible], cells[is_possible]
        states, count = np.ravel_multi_index(tuple(cells.T[:3]), sizes[:3]), math.prod(sizes[:3])
        terms = sparse.csr_array(
            (
                np.column_stack([np.ones(len(cells)), cells[:, 3:]]).ravel(),
                (states[:, None] + count * np.arange(3)).ravel(),
                3 * np.arange(len(cells) + 1),
            ),
            shape=(len(cells), 3 * count),
        )
        moments = sum(
            np.exp(density.log_prob(rows[part])) @ terms[part] for part in blocks(len(rows), density.draws)
        )
        return np.reshape(moments, (density.draws, 3, *sizes[:3]))


def _places(columns: tuple[Column, ...], own_names: Mapping[str, str]) -> list[int]:
    known, places = [column.name for column in columns], []
    for name in NAMES:
        if (found := match_name(wanted := own_names.get(name, name), known)) is None:
            raise MixexpError(
                f"entry_exit_costs needs the columns {', '.join(NAMES)}, and there is no '{wanted}'. Name a table's "
                f"own, as in columns: {{{name}: NAME}}. The population entry_exit needs `with_growth: true`."
            )
        if known.index(found) in places:
            raise MixexpError(
                f"'{found}' stands for two of the game's columns. Give each its own in `columns`."
            )
        places.append(known.index(found))
    return places


def _codes(data: Data, j: int, values: Floats) -> Floats:
    """Of the values that the rules allow, NaN where the column cannot take one."""
    column = data.columns[j]
    if bins_of(column) or not (is_discrete(column) or is_whole(column)):
        raise MixexpError(f"entry_exit_costs needs whole numbers in '{column.name}'. Fit it as ordered.")
    codes = codes_of(column, values)
    if len(outside := np.setdiff1d(data.tally(j)[0], codes)):
        raise MixexpError(
            f"The data have {column.name} = {plain(numbers_of(column, outside)[-1])}, and the game allows "
            f"{plain(values[0])} to {plain(values[-1])}. Recode the column, or give entry_exit_costs the game's "
            "`market_sizes`, `max_firms` and `potential_entrants`."
        )
    return codes


class Perceived(NamedTuple):
    """A transition matrix as a firm sees it: first the number of firms changes, and then the market moves."""

    turnover: Floats
    """Shape (markets, n, next n), where a market is a pair (z, g)."""
    moves: Floats

    def __matmul__(self, values: Floats) -> Floats:
        """Of shape (markets, n, terms)."""
        return np.asarray(self.turnover @ np.tensordot(self.moves, values, 1))


class SecondStage:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.moves = rules, market_moves(rules)
        self.firms = np.arange(rules.max_firms + 1)
        self.profit = profits(rules).repeat(3, axis=1).reshape(len(self.moves), -1)
        # A market moves to a near one, so the matrix of all states is banded.
        self.sources, destinations = np.nonzero(self.moves)
        self.chances = self.moves[self.sources, destinations, None, None]
        rows = len(self.firms) * self.sources[:, None, None] + self.firms[:, None]
        columns = len(self.firms) * destinations[:, None, None] + self.firms
        self.bands = int((rows - columns).max()), int((columns - rows).max())
        self.places = np.ravel((self.bands[1] + rows - columns) * self.profit.size + columns)

    def costs(self, w: Floats, exits: Floats, entrants: Floats) -> tuple[float, float]:
        """λ and a, or NaN where a moment has no solution."""
        rules, beta = self.rules, self.rules.discount
        w, exits, entrants = (each.reshape(self.profit.shape) for each in (w, exits, entrants))
        incumbents, openings = w * self.firms, w * (self.firms < rules.max_firms)
        px = _rates(exits * (self.firms > 0), incumbents)
        pe = _rates(entrants * (self.firms < rules.max_firms), rules.potential_entrants * openings)
        pe[:, -1] = 0
        if np.isnan(px + pe).any():
            return np.nan, np.nan
        staying, entering = (Perceived(self._turnover(each), self.moves) for each in rivals(rules, px, pe))
        # Each value has two terms: one that stands alone, and one that is divided by λ.
        flow = np.stack([self.profit, beta * px], axis=-1)
        vc = self._discounted(staying, flow)
        ve = entering @ (flow + beta * vc)
        sell_off_rate = _root(lambda rate: np.vdot(incumbents, np.exp(-vc @ [rate, 1]) - px))
        worth = beta * ve @ [1, 1 / sell_off_rate]
        return sell_off_rate, _root(lambda rate: np.vdot(openings, fee_cdf(rate * worth) - pe))

    def _turnover(self, others: Rivals) -> Floats:
        turnover, full = np.zeros(others.staying.shape), len(self.firms) - 1
        for newcomers in range(others.after.shape[1]):
            chances, room = (
                others.staying * others.entering[..., newcomers, None],
                max(full - 1 - newcomers, 0),
            )
            turnover[..., full - room : full] += chances[..., :room]
            turnover[..., full] += chances[..., room:].sum(axis=-1)
        return turnover

    def _discounted(self, matrix: Perceived, flow: Floats) -> Floats:
        """(I - β M)⁻¹ M flow."""
        banded = np.zeros((sum(self.bands) + 1, self.profit.size))
        banded.ravel()[self.places] = (
            -self.rules.discount * self.chances * matrix.turnover[self.sources]
        ).ravel()
        banded[self.bands[1]] += 1
        solved = solve_banded(self.bands, banded, (matrix @ flow).reshape(-1, 2), check_finite=False)
        return np.asarray(solved.reshape(flow.shape))


def _rates(events: Floats, trials: Floats) -> Floats:
    """Where a state has no trials, the pooled rate."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(trials > 0, events / trials, events.sum() / trials.sum()).clip(0, 1)


def _root(moment: Callable[[float], np.floating[Any]]) -> float:
    if not moment(RATES[0]) * moment(RATES[1]) < 0:
        return np.nan
    low, high = map(math.log, RATES)
    return math.exp(brentq(lambda log_rate: moment(math.exp(log_rate)), low, high, xtol=1e-11))
