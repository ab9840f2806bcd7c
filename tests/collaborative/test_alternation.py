import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse

from skcross import ALS
from skcross.collaborative import alternation
from skcross.collaborative.alternation import factorize
from skcross.data import encode
from skcross.parallel import single_blas_thread


def objective(confidence, users, items, penalty):
    confidence = confidence.toarray()
    errors = ((confidence > 0) - users @ items.T) ** 2
    return (np.maximum(confidence, 1) * errors).sum() + penalty * (np.r_[users, items] ** 2).sum()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.integers(1, 12), st.floats(0.01, 4), st.integers(0, 1000))
def test_without_confidences_it_soft_thresholds_the_singular_values(
    n_users, n_items, penalty, seed
):
    picks = np.random.default_rng(seed).random((n_users, n_items)) < 0.5
    picks[0, 0] = True
    confidence = sparse.csr_matrix(picks, dtype=np.float32)
    users, items = factorize(confidence, 16, penalty, 60, seed)
    left, values, right = np.linalg.svd(picks, full_matrices=False)
    assert users.shape == (n_users, 16)
    np.testing.assert_allclose(
        users @ items.T, left * np.maximum(values - penalty, 0) @ right, atol=0.04
    )


@pytest.mark.parametrize("n_epochs", [1, 10])
@pytest.mark.parametrize(("alpha", "penalty"), [(1, 0.01), (10, 30), (40, 1), (300, 10)])
def test_it_gets_as_far_as_implicits_own_fit(interactions, alpha, penalty, n_epochs):
    confidence = (1 + alpha) * sparse.csr_matrix(encode(interactions).matrix)
    with single_blas_thread():
        peer = AlternatingLeastSquares(16, penalty, iterations=n_epochs, random_state=0)
        peer.fit(confidence, show_progress=False)
    ours = objective(confidence, *factorize(confidence, 16, penalty, n_epochs, 0), penalty)
    assert ours < 1.01 * objective(confidence, peer.user_factors, peer.item_factors, penalty)


def test_threads_do_not_change_the_factors(interactions, monkeypatch):
    monkeypatch.setattr(alternation, "_PRODUCTS_PER_BLOCK", 1)
    one, three = (ALS(4, n_jobs=n, random_state=0).fit(interactions) for n in (1, 3))
    np.testing.assert_array_equal(one.user_factors_, three.user_factors_)


def test_a_penalty_that_removes_everything_leaves_the_leading_direction(interactions):
    model = ALS(8, regularization=1e6, max_epochs=50, random_state=0).fit(interactions)
    assert model.recommend(0, domain="music")["score"].is_unique


def test_an_absurd_alpha_is_named(interactions):
    with pytest.raises(FloatingPointError, match="alpha"):
        ALS(8, alpha=1e30, regularization=1).fit(interactions)
