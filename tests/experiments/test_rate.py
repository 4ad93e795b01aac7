import itertools
import json
import math

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from mixexp.cli.main import main
from mixexp.experiments.populations.rate import minimax_rate

smoothness = st.sampled_from([0, 1, 2, math.inf]) | st.floats(0.05, 10)


def rate_at(n, discrete, continuous, subset):
    betas = [beta for j, (_, beta) in enumerate(discrete, start=1) if j not in subset] + continuous
    if 0 in betas:
        return 1
    inverse = sum(1 / beta for beta in betas)
    exponent = (1 / inverse) / (2 / inverse + 1) if inverse else 0.5
    return (math.prod(discrete[j - 1][0] for j in subset) / n) ** exponent


@settings(max_examples=500)
@given(
    st.integers(1, 10**9),
    st.lists(st.tuples(st.integers(1, 200), smoothness), min_size=1, max_size=7),
    st.lists(smoothness, max_size=2),
)
def test_the_rate_equals_enumeration_over_subsets(n, discrete, continuous):
    places = range(1, len(discrete) + 1)
    subsets = [subset for size in range(len(discrete) + 1) for subset in itertools.combinations(places, size)]
    least = min(rate_at(n, discrete, continuous, subset) for subset in subsets)
    best = minimax_rate(n, discrete, continuous)
    assert best.rate == pytest.approx(least, rel=1e-12)
    assert rate_at(n, discrete, continuous, best.unsmoothed) == pytest.approx(least, rel=1e-12)


@given(st.integers(2, 10**9), st.floats(0.1, 10), st.integers(1, 6), st.floats(0, 3))
def test_the_classical_case(n, beta, d, tau1):
    best = minimax_rate(n, continuous=[beta] * d, tau1=tau1)
    assert best.rate == pytest.approx(n ** (-beta / (2 * beta + d)))
    assert best.log_power == pytest.approx(
        (d + d / beta + max(tau1, 1)) / (2 + d / beta) + max(0, (1 - tau1) / 2)
    )


def rate_command(arguments):
    return CliRunner().invoke(main, ["rate", *arguments.split()])


def test_the_command_prints_json_and_text():
    arguments = "--n 5e2 --discrete 45:2 --discrete 4:0.5 --continuous 2"
    expected = {"rate": 0.2, "exponent": 1 / 3, "unsmoothed": [2], "log_power": 4 / 3 + 0.5}
    printed = json.loads(rate_command(arguments + " --format json").stdout)
    assert printed == {name: pytest.approx(value) for name, value in expected.items()}
    assert "2 (4 levels)" in rate_command(arguments).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "--n 5",
        "--n 0 --continuous 1",
        "--n inf --continuous 1",
        "--n 5 --continuous nan",
        "--n 5 --discrete 4",
        "--n 5 --discrete 0:1",
        "--n 5 --discrete 4:-1",
        "--n 5 --continuous 1 --tau1 -1",
    ],
)
def test_bad_arguments_get_a_message(arguments):
    result = rate_command(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Error:" in result.stderr
