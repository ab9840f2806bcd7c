"""Spread the vectors of anchors, the users who have interactions, over the graph of friends.

Each system is solved by Gauss-Seidel sweeps outwards from the anchors. They work in place, reach
everybody in the first sweep and only ever add positive shares of vectors, so that a distant user
gets a true weighted mean where conjugate gradients would leave zeros or rounding noise.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from sklearn.exceptions import ConvergenceWarning

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.linalg.scaling import reciprocal, scaled
from skcross.parallel import kernel
from skcross.social.ties import row_shares

_MAX_SWEEPS = 10_000


def propagate(
    ties: sparse.csr_array,
    vectors: FloatArray,
    anchors: BoolArray,
    alpha: float,
    tolerance: float = 1e-4,
) -> tuple[FloatArray, FloatArray]:
    """Solve ``P = (1 - α)(I - αS)⁻¹P⁰``, where ``S = D^-½ W D^-½``.

    W is the symmetric `ties`, and P⁰ holds `vectors` in the rows of the `anchors` and zeros in the
    others. The sweeps stop when none moves a row by more than `tolerance` of its size.

    Returns each user's weighted mean of the anchors' vectors, and the sum of those weights, which
    is 0 for a user whom no anchor reaches. P is their product.
    """
    order = _outwards(ties, anchors)
    inverse_root = reciprocal(np.sqrt(ties.sum(axis=1, dtype=np.float64)))
    smoothing = scaled(ties, alpha * inverse_root, inverse_root)
    own = (1 - alpha) * anchors
    mass = _solve(smoothing, own, np.ones((len(own), 1)), order, tolerance / 100)[:, 0]
    mass[mass < 1e-300] = 0

    # Solving for P / mass keeps single precision from underflowing far from the anchors.
    inverse_mass = reciprocal(mass)
    shares = scaled(smoothing, inverse_mass, mass)
    vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    return _solve(shares, own * inverse_mass, vectors, order, tolerance), mass


def interpolate(
    ties: sparse.csr_array, vectors: FloatArray, anchors: BoolArray, tolerance: float = 1e-4
) -> tuple[FloatArray, BoolArray]:
    """Keep the anchors' vectors, and make everybody else's the weighted mean of their friends'.

    This minimises ``Σ W_uv ‖P_u - P_v‖²``. Returns the vectors, and who is reached by an anchor.
    """
    shares = scaled(row_shares(ties), ~anchors)
    shares.eliminate_zeros()
    # A column of ones converges as slowly as the rest; dividing by it removes most of the error.
    padded = np.c_[vectors, np.ones(len(vectors), np.float32)]
    solved = _solve(shares, anchors.astype(float), padded, _outwards(ties, anchors), tolerance)
    reached = solved[:, -1] > 1e-30
    return solved[:, :-1] * reciprocal(solved[:, -1:] * reached[:, None]), reached


def first_anchors(ties: sparse.csr_array, anchors: BoolArray, user: int) -> FloatArray:
    """Return each anchor's share in what `interpolate` gives `user`, whom one must reach.

    It is the chance that a random walk from the user meets that anchor before any other.
    """
    start = np.arange(len(anchors)) == user
    steps = scaled(row_shares(ties), ~anchors).T.tocsr()
    visits = _solve(steps, start, np.ones((len(start), 1)), _outwards(ties, start), 1e-6)
    return anchors * visits[:, 0] / (anchors @ visits)


def _outwards(ties: sparse.csr_array, anchors: BoolArray) -> IntArray:
    """List the users whom an anchor reaches, nearest first."""
    root = ties.shape[0]
    graph = sparse.vstack([ties, sparse.csr_array(anchors[None])], format="csr", dtype=np.float64)
    graph.resize(root + 1, root + 1)
    return breadth_first_order(graph, root, return_predecessors=False)[1:]


def _solve(
    shares: sparse.csr_array, own: FloatArray, source: FloatArray, order: IntArray, tolerance: float
) -> FloatArray:
    """Solve ``x = own * source + shares @ x`` for the rows in `order`; the rest stay zero."""
    solution = np.zeros_like(source)
    arrays = (shares.indptr, shares.indices, shares.data, own.astype(source.dtype), source, order)
    for _ in range(_MAX_SWEEPS):
        if _sweep(solution, *arrays) <= tolerance:
            return solution
    message = f"Propagation over the friends has not settled after {_MAX_SWEEPS:,} sweeps."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return solution


@kernel()
def _sweep(solution, indptr, indices, shares, own, source, order):  # type: ignore[no-untyped-def]
    """Update each row once, and return the largest change relative to its row."""
    width = solution.shape[1]
    row = np.empty(width, solution.dtype)
    largest = 0.0
    for user in order:
        for k in range(width):
            row[k] = own[user] * source[user, k]
        for entry in range(indptr[user], indptr[user + 1]):
            share, friend = shares[entry], solution[indices[entry]]
            for k in range(width):
                row[k] += share * friend[k]
        change = size = 0.0
        for k in range(width):
            change += abs(row[k] - solution[user, k])
            size += abs(row[k])
            solution[user, k] = row[k]
        if size:
            largest = max(largest, change / size)
    return largest
