from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from mixexp.options import yaml_text
from mixexp.options.base import Options
from mixexp.options.validation import build, with_settings
from mixexp.support.errors import MixexpError


class Prior(Options):
    gamma: float = Field(default=0.5, gt=0)


class Model(Options):
    m: Annotated[int, Field(ge=1)] | Literal["variable"] = "variable"
    prior: Prior = Prior()
    given: tuple[str, ...] | None = None
    normalize: bool = True


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1e6", 1e6),
        ("010", 10),
        ("10_000", 10_000),
        ("TRUE", True),
        ("no", "no"),
        ("1:30", "1:30"),
        ("1..30", "1..30"),
        ("2021-05-01", "2021-05-01"),
        ("'15'", "15"),
        ("{a: &x {b: 1, c: 1}, d: {<<: *x, c: 2}}", {"a": {"b": 1, "c": 1}, "d": {"b": 1, "c": 2}}),
    ],
)
def test_values_mean_what_they_look_like(text, value):
    parsed = yaml_text.parse(text, "text").value
    assert parsed == value and isinstance(parsed, type(value))


LOOKALIKES = st.sampled_from(["1e3", "tRue", "~", "", "007", ".5", "a: b", "é#"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.dictionaries(LOOKALIKES, st.lists(SCALARS | LOOKALIKES | st.text())))
def test_what_is_dumped_parses_back(value):
    assert yaml_text.parse(yaml_text.dump(value).encode(), "text").value == value


def alias_bomb():
    return "a0: &a0 [x, x]\n" + "".join(
        f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}, *a{i - 1}]\n" for i in range(1, 18)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' is repeated from line 1"),
        ("a:\n\t- b", "line 2.*not tabs"),
        (b"name: caf\xe9", "UTF-8"),
        (alias_bomb(), "over 50,000 values"),
        ("[" * 100_000, "nested"),
        ("&a [*a]", "alias holds itself"),
    ],
    ids=["repeat", "tab", "latin-1", "bomb", "deep", "cycle"],
)
def test_bad_yaml_is_refused(text, message):
    with pytest.raises(MixexpError, match=message):
        yaml_text.parse(text, "text")


def test_settings_reach_nested_options_and_leave_the_original():
    original = {"prior": {"gamma": 1}}
    model = build(
        Model, with_settings(original, ["prior.gamma=1e-1", "m=1e1", "given=[a, b]", "normalize=no"])
    )
    assert model == Model(m=10, prior=Prior(gamma=0.1), given=("a", "b"), normalize=False)
    assert original == {"prior": {"gamma": 1}}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("m=0", "--set m: should be greater than or equal to 1 or should be 'variable', not 0."),
        ("m=true", "--set m: should be a number, not true or false."),
        ("prior.gama=1", "--set prior.gama: unknown key 'gama'. Did you mean 'gamma'?"),
        ("prior.gamma=0,5", "--set prior.gamma: should be a valid number, not '0,5'."),
        ("prior=3", "--set prior: should be a mapping such as {key: value}, not 3."),
        ("given=a", "--set given: should be a list in [brackets], not 'a'."),
        ("m", "--set m: write KEY=VALUE, such as --set prior.a=10."),
    ],
)
def test_a_wrong_setting_gets_one_message(setting, message):
    with pytest.raises(MixexpError) as caught:
        build(Model, with_settings({}, [setting]))
    assert str(caught.value) == message
