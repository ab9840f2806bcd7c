"""Alternating least squares in which a user is compared only with the items of their domains.

implicit's solver cannot do this: it counts every item that a user lacks against them, also in a
domain that they have never visited.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.linalg.ridge import ridge_parts
from skcross.linalg.scaling import confidence_of, reciprocal
from skcross.linalg.solvers import RowEquations
from skcross.parallel import single_blas_thread
from skcross.ranking.kernels import dot_pairs

_STEPS_PER_EPOCH = 3
_STEPS_PER_UPDATE = 4


@dataclass(frozen=True)
class LeastSquares:
    """The objective ``Σ_d w_d Σ_(u in d) Σ_(i in d) c_ui (p_ui - x_u·y_i)²``, with L2 penalties.

    ``p`` is 1 where there is a row and 0 elsewhere, and ``c = 1 + alpha log2(1 + weight)``. A
    vector's penalty grows with the square root of its number of rows.

    Attributes
    ----------
    offsets : ndarray
        The first item of each domain, and then the number of items.
    domain_weights : ndarray of float32
        The weights ``w``.
    alpha : float
        The scale of the confidence.
    user_penalty, item_penalty : float
        The penalty of a vector that has one row.
    """

    offsets: IntArray
    domain_weights: FloatArray
    alpha: float
    user_penalty: float
    item_penalty: float

    @classmethod
    def scaled_to(
        cls,
        matrix: sparse.csr_array,
        alpha: float,
        regularization: float,
        offsets: IntArray | None = None,
        domain_weights: ArrayLike = (1.0,),
    ) -> Self:
        """Set the penalties so that one `regularization` suits dense and sparse data alike.

        A penalty removes each direction whose singular value is below it. Those of a random matrix
        reach √(rows per user) + √(rows per item) times the size of an entry; 1 is half of that.
        """
        roots = np.sqrt(matrix.nnz / np.array(matrix.shape))
        # `alpha` is that of an average row, so that play counts weigh no more in all than clicks.
        alpha /= float(np.log2(1 + matrix.data, dtype=np.float64).mean())
        entry = confidence_of(matrix.data, alpha).mean(dtype=np.float64)
        penalties = regularization * entry * roots.mean() / roots
        offsets = np.array([0, matrix.shape[1]]) if offsets is None else offsets
        return cls(offsets, np.array(domain_weights, np.float32), alpha, *penalties.tolist())

    def factorize(
        self,
        matrix: sparse.csr_array,
        n_factors: int,
        n_epochs: int,
        rng: np.random.Generator,
        n_jobs: int | None = None,
    ) -> FloatArray:
        """Return the item vectors for the weights of users by items; `solve` gives the users'."""
        users = np.zeros((matrix.shape[0], n_factors), np.float32)
        items = 0.01 * rng.standard_normal((matrix.shape[1], n_factors), np.float32)
        by_user = self._user_side(matrix)
        by_item = self._item_side(matrix.T.tocsr(), np.arange(len(items)))
        members = by_user.domains.T.tocsr()
        for _ in range(n_epochs):
            by_user.improve(users, items, self.grams(items), _STEPS_PER_EPOCH, n_jobs)
            grams = _grams(users[rows] for rows in np.split(members.indices, members.indptr[1:-1]))
            by_item.improve(items, users, grams, _STEPS_PER_EPOCH, n_jobs)
        return items

    def update(
        self,
        matrix: sparse.csr_array,
        users: FloatArray,
        items: FloatArray,
        stale: tuple[IntArray, IntArray],
        n_jobs: int | None,
    ) -> None:
        """Improve the `stale` users and items in place, and then the users of new items."""

        def improve_users(chosen: IntArray) -> None:
            side, own = self._user_side(matrix[chosen]), users[chosen]
            side.improve(own, items, self.grams(items), _STEPS_PER_UPDATE, n_jobs)
            users[chosen] = own

        early_users = np.flatnonzero(matrix @ ~items.any(axis=1))
        improve_users(stale[0])
        visits = [matrix[:, start:stop].indptr for start, stop in pairwise(self.offsets)]
        grams = _grams(users[np.diff(starts) > 0] for starts in visits)
        by_item, vectors = self._item_side(matrix[:, stale[1]].T.tocsr(), stale[1]), items[stale[1]]
        by_item.improve(vectors, users, grams, _STEPS_PER_UPDATE, n_jobs)
        items[stale[1]] = vectors
        improve_users(early_users)

    def grams(self, items: FloatArray) -> FloatArray:
        """Return ``w_d Y_dᵀ Y_d`` for each domain."""
        grams = _grams(items[start:stop] for start, stop in pairwise(self.offsets))
        return self.domain_weights[:, None, None] * grams

    def solve(
        self, matrix: sparse.csr_array, items: FloatArray, grams: FloatArray, n_jobs: int | None
    ) -> FloatArray:
        """Return the best vector for each user of `matrix`."""
        users = np.zeros((matrix.shape[0], items.shape[1]), np.float32)
        self._user_side(matrix).improve(users, items, grams, 2 * items.shape[1], n_jobs)
        return users

    def lengths(self, matrix: sparse.csr_array, units: FloatArray, items: FloatArray) -> FloatArray:
        """Return, as a column, the best multiple of each user's unit vector in one domain."""
        counts, confidence = np.diff(matrix.indptr), confidence_of(matrix.data, self.alpha)
        user = np.repeat(np.arange(len(units)), counts)
        scores = dot_pairs(units, user, items, matrix.indices)
        curvature = np.einsum("uf,uf->u", units @ self.grams(items)[0], units)
        curvature += np.bincount(user, (confidence - 1) * scores**2)
        curvature += self.user_penalty * np.sqrt(counts)
        return (np.bincount(user, confidence * scores) * reciprocal(curvature))[:, None]

    def split(self, row: sparse.csr_array, items: FloatArray, grams: FloatArray) -> FloatArray:
        """Return a vector for each item of one user's `row`; they add up to the user's vector."""
        side = self._user_side(row)
        ridge = self.user_penalty * np.sqrt(row.nnz) * np.eye(items.shape[1])
        penalty = grams[side.domains.indices].sum(axis=0) + ridge
        return ridge_parts(items[row.indices], side.surplus, side.pull, penalty)

    def _user_side(self, matrix: sparse.csr_array) -> RowEquations:
        domain = np.searchsorted(self.offsets, matrix.indices, side="right") - 1
        weight = self.domain_weights[domain]
        pull = weight * confidence_of(matrix.data, self.alpha)
        shape = (matrix.shape[0], len(self.domain_weights))
        visits = sparse.csr_array((weight, domain, matrix.indptr), shape, copy=True)
        visits.sum_duplicates()
        return RowEquations(matrix, pull, pull - weight, visits, self.user_penalty)

    def _item_side(self, matrix: sparse.csr_array, items: IntArray) -> RowEquations:
        # A domain's weight also scales its items' penalties, and so cancels here.
        pull = confidence_of(matrix.data, self.alpha)
        identity = sparse.eye_array(len(self.domain_weights), format="csr")
        homes = identity[np.searchsorted(self.offsets, items, side="right") - 1]
        return RowEquations(matrix, pull, pull - 1, homes, self.item_penalty)


def _grams(groups: Iterable[FloatArray]) -> FloatArray:
    with single_blas_thread():  # they are a small part of an epoch, and n_jobs must not change them
        return np.stack([vectors.T @ vectors for vectors in groups])
