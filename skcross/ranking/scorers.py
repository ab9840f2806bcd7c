"""Score users against one domain's items, which are numbered from 0, a block at a time.

The kernels are imported where they are used: numba is slow to load, and a fit may not need it.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.parallel import for_each_block
from skcross.ranking.lists import Eligible, Lists

USERS_PER_BLOCK = 256
_SCORES_PER_BLOCK = 2**21
_PAIRS_PER_BLOCK = 2**15
_COST_OF_A_PAIR = 8  # in scores of a block


class Scorer(ABC):
    """Scores coded users against the items of one domain.

    Parameters
    ----------
    n_items : int
        The size of the domain.
    n_jobs : int or None
        The number of threads.
    """

    def __init__(self, n_items: int, n_jobs: int | None) -> None:
        self.n_items = n_items
        self.n_jobs = n_jobs
        self._block_size = max(1, min(_SCORES_PER_BLOCK // max(n_items, 1), USERS_PER_BLOCK))

    @abstractmethod
    def block(self, users: IntArray) -> FloatArray:
        """Return the scores of a few users for every item."""

    @abstractmethod
    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""

    @abstractmethod
    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        """Fill empty `lists` from all the items."""

    def top_k(self, users: IntArray, eligible: Eligible, k: int) -> Lists:
        """Return the `k` best eligible items of each user."""
        lists = Lists.empty(len(users), k)
        if lists.items.size and eligible.only is None:
            self._select(users, eligible, lists)
        elif lists.items.size:
            self._select_among(users, eligible, lists)
        return lists

    def _select_among(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        """Fill empty `lists` from each user's own candidates, scoring no others."""
        domain = slice(eligible.offset, eligible.offset + self.n_items)
        rows, items = (eligible.only > eligible.blocked[eligible.rows][:, domain]).nonzero()
        rows, items = rows[eligible.allowed[items]], items[eligible.allowed[items]]
        scores = self.pairs(users[rows], items)
        order = np.lexsort((eligible.tie_rank[items], -scores, rows))
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        kept = places < lists.items.shape[1]
        lists.items[rows[kept], places[kept]] = items[order[kept]]
        lists.scores[rows[kept], places[kept]] = scores[order[kept]]

    def count_rivals(
        self, users: IntArray, wanted: sparse.csr_array, seen: sparse.csr_array
    ) -> IntArray:
        """Count the other unseen items that score above, level with and below each wanted one.

        `wanted` and `seen` have a row per user; the result has a row per entry of `wanted`.
        """
        from skcross.ranking import kernels

        counts = np.empty((wanted.nnz, 3), dtype=np.int64)

        def count(rows: slice) -> None:
            block = self.block(users[rows]).astype(np.float64, order="C")
            entries = wanted[rows].nonzero()
            scores = block[entries]
            block[entries] = block[seen[rows].nonzero()] = np.nan
            first = wanted.indptr[rows.start]
            counts[first : first + len(scores)] = kernels.count_rivals(block, entries[0], scores)

        for_each_block(count, len(users), self._block_size, self.n_jobs)
        return counts


class BlockScorer(Scorer):
    """Ranks for a model that scores a block of users against every item.

    Parameters
    ----------
    score_block : callable
        Maps user codes to an array of users by items.
    n_items : int
        The size of the domain.
    n_jobs : int or None
        The number of threads.
    score_pairs : callable, optional
        Maps paired users and items to scores, where that is cheaper than whole blocks.
    """

    def __init__(
        self,
        score_block: Callable[[IntArray], FloatArray],
        n_items: int,
        n_jobs: int | None = None,
        score_pairs: Callable[[IntArray, IntArray], FloatArray] | None = None,
    ) -> None:
        super().__init__(n_items, n_jobs)
        self._score_block = score_block
        self._score_pairs = score_pairs

    def block(self, users: IntArray) -> FloatArray:
        """Return the scores of a few users for every item."""
        scores = self._score_block(users)
        if scores.shape != (len(users), self.n_items):
            raise ValueError(
                f"The model scored {len(users)} users against {self.n_items} items, but returned "
                f"an array of shape {scores.shape}."
            )
        dtype = np.float32 if scores.dtype == np.float32 else np.float64
        # A sparse product comes as items by users, and is ranked that way without a copy.
        return finite(np.require(scores, dtype, ["F" if scores.flags.f_contiguous else "C", "W"]))

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""
        scores = np.empty(len(users))
        if (score_pairs := self._score_pairs) is not None:

            def score(rows: slice) -> None:
                scores[rows] = finite(score_pairs(users[rows], items[rows]))

            for_each_block(score, len(users), _PAIRS_PER_BLOCK, self.n_jobs)
            return scores

        distinct, row = np.unique(users, return_inverse=True)
        by_user = np.argsort(row)
        sorted_rows = row[by_user]

        def gather(rows: slice) -> None:
            pairs = by_user[slice(*np.searchsorted(sorted_rows, [rows.start, rows.stop]))]
            scores[pairs] = self.block(distinct[rows])[row[pairs] - rows.start, items[pairs]]

        for_each_block(gather, len(distinct), self._block_size, self.n_jobs)
        return scores

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        from skcross.ranking import kernels, long_lists

        method = long_lists if long_lists.is_long(lists.items.shape[1], self.n_items) else kernels

        def select(rows: slice) -> None:
            block = self._block_for(users[rows], eligible.allowed)
            rules = eligible.for_kernel(rows)
            method.select_from_scores(block, rules, lists.scores[rows], lists.items[rows])

        for_each_block(select, len(users), self._block_size, self.n_jobs)

    def _block_for(self, users: IntArray, allowed: BoolArray) -> FloatArray:
        """Do as `block`, but leave the other items unscored if few are allowed."""
        if self._score_pairs is None or _COST_OF_A_PAIR * np.count_nonzero(allowed) > self.n_items:
            return self.block(users)
        block, items = np.full((len(users), self.n_items), -np.inf), np.flatnonzero(allowed)
        scores = self._score_pairs(users.repeat(len(items)), np.tile(items, len(users)))
        block[:, items] = finite(scores).reshape(len(users), len(items))
        return block


def start_numba() -> None:
    """If numba is imported, let it set itself up now and not in a request: it takes 0.2 s."""
    if "numba" in sys.modules:
        from skcross.ranking.kernels import relative_rounding

        relative_rounding(1)


def finite(values: FloatArray) -> FloatArray:
    """Return `values`, after checking that they can be ranked."""
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise FloatingPointError("The model's scores are NaN or infinite: its fit has diverged.")
    return values
