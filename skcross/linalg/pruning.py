"""Keep the largest entries of a sparse matrix's rows."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcross.parallel import kernel


def keep_largest(matrix: sparse.csr_array, k: int | None) -> sparse.csr_array:
    """Return each row's ``k`` largest positive entries; of equal ones, the leftmost."""
    k = matrix.shape[1] if k is None else k
    kept, offsets = _largest(matrix.data, matrix.indices, matrix.indptr, k)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], offsets), matrix.shape)


@kernel()
def _largest(values: NDArray, columns: NDArray, offsets: NDArray, k: int) -> tuple:
    kept = values > 0
    kept_offsets = np.zeros_like(offsets)
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        surplus = kept[start:stop].sum() - k
        if surplus > 0:
            cut = np.partition(values[start:stop], stop - start - k)[stop - start - k]
            for entry in range(start, stop):
                if kept[entry] and values[entry] < cut:
                    kept[entry] = False
                    surplus -= 1
        if surplus > 0:
            tied = start + np.flatnonzero(values[start:stop] == cut)
            for position in np.argsort(columns[tied])[-surplus:]:
                kept[tied[position]] = False
        kept_offsets[row + 1] = kept_offsets[row] + kept[start:stop].sum()
    return kept, kept_offsets
