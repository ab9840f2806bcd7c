"""Sparse products of which only the largest entries of each row are kept."""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.linalg.pruning import keep_largest
from skcross.parallel import for_each_block, kernel

_ROWS_PER_BLOCK = 4096
_SHORTEST_ROW = 32

#: A CSR matrix as a kernel takes it: where each row starts, the columns and the values.
Parts = tuple[IntArray, IntArray, FloatArray]


def parts(matrix: sparse.csr_array) -> Parts:
    """Return the arrays of `matrix`, always in the same types, so that a kernel compiles once."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )


def pruned_product(
    left: sparse.csr_array,
    right: sparse.csr_array,
    k: int,
    *,
    max_terms: float = np.inf,
    n_jobs: int | None = 1,
) -> sparse.csr_array:
    """Return ``keep_largest(left @ right, k)`` without ever holding the product.

    If that would add up more than `max_terms` terms, the longest rows of `right` are cut to their
    largest entries first. A row that long, such as a common word's, says little about each entry.
    """
    factors = parts(left), parts(_shortened(left, right, max_terms))
    k = max(1, min(k, right.shape[1]))

    def multiply(rows: slice) -> tuple[IntArray, IntArray, FloatArray]:
        stop = min(rows.stop, left.shape[0])
        columns, values = _best_of_rows(*factors, rows.start, stop, right.shape[1], k)
        return np.count_nonzero(columns >= 0, axis=1), columns[columns >= 0], values[columns >= 0]

    blocks = for_each_block(multiply, max(left.shape[0], 1), _ROWS_PER_BLOCK, n_jobs)
    counts, columns, values = map(np.concatenate, zip(*blocks, strict=True))
    starts = np.r_[0, counts.cumsum()].astype(np.int32 if len(values) < 2**31 else np.int64)
    return sparse.csr_array((values, columns, starts), (left.shape[0], right.shape[1]))


def _shortened(
    left: sparse.csr_array, right: sparse.csr_array, max_terms: float
) -> sparse.csr_array:
    lengths, n_uses = np.diff(right.indptr), np.bincount(left.indices, minlength=right.shape[0])
    if n_uses @ lengths <= max_terms:
        return right
    longest = int(lengths.max())
    while longest > _SHORTEST_ROW and n_uses @ lengths.clip(max=longest) > max_terms:
        longest = longest * 3 // 4
    # Among equal entries the choice is random, so that no range of ids is favoured.
    jittered = right.astype(np.float32)
    jittered.data *= 1 + np.random.default_rng(0).random(right.nnz, np.float32) / 1000
    return keep_largest(jittered, longest)


@kernel(forceinline=True, _nrt=False)
def offer(values: FloatArray, columns: IntArray, value: float, column: int) -> None:
    """Put an entry in a heap of the best so far, if it beats the worst, which is the first.

    A heap starts full of ``(0, -1)``. Of equal values, the one in the lower column is better.
    """
    if value < values[0] or (value == values[0] and column >= columns[0]):
        return
    place, child = 0, 1
    while child < len(values):
        if child + 1 < len(values):
            first, second = values[child], values[child + 1]
            child += (second < first) | ((second == first) & (columns[child + 1] > columns[child]))
        if values[child] > value or (values[child] == value and columns[child] < column):
            break
        values[place], columns[place] = values[child], columns[child]
        place, child = child, 2 * child + 1
    values[place], columns[place] = value, column


@kernel(_nrt=False)
def add_up_row(left: Parts, row: int, right: Parts, totals: FloatArray, touched: IntArray) -> int:
    """Add a row of ``left @ right`` to `totals`, and list in `touched` the columns that were 0.

    Return their number. `touched` needs room for one more than there are columns.
    """
    n_touched, most = 0, len(touched) - 1
    for entry in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][entry], left[2][entry]
        for term in range(np.uint64(right[0][middle]), np.uint64(right[0][middle + 1])):
            column = np.uint64(right[1][term])
            touched[np.uint64(n_touched)] = column
            n_touched = min(n_touched + (totals[column] == 0), most)
            totals[column] += weight * right[2][term]
    if n_touched == most:  # a total that stays 0 is listed again, and may have crowded others out
        for place in range(most):
            touched[place] = place
    return n_touched


@kernel()
def _best_of_rows(
    left: Parts, right: Parts, start: int, stop: int, width: int, k: int
) -> tuple[IntArray, FloatArray]:
    columns, values = (
        np.full((stop - start, k), -1, np.int32),
        np.zeros((stop - start, k), np.float32),
    )
    totals, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(start, stop):
        best, best_columns = values[row - start], columns[row - start]
        for column in touched[: add_up_row(left, row, right, totals, touched)]:
            offer(best, best_columns, totals[column], column)
            totals[column] = 0
    return columns, values
