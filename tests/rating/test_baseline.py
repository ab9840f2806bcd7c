from functools import partial

import numpy as np
import pandas as pd
import pytest

from skcross.base.biases import fit_biases
from skcross.data import encode
from skcross.rating.baseline import fit_baseline
from skcross.rating.neural_rating import estimate_trust


def fitted(kind, rate):
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((400, 60)) < 0.25)
    X = pd.DataFrame({"user": user, "item": item, "time": rng.random(len(user))})
    data = encode(X.assign(rating=rate(X, rng)), details=("rating", "time"))
    biases = fit_biases(data, 3, 3)
    return data, biases, *fit_baseline(kind, data, biases, None, rng)


def noise(X, rng):
    return rng.normal(size=len(X))


def saturating(X, rng):
    return np.tanh(2 + rng.normal(size=400)[X["user"]] + rng.normal(size=60)[X["item"]])


def test_a_training_row_does_not_predict_itself():
    data, _, baseline, expected = fitted("bias", noise)
    assert np.corrcoef(baseline.pairs(data.user, data.item), data.rating)[0, 1] > 0.2
    assert abs(np.corrcoef(expected, data.rating)[0, 1]) < 0.05


@pytest.mark.parametrize("kind", ["bias", "blend"])
def test_with_nothing_more_to_find_it_is_the_biases(kind):
    def additive(X, rng):
        return rng.normal(size=400)[X["user"]] / 2 + rng.normal(size=60)[X["item"]] + noise(X, rng)

    data, biases, baseline, _ = fitted(kind, additive)
    expected = biases.user[data.user] + biases.item[data.item]
    np.testing.assert_allclose(baseline.pairs(data.user, data.item), expected, atol=1e-5)


def test_a_blend_learns_that_ratings_saturate():
    errors = {}
    for kind in ("bias", "blend"):
        data, biases, _, expected = fitted(kind, saturating)
        errors[kind] = np.std(biases.standardize(data) - expected)
    assert errors["blend"] < 0.7 * errors["bias"]


def test_blocks_agree_with_pairs():
    _, _, baseline, _ = fitted("blend", saturating)
    users, items = np.indices((5, 60)).reshape(2, -1)
    block = baseline.block(np.arange(5), slice(0, 60))
    np.testing.assert_allclose(block.ravel(), baseline.pairs(users, items), atol=1e-5)


def test_trust_is_the_share_that_helps():
    signal, other, more = np.random.default_rng(0).normal(size=(3, 20_000))
    trust = partial(estimate_trust, must_be_significant=True)
    assert trust(2 * signal, signal + other) == pytest.approx(0.5, abs=0.02)
    assert trust(signal / 2, signal) == 1
    assert trust(more, other) == trust(-signal, signal) == 0
    assert trust(0 * signal, signal) == 0


def test_refitting_the_training_users_gives_their_ratings_back():
    data, biases, baseline, _ = fitted("blend", saturating)
    again = baseline.refit_users(data, biases)
    before, after = (each.pairs(data.user, data.item) for each in (baseline, again))
    assert np.std(after - before) < 0.1 * np.std(before)
