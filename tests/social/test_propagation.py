import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from skcross.social.propagation import interpolate, propagate
from skcross.social.ties import RandomWalks, symmetric_ties

N = 7
GRAPHS = arrays(float, (N, N), elements=st.sampled_from([0, 0, 0, 0, 0.5, 1, 3]))
VECTORS = np.random.default_rng(0).normal(size=(N, 3)).astype(np.float32)
quickly = settings(max_examples=40, deadline=None, derandomize=True)


def ties_of(weights):
    return symmetric_ties(sparse.csr_array(weights))


def dense_kernel(ties, alpha):
    degree = ties.sum(axis=1).astype(float)
    root = np.where(degree > 0, degree, np.inf) ** -0.5
    smoothing = root[:, None] * ties.toarray() * root
    return (1 - alpha) * np.linalg.inv(np.eye(len(degree)) - alpha * smoothing)


@quickly
@given(GRAPHS)
def test_ties_are_mutual_with_the_larger_weight_and_no_loops(weights):
    expected = np.maximum(weights, weights.T) * (1 - np.eye(N))
    np.testing.assert_array_equal(ties_of(weights).toarray(), expected)


@quickly
@given(GRAPHS, arrays(bool, N), st.sampled_from([1e-9, 0.3, 0.9]))
def test_propagation_equals_the_dense_solution(weights, anchors, alpha):
    ties = ties_of(weights)
    kernel = dense_kernel(ties, alpha) * anchors
    means, mass = propagate(ties, VECTORS, anchors, alpha, tolerance=1e-6)
    np.testing.assert_allclose(mass, kernel.sum(axis=1), atol=1e-5)
    np.testing.assert_allclose(mass[:, None] * means, kernel @ VECTORS, atol=1e-4)
    assert not means[mass == 0].any()


def test_two_friends_share_one_anchor():
    ties = ties_of([[0, 1], [0, 0]])
    means, mass = propagate(ties, VECTORS[:2], np.array([True, False]), 0.5)
    np.testing.assert_allclose(mass, [1 / 1.5, 0.5 / 1.5], rtol=1e-5)
    np.testing.assert_allclose(means, VECTORS[[0, 0]], rtol=1e-3)


def test_a_user_three_hundred_hops_away_gets_the_anchors_vector():
    chain, vectors = ties_of(sparse.eye_array(300, k=1)), np.tile(VECTORS[0], (300, 1))
    means, mass = propagate(chain, vectors, np.arange(300) == 299, 0.35)
    assert mass.all()
    np.testing.assert_allclose(means, vectors, rtol=5e-3)


@quickly
@given(GRAPHS, arrays(bool, N))
def test_interpolation_solves_the_laplacian_system(weights, anchors):
    ties = ties_of(weights)
    solved, reached = interpolate(ties, VECTORS, anchors, tolerance=1e-6)
    np.testing.assert_array_equal(reached, dense_kernel(ties, 0.9) @ anchors > 1e-12)
    np.testing.assert_array_equal(solved[anchors], VECTORS[anchors])
    residual = ties.sum(axis=1)[:, None] * solved - ties @ solved
    np.testing.assert_allclose(residual[~anchors], 0, atol=1e-3)


def test_walks_estimate_the_kernel_without_the_user_themselves():
    rng = np.random.default_rng(0)
    ties = ties_of(rng.integers(4, size=(N, N)) * (rng.random((N, N)) < 0.3))
    anchors, users = np.arange(N) > 1, np.repeat(np.arange(N), 1000)
    shares = RandomWalks(ties, anchors, 0.6).shares(users, rng).toarray().reshape(N, -1, N)
    expected = dense_kernel(ties, 0.6) * anchors * (1 - np.eye(N))
    assert shares.mean(axis=1) == pytest.approx(expected, abs=0.005)
