"""Ranking for models whose score is a dot product, without scoring every item."""

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.parallel import for_each_block
from skcross.ranking.lists import Eligible, Lists
from skcross.ranking.scorers import USERS_PER_BLOCK, Scorer, finite

_PAIRS_PER_BLOCK = 2**12
_LONG_LISTS_PER_BLOCK = 64  # More would not stay in the cache.


class ItemIndex:
    """A domain's item factors, longest first, which lets most users stop early.

    Parameters
    ----------
    factors : ndarray of shape (n_items, n_factors)
        The item factors.
    """

    def __init__(self, factors: np.ndarray) -> None:
        factors = finite(np.asarray(factors, dtype=np.float32))
        lengths = np.sqrt(np.einsum("if,if->i", factors, factors, dtype=np.float64))
        self.items = np.argsort(-lengths, kind="stable").astype(np.int32)
        self.positions = np.argsort(self.items)
        self.vectors = np.ascontiguousarray(factors[self.items])
        self.lengths = lengths[self.items]

    def scorer(self, user_factors: FloatArray, n_jobs: int | None) -> "FactorScorer":
        """Return what ranks these items for `user_factors`."""
        return FactorScorer(user_factors, self, n_jobs)


class FactorScorer(Scorer):
    """Ranks for a model whose score is the dot product of a user's and an item's factors.

    Parameters
    ----------
    user_factors : ndarray of shape (n_users, n_factors)
        The factors of all users.
    index : ItemIndex
        The factors of the domain's items.
    n_jobs : int or None
        The number of threads.
    """

    def __init__(
        self, user_factors: FloatArray, index: ItemIndex, n_jobs: int | None = None
    ) -> None:
        super().__init__(len(index.items), n_jobs)
        self.user_factors = user_factors
        self.index = index

    def block(self, users: IntArray) -> FloatArray:
        """Return the scores of a few users for every item."""
        return (self._queries(users) @ self.index.vectors.T).take(self.index.positions, axis=1)

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""
        from skcross.ranking.kernels import dot_pairs

        scores, index = np.empty(len(users)), self.index

        def score(rows: slice) -> None:
            queries, vectors = self._queries(users[rows]), index.positions[items[rows]]
            each = np.arange(len(queries))
            scores[rows] = dot_pairs(queries, each, index.vectors, vectors)

        for_each_block(score, len(users), _PAIRS_PER_BLOCK, self.n_jobs)
        return scores

    def transposed(self, users: IntArray, items: IntArray) -> Scorer:
        """Return what ranks `users` for each of `items`. Both are numbered by their positions."""
        vectors = self.index.vectors[self.index.positions[items]]
        return ItemIndex(self.user_factors[users]).scorer(vectors, self.n_jobs)

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        from skcross.ranking import kernels, long_lists

        arrays = self.index.vectors, self.index.lengths, self.index.items
        if 2 * np.count_nonzero(eligible.allowed) < self.n_items:
            kept = np.flatnonzero(eligible.allowed[self.index.items])
            arrays = arrays[0][kept], arrays[1][kept], arrays[2][kept]
        is_long = len(arrays[0]) and long_lists.is_long(lists.items.shape[1], len(arrays[0]))
        method = long_lists if is_long else kernels
        size = min(self._block_size, _LONG_LISTS_PER_BLOCK) if is_long else USERS_PER_BLOCK

        def select(rows: slice) -> None:
            queries, rules = self._queries(users[rows]), eligible.for_kernel(rows)
            method.select_from_factors(
                queries, *arrays, rules, lists.scores[rows], lists.items[rows]
            )

        for_each_block(select, len(users), size, self.n_jobs)

    def _queries(self, users: IntArray) -> FloatArray:
        return finite(np.ascontiguousarray(self.user_factors[users], dtype=np.float32))
