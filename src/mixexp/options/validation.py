"""Options as users write them: `--set KEY=VALUE`, and one clear message for options that are wrong."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mixexp.options.yaml_text import Keys, Written, parse
from mixexp.support.errors import MixexpError, suggest

Model = TypeVar("Model", bound=BaseModel)
Place = str | Callable[[Keys], str]
"""Where options were written, or a function that says so for each of them."""


def parse_setting(text: str) -> tuple[Keys, Any]:
    """The dotted path and the YAML value of `KEY=VALUE`."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise MixexpError(f"--set {text}: write KEY=VALUE, such as --set prior.a=10.")
    return tuple(key.strip().split(".")), parse(value, f"--set {text}").value


def replaced(options: Any, keys: Keys, value: Any) -> Any:
    """A copy of nested options with one value set. A copy, since YAML aliases share their parts."""
    if not keys:
        return value
    mapping = options if isinstance(options, dict) else {}
    return mapping | {keys[0]: replaced(mapping.get(keys[0]), keys[1:], value)}


def with_settings(options: Mapping[str, Any], texts: Sequence[str]) -> dict[str, Any]:
    result = dict(options)
    for text in texts:
        result = replaced(result, *parse_setting(text))
    return result


def leaves(options: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value of nested mappings that is not itself a mapping, with the keys that lead to it."""
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from (((key, *keys), leaf) for keys, leaf in leaves(value))
        else:
            yield (key,), value


def members(annotation: Any) -> list[Any]:
    """The types that an annotation admits, with unions opened and constraints left off."""
    if get_origin(annotation) is Annotated:
        return members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for option in get_args(annotation) for member in members(option)]
    return [annotation]


def fields(annotation: Any) -> dict[str, Any]:
    """The annotation of each option, for the classes of options that an annotation admits."""
    models = [kind for kind in members(annotation) if isinstance(kind, type) and issubclass(kind, BaseModel)]
    return {name: field.annotation for model in models for name, field in model.model_fields.items()}


def inner(annotation: Any, key: str | int) -> Any:
    """The annotation of what stands at one key or position of a value. Any, where nothing is declared."""
    if isinstance(key, str) and key in (declared := fields(annotation)):
        return declared[key]
    for member in members(annotation):
        origin = get_origin(member)
        if isinstance(origin, type) and issubclass(origin, Sequence if isinstance(key, int) else Mapping):
            return get_args(member)[0 if isinstance(key, int) else 1]
    return Any


def as_declared(annotations: Sequence[Any], value: Any) -> Any:
    """The value with each number as it was written where text is wanted, and as a plain number elsewhere."""
    kinds = [kind for annotation in annotations for kind in members(annotation)]
    items = [inner(kind, 0) for kind in kinds]
    if isinstance(value, list):
        return [as_declared(items, item) for item in value]
    kinds += [kind for item in items for kind in members(item)]  # one item may stand for a list of them
    if isinstance(value, dict):
        return {key: as_declared([inner(kind, key) for kind in kinds], item) for key, item in value.items()}
    if not isinstance(value, Written):
        return value
    if str in kinds and int not in kinds and float not in kinds:
        return value.text
    return int(value) if isinstance(value, int) else float(value.text)


def dotted(keys: Keys) -> str:
    """Such as `estimators[2].prior.a`. Positions count from 1."""
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def build(model: type[Model], options: Any, place: Place = "--set", beside: Sequence[str] = ()) -> Model:
    """Validated options, or a MixexpError about one mistake. `beside` are other keys valid at the top."""
    options = as_declared([model], options)
    try:
        built = model.model_validate(options)
        mistake = _switch_for_number(built, options)
    except ValidationError as error:
        mistake = _explain(error.errors(), model, options, beside)
    if mistake is None:
        return built
    keys, message = mistake
    where = place(keys) if callable(place) else f"{place} {dotted(keys)}".strip()
    raise MixexpError(f"{where}: {message}")


def _switch_for_number(built: BaseModel, options: Any) -> tuple[Keys, str] | None:
    """Pydantic reads `m: true` as 1."""
    written = dict(leaves(options)) if isinstance(options, Mapping) else {}
    for keys, value in leaves(built.model_dump(exclude_unset=True)):
        if isinstance(written.get(keys), bool) and not isinstance(value, bool):
            return keys, "should be a number, not true or false."
    return None


def _explain(
    errors: list[ErrorDetails], model: type[BaseModel], options: Any, beside: Sequence[str]
) -> tuple[Keys, str]:
    located = [(_keys_in(options, error), error) for error in errors]
    # A misspelt key explains a missing one; among a union's members, the deepest came closest.
    keys, first = max(located, key=lambda pair: (pair[1]["type"] == "extra_forbidden", len(pair[0])))
    if first["type"] == "extra_forbidden":
        annotation: Any = model
        for key in keys[:-1]:
            annotation = inner(annotation, key)
        valid = [*fields(annotation), *(beside if len(keys) == 1 else ())]
        return keys, f"unknown key '{keys[-1]}'. {suggest(str(keys[-1]).lower(), valid)}"
    if first["type"] == "missing":
        return keys, f"the key '{first['loc'][-1]}' is missing. Add it."
    if first["type"] == "value_error":
        return keys, first["msg"].removeprefix("Value error, ").rstrip(".") + "."
    demands = dict.fromkeys(_demand(error) for at, error in located if at == keys)
    given = "empty" if first["input"] is None else reprlib.repr(first["input"])
    return keys, f"{' or '.join(demands)}, not {given}."


def _demand(error: ErrorDetails) -> str:
    if error["type"] in ("model_type", "dict_type"):
        return "should be a mapping such as {key: value}"
    text = error["msg"].split(", unable")[0].replace("a valid tuple", "a list in [brackets]")
    return text[max(text.find("should"), 0) :].replace(" after validation, not 0", "")


def _keys_in(options: Any, error: ErrorDetails) -> Keys:
    """The error's place in the options as written, without the names that pydantic gives to union members."""
    keys = []
    for key in error["loc"]:
        in_list = isinstance(options, list | tuple) and isinstance(key, int) and key < len(options)
        if in_list or (isinstance(options, Mapping) and key in options):
            keys.append(key)
            options = options[key]
    return tuple(keys)
