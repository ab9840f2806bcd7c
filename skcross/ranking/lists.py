"""What a ranking is asked for, and what it returns. Items are numbered from 0 in their domain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray


class Lists(NamedTuple):
    """A row per user, best first. A short list ends in items of -1."""

    items: IntArray
    scores: FloatArray

    @classmethod
    def empty(cls, n_users: int, k: int) -> Self:
        """Return lists that hold no item yet."""
        items, scores = np.empty((n_users, k), dtype=np.int32), np.empty((n_users, k))
        items[:], scores[:] = -1, -np.inf
        return cls(items, scores)

    @classmethod
    def merge(cls, parts: Sequence[Self], offsets: Sequence[int], k: int) -> Self:
        """Join each user's lists, whose items are moved by `offsets`; the earlier wins a tie."""
        moved = zip(parts, offsets, strict=True)
        items = np.hstack([np.where(part.items < 0, -1, part.items + by) for part, by in moved])
        scores = np.where(items < 0, -np.inf, np.hstack([part.scores for part in parts]))
        best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return cls(np.take_along_axis(items, best, 1), np.take_along_axis(scores, best, 1))


class Filter(NamedTuple):
    """Which of a domain's items each user of a block may get, and how ties break."""

    allowed: BoolArray  # by item
    tie_rank: IntArray  # by item; the lower wins
    starts: IntArray  # by user: the range of `blocked` that holds this user's items
    stops: IntArray
    blocked: IntArray  # catalogue codes, sorted within each range
    offset: int  # the catalogue code of the domain's first item


@dataclass(frozen=True)
class Eligible:
    """Which items each of some users may get.

    Attributes
    ----------
    allowed : ndarray of bool
        Whether each item may appear in any list.
    tie_rank : ndarray of int32
        A permutation. Among items of equal score, the one of lower rank comes first.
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

    def for_kernel(self, users: slice) -> Filter:
        """Return the rules of a block of the users, as plain arrays."""
        rows, starts, blocked = self.rows[users], self.blocked.indptr, self.blocked.indices
        return Filter(
            self.allowed,
            self.tie_rank,
            starts[:-1][rows].astype(np.int64),
            starts[1:][rows].astype(np.int64),
            blocked.astype(np.int32, "C", copy=not blocked.flags.writeable),
            self.offset,
        )
