"""Each format version keeps every estimator, fitted, beside the scores that it must go on giving.

Run this file to write the samples of a new version. Never write a released one again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skcross
from skcross.datasets import make_cross_domain
from skcross.persistence.archive import FORMAT_VERSION
from skcross.testing import all_estimators, make_estimator
from skcross.testing.case import PAIR, TARGET, planted

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_kept_models_give_their_scores(version):
    for name, (model, lists) in skcross.load(SAMPLES / f"estimators-{version}.skcross").items():
        again = model.recommend(lists["user"], 3, domain=TARGET)
        # Other processors round differently, which may swap items that are nearly tied.
        for scores in (again["score"], model.predict(lists[PAIR])):
            np.testing.assert_allclose(scores, lists["score"], rtol=1e-3, atol=1e-4, err_msg=name)


def auto_cross_lists(model):
    lists = (model.recommend(range(20), 3, domain=name) for name in ("music", "book"))
    return pd.concat(lists, ignore_index=True)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_auto_cross_gives_the_scores_of_its_rankers(version):
    """The data of the other sample are too few for it to train any."""
    model, lists = skcross.load(SAMPLES / f"auto-cross-{version}.skcross")
    assert set(model.summary_["model"]) == {"ranker"}
    again = auto_cross_lists(model)
    np.testing.assert_allclose(again["score"], lists["score"], rtol=1e-3, atol=1e-4)


if __name__ == "__main__":
    world = make_cross_domain(300, 60, domains=["book", "music", "film"], random_state=0)
    auto = skcross.AutoCross("music", friends=world.friends)
    auto.fit(world.interactions[PAIR].query("user % 10 > 0"))
    skcross.save((auto, auto_cross_lists(auto)), SAMPLES / f"auto-cross-{FORMAT_VERSION}.skcross")

    data, kept = planted(24, 9, 4), {}
    for kind in all_estimators():
        model = make_estimator(kind, data).fit(data.train)
        kept[kind.__name__] = model, model.recommend(data.test["user"].head(4), 3, domain=TARGET)
    skcross.save(kept, SAMPLES / f"estimators-{FORMAT_VERSION}.skcross")
