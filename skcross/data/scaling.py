"""Scale the rows and columns of a sparse matrix, as every graph method must."""

import numpy as np
from scipy import sparse


def scaled(
    matrix: sparse.csr_array,
    rows: np.ndarray | float = 1.0,
    columns: np.ndarray | float = 1.0,
    dtype: type = np.float32,
) -> sparse.csr_array:
    """Multiply each row and each column by its factor, into a matrix that shares no memory."""
    by_row = np.repeat(np.broadcast_to(rows, matrix.shape[:1]), np.diff(matrix.indptr))
    values = matrix.data * by_row * np.broadcast_to(columns, matrix.shape[1:])[matrix.indices]
    structure = matrix.indices.copy(), matrix.indptr.copy()
    return sparse.csr_array((values.astype(dtype), *structure), matrix.shape)
