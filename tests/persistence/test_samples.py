"""The models that released versions saved go on giving their answers.

``write_samples.py`` makes the samples. Select those of one estimator with ``-k``.
"""

import lzma
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import skcross

SAMPLES = Path(__file__).with_name("samples")
PAIR = ["user", "item", "domain"]
RTOL, ATOL = 1e-3, 1e-4

pytestmark = pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")


def assert_same_lists(actual, expected, label):
    """Other processors round differently, which may swap items that are nearly tied."""
    assert actual.shape == expected.shape, label
    owner, listed = expected.columns[:2]
    # Formats 1 and 2 gave unknown users raw counts. Their items stay, on the model's own scale.
    is_count = (expected["score"] % 1 == 0).groupby(expected[owner]).transform("all")
    expected = expected.assign(score=expected["score"].mask(is_count, actual["score"].to_numpy()))
    np.testing.assert_allclose(actual["score"], expected["score"], RTOL, ATOL, err_msg=label)
    assert actual[owner].tolist() == expected[owner].tolist(), label
    is_moved = actual[listed].to_numpy() != expected[listed].to_numpy()
    assert is_moved.mean() <= 0.05, f"{label}: {is_moved.sum()} of {len(is_moved)} items moved"
    scores = actual.merge(expected, on=[owner, listed, "domain"])
    np.testing.assert_allclose(scores["score_x"], scores["score_y"], RTOL, ATOL, err_msg=label)
    assert len(scores) >= 0.98 * len(expected), f"{label}: other items are listed"


def assert_answers(model, answers):
    for label, (method, arguments, expected) in answers.items():
        actual = getattr(model, method)(**arguments)
        if isinstance(expected, pd.DataFrame):
            assert_same_lists(actual, expected, label)
        elif sparse.issparse(expected):
            np.testing.assert_allclose(actual.toarray(), expected.toarray(), RTOL, ATOL)
        else:
            np.testing.assert_allclose(actual, expected, RTOL, ATOL, err_msg=label)


@pytest.mark.parametrize(
    "sample", sorted(SAMPLES.glob("*/*.xz")), ids=lambda path: f"{path.stem}-{path.parent.name}"
)
def test_a_sample_gives_its_answers(sample, tmp_path):
    (path := tmp_path / "model").write_bytes(lzma.decompress(sample.read_bytes()))
    model, answers = skcross.load(path)
    assert_answers(model, answers)
    # No retired object is left in it, and no conversion is needed a second time.
    skcross.save(model, path)
    assert_answers(skcross.load(path), dict([next(iter(answers.items()))]))


@pytest.mark.parametrize("version", [1, 2])
def test_small_models_give_their_scores(version):
    for name, (model, lists) in skcross.load(SAMPLES / f"estimators-{version}.skcross").items():
        again = model.recommend(lists["user"], 3, domain="music")
        for scores in (again["score"], model.predict(lists[PAIR])):
            np.testing.assert_allclose(scores, lists["score"], RTOL, ATOL, err_msg=name)


@pytest.mark.parametrize("version", [1, 2], ids="AutoCross-{}".format)
def test_a_small_auto_cross_gives_the_scores_of_its_rankers(version):
    model, lists = skcross.load(SAMPLES / f"auto-cross-{version}.skcross")
    again = pd.concat(model.recommend(range(20), 3, domain=name) for name in ("music", "book"))
    assert_same_lists(again, lists, "lists")
