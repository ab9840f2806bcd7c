"""A bad file gets a clear error and runs nothing, and a failed save destroys nothing."""

import io
import json
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcross

X = pd.DataFrame({"user": [1, 2, 2], "item": ["a", "a", "b"]})


class Mine(skcross.Popularity):
    pass


def unchanged(table):
    return table


@pytest.fixture
def path(tmp_path):
    skcross.save(skcross.Popularity().fit(X), path := tmp_path / "model.skcross")
    return path


def rewrite(path, members):
    with zipfile.ZipFile(path) as archive:
        old = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (old | members).items():
            archive.writestr(name, content)


def edit_manifest(path, **changes):
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("model.json"))
    rewrite(path, {"model.json": json.dumps(manifest | changes)})


def test_truncated_anywhere(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"truncated|cut short"):
            skcross.load(path)


def test_a_flipped_bit_is_noticed_or_harmless(path):
    whole, expected, messages = path.read_bytes(), skcross.load(path).recommend(), []
    for position in range(0, len(whole), 23):
        damaged = bytearray(whole)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        try:
            pd.testing.assert_frame_equal(skcross.load(path).recommend(), expected)
        except ValueError as error:
            messages.append(str(error))
    assert all("damaged" in message or "not a model" in message for message in messages)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"user,item\n", "another kind"), (pickle.dumps({}), "a pickle")]
)
def test_a_foreign_file(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"not a model saved by skcross.*{cause}"):
        skcross.load(path)


def test_a_newer_file(path):
    rewrite(path, {"skcross-model": "999"})
    with pytest.raises(ValueError, match=r"format version 999.*Upgrade"):
        skcross.load(path)


@pytest.mark.parametrize(
    "name",
    [
        "builtins.print",
        "this.s",
        "numpy.load",
        "torch.load",
        "skcross.save",
        "skcross.__main__.main",
        "skcross.cli.main",
        "skcross.limits.psutil",
        "skcross.model_selection.report.Path",
        "sklearn.datasets.load_iris",
        "skcross:ModelOfTheFuture",
        "skcross.base.request.Audience",
    ],
)
def test_only_the_parts_of_models_can_be_named(path, name):
    edit_manifest(path, names=[name], model={"name": name})
    with pytest.raises(ValueError, match=f"refers to {name}"):
        skcross.load(path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "model",
    [
        {"class": "skcross:Popularity", "state": {"fit": 1}},
        {"class": "skcross:Popularity", "state": {"__class__": 1}},
        {"class": "skcross:Popularity", "fields": {}},
        {"class": "skcross:ALS", "state": {}},
        {"kind": "distribution", "parts": ["describe", [[1, 2]], {"ref": 0}]},
    ],
)
def test_a_file_cannot_choose_what_is_called(path, model):
    edit_manifest(path, model=model)
    with pytest.raises(ValueError, match="damaged"):
        skcross.load(path)


def test_an_array_is_never_unpickled(path):
    np.save(buffer := io.BytesIO(), np.array([None]), allow_pickle=True)
    rewrite(path, {"1.npy": buffer.getvalue()})
    edit_manifest(path, model={"member": "1.npy"})
    with pytest.raises(ValueError, match="allow_pickle=False"):
        skcross.load(path)


def test_your_own_code_must_be_trusted(path):
    model = make_pipeline(FunctionTransformer(unchanged), Mine()).fit(X)
    skcross.save(model, path)
    with pytest.raises(ValueError, match=r"Mine, .*unchanged, which .*trusted="):
        skcross.load(path)
    loaded = skcross.load(path, trusted=[Mine, unchanged])
    pd.testing.assert_frame_equal(skcross.recommend(loaded), skcross.recommend(model))


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"Cannot save Pipeline\.steps\.func.*lambda"):
        skcross.save(make_pipeline(FunctionTransformer(lambda x: x), Mine()), path)

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        skcross.save(skcross.Random(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_next_save_clears_a_killed_one_and_spares_a_running_one(path):
    program = (
        "import sys; from skcross.data.files.atomic import replacing\n"
        "with replacing(sys.argv[1]): print(); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", program, path], **pipes) as other:
        other.stdout.readline()
        skcross.save(skcross.Random(), path)
        assert len(list(path.parent.iterdir())) == 2
        other.terminate()
        other.wait()
    skcross.save(skcross.Random(), path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_again_keeps_the_link_and_the_mode(path):
    path.chmod(0o600)
    (link := path.with_name("current")).symlink_to(path)
    skcross.save(skcross.Random(), link)
    assert isinstance(skcross.load(path), skcross.Random)
    assert path.stat().st_mode & 0o777 == 0o600
