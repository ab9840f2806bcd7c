"""Build the few sparse rows of a request without SciPy's checks, which would cost most of it."""

from functools import lru_cache

import numpy as np
from scipy import sparse

_FEW_ROWS = 64


def sorted_rows(
    values: np.ndarray, columns: np.ndarray, starts: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """Return a CSR matrix of these very arrays. Each row's columns must be sorted and distinct."""
    columns, starts = (part.astype(np.int32, copy=False) for part in (columns, starts))
    shape = len(starts) - 1, n_columns
    if shape[0] > _FEW_ROWS:
        return sparse.csr_array((values, columns, starts), shape=shape)
    matrix = object.__new__(sparse.csr_array)
    vars(matrix).update(vars(_empty(shape)))
    matrix.data, matrix.indices, matrix.indptr = values, columns, starts
    return matrix


@lru_cache(maxsize=256)
def _empty(shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array(shape)
