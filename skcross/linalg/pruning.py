"""Keep the best entries of a matrix's rows, with the same choice among ties on any processor."""

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.parallel import kernel


def keep_largest(matrix: sparse.csr_array, k: int | None) -> sparse.csr_array:
    """Return each row's ``k`` largest positive entries; of equal ones, the leftmost."""
    k = matrix.shape[1] if k is None else k
    kept, offsets = np.empty(len(matrix.data), bool), np.zeros_like(matrix.indptr)
    buffer = np.empty(np.diff(matrix.indptr).max(initial=0))
    _mark_largest(matrix.data, matrix.indices, matrix.indptr, k, buffer, kept, offsets)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], offsets), matrix.shape)


def smallest_columns(values: FloatArray, k: int) -> IntArray:
    """Return the sorted columns of each row's ``k`` smallest values; of ties, the leftmost.

    Which equal values `numpy.argpartition` takes depends on the processor.
    """
    values = np.ascontiguousarray(values)
    return _columns_up_to(values, np.partition(values, k - 1, axis=1)[:, k - 1].copy(), k)


@kernel()
def _columns_up_to(values: FloatArray, cuts: FloatArray, k: int) -> IntArray:
    columns, found = np.empty((len(values), k), np.int32), np.empty(k + 1, np.int32)
    for row, cut in enumerate(cuts):
        n_tied, n_found = k, 0
        for column in range(values.shape[1]):
            n_tied -= values[row, column] < cut
        for column in range(values.shape[1]):
            is_below = values[row, column] < cut
            is_tied = (not is_below) & (not values[row, column] > cut) & (n_tied > 0)
            found[n_found] = column
            n_found += is_below | is_tied
            n_tied -= is_tied
        for place in range(k):
            columns[row, place] = found[place]
    return columns


@kernel()
def _mark_largest(
    values: FloatArray,
    columns: IntArray,
    offsets: IntArray,
    k: int,
    buffer: FloatArray,
    kept: BoolArray,
    kept_offsets: IntArray,
) -> None:
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        n_positive = n_tied = n_kept = 0
        for entry in range(start, stop):
            buffer[n_positive] = values[entry]
            n_positive += values[entry] > 0
        cut, last_column = 0.0, -1.0
        if n_positive > k:
            cut, n_above = _quickselect(buffer, n_positive, k)
            for entry in range(start, stop):
                buffer[n_tied] = -columns[entry]
                n_tied += values[entry] == cut
            last_column = -_quickselect(buffer, n_tied, k - n_above)[0]
        for entry in range(start, stop):
            is_tied = (values[entry] == cut) & (columns[entry] <= last_column)
            kept[entry] = (values[entry] > cut) | is_tied
            n_kept += kept[entry]
        kept_offsets[row + 1] = kept_offsets[row] + n_kept


# numba takes five seconds to compile np.partition and np.argsort, for each type of matrix.
@kernel()
def _quickselect(values: FloatArray, stop: int, k: int) -> tuple[float, int]:
    """Return the `k`-th largest of ``values[:stop]``, which it reorders, and how many exceed it."""
    start = 0
    while True:
        # A large prime scrambles the position, or sorted values would take quadratic time.
        pivot, n_above = values[start + 2654435761 % (stop - start)], start
        for at in range(start, stop):
            values[at], values[n_above] = values[n_above], values[at]
            n_above += values[n_above] > pivot
        if k <= n_above:
            stop = n_above
            continue
        start = n_above
        for at in range(n_above, stop):
            values[at], values[start] = values[start], values[at]
            start += values[start] == pivot
        if k <= start:
            return pivot, n_above
