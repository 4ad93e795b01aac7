"""Cross-validated log scores of several estimators, on the same folds."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mixexp.data import distinct_rows, keeping
from mixexp.density import Conditional, conditional_at
from mixexp.design import Design
from mixexp.diagnostics.verdict import is_settled
from mixexp.estimators.choice import build_estimator, default_label, read_choice
from mixexp.fit import Estimator, Fit, as_taken, refuse_in_advance, settle_seed
from mixexp.folds import held_out_counts
from mixexp.prediction.request import Names, find_columns
from mixexp.probability.constraints import checked_constraints
from mixexp.support.arrays import Booleans, Floats, Integers
from mixexp.support.cores import one_blas_thread
from mixexp.support.errors import MixexpError
from mixexp.support.progress import showing_progress
from mixexp.tables.missing_codes import Missing
from mixexp.tables.read import Table, as_frame
from mixexp.tables.to_data import announce, to_data

logger = logging.getLogger(__name__)

DEFAULT_ESTIMATORS = ("kernel", "mixture", "regression_mixture", "ensemble")
MAX_FOLDS = 1000


def compare(
    table: Table,
    estimators: Sequence[Estimator | str] | Mapping[str, Estimator] = DEFAULT_ESTIMATORS,
    columns: Sequence[str] | None = None,
    *,
    count: str | None = None,
    missing: Missing = None,
    target: Names = None,
    given: Names = None,
    folds: int = 5,
    cluster: str | bool | None = None,
    weights: str | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Score estimators on held-out rows of a table, with the same folds for all.

    Parameters
    ----------
    table : DataFrame or path
    estimators : sequence or mapping, default ("kernel", "mixture", "regression_mixture", "ensemble")
        Kinds or `Estimator` objects, or a mapping from labels to objects.
    columns, count, missing, cluster, weights, seed
        As for `Estimator.fit`. A cluster stays in one fold, and is one unit in the standard errors. The scores are
        weighted too.
    target, given : str or sequence of str, optional
        Score this conditional distribution. By default the joint one is scored.
    folds : int, default 5

    Returns
    -------
    DataFrame
        For each `estimator`, its mean `log_score` per held-out row and its `difference` from the best one,
        with their standard errors `se` and `difference_se`.

    Examples
    --------
    >>> markets = mixexp.simulate("entry_exit", 300, seed=1)
    >>> logits = {"constant": mixexp.Logit(degree=0), "linear": mixexp.Logit()}
    >>> scores = mixexp.compare(markets, logits, target="exits", given=["firms", "market_size"], seed=1)
    >>> scores.loc[scores["log_score"].idxmax(), "estimator"]
    'linear'
    """
    data = to_data(as_frame(table), columns, count, missing, cluster, weights)
    targets, others = find_columns(data.columns, target, given)
    conditional = conditional_at(data.columns, targets + others) if len(targets) == 1 else None
    labelled = {label: _aimed(estimator, conditional) for label, estimator in _labelled(estimators).items()}
    data = as_taken(data, labelled.values())
    announce(data)
    for label, estimator in labelled.items():
        _refuse_another_conditional(label, estimator.conditional(data.columns), conditional)
        refuse_in_advance(estimator, data.columns)
        checked_constraints(estimator.constraints, data)
    split_seed, *fit_seeds = np.random.SeedSequence(settle_seed(seed)).generate_state(1 + MAX_FOLDS).tolist()
    records = data.records
    held_out = _held_out(records, folds, np.random.default_rng(split_seed))
    rows = data.rows[records.row]
    scored = _scorable(rows, records.count, targets + others)

    scores: dict[str, list[Floats]] = {label: [] for label in labelled}
    places, counts = [], []
    for fold, (held, fit_seed) in enumerate(zip(held_out, fit_seeds, strict=False), 1):
        training, tested = data.part(records.count - held), np.flatnonzero(scored & (held > 0))
        places.append(tested)
        counts.append(held[tested])
        for label, estimator in labelled.items():
            logger.info("Fold %d of %d: %s", fold, folds, label)
            with showing_progress():
                fit = Fit.compute(estimator, training, fit_seed, widen=False)
            _refuse_another_conditional(label, fit.density.only, conditional)
            if not is_settled(fit.estimate.statistics):
                logger.warning("The chains of %s have not converged in fold %d.", label, fold)
            scores[label].append(log_scores(fit, rows[tested], targets, others))
    every = np.concatenate(places)
    clusters = None if records.cluster is None else records.cluster[every]
    held_records = Design(records.row[every], np.concatenate(counts), records.weight[every], clusters)
    return _summary({label: np.concatenate(own) for label, own in scores.items()}, held_records)


def _labelled(estimators: Sequence[Estimator | str] | Mapping[str, Estimator]) -> dict[str, Estimator]:
    if isinstance(estimators, Mapping):
        pairs = list(estimators.items())
    else:
        pairs = [_with_label(each) for each in ([estimators] if isinstance(estimators, str) else estimators)]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise MixexpError("Name at least one estimator, and none twice.")
    return dict(pairs)


def _with_label(estimator: Estimator | str) -> tuple[str, Estimator]:
    if isinstance(estimator, str):
        label, kind, options = read_choice(estimator)
        return label, build_estimator(kind, options, [])
    options = estimator.model_dump(mode="json", exclude_unset=True, exclude={"constraints"})
    return default_label(estimator.kind, options), estimator


def _aimed(estimator: Estimator, scored: Conditional | None) -> Estimator:
    estimator = estimator.for_own_data()
    return estimator.aimed_at(scored) if scored else estimator


def _refuse_another_conditional(label: str, own: Conditional | None, scored: Conditional | None) -> None:
    if own and not own.matches(scored):
        raise MixexpError(f"{label} has its own target, and fits only {own}. Score that, or leave it out.")


def _held_out(records: Design, folds: int, rng: np.random.Generator) -> Iterator[Integers]:
    """For each fold, how many of each record it holds out."""
    size, units = (
        (records.count.sum(), "rows") if records.cluster is None else (records.cluster.max() + 1, "clusters")
    )
    if not 2 <= folds <= min(size, MAX_FOLDS):
        raise MixexpError(
            f"There must be at least 2 folds, at most {MAX_FOLDS:,}, and no more than the {size:,} {units}."
        )
    return held_out_counts(records.count, records.cluster, folds, rng)


def _scorable(rows: Floats, counts: Integers, needed: list[int]) -> Booleans:
    """A joint score takes the values that a row has. A conditional one needs all of its columns."""
    complete = ~np.isnan(rows[:, needed]).any(axis=1)
    if counts[complete].sum() < 2:
        raise MixexpError("Fewer than two rows have all of the target and given columns. Choose others.")
    if not complete.all():
        logger.warning("Rows not scored, for a missing target or given value: %d.", counts[~complete].sum())
    return np.asarray(complete)


def log_scores(fit: Fit, rows: Floats, targets: Sequence[int], given: Sequence[int]) -> Floats:
    """The log predictive probability or density of each row, or of its targets. -inf where undefined."""

    def log_mean_prob(queries: Floats) -> Floats:
        distinct, which = distinct_rows(queries)
        with one_blas_thread():
            return fit.density.log_mean_prob(distinct)[which]

    scores = log_mean_prob(keeping(rows, [*targets, *given]) if targets else rows)
    with np.errstate(invalid="ignore"):
        scores = scores - log_mean_prob(keeping(rows, given)) if given else scores
    return np.where(np.isnan(scores), -np.inf, scores)


def mean_and_se(scores: Floats, tested: Design) -> tuple[float, float]:
    """Of a score for each record."""
    totals = tested.totals
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = totals @ scores / totals.sum()
        if tested.cluster is None:
            units, squares = tested.count.sum(), tested.count @ (tested.weight * (scores - mean)) ** 2
        else:
            sums = np.bincount(tested.cluster, totals * (scores - mean))
            units, squares = np.int64(len(np.unique(tested.cluster))), sums @ sums
        return float(mean), float(np.sqrt(squares * units / (units - 1)) / totals.sum())


def _summary(scores: Mapping[str, Floats], tested: Design) -> pd.DataFrame:
    best = max(scores.values(), key=lambda own: float(tested.totals @ own))
    rows = []
    for label, own in scores.items():
        if zeros := tested.count[np.isneginf(own)].sum():
            logger.warning("%s gives no probability to %d held-out rows, so its score is -inf.", label, zeros)
        with np.errstate(invalid="ignore"):
            rows.append([label, *mean_and_se(own, tested), *mean_and_se(own - best, tested)])
    return pd.DataFrame(rows, columns=["estimator", "log_score", "se", "difference", "difference_se"])
