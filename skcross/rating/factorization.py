"""Low-rank least squares on observed ratings, with penalties that can be learned from them.

To learn the penalties, each row's factors are a Gaussian with a diagonal variance (variational
Bayes). One side's variances add to the other side's penalty, which keeps thinly rated rows from
fitting noise, and a factor that explains nothing is shrunk away.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.parallel import kernel

#: The columns of both tables that hold the user's bias and the item's. Each faces a column of ones.
USER_BIAS, ITEM_BIAS = 0, 1
_NO_COLUMN = -1
_FIRST_PENALTY = 5.0
_PLAIN_EPOCHS = 2  # variances would shrink away factors that have not yet found a direction


class Factorization(NamedTuple):
    """Two tables whose product approximates the ratings, and the penalty on each user column."""

    users: FloatArray
    items: FloatArray
    user_penalty: FloatArray


def factorize(
    ratings: sparse.csr_array,
    weights: FloatArray,
    n_factors: int,
    regularization: float | None,
    n_epochs: int,
    rng: np.random.Generator | np.random.RandomState,
) -> Factorization:
    """Fit biases and factors, alternating between users and items.

    Parameters
    ----------
    ratings : scipy.sparse.csr_array
        Standardised ratings, as users by items. Stored zeros are observations.
    weights : ndarray
        The confidence in each stored entry, 1 on average.
    n_factors : int
        The width of the tables, apart from the two columns of the biases.
    regularization : float or None
        The penalty on every squared bias and factor. None learns one for each column.
    n_epochs : int
        How often each side is updated.
    rng : random generator
        Draws the starting item factors.
    """
    by_user = _rows(ratings, ratings.data, weights)
    positions = (np.arange(ratings.nnz, dtype=np.int32), ratings.indices, ratings.indptr)
    transposed = sparse.csr_array(positions, ratings.shape).tocsc()
    by_item = _rows(transposed, *(values[transposed.data] for values in by_user[2:]))

    width = n_factors + 2
    users = np.zeros((ratings.shape[0], width), np.float32)
    items = rng.normal(0, 0.1, (ratings.shape[1], width)).astype(np.float32)
    users[:, ITEM_BIAS], items[:, USER_BIAS], items[:, ITEM_BIAS] = 1, 1, 0
    user_side, item_side = (users, np.zeros_like(users)), (items, np.zeros_like(items))
    first = np.full(width, regularization or _FIRST_PENALTY, np.float32)
    if regularization is None:  # the prior variance of a rating should not grow with the width
        first[2:] *= max(1, np.sqrt(width / 16))
    user_penalty = item_penalty = first

    noise = np.float32(0)
    for epoch in range(1, n_epochs + 1):
        _, user_moments = _step(by_user, user_side, item_side, user_penalty, noise, ITEM_BIAS)
        error, item_moments = _step(by_item, item_side, user_side, item_penalty, noise, USER_BIAS)
        if noise:
            user_penalty, item_penalty = noise / user_moments, noise / item_moments
        if regularization is None and epoch >= _PLAIN_EPOCHS:
            noise = np.float32(max(error / ratings.nnz, 1e-3))
    return Factorization(users, items, user_penalty)


def ridge_rows(
    targets: sparse.csr_array,
    weights: FloatArray,
    features: FloatArray,
    penalty: float | FloatArray,
    n_steps: int,
) -> FloatArray:
    """Regress each row's stored `targets` on the `features` of their columns, by descent."""
    rows, features = (
        _rows(targets, targets.data, weights),
        np.array(features, np.float32, order="C"),
    )
    solution = np.zeros((targets.shape[0], features.shape[1]), np.float32)
    unknown, known = (solution, solution.copy()), (features, np.zeros_like(features))
    penalties = np.full(features.shape[1], penalty, np.float32)
    for _ in range(n_steps):
        _step(rows, unknown, known, penalties, np.float32(0), _NO_COLUMN)
    return solution


def _rows(
    matrix: sparse.sparray, values: FloatArray, weights: FloatArray
) -> tuple[np.ndarray, ...]:
    # Unsigned indices spare the kernel its checks for negative ones.
    indices = [each.astype(np.uint32) for each in (matrix.indptr, matrix.indices)]
    return (*indices, values.astype(np.float32), weights.astype(np.float32))


@kernel(fastmath=True, error_model="numpy")
def _step(rows, side, other_side, penalty, noise, ones):  # type: ignore[no-untyped-def]
    """Move each row of one side to the best point along its preconditioned gradient.

    That costs two passes over the row's ratings and no matrix solve. Column `ones` stays as it is.
    Returns the expected squared error before the move, and each column's expected mean square.
    """
    starts, columns, values, weights = rows
    (own, own_var), (other, other_var) = side, other_side
    width = own.shape[1]
    direction = np.empty(width, np.float32)
    curvature = np.empty(width, np.float32)
    doubt = np.empty(width, np.float32)
    moments = np.zeros(width)
    total = 0.0
    for row in range(len(own)):
        for k in range(width):
            direction[k] = curvature[k] = doubt[k] = 0
        for entry in range(starts[row], starts[row + 1]):
            column, weight, error = columns[entry], weights[entry], values[entry]
            for k in range(width):
                error -= own[row, k] * other[column, k]
            total += weight * error * error
            for k in range(width):
                direction[k] += weight * error * other[column, k]
                curvature[k] += weight * other[column, k] * other[column, k]
                doubt[k] += weight * other_var[column, k]

        slope = bend = np.float32(0)
        for k in range(width):
            ridge = doubt[k] + penalty[k]
            gradient = direction[k] - ridge * own[row, k]
            inverse = np.float32(k != ones) / (curvature[k] + ridge + np.float32(1e-12))
            own_var[row, k] = noise * inverse
            direction[k] = gradient * inverse
            slope += direction[k] * gradient
            bend += ridge * direction[k] * direction[k]
            total += doubt[k] * own[row, k] ** 2 + (curvature[k] + doubt[k]) * own_var[row, k]
        for entry in range(starts[row], starts[row + 1]):
            change = np.float32(0)
            for k in range(width):
                change += direction[k] * other[columns[entry], k]
            bend += weights[entry] * change * change
        length = slope / bend if bend > 1e-20 else np.float32(0)  # subnormal numbers are slow
        for k in range(width):
            own[row, k] += length * direction[k]
            moments[k] += own[row, k] ** 2 + own_var[row, k]
    return total, (moments / len(own)).astype(np.float32)
