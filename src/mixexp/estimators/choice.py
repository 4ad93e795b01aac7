"""Estimators as the command line and `compare` name them."""

from collections.abc import Sequence
from typing import Any

from mixexp.fit import Estimator
from mixexp.options.base import find_class
from mixexp.options.validation import build, leaves, with_settings
from mixexp.options.yaml_text import parse
from mixexp.registry import ESTIMATORS
from mixexp.support.errors import MixexpError


def read_choice(text: str) -> tuple[str, type[Estimator], dict[str, Any]]:
    """The label, class and options of `KIND`, or of a config's entry such as `{kind: mixture, m: 5}`."""
    options = parse(text, f"The estimator {text}").value if text.lstrip().startswith("{") else {"kind": text}
    if "kind" not in options:
        raise MixexpError(f"The estimator {text}: name the kind, as in {{kind: mixture, m: 5}}.")
    kind, label = str(options.pop("kind")), options.pop("label", None)
    found = find_class(kind, ESTIMATORS, Estimator)  # type: ignore[type-abstract]
    return str(label or default_label(kind, options)), found, options


def default_label(kind: str, options: dict[str, Any]) -> str:
    return " ".join([kind, *(f"{keys[-1]}={value}" for keys, value in leaves(options))])


def build_estimator(kind: type[Estimator], options: dict[str, Any], settings: Sequence[str]) -> Estimator:
    """With the defaults for a user's own data, then the options, then each `KEY=VALUE`."""
    return build(kind, with_settings(kind.fit_defaults | options, settings), "The option")
