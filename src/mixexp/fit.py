"""A fitted estimator, as users hold it.

Workers of an experiment import this module too, so what needs pandas is imported where it is used.
"""

from __future__ import annotations

import logging
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from mixexp.constraints import checked_constraints, constrain
from mixexp.data import Data
from mixexp.density import Density
from mixexp.errors import MixexpError
from mixexp.estimators.base import Estimate, Estimator

if TYPE_CHECKING:
    import pandas as pd

    from mixexp.diagnosis import Diagnosis
    from mixexp.question import Names
    from mixexp.reading import Table

logger = logging.getLogger(__name__)

MAX_STORED_BYTES = 2e9


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    estimator: Estimator
    data: Data
    seed: int
    estimate: Estimate

    @classmethod
    def compute(cls, estimator: Estimator, data: Data, seed: int) -> Fit:
        """Fit with exactly these options. Experiments and users' own tables both come through here."""
        estimator.check(data.columns)
        checked_constraints(estimator.constraints, data)
        if (size := estimator.stored_bytes(data.columns)) > MAX_STORED_BYTES:
            raise MixexpError(
                f"The fit would take {size / 1e9:.1f} GB, and the limit is {MAX_STORED_BYTES / 1e9:.0f} GB. "
                "Lower `keep`, `iterations` or `chains`."
            )
        return cls(estimator, data, seed, estimator.estimate(data, np.random.SeedSequence(seed)))

    def __repr__(self) -> str:
        names = ", ".join(column.name for column in self.data.columns)
        return f"<Fit of {self.estimator.kind} to {self.data.n:,} rows of {names}; seed {self.seed}>"

    @cached_property
    def density(self) -> Density:
        return constrain(
            self.estimator.density(self.data, self.estimate), self.data, self.estimator.constraints
        )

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
    ) -> pd.DataFrame:
        """The columns of each query, then `estimate`, `lower` and `upper`.

        With `rows` and no `target`, each row's joint probability or density. With a `target`, its
        distribution, `mean` or `quantiles` conditional on the `given` columns. Without `rows`, the queries
        are the states in the data, or `all_states`, and `n_obs` counts the data rows behind each. `draws`
        adds the value under each posterior draw.
        """
        from mixexp.prediction import predict
        from mixexp.question import Question
        from mixexp.reading import as_frame

        question = Question.ask(self.density, target, given, mean, quantiles, interval, draws)
        frame = None if rows is None else as_frame(rows)
        table = _stacked(predict(self.density, self.data, question, frame, all_states))
        return table.reset_index(drop=True) if frame is not rows or rows is None else table

    def sample(
        self, n: int = 1, *, given: Table | Mapping[str, Any] | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Rows from the posterior predictive distribution.

        `given` holds some columns fixed: values by name, or a table for each of whose rows `n` are drawn.
        """
        from mixexp.reading import as_frame
        from mixexp.sampling import sample

        fixed = given if given is None or isinstance(given, Mapping) else as_frame(given)
        return _stacked(sample(self.density, self.data, n, fixed, settle_seed(seed))).reset_index(drop=True)

    def diagnose(self) -> Diagnosis:
        """Convergence figures, fitted against observed marginals, and a verdict."""
        from mixexp.diagnosis import Diagnosis

        return Diagnosis(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as HDF5. The file appears whole or not at all."""
        from mixexp.fit_file import save

        save(self, path)


def fit_table(
    estimator: Estimator, table: Table, columns: Sequence[str] | None, count: str | None, seed: int | None
) -> Fit:
    from mixexp.inference import announce, to_data
    from mixexp.reading import as_frame

    estimator = estimator.for_own_data()
    data = to_data(as_frame(table), columns, count)
    announce(data)
    fit = Fit.compute(estimator, data, settle_seed(seed))
    diagnosis = fit.diagnose()
    logger.log(logging.INFO if diagnosis.is_sound else logging.WARNING, "%s", diagnosis.verdict)
    return fit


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

    table = pd.concat(frames)
    table.attrs = {}
    return table
