"""The solver against the objective written out densely."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skcross.transfer.least_squares import LeastSquares

OFFSETS, WEIGHTS = np.array([0, 4, 7, 12]), [1.0, 0.3, 2.0]
DOMAIN = np.repeat(range(3), np.diff(OFFSETS))


def problem(seed):
    rng = np.random.default_rng(seed)
    dense = rng.integers(1, 5, (15, 12)) * (rng.random((15, 12)) < 0.2)
    dense[np.arange(15), np.arange(15) % 12] = 1
    matrix = sparse.csr_array(dense.astype(np.float32))
    return dense, matrix, LeastSquares.scaled_to(matrix, 3.0, 0.5, OFFSETS, WEIGHTS), rng


def pair_weights(dense):
    visited = np.stack([dense[:, domain == DOMAIN].any(axis=1) for domain in range(3)], axis=1)
    strength = np.log2(1 + dense)
    return (visited * WEIGHTS)[:, DOMAIN] * (1 + 3 * strength / strength[dense > 0].mean())


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 20))
def test_users_solve_their_normal_equations(seed, width):
    dense, matrix, objective, rng = problem(seed)
    items = rng.standard_normal((12, width), np.float32)
    grams = objective.grams(items)
    users = objective.solve(matrix, items, grams, None)
    for user, weights in enumerate(pair_weights(dense)):
        ridge = objective.user_penalty * np.count_nonzero(dense[user]) ** 0.5 * np.eye(width)
        normal = items.T @ (weights[:, None] * items) + ridge
        expected = np.linalg.solve(normal, items.T @ (weights * (dense[user] > 0)))
        assert users[user] == pytest.approx(expected, abs=2e-4)
        parts = objective.split(matrix[[user]], items, grams)
        assert parts.sum(axis=0) == pytest.approx(expected, abs=2e-4)


def test_items_end_where_the_gradient_vanishes():
    dense, matrix, objective, rng = problem(0)
    items = objective.factorize(matrix, 3, 300, rng, 1)
    users = objective.solve(matrix, items, objective.grams(items), 1)
    penalty = objective.item_penalty * (dense > 0).sum(axis=0) ** 0.5 * np.take(WEIGHTS, DOMAIN)
    errors = pair_weights(dense) * (users @ items.T - (dense > 0))
    assert np.abs(items).max() > 0.1
    assert np.abs(errors.T @ users + penalty[:, None] * items).max() < 1e-2
