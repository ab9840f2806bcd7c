"""ContentFilter on planted structure, and its parts against naive versions."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import skcross
from skcross.content.content_filter import ContentFilter
from skcross.content.lift import CoOccurrence
from skcross.content.tfidf import TfidfCosine

N_TASTES, N_ITEMS, N_USERS = 4, 240, 200
ITEMS, USERS = np.arange(N_ITEMS), np.arange(N_USERS)
NEW = ITEMS[200:]


@pytest.fixture(scope="module")
def shop():
    """Give each user items of one taste, and each title one of its taste's two words."""
    rng = np.random.default_rng(0)
    products = pd.DataFrame(
        {
            "item": ITEMS,
            "title": [f"w{item % (2 * N_TASTES)} n{rng.integers(20)}" for item in ITEMS],
            "colour": rng.choice(list("abcdef"), N_ITEMS),
        }
    )
    user = USERS.repeat(6)
    item = user % N_TASTES + N_TASTES * rng.integers(200 // N_TASTES, size=len(user))
    return pd.DataFrame({"user": user, "item": item}), products


def precision(lists):
    return (lists["user"] % N_TASTES == lists["item"] % N_TASTES).mean()


def test_new_items_go_to_their_audience_despite_noise(shop):
    X, products = shop
    ours, plain = (kind(products).fit(X) for kind in (ContentFilter, TfidfCosine))
    assert precision(ours.recommend(k=8, candidates=NEW)) > 0.97
    assert precision(plain.recommend(k=8, candidates=NEW)) < 0.8
    weights = ours.weighting_.weights
    assert weights["colour"].max() ** 2 < 0.01 * weights["title"].max() ** 2  # a match's score


def test_words_that_go_to_the_same_users_are_linked(shop):
    X, products = shop
    others = NEW[NEW % (2 * N_TASTES) >= N_TASTES]  # no title of these has the word of item 0
    for weight, is_linked in (0.05, True), (0, False):
        model = ContentFilter(products, n_factors=8, association_weight=weight).fit(X)
        lists = model.recommend(history=[0], k=5, candidates=others)
        assert (lists["item"] % N_TASTES == 0).all() == is_linked


def test_an_item_with_few_learned_features_has_short_factors(shop):
    X, products = shop
    products = products[["item", "title"]].copy()
    products.loc[[238, 239], "title"] = "unseen brand of gadget w0"
    lengths = np.linalg.norm(ContentFilter(products).fit(X).item_factors_, axis=1)
    assert 0 < lengths[239] < 0.7 * lengths[200:238].min()


def test_hubness_is_the_similarity_to_all_items():
    titles = ["red tea", "tea pot", "red cup", "red tea pot cup pan lid", "pot lid", "cup pan"]
    products = pd.DataFrame({"item": range(6), "title": titles})
    X = pd.DataFrame({"user": range(5), "item": [0, 1, 2, 4, 5]})
    model = ContentFilter(products).fit(X)
    similarity = (model.features_ @ model.features_.T).sum(axis=1)
    np.testing.assert_allclose(model.hubness_, 0.25 + 0.75 * similarity / similarity.mean(), 1e-5)


def test_the_first_word_of_a_title_counts_as_its_brand():
    brand, thing = ITEMS % 12, ITEMS // 20
    titles = [f"w{b} for w{t} n{item}" for item, b, t in zip(ITEMS, brand, thing, strict=True)]
    user = USERS.repeat(4)
    item = user % 12 + 12 * np.random.default_rng(0).integers(16, size=len(user))
    model = ContentFilter(pd.DataFrame({"item": ITEMS, "title": titles}))
    model.fit(pd.DataFrame({"user": user, "item": item}))
    assert model.explain(0, 228)["name"][0] == "title (first word): w0"


def test_single_pairs_score_as_blocks_do(shop):
    X, products = shop
    model = ContentFilter(products).fit(X)
    lists = model.recommend(k=3, domain="default")
    for pairs in lists, lists[::3]:  # Only the first has enough pairs a user for whole blocks.
        np.testing.assert_allclose(model.predict(pairs[["user", "item"]]), pairs["score"], 1e-4)


def test_vectors_serve_as_words_do(shop):
    X, products = shop
    vectors = np.eye(8)[ITEMS % N_TASTES] + np.random.default_rng(0).normal(5, 0.1, (N_ITEMS, 8))
    model = ContentFilter(products[["item", "colour"]].assign(photo=list(vectors))).fit(X)
    assert precision(model.recommend(k=8, candidates=NEW)) > 0.9


def test_a_domain_with_no_rows_is_served(shop):
    X, products = shop
    products = products.assign(domain=np.where(ITEMS < 200, "old", "new"))
    model = ContentFilter(products).fit(X.assign(domain="old"))
    assert precision(model.recommend(k=8, domain="new")) > 0.97
    similar = model.similar_items([0], domain="old", to_domain="new", k=5)
    assert (similar["similar_item"] % N_TASTES == 0).all()


def test_a_domain_that_nothing_links_is_told(shop):
    X, products = shop
    products = products[["item", "title"]].assign(domain=np.where(ITEMS < 200, "old", "new"))
    products.loc[200:, "title"] = "other words"
    model = ContentFilter(products).fit(X.assign(domain="old"))
    with pytest.warns(skcross.exceptions.UnknownUserWarning):
        model.recommend(0, domain="new")


@pytest.mark.parametrize("with_products", [True, False])
def test_a_user_known_only_by_features_gets_their_taste(shop, with_products):
    X, products = shop
    people = pd.DataFrame({"user": USERS, "group": [f"g{user % N_TASTES}" for user in USERS]})
    model = ContentFilter(products if with_products else None, people).fit(X[X["user"] >= 20])
    assert precision(model.recommend(range(20), k=5)) > 0.9
    assert model.columns_.iloc[0].tolist() == ["user_features", "group", "categories", 4]


def test_features_predict_a_new_items_popularity():
    is_cheap = ITEMS % 2 == 0
    item = ITEMS[:200].repeat(np.where(is_cheap[:200], 6, 1))
    X = pd.DataFrame({"user": np.random.default_rng(0).integers(500, size=len(item)), "item": item})
    products = pd.DataFrame({"item": ITEMS, "price": np.where(is_cheap, 1.5, 90) + ITEMS / 1000})
    with pytest.warns(skcross.exceptions.UnknownUserWarning):
        lists = ContentFilter(products).fit(X).recommend(-1, k=15, candidates=NEW)
    assert is_cheap[lists["item"]].all()


def test_explanations_add_up_and_name_the_word(shop):
    X, products = shop
    model = ContentFilter(products).fit(X)
    best = model.recommend(0, k=1, candidates=NEW).iloc[0]
    parts = model.explain(0, best["item"], k=None)
    assert parts["contribution"].sum() == pytest.approx(best["score"], rel=1e-4)
    word = f"w{best['item'] % (2 * N_TASTES)}"
    assert set(parts["name"][:2]) == {f"title: {word}", f"title (first word): {word}"}
    assert 0 <= parts.query("kind == 'baseline'")["contribution"].sum() < 0.05 * best["score"]


def test_an_update_serves_arrivals_and_survives_saving(shop, tmp_path):
    X, products = shop
    model = ContentFilter(products[:200]).fit(X[:-20])
    model.partial_fit(X[-20:], item_features=products[200:])
    assert model.n_fitted_pairs_ < len(model.data_)
    lists = model.recommend(k=8, candidates=NEW)
    assert precision(lists) > 0.97
    skcross.save(model, tmp_path / "model")
    pd.testing.assert_frame_equal(
        skcross.load(tmp_path / "model").recommend(k=8, candidates=NEW), lists
    )


def test_the_excess_equals_a_count_over_all_pairs():
    rng = np.random.default_rng(0)
    rows, features = rng.random((6, 7)) < 0.6, rng.normal(size=(7, 3))
    own = [np.flatnonzero(row) for row in rows if row.sum() > 1]
    within = sum(
        features[i] * features[j] / (len(items) - 1)
        for items in own
        for i, j in permutations(items, 2)
    )
    every = np.concatenate(own)
    across = sum(features[i] * features[j] for i in every for j in every if i != j) / len(every)
    pairs = CoOccurrence(sparse.csr_array(rows.astype(float)))
    for form in features, sparse.csr_array(features):
        np.testing.assert_allclose(pairs.excess(form), within - across, atol=1e-6)


def test_tfidf_cosine_equals_scikit_learn(shop):
    X, products = shop
    vectors = TfidfVectorizer().fit_transform(products["title"]).toarray()
    expected = normalize(vectors[X.query("user == 3")["item"].unique()].sum(0)[None]) @ vectors.T
    model = TfidfCosine(products[["item", "title"]]).fit(X)
    scores = model.predict(pd.DataFrame({"user": 3, "item": ITEMS}))
    np.testing.assert_allclose(scores, expected[0], atol=1e-6)
