"""The entry and exit game of Pakes, Ostrovsky and Berry (2007), Example 1.

Arrays over states have axes (market size z, last growth g, firms n). VC is an incumbent's value of
staying and VE a newcomer's value of entering.
"""

import functools
import itertools
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.special import comb

from mixexp.columns import Ordered
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.listed import ListedTruth
from mixexp.options.base import Options
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError

NAMES = ("market_size", "firms", "exits", "entrants")
TOLERANCE = 1e-11
# Value iteration takes these shares of a full step in turn, until one of them converges.
STEP_SHARES = (1.0, 0.3, 0.05)

Chances = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]


class Growth(Options):
    """The chances that the market goes down, stays flat and goes up, after each of these three."""

    down: Chances = (0.75, 0.25, 0.0)
    flat: Chances = (0.25, 0.5, 0.25)
    up: Chances = (0.0, 0.25, 0.75)

    @model_validator(mode="after")
    def _chances_sum_to_one(self) -> Self:
        for name, chances in self:
            if abs(sum(chances) - 1) > 1e-9:
                raise ValueError(f"the three chances of '{name}' must sum to 1")
        return self


class EntryExit(Population):
    """The stationary distribution of market size, firms, and that period's exits and entrants."""

    draws: Annotated[int, Field(ge=1, le=10**12)] | None = None
    """Use the table of so many independent draws, as the paper does. By default the distribution is exact."""

    seed: NonNegativeInt = 0
    """Of those draws."""

    discount: Annotated[float, Field(gt=0, le=0.995)] = 0.9
    max_firms: Annotated[int, Field(ge=1, le=50)] = 20
    potential_entrants: Annotated[int, Field(ge=1, le=20)] = 3
    market_sizes: Annotated[int, Field(ge=1, le=200)] = 45

    profit_scale: PositiveFloat = 2.0
    size_ratio: Annotated[float, Field(gt=0, le=2)] = 1.05
    """Each firm earns profit_scale · size_ratio^(2(z - 1)) / (n + 1)²."""

    growth: Growth = Growth()

    sell_off_rate: PositiveFloat = 0.75
    """Of the exponential value that an incumbent gets by leaving."""

    fee_rate: PositiveFloat = 0.3
    """An entry fee is 1 / fee_rate plus a Gamma(2, fee_rate) draw."""

    def truth(self, n: int) -> Truth:
        return _truth(self)


class Equilibrium(NamedTuple):
    staying: Floats
    entering: Floats
    exit_chance: Floats
    entry_chance: Floats


def solve(game: EntryExit) -> Equilibrium:
    """Value iteration from zero, damped if it must be."""
    moves = _market_moves(game)
    for share in STEP_SHARES:
        values = np.zeros((2, game.market_sizes, 3, game.max_firms + 1))
        # Over this many steps a contraction shrinks the gap e⁵ times. If it does not even halve, damp more.
        window, gap_before = int(5 / (share * (1 - game.discount))), np.inf
        for iteration in itertools.count():
            step = _bellman(game, moves, _policies(game, values)) - values
            values += share * step
            gap = np.abs(step / (1 + values)).max()
            if gap <= TOLERANCE:
                return _policies(game, values)
            if iteration % window == 0:
                if not gap < gap_before / 2:
                    break
                gap_before = gap
    raise MixexpError(
        "The entry_exit game did not converge to an equilibrium, even with damping. "
        "Move its options nearer to their defaults."
    )


def _policies(game: EntryExit, values: Floats) -> Equilibrium:
    staying, entering = values
    excess = np.maximum(game.fee_rate * game.discount * entering - 1, 0)
    entry_chance = np.maximum(-np.expm1(-excess) - excess * np.exp(-excess), 0)
    entry_chance[..., -1] = 0
    return Equilibrium(staying, entering, np.exp(-game.sell_off_rate * staying), entry_chance)


def _bellman(game: EntryExit, moves: Floats, current: Equilibrium) -> Floats:
    firms, entrants = np.arange(game.max_firms + 1), game.potential_entrants
    demand = game.size_ratio ** (2.0 * np.arange(game.market_sizes))
    profit = game.profit_scale * demand[:, None, None] / (firms + 1) ** 2
    worth = profit + game.discount * (current.staying + current.exit_chance / game.sell_off_rate)
    expected = (moves @ worth.reshape(len(moves), -1)).reshape(worth.shape)

    def value(rivals: Integers, newcomers: int) -> Floats:
        """To a firm that will be in the market, beside the rivals who stay and the newcomers who enter."""
        after = np.minimum(1 + firms[:, None] + np.arange(newcomers + 1), game.max_firms)
        by_entries = _binomial(rivals, 1 - current.exit_chance, game.max_firms) @ expected[..., after]
        return np.asarray((by_entries * _binomial(newcomers, current.entry_chance, newcomers)).sum(axis=-1))

    return np.stack([value(np.maximum(firms - 1, 0), entrants), value(firms, entrants - 1)])


def _binomial(trials: Integers | int, chance: Floats, most: int) -> Floats:
    """The probabilities of 0..most successes, on a new last axis. Far faster than SciPy's general one."""
    successes = np.arange(most + 1)
    total = np.asarray(trials)[..., None]
    # exp(-1e4) is zero, and unlike with -inf, zero times it is still zero.
    with np.errstate(divide="ignore"):
        log_yes, log_no = np.maximum([np.log(chance), np.log1p(-chance)], -1e4)[..., None]
    logs = successes * log_yes + np.maximum(total - successes, 0) * log_no
    return np.asarray(comb(total, successes) * np.exp(logs))


def _market_moves(game: EntryExit) -> Floats:
    """The transition matrix of (z, g)."""
    sizes = game.market_sizes
    chances = np.array([game.growth.down, game.growth.flat, game.growth.up])
    z, g, growth = np.indices((sizes, 3, 3))
    next_z = np.clip(z + growth - 1, 0, sizes - 1)
    moves = np.zeros((sizes, 3, sizes, 3))
    np.add.at(moves, (z, g, next_z, next_z - z + 1), chances[g, growth])
    return moves.reshape(3 * sizes, 3 * sizes)


def stationary_table(game: EntryExit) -> Floats:
    """Probabilities with axes (market size, firms, exits, entrants)."""
    equilibrium = solve(game)
    firms, entrants = np.arange(game.max_firms + 1), game.potential_entrants
    flows = (
        _binomial(firms, equilibrium.exit_chance, game.max_firms)[..., None]
        * _binomial(entrants, equilibrium.entry_chance, entrants)[..., None, :]
    )
    states = _stationary(_transitions(game, flows)).reshape(flows.shape[:3])
    return np.asarray((states[..., None, None] * flows).sum(axis=1))


def _transitions(game: EntryExit, flows: Floats) -> sparse.csr_array:
    """From (z, g, n) to the next state: firms come and go, and then the market moves."""
    width = game.max_firms + 1
    z, g, firms, exits, entrants = possible = np.nonzero(flows)
    market = (3 * z + g) * width
    after = np.minimum(firms - exits + entrants, game.max_firms)
    size = flows[..., 0, 0].size
    turnover = sparse.csr_array((flows[possible], (market + firms, market + after)), shape=(size, size))
    moves = sparse.kron(sparse.csr_array(_market_moves(game)), sparse.eye_array(width), format="csr")
    return sparse.csr_array(turnover @ moves)


def _stationary(transitions: sparse.csr_array) -> Floats:
    """Exactly zero at the states that the chain leaves for good."""
    count, group = connected_components(transitions, connection="strong")
    source, destination = (group[states] for states in transitions.nonzero())
    closed = np.setdiff1d(np.arange(count), source[source != destination])
    if len(closed) != 1:
        raise MixexpError(
            "The entry_exit game has no single stationary distribution, since its long run depends on "
            "where it starts. Choose a `growth` that lets every market size be reached."
        )
    recurrent = group == closed[0]
    forward = transitions[recurrent][:, recurrent].T.tocsc()
    # Inverse iteration. It needs no state to be pinned, which fails if that state is very rare.
    shifted = (1 + 1e-10) * sparse.eye_array(recurrent.sum(), format="csc") - forward
    shares = np.ones(recurrent.sum())
    solver = splu(shifted)
    for _ in range(10):
        shares = np.abs(solver.solve(shares))
        shares /= shares.sum()
    result = np.zeros(len(group))
    result[recurrent] = shares
    return result


@functools.lru_cache(maxsize=16)
def _truth(game: EntryExit) -> ListedTruth:
    table = stationary_table(game)
    cells, weights = np.argwhere(table > 0), table[table > 0]
    if game.draws is not None:
        counts = np.random.default_rng(game.seed).multinomial(game.draws, weights / weights.sum())
        cells, weights = cells[counts > 0], counts[counts > 0].astype(float)
    values = cells + np.array([1, 0, 0, 0])
    columns = [
        Ordered(name=name, levels=tuple(range(column.min(), column.max() + 1)))
        for name, column in zip(NAMES, values.T, strict=True)
    ]
    return ListedTruth(columns, (values - values.min(axis=0)).astype(float), weights)
