import numpy as np
import pandas as pd
import pytest

from skcross import ALS, BPR, EASE, Popularity, Random
from skcross.datasets import make_cross_domain
from skcross.metrics import ranking_scorer
from skcross.model_selection import ColdUserSplit, WarmSplit


@pytest.fixture(scope="module")
def cold(interactions):
    split = next(ColdUserSplit("music", test_size=0.4, random_state=0).split(interactions))
    return [interactions.iloc[rows] for rows in split]


@pytest.mark.parametrize("model", [ALS(random_state=0), BPR(random_state=0)], ids=repr)
def test_carries_tastes_across_domains(model, cold):
    train, test = cold
    assert model.fit(train).score(test) > 1.5 * Popularity().fit(train).score(test)


def test_random_is_at_chance(cold):
    train, test = cold
    assert ranking_scorer("auc")(Random(random_state=0).fit(train), test) == pytest.approx(
        0.5, abs=0.03
    )


def test_als_fold_in_and_explanation_equal_the_closed_form(interactions):
    X = interactions.assign(weight=interactions["rating"])
    model = ALS(8, alpha=2, regularization=3, random_state=0).fit(X)
    own, unit = X[X["user"] == 0], model.data_.weight_unit
    confidence = np.ones(model.data_.n_items)
    confidence[model.data_.catalogue.encode(own)[0]] += 2 * np.log2(1 + own["weight"] / unit)
    Y = model.item_factors_.astype(float)
    user = np.linalg.solve(
        (Y.T * confidence) @ Y + 3 * np.eye(8), (confidence * (confidence > 1)) @ Y
    )

    lists = model.recommend(-1, domain="music", history=own.assign(user=-1))
    expected = Y[model.data_.catalogue.encode(lists)[0]] @ user
    np.testing.assert_allclose(lists["score"], expected, atol=1e-4)
    parts = model.explain(0, lists["item"][0], "music", k=None)
    assert parts["contribution"].sum() == pytest.approx(expected[0], abs=1e-4)


def test_als_defaults_separate_two_tiny_groups():
    X = pd.DataFrame({"user": [1, 1, 2, 2, 3, 4, 4, 5, 5, 6], "item": list("ababaxyxyx")})
    lists = ALS(random_state=0).fit(X).recommend([3, 6], k=1)
    assert lists["item"].tolist() == ["b", "y"]
    assert (lists["score"] > 0.1).all()


def test_similar_items_share_a_topic_across_domains():
    data = make_cross_domain(random_state=0)
    topic = data.item_topics.set_index(["domain", "item"])["topic"]
    model = ALS(8, random_state=0).fit(data.interactions)
    books = data.interactions.query("domain == 'book'")["item"].unique()
    similar = model.similar_items(books, k=3, domain="book", to_domain="music")
    alike = topic["book"][similar["item"]].to_numpy() == topic["music"][similar["similar_item"]]
    assert alike.mean() > 0.8


def test_a_diverging_fit_raises_and_leaves_no_model(interactions):
    model = BPR(learning_rate=1e6, max_epochs=3)
    with pytest.raises(FloatingPointError, match="learning_rate"):
        model.fit(interactions)
    assert not hasattr(model, "user_factors_")


@pytest.mark.parametrize(("alpha", "weight"), [(None, 1), (20, 1), (None, 1000)])
def test_als_defaults_hold_on_dense_data(alpha, weight):
    X = make_cross_domain(300, 100, random_state=5).interactions.assign(weight=weight)
    train, test = (X.iloc[rows] for rows in next(WarmSplit("music", random_state=0).split(X)))
    score = ALS(alpha=alpha, random_state=0).fit(train).score(test)
    assert score > 0.9 * EASE().fit(train).score(test)
