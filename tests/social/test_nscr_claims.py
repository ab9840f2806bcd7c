"""Each mechanism of the published form gains on data that are made to need it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skcross import NSCR, FactorizationMachine, SocialRegularization
from skcross.metrics import evaluate

N_GROUPS, N_USERS, N_ITEMS = 32, 384, 6
SMALL = {"n_factors": 4, "max_epochs": 40, "learning_rate": 0.2, "dropout": 0.0, "n_negatives": 4}


def ndcg_of_newcomers(seed, rewired=False, **changes):
    """Each group of friends has its own items. Return the mean of each group."""
    rng, users = np.random.default_rng(seed), np.arange(N_USERS)
    items = (users % N_GROUPS)[:, None] * N_ITEMS + np.arange(N_ITEMS)
    X = pd.DataFrame({"user": users.repeat(N_ITEMS), "item": items.ravel()})
    X = X[rng.random(len(X)) < 0.9]
    friend = (users.repeat(2) + N_GROUPS * rng.integers(1, 12, 2 * N_USERS)) % N_USERS
    friends = pd.DataFrame({"user": users.repeat(2), "friend": friend})
    friends = friends.assign(friend=rng.permutation(friend)) if rewired else friends

    is_new = X["user"] < 2 * N_GROUPS
    model = NSCR(friends, **NSCR.PAPER | SMALL | changes, random_state=seed).fit(X[~is_new])
    ndcg = evaluate(model.recommend(range(2 * N_GROUPS)), X[is_new], ["ndcg@10"], per_user=True)
    return ndcg["ndcg@10"].to_numpy().reshape(2, N_GROUPS).mean(axis=0)


def test_propagation_gains_over_the_same_model_on_rewired_friends():
    real, rewired = (ndcg_of_newcomers(0, each, n_layers=0, max_epochs=15) for each in (0, 1))
    assert stats.ttest_rel(real, rewired, alternative="greater").pvalue < 1e-6


def test_a_hidden_layer_gains_where_tastes_outnumber_factors():
    # Without rescaling, hidden layers would see vectors far shorter than those they learned on.
    deep, flat = (
        np.r_[*(ndcg_of_newcomers(seed, n_layers=n, rescale=True) for seed in (3, 4))]
        for n in (1, 0)
    )
    assert stats.ttest_rel(deep, flat, alternative="greater").pvalue < 0.01


@pytest.mark.parametrize("kind", [NSCR, FactorizationMachine, SocialRegularization])
def test_the_published_form_fits(kind):
    X = pd.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 3, 4]})
    friends = pd.DataFrame({"user": [1, 1, 3], "friend": [4, 5, 5]})
    model = kind(friends, **kind.PAPER | {"max_epochs": 30}, random_state=0).fit(X)
    assert set(model.recommend(2, k=2, exclude_seen=False)["item"]) == {3, 4}
