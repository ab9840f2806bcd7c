"""Vectors for fresh rows, for models that learn their users by gradient steps.

Such a model has no equation to solve for one more user. But its trained users show how a vector
follows from a user's items, and a ridge regression learns that from them::

    vector = intercept + Σ_i [q_i, 1] W / √(number of items)
"""

from typing import Any

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.base.hooks import SETTINGS


class Folding:
    """The regression of a fitted model's user vectors on the vectors of those users' items.

    Parameters
    ----------
    rows : sparse matrix of shape (n_users, n_items)
        The training rows. Their values play no part.
    user_vectors : ndarray of shape (n_users, n_outputs)
        What the model has learned. A constant column, such as the 1 against a bias, stays constant.
    item_vectors : ndarray of shape (n_items, n_inputs)
        Likewise.
    settings : dict
        The model's ``settings_``.
    """

    def __init__(
        self,
        rows: sparse.csr_array,
        user_vectors: FloatArray,
        item_vectors: FloatArray,
        settings: dict[str, Any] = SETTINGS,
    ) -> None:
        self.rows, self.user_vectors, self.item_vectors = rows, user_vectors, item_vectors
        active = np.flatnonzero(np.diff(rows.indptr))
        examples = active[:: -(-len(active) // settings["folding_users"])]
        pooled = self._pool(rows[examples])
        centred, vectors = pooled - pooled.mean(axis=0), user_vectors[examples].astype(np.float64)
        spread = pooled.var(axis=0).sum() or 1
        penalty = settings["folding_penalty"] * spread * np.eye(pooled.shape[1])
        self.weights = np.linalg.solve(centred.T @ centred + penalty, centred.T @ vectors)
        self.intercept = vectors.mean(axis=0) - pooled.mean(axis=0) @ self.weights

    def vectors(self, users: IntArray, rows: sparse.csr_array) -> FloatArray:
        """Return a vector for each of `rows`, which hold a user's old items and their fresh ones.

        `users` are the codes of those who have a vector already, and otherwise -1. They keep what
        their old items do not account for, such as their friends, less the more items are fresh.
        """
        vectors, known = self._predict(rows), np.flatnonzero(users >= 0)
        old = self.rows[users[known]]
        kept = np.minimum((1 + np.diff(old.indptr)) / (1 + np.diff(rows.indptr)[known]), 1)
        vectors[known] += kept[:, None] * (self.user_vectors[users[known]] - self._predict(old))
        return vectors.astype(np.float32)

    def split(self, user: int, item: int) -> tuple[IntArray, FloatArray]:
        """Return a trained user's items, and the part of each in their product with `item`."""
        own = self.rows[[user]].indices
        inputs = np.c_[self.item_vectors[own], np.ones(len(own))] / np.sqrt(max(1, len(own)))
        return own, inputs @ (self.weights @ self.item_vectors[item])

    def _predict(self, rows: sparse.csr_array) -> FloatArray:
        return self._pool(rows) @ self.weights + self.intercept

    def _pool(self, rows: sparse.csr_array) -> FloatArray:
        counts = np.diff(rows.indptr)
        sums = rows.sign() @ self.item_vectors
        return np.c_[sums, counts] / np.sqrt(counts.clip(1))[:, None]
