"""Stata's value labels, which may stand for their codes wherever a user writes a value."""

from collections.abc import Collection, Iterable, Sequence

from mixexp.columns import Level
from mixexp.tables.raw_column import to_number

Labels = Iterable[tuple[str, Level]]
"""Each label with its code. Two codes may share a label."""


def in_full(label: str, code: Level) -> str:
    return f"{code} ({label})"


def meanings(texts: Sequence[str], labels: Labels, codes: Collection[Level]) -> list[list[Level]]:
    """The codes for which each text may stand: none if it is no label, several if it is unclear.

    A label such as "1" may be another label's code. The other texts then tell which of the two is meant.
    """
    named: dict[str, list[Level]] = {}
    for label, code in labels:
        for text in (label.strip(), in_full(label, code)):
            named.setdefault(text, []).append(code)
    by_label = [named.get(text, []) for text in texts]
    by_code: list[list[Level]] = [[code for code in [to_number(text)] if code in codes] for text in texts]
    pairs = list(zip(by_label, by_code, strict=True))
    only_labels, only_codes = (any(pair[k] and not pair[1 - k] for pair in pairs) for k in (0, 1))
    if only_labels != only_codes:
        return [label or code if only_labels else code or label for label, code in pairs]
    return [label + [each for each in code if each not in label] for label, code in pairs]


def ambiguity(options: Collection[Level], labels: Labels) -> str:
    spelt = " or ".join(f"'{in_full(label, code)}'" for label, code in labels if code in options)
    return f"could stand for more than one of Stata's codes. Write it in full, as {spelt}"
