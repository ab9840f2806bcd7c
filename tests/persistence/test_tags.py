"""Classes are saved under stable tags, and a file of an earlier format is converted as it loads."""

import inspect
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import skcross
from skcross.persistence import archive, tags
from skcross.persistence.conversions import rebuild

X = pd.DataFrame({"user": [1, 2, 2], "item": ["a", "a", "b"]})


class Old:
    def __init__(self, **state):
        vars(self).update(state)


class Pair(NamedTuple):
    low: int
    high: int


class Mine(skcross.Popularity):
    pass


@pytest.fixture
def reopen(tmp_path, monkeypatch):
    """Save `Old` and `Pair` as the classes of a past `version`, which have since been retired."""

    def reopen(value, version, conversions, trusted=()):
        with monkeypatch.context() as patch:
            patch.setattr(archive, "FORMAT_VERSION", version)
            for cls in (Old, Pair):
                patch.setattr(cls, "__module__", "skcross.past")
                patch.setitem(tags._TAG_AT, f"skcross.past.{cls.__name__}", cls.__name__)
                monkeypatch.setitem(tags.TAGS, cls.__name__, None)
            skcross.save(value, tmp_path / "model")
        monkeypatch.setattr(tags, "CONVERSIONS", conversions)
        return skcross.load(tmp_path / "model", trusted=trusted)

    return reopen


def test_every_public_class_has_a_tag():
    packages = skcross, skcross.metrics, skcross.model_selection, skcross.preprocessing
    exported = [getattr(package, name) for package in packages for name in package.__all__]
    assert [cls for cls in filter(inspect.isclass, exported) if not tags.tag_of(cls)] == []


def test_a_class_without_a_tag_is_refused(tmp_path):
    with pytest.raises(TypeError, match="ArchiveWriter: it has no tag"):
        skcross.save(object.__new__(archive.ArchiveWriter), tmp_path / "model")


def test_each_tag_is_given_once_and_says_where_its_class_is_defined():
    assert sum(len(family.TAGS) for family in tags.FAMILIES) == len(tags.TAGS)
    for tag, path in tags.TAGS.items():
        assert path is None or tags.tag_of(tags.class_of(tag)) == tag


def test_no_tag_is_ever_dropped_and_conversions_lie_beside_their_tags():
    released = Path(__file__).with_name("samples") / "released-tags.txt"
    assert set(released.read_text().split()) <= tags.TAGS.keys()
    for family in tags.FAMILIES:
        for version, by_tag in getattr(family, "CONVERSIONS", {}).items():
            assert 2 <= version <= archive.FORMAT_VERSION
            assert by_tag.keys() <= family.TAGS.keys()


def test_a_file_names_no_module_and_loading_imports_only_its_models(tmp_path):
    skcross.save(skcross.Popularity().fit(X), path := tmp_path / "model")
    with zipfile.ZipFile(path) as members:
        assert b"skcross." not in members.read("model.json")
    program = "import skcross, sys; skcross.load(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert not {"torch", "gensim", "skcross.compose", "skcross.rating"} & set(imported)


@pytest.mark.parametrize(("version", "expected"), [(1, [2, 3]), (2, [3]), (3, [])])
def test_only_later_conversions_run_in_order_and_on_subclasses(reopen, version, expected):
    conversions = {
        3: {"Popularity": lambda state: state["steps_"].append(3)},
        2: {"Popularity": lambda state: state["steps_"].append(2)},
    }
    model = Mine()
    model.steps_ = []
    assert reopen(model, version, conversions, [Mine]).steps_ == expected


@pytest.mark.parametrize("part", [Old(low=3, high=7), Pair(3, 7)])
def test_an_owner_reads_what_a_retired_class_held(reopen, part):
    def flatten(state):
        state["high_"] = state.pop("part_").high

    model = skcross.Popularity()
    model.part_ = part
    conversions = {2: {type(part).__name__: lambda state: state.update(high=8)}}
    assert reopen(model, 1, conversions | {3: {"Popularity": flatten}}).high_ == 8


@pytest.mark.parametrize("part", [Old(low=3, high=7), Pair(3, 7)])
def test_a_retired_object_is_replaced_wherever_it_occurs(reopen, part):
    def replace(state):
        return rebuild(skcross.ALS, n_factors=state["high"])

    first, second = reopen([part, part], 2, {3: {type(part).__name__: replace}})
    assert first is second
    assert first.get_params() == skcross.ALS(7).get_params()
