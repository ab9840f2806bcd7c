from pathlib import Path

import numpy as np

import skcross
from skcross.testing.case import TARGET

SAMPLE = Path(__file__).parents[1] / "persistence" / "samples" / "estimators-1.skcross"


def test_networks_of_the_first_format_take_a_history():
    saved = skcross.load(SAMPLE)
    for name in ("DHCD", "CDN", "NCF"):
        model, lists = saved[name]
        history = model.data_.to_frame().merge(lists[["user"]].head(1))
        again = model.recommend(lists["user"], 3, domain=TARGET, history=history)
        np.testing.assert_allclose(again["score"], lists["score"], atol=0.2)
