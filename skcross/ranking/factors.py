"""Ranking for models whose score is a dot product, without scoring every item."""

from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.parallel import for_each_block, single_blas_thread, thread_count
from skcross.ranking.lists import Eligible, Lists
from skcross.ranking.scorers import USERS_PER_BLOCK, Scorer, finite

if TYPE_CHECKING:
    from skcross.ranking.quantization import Quantized

_PAIRS_PER_BLOCK = 2**14
_PRODUCTS_PER_THREAD = 2**23  # Fewer take less time than waking a thread.
_CACHED_FACTORS = 2**19
_SCORES_OF_LONG_LISTS = 2**24  # in one block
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

    @cached_property
    def quantized(self) -> "Quantized":
        """The vectors in a quarter of the memory, unless they fit in the cache as they are."""
        from skcross.ranking.quantization import NOT_QUANTIZED, Quantized

        return Quantized.of(self.vectors) if self.vectors.size > _CACHED_FACTORS else NOT_QUANTIZED

    def factors(self, items: IntArray | slice = slice(None)) -> FloatArray:
        """Return the vectors of some items, or of all in their own order."""
        return self.vectors[self.positions[items]]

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
        # Where users repeat, one copy of all their factors is less than a copy for each pair.
        everyone = self._queries(slice(None)) if len(users) > len(self.user_factors) else None

        def score(rows: slice) -> None:
            own, vectors = users[rows].astype(np.intp, copy=False), index.positions[items[rows]]
            queries = (
                (self._queries(own), np.arange(len(own))) if everyone is None else (everyone, own)
            )
            scores[rows] = dot_pairs(*queries, index.vectors, vectors)

        for_each_block(score, len(users), _PAIRS_PER_BLOCK, self.n_jobs)
        return scores

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        from skcross.ranking import kernels, long_lists, quantization

        arrays = self.index.vectors, self.index.lengths, self.index.items
        quantized = quantization.NOT_QUANTIZED
        if 2 * np.count_nonzero(eligible.allowed) < self.n_items:
            kept = np.flatnonzero(eligible.allowed[self.index.items])
            arrays = arrays[0][kept], arrays[1][kept], arrays[2][kept]
        elif len(users) == 1:
            quantized = self.index.quantized
        is_long = len(arrays[0]) and long_lists.is_long(lists.items.shape[1], len(arrays[0]))
        size = USERS_PER_BLOCK
        if is_long:
            size = max(1, min(_SCORES_OF_LONG_LISTS // len(arrays[0]), _LONG_LISTS_PER_BLOCK))
        if (n_parts := len(users) * arrays[0].size // _PRODUCTS_PER_THREAD) > 1:
            size = min(size, -(-len(users) // min(n_parts, thread_count(self.n_jobs))))

        def select(rows: slice) -> None:
            given = self._queries(users[rows]), *arrays, eligible.for_kernel(rows)
            if is_long:
                long_lists.select_from_factors(*given, lists.scores[rows], lists.items[rows])
            else:
                kernels.select_from_factors(
                    *given, quantized, lists.scores[rows], lists.items[rows]
                )

        # BLAS's own threads stall a small product for milliseconds if another core is busy.
        with single_blas_thread() if len(users) > 1 else nullcontext():
            for_each_block(select, len(users), size, self.n_jobs)

    def _queries(self, users: IntArray | slice) -> FloatArray:
        return finite(np.ascontiguousarray(self.user_factors[users], dtype=np.float32))
