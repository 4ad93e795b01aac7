import warnings

import pytest
from own_tables import markets
from runs import invoke
from summary_estimators import run_of

import mixexp
from mixexp.support.figures import styled


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["工资", "वेतन"])
@pytest.mark.parametrize("command", ["predict", "diagnose", "summarize"])
def test_characters_that_the_font_lacks_get_one_message(command, name, tmp_path):
    if command == "summarize":
        arguments = [run_of(tmp_path, [{"kind": "frequency", "label": name}], replicates=2)]
    else:
        mixexp.Frequency().fit(markets().rename(columns={"size": name})).save(tmp_path / "f.h5")
        arguments = [tmp_path / "f.h5", "--plot", tmp_path / "f.pdf"]
        arguments += ["--target", name] * (command == "predict")
    result = invoke(command, *arguments)
    assert result.exit_code == 0 and result.stderr.count(f"lacks characters such as '{name[0]}") == 1


def test_other_warnings_pass_through(caplog):
    with pytest.warns(UserWarning, match="something else"), styled():
        warnings.warn("something else", stacklevel=1)
    assert not caplog.messages
