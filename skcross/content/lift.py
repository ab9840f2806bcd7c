"""How much a shared feature says that two items go to the same user."""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.linalg.scaling import reciprocal

_MAX_ROWS = 500_000
# What is assumed of a feature with no evidence, and how many rows that is worth.
_USUAL_REPEAT_RATE, _ROWS_FOR_GROUP, _ROWS_FOR_FEATURE = 0.02, 20, 100
_LEAST_REPEAT_RATE = 1e-4


class CoOccurrence:
    """Compares two items of one user with two items of different users.

    Parameters
    ----------
    matrix : scipy.sparse.csr_array
        Users by items. Its values play no part.
    """

    def __init__(self, matrix: sparse.csr_array) -> None:
        users = np.flatnonzero(np.diff(matrix.indptr) > 1)
        self.rows = matrix[users[:: 1 + matrix.nnz // _MAX_ROWS]].sign().astype(np.float32)
        self.degree = np.bincount(self.rows.indices, minlength=matrix.shape[1]).astype(float)
        self.per_partner = reciprocal(np.diff(self.rows.indptr) - 1.0)

    def excess(self, features: sparse.csr_array | FloatArray) -> FloatArray:
        """For each feature, sum over the rows its product with another item of the same user.

        What an item of any user would give is taken off, so noise has an excess near 0.
        """
        sums, squares = self.rows @ features, features * features
        within = self.per_partner @ (sums * sums) - (self.per_partner @ self.rows) @ squares
        across = (self.degree @ features) ** 2 - self.degree**2 @ squares
        return within - across / max(self.rows.nnz, 1)

    def log_lift(self, block: sparse.csr_array) -> FloatArray:
        """Return the log of how much likelier each feature of a block is, once a user has it.

        Each feature's rate of repeats is shrunk towards that of the block's features that are
        about as frequent, which is also what a feature with no rows gets.
        """
        has = block.sign()
        excess, n_rows = self.excess(has), self.degree @ has
        n_items = np.bincount(has.indices, minlength=has.shape[1]).clip(min=1)
        group = np.log2(n_items).astype(int)
        usual = np.bincount(group, excess).clip(min=0) + _USUAL_REPEAT_RATE * _ROWS_FOR_GROUP
        usual /= np.bincount(group, n_rows) + _ROWS_FOR_GROUP
        rate = (excess + _ROWS_FOR_FEATURE * usual[group]) / (n_rows + _ROWS_FOR_FEATURE)
        return np.log1p(rate.clip(min=_LEAST_REPEAT_RATE) * has.shape[0] / n_items)

    def cosine_gain(self, features: sparse.csr_array | FloatArray) -> float:
        """Return by how much two items of one user are more alike than any two."""
        total = max(self.excess(features).sum(), 0) + _USUAL_REPEAT_RATE * _ROWS_FOR_GROUP
        return float(total / (self.rows.nnz + _ROWS_FOR_GROUP))
