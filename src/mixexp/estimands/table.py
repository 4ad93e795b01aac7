"""`mixexp estimate`: estimands as a user writes them, and the table of their estimates."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from mixexp.columns import bins_of
from mixexp.density import Conditional
from mixexp.estimands.base import Estimand
from mixexp.estimands.evaluation import applies, evaluate
from mixexp.estimands.registry import ESTIMANDS
from mixexp.estimands.subject import Subject
from mixexp.options import grids
from mixexp.options.base import find_class
from mixexp.options.validation import build, dotted
from mixexp.options.yaml_text import parse_entry
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)

Asked = Estimand | Mapping[str, Any] | str
"""An object, a config's entry, or that as YAML."""


def estimates_table(asked: Sequence[Asked], subject: Subject, interval: float, draws: bool) -> pd.DataFrame:
    columns = subject.data.columns
    pairs = [
        (label, estimand.spelt_as([c.name for c in columns]))
        for each in asked
        for label, estimand in _labelled(each, subject.density.only)
    ]
    if not pairs or len(estimands := dict(pairs)) < len(pairs):
        raise MixexpError("Name at least one estimand, and none twice, as in {kind: mean, target: wage}.")
    if not 0 < interval < 1:
        raise MixexpError("The interval must be a number between 0 and 1, such as 0.9.")
    for label, estimand in estimands.items():
        if not applies(estimand, subject):
            raise MixexpError(
                f"This fit is of {subject.density.only} alone, which does not determine '{label}'. Ask about that "
                "target, with every given column in `at` or in `change` and `given`, or fit all columns."
            )
    for column in columns:
        if bins_of(column) and any(column.name in each.model_dump_json() for each in estimands.values()):
            logger.warning(
                "A value of '%s' stands for its bin, and a quantile is its bin's median.", column.name
            )
    found = evaluate(estimands, subject, interval)
    rows = [[name, *each[:3], *(each.draws if draws else ())] for name, each in found.items()]
    names = ["estimand", "estimate", "lower", "upper"]
    return pd.DataFrame(
        rows, columns=[*names, *(f"draw_{k + 1}" for k in range(max(map(len, rows)) - len(names)))]
    )


def _labelled(asked: Asked, only: Conditional | None) -> Iterator[tuple[str, Estimand]]:
    if isinstance(asked, Estimand):
        kind = type(asked).__name__ if ":" in asked.kind else asked.kind
        yield grids.label(type(asked), kind, None, grids.Point(asked.stated_options())), asked
        return
    place = f"The estimand {asked}"
    kind, label, options = parse_entry(asked, place, "{kind: mean, target: wage}")
    model = find_class(kind, ESTIMANDS, Estimand)  # type: ignore[type-abstract]
    try:
        points = grids.expand(model, options)
    except grids.GridError as error:
        raise MixexpError(f"{place}: {error}") from None
    implied = {"target": only.target} if only and "target" in model.model_fields else {}
    for point in points:
        estimand = build(
            model, implied | point.value, lambda at: f"{place}, {dotted(at)}".rstrip(", "), ["label"]
        )
        yield grids.label(model, kind, label, point), estimand
