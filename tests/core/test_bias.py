import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from skcross import Bias
from skcross.model_selection import TemporalSplit


@pytest.fixture(scope="module")
def ratings():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"user": rng.integers(400, size=6000), "item": rng.integers(300, size=6000)})
    X = X.drop_duplicates()
    planted = rng.normal(0, 1, 400)[X["user"]] + rng.normal(0, 0.3, 300)[X["item"]]
    return X.assign(rating=rng.normal(planted, 1))


def test_equals_ridge_regression(ratings):
    design = pd.get_dummies(ratings[["user", "item"]].astype(str)).astype(float)
    mean = ratings["rating"].mean()
    ridge = Ridge(3, fit_intercept=False).fit(design, ratings["rating"] - mean)
    predicted = Bias(user_damping=3, item_damping=3).fit(ratings).predict(ratings)
    np.testing.assert_allclose(predicted, mean + ridge.predict(design), atol=1e-3)


def test_learns_the_planted_variance_ratios(ratings):
    biases = Bias().fit(ratings).biases_
    np.testing.assert_allclose([biases.user_damping, biases.item_damping], [1, 1 / 0.09], rtol=0.25)


def test_a_newcomer_with_a_users_history_gets_that_users_ratings(ratings):
    model, own = Bias().fit(ratings), ratings[ratings["user"] == 0]
    lists = model.recommend([0, -1], history=own.assign(user=-1))
    np.testing.assert_allclose(lists["score"][:10], lists["score"][10:], atol=1e-5)


def test_works_with_scikit_learns_own_scorers(interactions):
    X, y = interactions.drop(columns="rating"), interactions["rating"]
    scores = cross_val_score(
        Bias(), X, y, cv=TemporalSplit(), scoring="neg_root_mean_squared_error"
    )
    assert -scores[0] < 0.85 * y.std()
