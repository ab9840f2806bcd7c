"""The two ways to score users against one domain's items: by blocks, or by factors.

Items are numbered from 0 within the domain.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.parallel import for_each_block
from skcross.ranking import kernels, long_lists

_USERS_PER_BLOCK = 256
_SCORES_PER_BLOCK = 2**21
_PAIRS_PER_BLOCK = 2**15
_COST_OF_A_PAIR = 8  # in scores of a block


class Lists(NamedTuple):
    """A row per user, best first. A short list ends in items of -1."""

    items: IntArray
    scores: FloatArray

    @classmethod
    def empty(cls, n_users: int, k: int) -> Self:
        """Return lists that hold no item yet."""
        return cls(np.full((n_users, k), -1, dtype=np.int32), np.full((n_users, k), -np.inf))


@dataclass(frozen=True)
class Eligible:
    """Which items each of some users may get.

    Attributes
    ----------
    allowed : ndarray of bool
        Whether each item may appear in any list.
    tie_rank : ndarray of int32
        Among items of equal score, the one of lower rank comes first.
    blocked : scipy.sparse.csr_array
        Rows of catalogue codes to leave out, with sorted indices.
    rows : ndarray
        The row of `blocked` for each user.
    offset : int
        The catalogue code of the domain's first item.
    only : scipy.sparse.csr_array or None
        For each user, the only items to consider.
    """

    allowed: BoolArray
    tie_rank: IntArray
    blocked: sparse.csr_array
    rows: IntArray
    offset: int
    only: sparse.csr_array | None = None

    def take(self, users: IntArray) -> Self:
        """Return the rules of some of the users."""
        only = None if self.only is None else self.only[users]
        return replace(self, rows=self.rows[users], only=only)

    def _for_kernel(self, users: slice) -> kernels.Filter:
        rows, starts = self.rows[users], self.blocked.indptr
        return kernels.Filter(
            self.allowed,
            self.tie_rank,
            starts[:-1][rows].astype(np.int64),
            starts[1:][rows].astype(np.int64),
            np.require(self.blocked.indices, np.int32, ["C", "W"]),
            self.offset,
        )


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
        self._block_size = max(1, min(_SCORES_PER_BLOCK // max(n_items, 1), _USERS_PER_BLOCK))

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
        counts = np.empty((wanted.nnz, 3), dtype=np.int64)

        def count(rows: slice) -> None:
            block, entries = self.block(users[rows]).astype(np.float64), wanted[rows].nonzero()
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
        return _finite(np.require(scores, dtype, ["C", "W"]))

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""
        scores = np.empty(len(users))
        if (score_pairs := self._score_pairs) is not None:

            def score(rows: slice) -> None:
                scores[rows] = _finite(score_pairs(users[rows], items[rows]))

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
        method = long_lists if long_lists.is_long(lists.items.shape[1], self.n_items) else kernels

        def select(rows: slice) -> None:
            block = self._block_for(users[rows], eligible.allowed)
            rules = eligible._for_kernel(rows)
            method.select_from_scores(block, rules, lists.scores[rows], lists.items[rows])

        for_each_block(select, len(users), self._block_size, self.n_jobs)

    def _block_for(self, users: IntArray, allowed: BoolArray) -> FloatArray:
        """Do as `block`, but leave the other items unscored if few are allowed."""
        if self._score_pairs is None or _COST_OF_A_PAIR * np.count_nonzero(allowed) > self.n_items:
            return self.block(users)
        block, items = np.full((len(users), self.n_items), -np.inf), np.flatnonzero(allowed)
        scores = self._score_pairs(users.repeat(len(items)), np.tile(items, len(users)))
        block[:, items] = _finite(scores).reshape(len(users), len(items))
        return block


class ItemIndex:
    """A domain's item factors, longest first, which lets most users stop early.

    Parameters
    ----------
    factors : ndarray of shape (n_items, n_factors)
        The item factors.
    """

    def __init__(self, factors: np.ndarray) -> None:
        factors = _finite(np.asarray(factors, dtype=np.float32))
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
        self._user_factors = user_factors
        self._index = index

    def block(self, users: IntArray) -> FloatArray:
        """Return the scores of a few users for every item."""
        return (self._queries(users) @ self._index.vectors.T).take(self._index.positions, axis=1)

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""
        scores, index = np.empty(len(users)), self._index

        def score(rows: slice) -> None:
            queries, vectors = self._queries(users[rows]), index.positions[items[rows]]
            each = np.arange(len(queries))
            scores[rows] = kernels.dot_pairs(queries, each, index.vectors, vectors)

        for_each_block(score, len(users), _PAIRS_PER_BLOCK // 8, self.n_jobs)
        return scores

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        arrays = self._index.vectors, self._index.lengths, self._index.items
        if 2 * np.count_nonzero(eligible.allowed) < self.n_items:
            kept = np.flatnonzero(eligible.allowed[self._index.items])
            arrays = arrays[0][kept], arrays[1][kept], arrays[2][kept]
        is_long = len(arrays[0]) and long_lists.is_long(lists.items.shape[1], len(arrays[0]))
        method, size = (long_lists, self._block_size) if is_long else (kernels, _USERS_PER_BLOCK)

        def select(rows: slice) -> None:
            queries, rules = self._queries(users[rows]), eligible._for_kernel(rows)
            method.select_from_factors(
                queries, *arrays, rules, lists.scores[rows], lists.items[rows]
            )

        for_each_block(select, len(users), size, self.n_jobs)

    def _queries(self, users: IntArray) -> FloatArray:
        return _finite(np.ascontiguousarray(self._user_factors[users], dtype=np.float32))


def _finite(values: FloatArray) -> FloatArray:
    if not np.isfinite(values).all():
        raise FloatingPointError("The model's scores are NaN or infinite: its fit has diverged.")
    return values
