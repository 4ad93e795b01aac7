"""Estimators as the command line and `compare` name them."""

from collections.abc import Sequence
from typing import Any

from mixexp.errors import MixexpError
from mixexp.estimators import KINDS
from mixexp.estimators.base import Estimator
from mixexp.options import find_class
from mixexp.settings import build, leaves, with_settings
from mixexp.yaml_text import parse


def read_choice(text: str) -> tuple[str, type[Estimator], dict[str, Any]]:
    """The label, class and options of `KIND`, or of a config's entry such as `{kind: mixture, m: 5}`."""
    options = parse(text, f"--estimator {text}").value if text.lstrip().startswith("{") else {"kind": text}
    if "kind" not in options:
        raise MixexpError(f"--estimator {text}: name the kind, as in {{kind: mixture, m: 5}}.")
    kind, label = str(options.pop("kind")), options.pop("label", None)
    found = find_class(kind, KINDS, Estimator)  # type: ignore[type-abstract]
    return str(label or default_label(kind, options)), found, options


def default_label(kind: str, options: dict[str, Any]) -> str:
    return " ".join([kind, *(f"{keys[-1]}={value}" for keys, value in leaves(options))])


def build_estimator(kind: type[Estimator], options: dict[str, Any], settings: Sequence[str]) -> Estimator:
    """With the defaults for a user's own data, then the options, then each `KEY=VALUE`."""
    return build(kind, with_settings(kind.fit_defaults | options, settings), "The option")
