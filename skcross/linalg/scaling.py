"""Scale the rows and columns of matrices, and the weights in them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skcross._typing import FloatArray


def scaled(
    matrix: sparse.csr_array,
    rows: np.ndarray | float = 1.0,
    columns: np.ndarray | float = 1.0,
    dtype: DTypeLike = np.float32,
) -> sparse.csr_array:
    """Multiply each row and each column by its factor, into a matrix that shares no memory."""
    by_row = np.repeat(np.broadcast_to(rows, matrix.shape[:1]), np.diff(matrix.indptr))
    values = matrix.data * by_row * np.broadcast_to(columns, matrix.shape[1:])[matrix.indices]
    structure = matrix.indices.copy(), matrix.indptr.copy()
    return sparse.csr_array((values.astype(dtype), *structure), matrix.shape)


def reciprocal(values: np.ndarray) -> FloatArray:
    """Return ``1 / values``, with 0 for 0. Floats keep their precision."""
    zeros = np.zeros(values.shape, np.result_type(values, 1.0))
    return np.divide(1, values, out=zeros, where=values != 0)


def damping(degrees: np.ndarray, power: float) -> FloatArray:
    """Return ``degrees ** -power`` in single precision, with 0 where the degree is 0."""
    # Processors round a single-precision power differently, which would break ties differently.
    powers = np.power(np.where(degrees > 0, degrees, 1), -float(power), dtype=np.float64)
    return (powers * (degrees > 0)).astype(np.float32)


def confidence_of(weight: FloatArray, alpha: float) -> FloatArray:
    """Return ``1 + alpha * log₂(1 + weight)``, the confidence of weighted least squares."""
    return 1 + np.float32(alpha / math.log(2)) * np.log1p(weight)


def unit_rows(vectors: Any) -> Any:
    """Scale each row of a dense or a CSR array to length 1, unless it is 0."""
    if sparse.issparse(vectors):
        lengths = np.sqrt(vectors.multiply(vectors).sum(axis=1))
        return scaled(vectors, reciprocal(lengths), dtype=np.result_type(vectors.dtype, 1.0))
    lengths = np.sqrt(np.einsum("if,if->i", vectors, vectors))
    return np.asarray(vectors) / np.where(lengths > 0, lengths, 1)[:, None]
