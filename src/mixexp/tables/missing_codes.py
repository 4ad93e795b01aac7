"""Codes that stand for a missing value: those that a user declares, and those that look the part."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mixexp.support.arrays import Booleans, Floats
from mixexp.tables.raw_column import (
    MAX_EXACT,
    RawColumn,
    find_column,
    loose_number,
    loosely,
    plain,
    spell,
    split_list,
    to_number,
)
from mixexp.tables.value_labels import in_full

Codes = str | float | Iterable[str | float]
Missing = Codes | Mapping[str, Codes] | None
"""Codes for all columns, texts such as `income=-1,999`, or a mapping from columns to their codes."""

USUAL_CODE = re.compile(r"-9+[6-9]")
# These could be real values, so they count only if so many rows hold them, well below all the others.
SHORT_CODES, FEWEST_SHORT = (-9, -8, -7, -1), 3
# As surveys number their non-answers: 6 to 9, 95 to 99 and so on, or downwards from -1.
SURVEY_CODE = re.compile(r"[6-9]|9+[5-9]|-\d+")
NON_ANSWER = re.compile(
    r"refus(ed|al|es?$)|declin(ed|e) to|missing|unknown|inapplicable|\b(don.?t|do not|does not) know\b"
    r"|^(dk|n/?a|niu|iap)\b"
    r"|\bno (answer|response|data)\b|\bnot (applicable|a(scertain|nswer|sk)ed|available|in universe|stated|reported)",
    re.IGNORECASE,
)


def declared_codes(missing: Missing, frame: pd.DataFrame) -> dict[str | None, list[str]]:
    """The codes of each column that has its own, by its name in the frame. Those of all columns are at None."""
    if isinstance(missing, Mapping):
        pairs = [(str(name), _listed(codes)) for name, codes in missing.items()]
    else:
        parts = (text.partition("=") if "=" in text else ("", "", text) for text in _listed(missing))
        pairs = [(name, split_list(codes)) for name, _, codes in parts]
    declared: dict[str | None, list[str]] = {None: []}
    for name, codes in pairs:
        declared.setdefault(find_column(frame, name).name if name else None, []).extend(map(spell, codes))
    return declared


def _listed(codes: Codes | None) -> list[str]:
    if isinstance(codes, Iterable) and not isinstance(codes, str):
        return [*map(spell, codes)]
    return [] if codes is None else [spell(codes)]


def codes_of(raw: RawColumn, declared: Mapping[str | None, Sequence[str]]) -> tuple[str, ...]:
    """A column's codes, with every other way to write those that have a Stata label."""
    own = declared.get(raw.name)
    codes = [] if own == [] else [*declared[None], *(own or [])]
    numbers, words = (
        {*map(loose_number, codes)},
        {loosely(code) for code in codes if math.isnan(to_number(code))},
    )
    spellings, taken = [], set()
    for number, label in raw.value_labels.items():
        # A label such as "1" may be another code, and one such as "other" may be shared.
        names = [in_full(label, number), *([label] if math.isnan(to_number(label)) else [])]
        if number in numbers or words & {*map(loosely, names)}:
            spellings += [str(number), *names]
        else:
            taken.add(label)
    return tuple(dict.fromkeys([*codes, *(text for text in spellings if text not in taken)]))


def is_among(raw: RawColumn, codes: Sequence[str]) -> Booleans:
    """Which of the column's values are these codes, as numbers or as words in any case."""
    marked = np.isin(raw.numbers, [loose_number(code) for code in codes])
    if raw.has_long_integers:
        marked &= np.isin(raw.texts, codes) | (np.abs(raw.numbers) < MAX_EXACT)
    words = {loosely(code) for code in codes}
    for i in np.flatnonzero(np.isnan(raw.numbers)) if codes else ():
        marked[i] = loosely(raw.texts[i]) in words
    return marked


def refuse_suspects(
    raw: RawColumn, own_codes: Sequence[str] | None, has_kind: bool, is_population: bool
) -> None:
    """Stop at a value that may be a missing code, unless the user has spoken for this column."""
    if own_codes == []:
        return
    labels, present = raw.value_labels, np.sort(raw.numbers[np.isfinite(raw.numbers)])
    suspects = [code for code in labels if code in present and NON_ANSWER.search(labels[code])]
    if own_codes is None and labels:
        suspects += _labelled_apart(present, labels)
    if not has_kind:
        suspects += _negative_codes(raw, present, with_short=not is_population)
    if suspects:
        codes = sorted(set(suspects))
        named = ", ".join(f"{code} '{labels[code]}'" for code in codes if code in labels)
        raw.refuse(
            np.isin(raw.numbers, codes),
            f"looks like a code for a missing value{f' (Stata labels {named})' * bool(named)}. If it is one, declare "
            f"as missing {raw.name}={','.join([*(own_codes or []), *map(str, codes)])}; if not, declare {raw.name}= "
            "with no code",
        )


def _negative_codes(raw: RawColumn, present: Floats, with_short: bool) -> list[int]:
    """The negative values, if all of them are usual codes."""
    negative, others = present[present < 0], present[present >= 0]
    if not len(negative) or len(others) < 2:
        return []
    is_code = np.array([bool(USUAL_CODE.fullmatch(spell(code))) for code in negative.tolist()])
    is_apart = others[0] - negative[-1] > 2 * max(np.median(np.diff(others)), 1)
    if with_short and is_apart and raw.spread(raw.numbers < 0, False).sum() >= FEWEST_SHORT:
        is_code |= np.isin(negative, SHORT_CODES)
    return list(map(int, negative)) if is_code.all() else []


def _labelled_apart(present: Floats, labels: Mapping[int, str]) -> list[int]:
    """Labelled codes that lie far from the other values, or are negative among numbers that mostly are not."""
    is_labelled = np.isin(present, list(labels))
    is_special = np.array([bool(SURVEY_CODE.fullmatch(str(plain(code)))) for code in present], bool)
    # Zero is no such code. Where every value has a label, only the usual numbers of non-answers are.
    doubtful = is_special if is_labelled.all() else is_labelled & (present != 0)
    if doubtful.all():
        return []
    ordinary = present[~doubtful]
    step = np.diff(ordinary).max(initial=1)
    stretch = np.append(0, np.diff(present) > step).cumsum()
    is_apart = ~np.isin(stretch, stretch[~doubtful])
    is_negative = (present < 0) & ((ordinary >= 0).sum() > 2 * (present < 0).sum())
    return [int(code) for code in present[doubtful & (is_apart | is_negative)]]
