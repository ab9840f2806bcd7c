"""Big arrays are shared among processes, and nothing that happens to the file reaches a model."""

import gc
import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import psutil
import pytest
from numba.core import event

import skcross
from skcross.persistence import archive, mapping

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the process's maps")

BIG = np.arange(2**21, dtype=np.float64)


@pytest.fixture
def snapshots(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(mapping, "SMALLEST_SHARED", 0)
    monkeypatch.setattr(archive, "_SMALLEST_MAPPED", 0)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path / f"skcross-{os.getuid()}"


@pytest.fixture
def path(tmp_path, snapshots):
    skcross.save([np.ones(3, np.int8), BIG], path := tmp_path / "model")
    return path


def test_processes_share_one_copy_and_none_is_left(path, snapshots):
    array = skcross.load(path)[1]
    program = "import skcross, sys; kept = skcross.load(sys.argv[1]); print(); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", program, path], **pipes) as other:
        other.stdout.readline()
        [snapshot] = snapshots.iterdir()
        [used] = [m for m in psutil.Process(other.pid).memory_maps() if m.path == str(snapshot)]
        assert used.rss >= BIG.nbytes
        assert used.pss < 0.6 * used.rss
        del array
        assert snapshot.exists()
    assert not snapshot.exists()


def test_a_snapshot_that_a_killed_process_left_is_cleared(path, snapshots):
    skcross.load(path)
    (snapshots / "left.skcross").write_bytes(b"half")
    skcross.load(path)
    gc.collect()
    assert not list(snapshots.iterdir())


def test_neither_the_file_nor_an_array_changes_the_other(path):
    before = path.read_bytes()
    (_, first), (_, second) = skcross.load(path), skcross.load(path)
    assert first.ctypes.data % 64 == 0
    first[:] = -1
    assert path.read_bytes() == before
    np.testing.assert_array_equal(skcross.load(path)[1], BIG)
    path.write_bytes(b"written over, as cp does")
    np.testing.assert_array_equal(second, BIG)


def test_without_a_snapshot_the_file_is_mapped_and_never_written(path, snapshots):
    _, array = skcross.load(path, snapshot=False)
    assert str(path) in {each.path for each in psutil.Process().memory_maps()}
    array[0] = -1
    assert skcross.load(path, snapshot=False)[1][0] == 0
    skcross.save(None, path)
    np.testing.assert_array_equal(array[1:], BIG[1:])
    assert not snapshots.exists()


def test_damage_in_a_mapped_array_is_found_while_the_old_one_is_in_use(path):
    _, array = skcross.load(path)
    with path.open("r+b") as stream:
        stream.seek(BIG.nbytes // 2)
        stream.write(b"\xff")
    with pytest.raises(ValueError, match="checksum"):
        skcross.load(path)
    np.testing.assert_array_equal(array, BIG)


def test_a_folder_that_others_can_enter_is_not_used(path, snapshots):
    snapshots.mkdir()
    snapshots.chmod(0o755)
    _, array = skcross.load(path)
    np.testing.assert_array_equal(array, BIG)
    assert not list(snapshots.iterdir())


@pytest.mark.parametrize("name", ["ALS", "EASE", "NeuMF"])
def test_a_mapped_model_serves_with_the_kernels_of_a_fitted_one(
    name, interactions, tmp_path, snapshots
):
    model = getattr(skcross, name)(**{"max_epochs": 1} if name == "NeuMF" else {})
    history = interactions[:3]
    expected = model.fit(interactions[3:1000]).recommend(history=history)
    skcross.save(model, path := tmp_path / "model")
    with event.install_recorder("numba:compiler_lock") as compiled:
        loaded = skcross.load(path)
        lists = loaded.recommend(history=history)
    pd.testing.assert_frame_equal(lists, expected)
    assert list(snapshots.iterdir())
    assert not compiled.buffer


def test_updating_a_mapped_model_leaves_the_file_alone(interactions, tmp_path, snapshots):
    old, new = interactions[:1000], interactions[1000:1100]
    skcross.save(model := skcross.ALS(8, random_state=0).fit(old), path := tmp_path / "model")
    before, loaded = path.read_bytes(), skcross.load(path, snapshot=False)
    assert str(path) in {each.path for each in psutil.Process().memory_maps()}
    expected = model.partial_fit(new).recommend()
    pd.testing.assert_frame_equal(loaded.partial_fit(new).recommend(), expected)
    assert path.read_bytes() == before
