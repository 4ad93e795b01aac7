"""An estimator, and the fit that it gives.

Workers of an experiment import this module too, so what needs pandas is imported where it is used.
"""

from __future__ import annotations

import logging
import secrets
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import field_validator

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.density import Conditional, Density
from mixexp.design import Design
from mixexp.diagnostics.verdict import verdict_on_chains
from mixexp.estimate import Estimate
from mixexp.options.base import Kind, Texts, find_class, kind_of, require_imported
from mixexp.options.validation import build
from mixexp.probability.constraints import Constraint, checked_constraints, constrain, split
from mixexp.registry import ESTIMATORS
from mixexp.sandwich import MOST_DRAWS, Sandwich
from mixexp.support.arrays import evenly
from mixexp.support.cores import one_blas_thread
from mixexp.support.errors import MixexpError
from mixexp.support.files import write_whole
from mixexp.support.progress import showing_progress
from mixexp.support.seeds import global_seed

if TYPE_CHECKING:
    import pandas as pd

    from mixexp.diagnostics.report import Diagnosis
    from mixexp.estimands.table import Asked
    from mixexp.prediction.request import Names
    from mixexp.tables.missing_codes import Missing
    from mixexp.tables.read import Table

logger = logging.getLogger(__name__)

MAX_STORED_BYTES = 2e9


class Estimator(Kind):
    """Frozen options with a way to estimate. Subclasses write `estimate` and `density`.

    Options are the annotated fields of the class. A density is always rebuilt from the stored arrays, so a
    saved fit predicts exactly as it did in memory.

    Parameters
    ----------
    constraints : sequence of str, optional
        Such as `exits <= firms`. Cells that break one get no probability, and each draw is renormalised.

    Examples
    --------
    >>> class Uniform(mixexp.Density):
    ...     def __init__(self, columns):
    ...         self.columns = columns
    ...
    ...     def log_prob(self, rows):
    ...         return -(~np.isnan(rows) @ np.log([column.size for column in self.columns]))[None]
    >>> class Guess(mixexp.Estimator):
    ...     def estimate(self, data, seed):
    ...         return mixexp.Estimate()
    ...
    ...     def density(self, data, estimate):
    ...         return Uniform(data.columns)
    >>> Guess().fit(pd.DataFrame({"y": [0, 1, 1]})).predict(target="y")["estimate"].tolist()
    [0.5, 0.5]
    """

    constraints: Texts = ()

    fit_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults that differ when a user fits their own table rather than runs an experiment."""

    takes_weights: ClassVar[bool] = False
    """Whether it reads `data.weights`. If not, it is given rows chosen in proportion to them."""

    @field_validator("constraints")
    @classmethod
    def _constraints_are_comparisons(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(" ".join(split(text)) for text in texts)

    @property
    def kind(self) -> str:
        """Its name in a config: a built-in one, or `package.module:Name`."""
        return kind_of(self, ESTIMATORS)

    @abstractmethod
    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate:
        """The arrays learnt from `data`. Take all randomness from `seed`."""

    @abstractmethod
    def density(self, data: Data, estimate: Estimate) -> Density:
        """The distribution that these arrays stand for."""

    def check(self, columns: Sequence[Column]) -> None:
        """Raise a MixexpError, before any work starts, if these columns cannot be fitted."""

    def takes_numeric(self, name: str) -> bool:
        """Whether this column may be `Numeric`. If not, it is inferred as one of the kinds that users declare."""
        return False

    def stored_bytes(self, columns: Sequence[Column]) -> int:
        """About how large an estimate is, so that one too large for memory is refused in advance."""
        return 0

    def conditional(self, columns: Sequence[Column]) -> Conditional | None:
        """The one conditional that it would fit to these columns. None for their joint distribution."""
        return None

    def aimed_at(self, conditional: Conditional, *, only_if_needed: bool = False) -> Self:
        """Set to fit this conditional alone, as far as it can and its own options leave that open."""
        return self

    def fit(
        self,
        table: Table,
        columns: Sequence[str] | None = None,
        *,
        count: str | None = None,
        missing: Missing = None,
        cluster: str | bool | None = None,
        weights: str | None = None,
        seed: int | None = None,
    ) -> Fit:
        """Fit a table, and log how its columns were understood and whether the fit is sound.

        Parameters
        ----------
        table : DataFrame or path
        columns : sequence of str, optional
            Each as `NAME[:KIND[:RANGE]]`. By default all are used, and their kinds inferred.
        count : str, optional
            A column of row frequencies.
        missing : sequence or mapping, optional
            Codes that stand for a missing value: `[-99, "refused"]` in all columns, or by column as
            `{"income": [999999]}`. An empty list says that a column has none.
        cluster : str or False, optional
            A column that names the units whose rows depend on each other. By default a panel's identifier.
            False takes all rows as independent.
        weights : str, optional
            A column of survey weights, in any units.
        seed : int, optional
            By default one is picked, and kept in the fit.

        Returns
        -------
        Fit

        Examples
        --------
        >>> table = pd.DataFrame({"firms": [0, 1, 2], "markets": [10, 25, 5]})
        >>> mixexp.Kernel().fit(table, ["firms:ordered:0..3"], count="markets", seed=1)
        <Fit of kernel to 40 rows of firms; seed 1>
        """
        from mixexp.tables.read import as_frame
        from mixexp.tables.to_data import announce, to_data

        estimator = self.for_own_data()
        data = as_taken(to_data(as_frame(table), columns, count, missing, cluster, weights), [estimator])
        announce(data)
        with showing_progress():
            fit = Fit.compute(estimator, data, settle_seed(seed))
        diagnosis = fit.diagnose()
        logger.log(logging.INFO if diagnosis.is_sound else logging.WARNING, "%s", diagnosis.verdict)
        return fit

    def for_own_data(self) -> Self:
        """With `fit_defaults` for the options that the user left unset."""
        return self.with_defaults(self.fit_defaults)

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """With these values for the options that are unset or None."""
        chosen = {name: getattr(self, name) for name in self.model_fields_set}
        unset = {name: value for name, value in defaults.items() if chosen.get(name) is None}
        return build(type(self), chosen | unset, self.kind)


def as_taken(data: Data, estimators: Collection[Estimator]) -> Data:
    """With kinds of columns that all of these estimators, and their constraints, can take."""
    from mixexp.tables.narrowing import narrowed

    constrained = {word for estimator in estimators for text in estimator.constraints for word in split(text)}
    return narrowed(
        data, lambda name: name not in constrained and all(e.takes_numeric(name) for e in estimators)
    )


def _as_seen(estimator: Estimator, data: Data, seed: int) -> Data:
    """A stored fit makes the same choice of rows again, so that uses only a bit generator's stable stream."""
    if estimator.takes_weights or not data.is_weighted:
        return data
    return data.self_weighting(np.random.PCG64(seed).random_raw() / 2**64)


def refuse_in_advance(estimator: Estimator, columns: Sequence[Column]) -> None:
    """Every check that needs no rows."""
    estimator.check(columns)
    for text in estimator.constraints:
        Constraint(text, columns)
    if (size := estimator.stored_bytes(columns)) > MAX_STORED_BYTES:
        raise MixexpError(
            f"One fit would hold {size / 1e9:,.1f} GB, and the limit is {MAX_STORED_BYTES / 1e9:g} GB. "
            "Lower `keep`, `m`, `chains` or `iterations`."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """An estimator fitted to a sample. `Estimator.fit` and `load` give one.

    Attributes
    ----------
    estimator : Estimator
    data : Data
        The sample. Its `columns` are the table's columns as they were understood.
    seed : int
    estimate : Estimate
    density : Density

    Examples
    --------
    >>> fit = mixexp.Frequency().fit(pd.DataFrame({"y": ["no", "yes", "yes"]}), seed=1)
    >>> fit.data.columns[0].levels
    ('no', 'yes')
    """

    estimator: Estimator
    data: Data
    seed: int
    estimate: Estimate
    sandwich: Sandwich | None = None

    @classmethod
    def compute(cls, estimator: Estimator, data: Data, seed: int, *, widen: bool = True) -> Fit:
        """Fit with exactly these options. Experiments and users' own tables both come through here.

        Unless it is to `widen` them, its intervals take no account of clusters and weights.
        """
        refuse_in_advance(estimator, data.columns)
        checked_constraints(estimator.constraints, data)
        with one_blas_thread(), global_seed(seed):
            estimate = estimator.estimate(_as_seen(estimator, data, seed), np.random.SeedSequence(seed))
            fit = cls(estimator, data, seed, estimate)
            return replace(fit, sandwich=fit._sandwich(data.design)) if widen and data.design else fit

    def _sandwich(self, design: Design) -> Sandwich | None:
        density = self.density
        if density.draws == 1 or not (stretches := density.stretches()):
            return None
        known = density.thinned(MOST_DRAWS)
        return Sandwich.compute(
            lambda rows: known.log_likelihood(self.data.rows[rows]),
            design,
            evenly(density.draws, MOST_DRAWS),
            stretches,
            rounding=design.is_weighted and not self.estimator.takes_weights,
        )

    def __repr__(self) -> str:
        names = ", ".join(column.name for column in self.data.columns)
        return f"<Fit of {self.estimator.kind} to {self.data.n:,} rows of {names}; seed {self.seed}>"

    @cached_property
    def density(self) -> Density:
        """The estimated distribution, within the estimator's constraints."""
        with one_blas_thread():
            density = self.estimator.density(_as_seen(self.estimator, self.data, self.seed), self.estimate)
            density = constrain(density, self.data, self.estimator.constraints)
        if self.sandwich:
            density.sandwich = self.sandwich
        return density

    def predict(
        self,
        rows: Table | None = None,
        *,
        target: Names = None,
        given: Names = None,
        mean: bool = False,
        quantiles: float | Sequence[float] = (),
        interval: float = 0.9,
        all_states: bool = False,
        draws: bool = False,
        cdf: bool = False,
        plot: str | PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """Probabilities, densities, means or quantiles, with credible intervals.

        Parameters
        ----------
        rows : DataFrame or path, optional
            The queries. By default the states in the data.
        target : str or sequence of str, optional
            The columns whose distribution is wanted. Without any, each row's joint probability or density.
        given : str or sequence of str, optional
            The columns to condition on.
        mean : bool, default False
            Give the target's mean, not its distribution.
        quantiles : float or sequence of float, optional
            Give these quantiles of the target.
        interval : float, default 0.9
            The probability of the equal-tailed interval.
        all_states : bool, default False
            Without `rows`, list every combination of the given columns, seen or not.
        draws : bool, default False
            Add the value under each posterior draw.
        cdf : bool, default False
            Give the probability that the target is at most each value.
        plot : path, optional
            Also draw the answers with their intervals, as PNG, PDF or SVG.

        Returns
        -------
        DataFrame
            The columns of each query, then `estimate`, `lower` and `upper`. Without `rows`, `n_obs` counts
            the data rows in each state. A frame of `rows` keeps its index.

        Examples
        --------
        >>> fit = mixexp.Frequency().fit(pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 1, 1]}))
        >>> fit.predict(target="y", given="x", mean=True)[["x", "estimate", "n_obs"]]
           x  estimate  n_obs
        0  0       0.5      2
        1  1       1.0      2
        """
        from mixexp.prediction.predict import predict
        from mixexp.prediction.request import Request
        from mixexp.tables.read import as_frame

        request = Request.ask(self.density, target, given, mean, quantiles, interval, draws, cdf)
        warn_if_unreliable(self)
        frame = None if rows is None else as_frame(rows)
        table = _stacked(
            predict(self.density, self.data, request, frame, all_states, None if plot is None else Path(plot))
        )
        return table.reset_index(drop=True) if frame is not rows or rows is None else table

    def sample(
        self, n: int = 1, *, given: Table | Mapping[str, Any] | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Draw rows from the posterior predictive distribution.

        Parameters
        ----------
        n : int, default 1
            How many rows to draw; with a table as `given`, for each of its rows.
        given : mapping, DataFrame or path, optional
            Values to hold fixed, by column.
        seed : int, optional

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> fit = mixexp.Frequency().fit(pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 1, 1]}))
        >>> fit.sample(3, given={"x": 1}, seed=1)["y"].tolist()
        [1, 1, 1]
        """
        from mixexp.prediction.sample import sample
        from mixexp.tables.read import as_frame

        warn_if_unreliable(self)
        fixed = given if given is None or isinstance(given, Mapping) else as_frame(given)
        return _stacked(sample(self.density, self.data, n, fixed, settle_seed(seed))).reset_index(drop=True)

    def evaluate(self, *estimands: Asked, interval: float = 0.9, draws: bool = False) -> pd.DataFrame:
        """Means, quantiles, probabilities, effects or your own estimands, with credible intervals.

        Parameters
        ----------
        *estimands : mapping, str or Estimand
            Each as in a config, such as `{"kind": "mean", "target": "wage", "change": {"union": [0, 1]}}`.
        interval : float, default 0.9
            The probability of the equal-tailed interval.
        draws : bool, default False
            Add the value under each posterior draw.

        Returns
        -------
        DataFrame
            A row for each value: `estimand`, `estimate`, `lower` and `upper`.

        Examples
        --------
        >>> fit = mixexp.Frequency().fit(pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 1, 1]}))
        >>> fit.evaluate({"kind": "mean", "target": "y", "change": {"x": [0, 1]}, "label": "effect"})
          estimand  estimate  lower  upper
        0   effect       0.5    NaN    NaN
        """
        from mixexp.estimands.subject import Subject
        from mixexp.estimands.table import estimates_table

        warn_if_unreliable(self)
        with one_blas_thread():
            return estimates_table(estimands, Subject(self.density, self.data, self.seed), interval, draws)

    def diagnose(self) -> Diagnosis:
        """Check that the chains agree, and that the fitted marginals match the data.

        Returns
        -------
        Diagnosis
            It prints as a report, and has a `verdict`, its tables, and `plot(path)`.

        Examples
        --------
        >>> mixexp.Frequency().fit(pd.DataFrame({"y": [0, 1, 1]})).diagnose().verdict
        'The fitted marginals match the data.'
        """
        from mixexp.diagnostics.report import Diagnosis

        with one_blas_thread():
            return Diagnosis(repr(self).strip("<>"), self.density, self.data, self.estimate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as HDF5, the data's rows included. The file appears whole or not at all.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> mixexp.Frequency().fit(pd.DataFrame({"y": [0, 1, 1]})).save("y.h5")
        """
        write_whole(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        """The content of its file."""
        from mixexp.fit_file import StoredFit, encode

        options = self.estimator.model_dump_json()
        return encode(
            StoredFit(self.estimator.kind, options, self.data, self.seed, self.estimate, self.sandwich)
        )

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> Fit:
        """The inverse of `to_bytes`. Messages name `source`."""
        from mixexp.fit_file import decode, reading

        stored = decode(content, source)
        require_imported(stored.kind, source)
        kind = find_class(stored.kind, ESTIMATORS, Estimator)  # type: ignore[type-abstract]
        with reading(source):
            return cls(kind.model_validate_json(stored.options), *stored[2:])


def load(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save`, `mixexp fit` or a run wrote.

    It imports nothing that the file names. For a fit of your own estimator, import its module first.

    Parameters
    ----------
    path : path

    Returns
    -------
    Fit

    Examples
    --------
    >>> mixexp.Frequency().fit(pd.DataFrame({"y": [0, 1, 1]}), seed=1).save("y.h5")
    >>> mixexp.load("y.h5")
    <Fit of frequency to 3 rows of y; seed 1>
    """
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise MixexpError(f"Cannot read {path}: {error.strerror}. Give a file from `mixexp fit`.") from None
    return Fit.from_bytes(content, str(path))


def warn_if_unreliable(fit: Fit) -> None:
    """Repeat a bad verdict on the chains to whoever reads the fit's answers."""
    if not (verdict := verdict_on_chains(fit.estimate, fit.density.draws)).is_good:
        logger.warning("%s", verdict.text)


def settle_seed(seed: int | None) -> int:
    """The user's seed, or a new one that they are told of."""
    if seed is None:
        seed = secrets.randbelow(10**9)
        logger.info("The seed is %d.", seed)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise MixexpError(f"The seed must be a whole number from 0, not {seed!r}.")
    return int(seed)


def _stacked(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    import pandas as pd

    with one_blas_thread():
        table = pd.concat(frames)
    table.attrs = {}
    return table
