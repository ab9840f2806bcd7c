"""Low-rank least squares on observed ratings, with penalties that can be learned from them.

To learn the penalties, each row's factors are a Gaussian with a diagonal variance (variational
Bayes). One side's variances add to the other side's penalty, which keeps thinly rated rows from
fitting noise, and a factor that explains nothing is shrunk away. On sparse ratings that also
removes weak factors that are real. So the variances are brought in gradually, and a few held-out
ratings choose where on that path to stop.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.parallel import kernel

#: The columns of both tables that hold the user's bias and the item's. Each faces a column of ones.
USER_BIAS, ITEM_BIAS = 0, 1
_NO_COLUMN = -1
_FIRST_PENALTY = 5.0
_PLAIN_EPOCHS = 2  # variances would shrink away factors that have not yet found a direction
_ANNEALED_AT = 0.5  # of the epochs
_MOST_HELD_OUT = 4000
_LAST_EPOCHS = 3  # on all the ratings


class Factorization(NamedTuple):
    """Two tables whose product approximates the ratings, and what `resume` needs besides."""

    users: FloatArray
    items: FloatArray
    user_penalty: FloatArray
    posterior: dict[str, Any]


def factorize(
    ratings: sparse.csr_array,
    weights: FloatArray,
    n_factors: int,
    regularization: float | None,
    n_epochs: int,
    rng: np.random.Generator,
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
    rng : numpy.random.Generator
        Draws the starting item factors and the held-out ratings.
    """
    penalty = np.full(n_factors + 2, regularization or _FIRST_PENALTY, np.float32)
    if regularization is None:  # the prior variance of a rating should not grow with the width
        penalty[2:] *= max(1, np.sqrt(len(penalty) / 16))
    users = np.zeros((ratings.shape[0], len(penalty)))
    items = rng.normal(0, 0.04, (ratings.shape[1], len(penalty)))
    items[:, ITEM_BIAS] = 0
    posterior = {"item_variances": 0, "item_penalty": penalty, "noise": 0.0, "annealing": 0.0}
    fit, table = _Fit(Factorization(users, items, penalty, posterior)), _Table(ratings)
    if regularization is None and n_epochs > _LAST_EPOCHS:
        fit = _anneal(fit, table, weights, n_epochs - _LAST_EPOCHS, rng)
        n_epochs = _LAST_EPOCHS
    table.weigh(weights)
    for _ in range(n_epochs):
        fit.run_epoch(table)
    return fit.result()


def resume(
    start: Factorization, ratings: sparse.csr_array, weights: FloatArray, n_epochs: int
) -> Factorization:
    """Run further epochs on `ratings` that have changed a little, under the same penalties."""
    fit, table = _Fit(start), _Table(ratings)
    table.weigh(weights)
    for _ in range(n_epochs):
        fit.run_epoch(table, learns_penalties=False)
    return fit.result()


class _Table:
    """The ratings, laid out for the kernel by user and by item."""

    def __init__(self, ratings: sparse.csr_array) -> None:
        positions = (np.arange(ratings.nnz, dtype=np.int32), ratings.indices, ratings.indptr)
        transposed = sparse.csr_array(positions, ratings.shape).tocsc()
        self.ratings, self.item_order = ratings, transposed.data
        self.by_user = _rows(ratings, ratings.data)
        self.by_item = _rows(transposed, ratings.data[self.item_order])

    def weigh(self, weights: FloatArray) -> None:
        self.user_weights = weights.astype(np.float32)
        self.item_weights = self.user_weights[self.item_order]
        self.total_weight = float(weights.sum())


class _Fit:
    """The means and variances of both sides, with the penalties and the noise that they imply."""

    def __init__(self, start: Factorization) -> None:
        users, items, penalty, posterior = start
        self.users, self.items = (np.zeros((2, *side.shape), np.float32) for side in (users, items))
        self.users[0], self.items[0], self.items[1] = users, items, posterior["item_variances"]
        self.users[0, :, ITEM_BIAS], self.items[0, :, USER_BIAS] = 1, 1
        self.user_penalty, self.item_penalty = penalty.copy(), posterior["item_penalty"].copy()
        self.noise, self.annealing = posterior["noise"], posterior["annealing"]

    def result(self) -> Factorization:
        posterior = {"item_variances": self.items[1].copy(), "item_penalty": self.item_penalty}
        posterior |= {"noise": float(self.noise), "annealing": float(self.annealing)}
        users, items = self.users[0].copy(), self.items[0].copy()
        return Factorization(users, items, self.user_penalty, posterior)

    def run_epoch(self, table: _Table, learns_penalties: bool = True) -> float:
        """Update both sides, and return the expected squared error of a rating."""
        settings = np.float32(self.noise), np.float32(self.annealing)
        by_user, by_item = (
            (*table.by_user, table.user_weights),
            (*table.by_item, table.item_weights),
        )
        _, of_users = _step(
            by_user, self.users, self.items, self.user_penalty, *settings, ITEM_BIAS
        )
        error, of_items = _step(
            by_item, self.items, self.users, self.item_penalty, *settings, USER_BIAS
        )
        if self.noise and learns_penalties:
            self.user_penalty, self.item_penalty = self.noise / of_users, self.noise / of_items
        return max(error / table.total_weight, 1e-3)


def _anneal(
    fit: _Fit, table: _Table, weights: FloatArray, n_epochs: int, rng: np.random.Generator
) -> _Fit:
    """Bring the variances in, and return the last fit unless an earlier one is better."""
    ratings = table.ratings
    held = rng.choice(ratings.nnz, min(ratings.nnz // 10, _MOST_HELD_OUT), replace=False)
    user, item = ratings.indptr.searchsorted(held, side="right") - 1, ratings.indices[held]
    kept = weights.copy()
    kept[held] = 0
    table.weigh(kept)

    best, least = fit, np.full(len(held), np.inf)
    for epoch in range(1, n_epochs + 1):
        fit.annealing = np.clip((epoch - _PLAIN_EPOCHS) / (_ANNEALED_AT * n_epochs), 0, 1)
        noise = fit.run_epoch(table)
        fit.noise = noise if epoch >= _PLAIN_EPOCHS else 0.0
        predicted = np.vecdot(fit.users[0, user], fit.items[0, item])
        errors = weights[held] * (ratings.data[held] - predicted) ** 2
        if errors.sum() < least.sum():
            best, least = copy.deepcopy(fit), errors
    gains = errors - least  # they must exceed their standard error
    return best if gains.sum() > np.linalg.norm(gains) else fit


def refit_users(
    ratings: sparse.csr_array, weights: FloatArray, items: FloatArray, penalty: float | FloatArray
) -> FloatArray:
    """Return the user table that goes with fresh `ratings` and a fitted table of `items`."""
    rated, columns = np.unique(ratings.indices, return_inverse=True)
    features, errors = items[rated], ratings.data - items[ratings.indices, ITEM_BIAS]
    features[:, ITEM_BIAS] = 0
    targets = sparse.csr_array((errors, columns, ratings.indptr), (ratings.shape[0], len(rated)))
    users = ridge_rows(targets, weights, features, penalty)
    users[:, ITEM_BIAS] = 1
    return users


def ridge_rows(
    targets: sparse.csr_array,
    weights: FloatArray,
    features: FloatArray,
    penalty: float | FloatArray,
    n_steps: int = 50,
) -> FloatArray:
    """Regress each row's stored `targets` on the `features` of their columns, by descent."""
    rows = (*_rows(targets, targets.data), weights.astype(np.float32))
    unknown, known = (np.zeros((2, n, features.shape[1]), np.float32) for n in targets.shape)
    known[0] = features
    penalties, none = np.full(features.shape[1], penalty, np.float32), np.float32(0)
    for _ in range(n_steps):
        _step(rows, unknown, known, penalties, none, none, _NO_COLUMN)
    return unknown[0].copy()


def _rows(matrix: sparse.sparray, values: FloatArray) -> tuple[np.ndarray, ...]:
    # Unsigned indices spare the kernel its checks for negative ones.
    indices = [each.astype(np.uint32) for each in (matrix.indptr, matrix.indices)]
    return (*indices, values.astype(np.float32))


@kernel(fastmath=True, error_model="numpy")
def _step(rows, side, other_side, penalty, noise, annealing, ones):  # type: ignore[no-untyped-def]
    """Move each row of one side to the best point along its preconditioned gradient.

    That costs two passes over the row's ratings and no matrix solve. Column `ones` stays as it is.
    A side is its means and its variances; the other side's count as much as `annealing` says.
    Returns the expected squared error before the move, and each column's expected mean square.
    """
    starts, columns, values, weights = rows
    own, own_var, other, other_var = side[0], side[1], other_side[0], other_side[1]
    width = own.shape[1]
    direction = np.empty(width, np.float32)
    curvature = np.empty(width, np.float32)
    variance = np.empty(width, np.float32)
    moments = np.zeros(width)
    total = 0.0
    for row in range(len(own)):
        for k in range(width):
            direction[k] = curvature[k] = variance[k] = 0
        for entry in range(starts[row], starts[row + 1]):
            column, weight, error = columns[entry], weights[entry], values[entry]
            for k in range(width):
                error -= own[row, k] * other[column, k]
            total += weight * error * error
            for k in range(width):
                direction[k] += weight * error * other[column, k]
                curvature[k] += weight * other[column, k] * other[column, k]
                variance[k] += weight * other_var[column, k]

        slope = second = np.float32(0)
        for k in range(width):
            variance[k] *= annealing
            ridge = variance[k] + penalty[k]
            gradient = direction[k] - ridge * own[row, k]
            inverse = np.float32(k != ones) / (curvature[k] + ridge + np.float32(1e-12))
            own_var[row, k] = noise * inverse
            direction[k] = gradient * inverse
            slope += direction[k] * gradient
            second += ridge * direction[k] * direction[k]
            total += variance[k] * own[row, k] ** 2 + (curvature[k] + variance[k]) * own_var[row, k]
        for entry in range(starts[row], starts[row + 1]):
            change = np.float32(0)
            for k in range(width):
                change += direction[k] * other[columns[entry], k]
            second += weights[entry] * change * change
        length = slope / second if second > 1e-20 else np.float32(0)  # subnormal numbers are slow
        for k in range(width):
            own[row, k] += length * direction[k]
            moments[k] += own[row, k] ** 2 + own_var[row, k]
    return total, (moments / len(own)).astype(np.float32)
