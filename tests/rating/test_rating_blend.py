import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from skcross import CDN, Bias
from skcross.datasets import make_cross_domain
from skcross.model_selection import TemporalSplit
from skcross.rating.rating_blend import RatingBlend


@pytest.fixture(scope="module")
def shop():
    """Brands differ in quality, and each user likes one colour. Most items have few ratings."""
    rng, codes = np.random.default_rng(0), np.arange(2000)
    brand, colour = codes % 10, codes // 10 % 2
    items = pd.DataFrame({"item": codes, "brand": np.array(list("abcdefghij"))[brand]})
    items["colour"] = np.array(["red", "blue"])[colour]
    user, item = rng.integers(200, size=4000), rng.choice(codes, 4000)
    rating = brand[item] / 4 + (colour[item] == user % 2) + rng.normal(0, 0.3, 4000)
    X = pd.DataFrame({"user": user, "item": item, "rating": rating})
    return X[:3000], X[3000:], items


@pytest.fixture(scope="module")
def model(shop):
    return RatingBlend(item_features=shop[2], random_state=0).fit(shop[0])


def rmse(model, test):
    return root_mean_squared_error(test["rating"], model.predict(test))


def test_attributes_predict_the_ratings_of_rare_and_new_items(shop, model):
    train, test, _ = shop
    is_new = ~test["item"].isin(train["item"])
    for plain in Bias().fit(train), RatingBlend(random_state=0).fit(train):
        for rows in test[is_new], test[~is_new]:
            assert rmse(model, rows) < 0.75 * rmse(plain, rows)


def test_a_newcomers_liking_for_an_attribute_is_read_from_their_history(shop, model):
    train, _, items = shop
    history = train[train["user"] == 1].assign(user=-1)
    assert set(model.recommend(-1, history=history).merge(items)["colour"]) == {"blue"}


def test_explain_splits_a_prediction_among_the_signals(shop, model):
    row = shop[0][:1].assign(item=14)
    parts = model.explain(row["user"].item(), 14, k=None).set_index("kind")["contribution"]
    assert parts.sum() == pytest.approx(model.predict(row)[0], abs=1e-4)
    assert parts["baseline"] == pytest.approx(shop[0]["rating"].mean(), abs=0.02)


def test_it_is_what_an_untrusted_network_predicts(shop):
    train, test, _ = shop
    network = CDN(trust=0, max_epochs=1, max_batches=1, random_state=0).fit(train)
    blend = RatingBlend(random_state=0).fit(train)
    assert rmse(network, test) == pytest.approx(rmse(blend, test), rel=0.01)


def test_no_seed_loses_to_the_biases_on_a_small_table():
    X = make_cross_domain(150, 40, n_topics=4, random_state=0).interactions
    train, test = (X.iloc[rows] for rows in next(TemporalSplit(per_user=True).split(X)))
    errors = [
        root_mean_squared_error(test["rating"], model.fit(train).predict(test))
        for model in (Bias(), *(RatingBlend(random_state=seed) for seed in range(4)))
    ]
    assert max(errors[1:]) < 0.9 * errors[0]
