"""Rank by a product of two sparse matrices, without a pass over the catalogue."""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.linalg.products import add_up_row
from skcross.parallel import for_each_block, kernel
from skcross.ranking import BlockScorer, Eligible, Lists
from skcross.ranking.kernels import offer
from skcross.ranking.long_lists import is_long

_USERS_PER_BLOCK = 4096


class SparseScorer(BlockScorer):
    """Scores ``histories @ table[:, span]``, for matrices with no negative entry.

    Parameters
    ----------
    histories, table : scipy.sparse.csr_array
        Users by items, and items by items.
    span : slice
        The domain's range of columns.
    tie_order : ndarray
        The domain's items, in the order in which those that score 0 fill a list.
    n_jobs : int or None
        The number of threads.
    """

    def __init__(
        self,
        histories: sparse.csr_array,
        table: sparse.csr_array,
        span: slice,
        tie_order: IntArray,
        n_jobs: int | None,
    ) -> None:
        super().__init__(self._add_up, len(tie_order), n_jobs)
        self._factors = [(each.indptr, each.indices, each.data) for each in (histories, table)]
        self._start, self._width, self._tie_order = span.start, table.shape[1], tie_order

    def _add_up(self, users: IntArray) -> FloatArray:
        scores = np.zeros((len(users), self.n_items), np.float32)
        _add_rows(*self._factors, users.astype(np.int64), int(self._start), scores)
        return scores

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        if is_long(lists.items.shape[1], self.n_items):
            super()._select(users, eligible, lists)
            return

        def select(rows: slice) -> None:
            asked = users[rows].astype(np.int64), eligible.for_kernel(rows), self._tie_order
            _select(*self._factors, self._width, *asked, lists.scores[rows], lists.items[rows])

        for_each_block(select, len(users), _USERS_PER_BLOCK, self.n_jobs)


@kernel()
def _add_rows(histories, table, users, start, scores):  # type: ignore[no-untyped-def]
    for row, user in enumerate(users):
        for entry in range(histories[0][user], histories[0][user + 1]):
            item, weight = histories[1][entry], histories[2][entry]
            for link in range(table[0][item], table[0][item + 1]):
                column = table[1][link] - start
                if 0 <= column < scores.shape[1]:
                    scores[row, column] += weight * table[2][link]


@kernel()
def _select(histories, table, width, users, rules, tie_order, scores, items):  # type: ignore[no-untyped-def]
    totals, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row, user in enumerate(users):
        codes = touched[: add_up_row(histories, user, table, totals, touched)]
        for code in codes:
            if 0 <= code - rules.offset < len(tie_order) and totals[code] > 0:
                offer(scores, items, rules, row, np.float64(totals[code]), code - rules.offset)
        for item in tie_order:
            if items[row, -1] >= 0:
                break
            if totals[item + rules.offset] == 0:
                offer(scores, items, rules, row, np.float64(0), item)
        for code in codes:
            totals[code] = 0
