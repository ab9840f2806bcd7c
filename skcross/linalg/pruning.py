"""Keep the largest entries of a sparse matrix's rows."""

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
