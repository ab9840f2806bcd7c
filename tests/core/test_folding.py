import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

import skcross
from skcross.base.folding import Folding
from skcross.datasets import make_cross_domain
from skcross.metrics import evaluate

WORLD = make_cross_domain(200, 60, overlap=1, n_interactions=10, random_state=0)
SOCIAL = {"n_factors": 16, "max_epochs": 6, "learning_rate": 0.1}
WORDS = {"vector_size": 16, "n_topics": 16}
READERS = {"vector_size": 16, "max_words": 20, "learning_rate": 0.01}
MODELS = [
    skcross.NeuMF(16, learning_rate=0.02, max_epochs=10),
    skcross.NSCR(WORLD.friends, n_layers=1, n_negatives=16, **SOCIAL),
    skcross.SocialRegularization(WORLD.friends, **SOCIAL),
    skcross.LogisticMF(16, max_epochs=20),
    skcross.TextCF(8, text_network=skcross.TextMemoryNetwork(**WORDS), max_epochs=5),
    skcross.TextMemoryNetwork(history_weight=0, **WORDS),  # has nothing but the fresh reviews
    skcross.DeepCoNN(n_filters=32, max_epochs=6, **READERS),
    skcross.RecDAN("music", n_factors=16, alignment_rate=0, batch_size=64, **READERS),
]


def random_model(seed, n_users=300):
    rng = np.random.default_rng(seed)
    rows = rng.random((n_users, 20)) < 0.3
    return sparse.csr_array(rows * rng.uniform(1, 9, rows.shape)), rng.normal(size=(20, 3)), rng


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_linear_rule_is_recovered_and_split_by_item(seed):
    rows, items, rng = random_model(seed)
    has = rows.sign().toarray()
    parts = items @ rng.normal(size=(3, 3))
    users = has @ parts / np.sqrt(has.sum(axis=1, keepdims=True).clip(1))
    folding = Folding(rows[10:], users[10:], items)
    np.testing.assert_allclose(folding.vectors(np.full(10, -1), rows[:10]), users[:10], atol=0.05)
    own, shares = folding.split(0, 7)
    np.testing.assert_allclose(shares, parts[own] @ items[7] / np.sqrt(len(own)), atol=0.05)


@pytest.mark.parametrize("n_users", [1, 50])
def test_known_users_without_fresh_items_and_constant_columns_stay(n_users):
    rows, items, rng = random_model(0, n_users)
    users = np.c_[rng.normal(size=(n_users, 2)), np.ones(n_users)]
    folding = Folding(rows, users, items)
    np.testing.assert_allclose(folding.vectors(np.arange(n_users), rows), users, atol=1e-6)
    assert (folding.vectors(np.full(n_users, -1), rows)[:, -1] == 1).all()


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_newcomers_get_lists_nearly_as_good_as_after_a_refit(model):
    X = WORLD.interactions
    is_new = X["user"] < 60
    is_hidden = is_new & (X["domain"] == "music") & (X.groupby("user").cumcount() % 3 == 0)
    history, truth = X[is_new & ~is_hidden], X[is_hidden]
    truth = truth[truth["user"].isin(history.query("domain == 'music'")["user"])]

    def ndcg(model, **more):
        lists = model.recommend(truth["user"].unique(), domain="music", **more)
        return evaluate(lists, truth, ["ndcg@10"]).item()

    model = clone(model).set_params(random_state=0)
    refit, popular = (ndcg(each.fit(X[~is_hidden])) for each in (model, skcross.Popularity()))
    folded = ndcg(model.fit(X[~is_new]), history=history)
    assert folded > max(0.85 * refit, 1.25 * popular)


def test_one_fresh_row_leaves_much_of_what_friends_say():
    X = WORLD.interactions.query("domain == 'music'")
    model = skcross.NSCR(WORLD.friends, random_state=0, **SOCIAL).fit(X[X["user"] >= 60])
    history = X[X["user"] < 60].groupby("user").head(1)
    truth = X[X["user"] < 60].drop(history.index)

    def ndcg(shift):
        history_, truth_ = (rows.assign(user=rows["user"] + shift) for rows in (history, truth))
        lists = model.recommend(history_["user"], history=history_)
        return evaluate(lists, truth_, ["ndcg@10"]).item()

    assert ndcg(shift=0) > 1.1 * ndcg(shift=1000)  # under other ids they have no friends


def test_a_known_user_is_unchanged_by_a_row_in_another_domain():
    X = WORLD.interactions
    model = clone(MODELS[4]).set_params(random_state=0).fit(X)
    fresh = pd.DataFrame({"user": 0, "item": range(5), "domain": "book", "review": "superb"})
    pd.testing.assert_frame_equal(
        model.recommend(0, domain="music", history=fresh),
        model.recommend(0, domain="music"),
        atol=1e-4,
    )
