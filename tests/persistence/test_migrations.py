"""A file of an earlier format is converted as it loads."""

import pkgutil
from typing import NamedTuple

import pandas as pd
import pytest

import skcross
from skcross.persistence import archive, migrations
from skcross.persistence.migrations import CHANGES, Changes, Migration
from skcross.persistence.names import full_name, public_name

X = pd.DataFrame({"user": [1, 2, 2], "item": ["a", "a", "b"]})


class Old:
    def __init__(self, **state):
        vars(self).update(state)


class Pair(NamedTuple):
    low: int
    high: int


class Span(NamedTuple):
    low: int
    width: int


class Mine(skcross.Popularity):
    pass


@pytest.fixture
def reopen(tmp_path, monkeypatch):
    def reopen(value, version, changes, trusted=()):
        with monkeypatch.context() as patch:
            patch.setattr(archive, "FORMAT_VERSION", version)
            skcross.save(value, tmp_path / "model")
        monkeypatch.setattr(archive, "FORMAT_VERSION", max(changes))
        monkeypatch.setattr(migrations, "CHANGES", changes)
        return skcross.load(tmp_path / "model", trusted=trusted)

    return reopen


def test_a_class_that_moved_twice_serves_as_before(reopen):
    model = skcross.Popularity().fit(X)
    changes = {
        2: Changes({full_name(Old): "skcross.Charts"}, {}),
        3: Changes({"skcross.Charts": "skcross.Popularity"}, {}),
    }
    loaded = reopen(Old(**model.__getstate__()), 1, changes)
    pd.testing.assert_frame_equal(loaded.recommend(), model.recommend())


@pytest.mark.parametrize(("version", "expected"), [(1, [2, 3]), (2, [3]), (3, [])])
def test_only_later_conversions_run_in_order_and_on_subclasses(reopen, version, expected):
    changes = {
        3: Changes({}, {"skcross.Popularity": lambda state: state["steps_"].append(3)}),
        2: Changes({}, {"skcross.Popularity": lambda state: state["steps_"].append(2)}),
    }
    model = Mine()
    model.steps_ = []
    assert reopen(model, version, changes, [Mine]).steps_ == expected


def test_the_fields_of_a_named_tuple_are_converted(reopen):
    def widen(state):
        state["width"] = state.pop("high") - state["low"]

    changes = {2: Changes({full_name(Pair): full_name(Span)}, {full_name(Span): widen})}
    assert reopen(Pair(3, 7), 1, changes, [Span]) == Span(3, 4)


@pytest.mark.parametrize("part", [Old(low=3, high=7), Pair(3, 7)])
def test_an_owner_reads_what_a_class_that_is_gone_held(reopen, part):
    def flatten(state):
        state["high_"] = state.pop("part_").high

    model = skcross.Popularity()
    model.part_ = part
    changes = {2: Changes({full_name(type(part)): None}, {"skcross.Popularity": flatten})}
    assert reopen(model, 1, changes).high_ == 7


def test_the_changes_name_classes_of_today():
    assert list(CHANGES) == list(range(2, archive.FORMAT_VERSION + 1))
    for version, changes in CHANGES.items():
        for name in changes.converted:
            assert public_name(pkgutil.resolve_name(name)) == name
        for name in filter(None, map(Migration(version - 1).present_name, changes.moved)):
            assert isinstance(pkgutil.resolve_name(name), type)
