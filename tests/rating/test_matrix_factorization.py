import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import root_mean_squared_error

from skcross import Bias, MatrixFactorization
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.rating.factorization import ITEM_BIAS, USER_BIAS, factorize, ridge_rows


def low_rank(rank, noise=0.3):
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, 100)) / np.sqrt(max(rank, 1))
    ratings += rng.normal(0, noise, ratings.shape)
    user, item = np.nonzero(rng.random(ratings.shape) < 0.3)
    X = pd.DataFrame({"user": user, "item": item, "rating": ratings[user, item]})
    is_test = rng.random(len(X)) < 0.2
    return X[~is_test], X[is_test]


def rmse(model, test):
    return root_mean_squared_error(test["rating"], model.predict(test))


def random_problem(seed):
    rng = np.random.default_rng(seed)
    ratings = sparse.csr_array(rng.normal(size=(12, 9)) * (rng.random((12, 9)) < 0.5))
    return rng, ratings, rng.uniform(0.5, 1.5, ratings.nnz)


@pytest.mark.parametrize("n_factors", [4, 14, 40])
def test_finds_planted_factors_down_to_the_noise(n_factors):
    train, test = low_rank(3)
    assert rmse(MatrixFactorization(n_factors=n_factors, random_state=0).fit(train), test) < 0.36


def test_keeps_the_weak_factors_of_sparse_ratings():
    X = make_cross_domain(random_state=0).interactions
    test = X.sample(frac=0.2, random_state=0)
    train = X.drop(test.index)
    model = MatrixFactorization(random_state=0).fit(train)
    assert rmse(model, test) < 0.99 * rmse(Bias().fit(train), test)


@pytest.mark.parametrize(
    "model", [Bias(), MatrixFactorization(regularization=2, max_epochs=200, random_state=0)]
)
def test_a_ratings_contribution_is_its_effect_on_a_fold_in(model):
    train, _ = low_rank(2)
    own = train[train["user"] == 0]
    parts = model.fit(train).explain(0, 7, k=None)
    assert parts["contribution"].sum() == pytest.approx(model.predict(own.assign(item=7))[0])

    # Without its deviation from the item's usual rating, a rating contributes nothing.
    top = parts[parts["kind"] == "item"].iloc[0]
    with pytest.warns(UnknownUserWarning):
        usual = model.predict(pd.DataFrame({"user": [-1], "item": [top["name"]]}))[0]
    neutral = own.assign(rating=own["rating"].mask(own["item"] == top["name"], usual))
    before, after = (
        model.recommend(-1, history=rows.assign(user=-1), candidates=[7], exclude_seen=False)
        for rows in (own, neutral)
    )
    assert (before["score"] - after["score"]).item() == pytest.approx(top["contribution"], abs=1e-3)


def test_invents_no_structure_in_noise():
    train, test = low_rank(0)
    model = MatrixFactorization(random_state=0).fit(train)
    assert rmse(model, test) < 1.01 * rmse(Bias().fit(train), test)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_fixed_penalty_reaches_a_stationary_point(seed):
    rng, ratings, weights = random_problem(seed)
    users, items, *_ = factorize(ratings, weights, 2, 0.7, 1000, rng)
    rows, columns = ratings.nonzero()
    errors = np.zeros(ratings.shape)
    errors[rows, columns] = weights * (ratings.data - (users @ items.T)[rows, columns])
    assert np.abs(np.delete(errors @ items - 0.7 * users, ITEM_BIAS, 1)).max() < 1e-2
    assert np.abs(np.delete(errors.T @ users - 0.7 * items, USER_BIAS, 1)).max() < 1e-2


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_ridge_rows_solve_the_normal_equations(seed):
    rng, targets, weights = random_problem(seed)
    features = rng.normal(size=(9, 3))
    for row, found in enumerate(ridge_rows(targets, weights, features, 2.0, n_steps=200)):
        own = slice(*targets.indptr[row : row + 2])
        x = features[targets.indices[own]]
        weighted = x.T * weights[own]
        expected = np.linalg.solve(weighted @ x + 2 * np.eye(3), weighted @ targets.data[own])
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_predictions_follow_the_scale_of_the_ratings():
    train, test = low_rank(2)
    plain = MatrixFactorization(random_state=0).fit(train).predict(test)
    scaled = MatrixFactorization(random_state=0).fit(train, 100 * train["rating"] + 7).predict(test)
    np.testing.assert_allclose((scaled - 7) / 100, plain, atol=1e-3)


def test_history_rates_like_the_same_rows_in_training():
    train, _ = low_rank(2)
    model = MatrixFactorization(random_state=0).fit(train)
    fresh = model.recommend(999, 50, history=train[train["user"] == 0].assign(user=999))
    np.testing.assert_allclose(fresh["score"], model.predict(fresh.assign(user=0)), atol=0.1)


@pytest.mark.parametrize("model", [Bias(), MatrixFactorization(random_state=0)], ids=["bias", "mf"])
def test_small_updates_keep_up_with_a_refit_without_making_one(model):
    train, test = (X.assign(rating=X["rating"] + X["item"] % 3) for X in low_rank(2))
    is_late = (train["user"] % 15 == 1) | (train["item"] % 20 == 1)
    best = rmse(model.fit(train), test)
    model.fit(train[~is_late])
    for _, rows in train[is_late].groupby(np.arange(is_late.sum()) % 10):
        model.partial_fit(rows)
    assert model.n_fitted_rows_ == (~is_late).sum()
    assert rmse(model, test) < 1.03 * best
    np.testing.assert_array_equal(model.rating_range_, [train["rating"].agg(["min", "max"])])


def test_an_update_that_brings_a_domain_or_many_rows_is_a_refit():
    train = low_rank(2)[0].assign(domain="book")
    for fresh in train[:50].assign(domain="music"), train.assign(user=train["user"] + 300):
        model = MatrixFactorization(random_state=0).fit(train).partial_fit(fresh)
        refit = MatrixFactorization(random_state=0).fit(pd.concat([train, fresh]))
        np.testing.assert_allclose(model.predict(fresh), refit.predict(fresh))


def test_needs_no_torch():
    code = "import sys, skcross; skcross.MatrixFactorization; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
