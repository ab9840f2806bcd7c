"""The symmetric graph of friendships, and random walks along it."""

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, IntArray
from skcross.data import Interactions
from skcross.linalg.scaling import reciprocal, scaled

_HITS_WANTED = 32


def symmetric_ties(friends: sparse.csr_array | None) -> sparse.csr_array:
    """Make each tie mutual, with the larger of its two weights, and drop ties to oneself."""
    if friends is None:
        raise ValueError("This model needs friends: a table with the columns user and friend.")
    ties = friends.maximum(friends.T).tocsr().astype(np.float32, copy=False)
    ties.data[ties.tocoo().row == ties.indices] = 0
    ties.eliminate_zeros()
    return ties


def has_rows(data: Interactions) -> BoolArray:
    """Tell which users are anchors."""
    return np.diff(data.matrix.indptr) > 0


def row_shares(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row that is not empty to a sum of 1."""
    return scaled(matrix, reciprocal(matrix.sum(axis=1, dtype=np.float64)))


class RandomWalks:
    """Estimates by random walks how much propagation gives a user of each other anchor's vector.

    Row u of ``(1 - α) Σ αᵗ Sᵗ``, over t ≥ 1, is ``α √(d_u / d_v)`` times the chance that a walk
    from u ends at v, if it takes one step and then each further one with the chance α. A step
    picks one of the symmetric `ties` in proportion to its weight.
    """

    def __init__(self, ties: sparse.csr_array, anchors: BoolArray, alpha: float) -> None:
        self.ties, self.anchors, self.alpha = ties, anchors, alpha
        self.degree = ties.sum(axis=1, dtype=np.float64)
        self.cumulative = row_shares(ties).data.cumsum(dtype=np.float64)
        self.before_row = np.r_[0, self.cumulative][ties.indptr]
        # Where anchors are rare, more walks are needed to meet as many of them.
        hit_rate = self.degree[anchors].sum() / self.degree.sum() if ties.nnz else 1
        self.n_walks = round(_HITS_WANTED / max(hit_rate, 1 / 16))

    def shares(self, users: IntArray, rng: np.random.Generator) -> sparse.csr_array:
        """Return a row for each of `users`, over all users, with nothing for themselves."""
        rows = np.repeat(np.flatnonzero(self.degree[users]), self.n_walks)
        ends = self._walk(users[rows], rng)
        hits = self.anchors[ends] & (ends != users[rows])
        rows, ends = rows[hits], ends[hits]
        values = self.alpha / self.n_walks * np.sqrt(self.degree[users[rows]] / self.degree[ends])
        return sparse.csr_array((values, (rows, ends)), shape=(len(users), len(self.degree)))

    def _walk(self, starts: IntArray, rng: np.random.Generator) -> IntArray:
        ends, moving = starts.copy(), np.arange(len(starts))
        while len(moving):
            at = ends[moving]
            chosen = np.searchsorted(self.cumulative, self.before_row[at] + rng.random(len(at)))
            chosen = chosen.clip(self.ties.indptr[at], self.ties.indptr[at + 1] - 1)
            ends[moving] = self.ties.indices[chosen]
            moving = moving[rng.random(len(moving)) < self.alpha]
        return ends
