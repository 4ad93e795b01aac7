"""A stored fit is reused while its kind's name and revision stay, so its defaults and numbers must too."""

import json

import pins
import pytest

import mixexp

PINNED = json.loads(pins.FILE.read_text())


def test_no_kind_was_renamed_or_left_unpinned():
    assert set(PINNED) == set(pins.NAMES)


@pytest.mark.parametrize("kind", pins.CLASSES)
def test_a_registered_class_goes_by_its_name_and_not_by_its_path(kind):
    assert pins.CLASSES[kind].model_construct().kind == kind


@pytest.mark.parametrize("name", pins.NAMES)
def test_defaults_and_numbers_change_only_with_the_revision(name):
    pinned, now = PINNED[name], pins.current(name)
    assert not pins.unannounced_changes(pinned, now), "raise its `revision`, then run tests/pins.py"
    assert (now["revision"], now["defaults"]) == (pinned["revision"], pinned["defaults"]), "run tests/pins.py"


def test_a_changed_default_is_caught_until_the_revision_is_raised(monkeypatch):
    class Changed(mixexp.Logit):
        ridge: float = 0.2

    monkeypatch.setitem(pins.CLASSES, "logit", Changed)
    changes = pins.unannounced_changes(PINNED["logit"], pins.current("logit"))
    assert changes == ["the default of ridge", "the numbers"]
    Changed.revision += 1
    assert not pins.unannounced_changes(PINNED["logit"], pins.current("logit"))
