"""Each mechanism of the published form gains on data that are made to need it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skcross import NSCR, FactorizationMachine, SocialRegularization
from skcross.metrics import evaluate

QUICK = {"n_factors": 8, "learning_rate": 0.2, "dropout": 0.0, "validation_fraction": 0}


def ndcg_of_newcomers(X, friends, truth, k, **changes):
    model = NSCR(friends, **NSCR.PAPER | QUICK | changes, random_state=0).fit(X)
    lists = model.recommend(truth["user"].unique(), k)
    return evaluate(lists, truth, [f"ndcg@{k}"], per_user=True)[f"ndcg@{k}"].to_numpy()


def test_propagation_gains_over_the_same_model_on_rewired_friends():
    """Each of 32 groups of friends has its own six items, and one newcomer."""
    rng, users = np.random.default_rng(0), np.arange(320)
    items = (users % 32)[:, None] * 6 + np.arange(6)
    X = pd.DataFrame({"user": users.repeat(6), "item": items.ravel()})
    friend = (users.repeat(2) + 32 * rng.integers(1, 10, 640)) % 320
    friends, is_new = pd.DataFrame({"user": users.repeat(2), "friend": friend}), X["user"] < 32
    real, rewired = (
        ndcg_of_newcomers(X[~is_new], each, X[is_new], 10, n_layers=0, max_epochs=10)
        for each in (friends, friends.assign(friend=rng.permutation(friend)))
    )
    assert stats.ttest_rel(real, rewired, alternative="greater").pvalue < 1e-6


def test_a_hidden_layer_gains_where_users_like_a_genre_or_an_era():
    """A dot product adds the two matches, and so prefers near misses of both to a hit of one."""
    genre, era = np.divmod(np.arange(256), 16)
    users, items = np.nonzero((genre[:, None] == genre) | (era[:, None] == era))
    X = pd.DataFrame({"user": users, "item": items})
    friends = pd.DataFrame({"user": np.arange(256) + 1000, "friend": np.arange(256)})
    truth = X.assign(user=users + 1000)
    # Without rescaling, hidden layers would see vectors far shorter than those they learned on.
    settings = {"max_epochs": 40, "n_negatives": 2, "layer_rate": 0.5, "rescale": True}
    deep, flat = (ndcg_of_newcomers(X, friends, truth, 31, n_layers=n, **settings) for n in (1, 0))
    assert stats.ttest_rel(deep, flat, alternative="greater").pvalue < 1e-4


@pytest.mark.parametrize("kind", [NSCR, FactorizationMachine, SocialRegularization])
def test_the_published_form_fits(kind):
    X = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 3, 4]})
    friends = pd.DataFrame({"user": [1, 1, 3], "friend": [4, 5, 5]})
    model = kind(friends, **kind.PAPER | {"max_epochs": 30}, random_state=0).fit(X)
    assert set(model.recommend(2, k=2, exclude_seen=False)["item"]) == {3, 4}
