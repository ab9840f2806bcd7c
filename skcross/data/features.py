"""Blocks of features, with a row per user or per item."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skcross._typing import IntArray
from skcross.data.ids import Ids
from skcross.data.rows import ranges

#: The block that ``user_tags`` or ``item_tags`` become.
TAGS = "tags"


@dataclass(frozen=True, eq=False)
class Features:
    """One block of features of users or of items, such as their tags or the words of a title.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array or ndarray
        A row per user or item, and a column per feature. Only vectors are dense.
    names : Ids
        The name of each column.
    """

    matrix: Any
    names: Ids

    def take(self, rows: IntArray) -> Self:
        """Return the features of some owners, with none for each -1."""
        return type(self)(take_rows(self.matrix, rows), self.names)


def take_rows(matrix: Any, rows: IntArray, fill: Any = 0) -> Any:
    """Return some rows of an array or a CSR matrix, with an empty one (or `fill`) for each -1."""
    if not sparse.issparse(matrix):
        taken = np.full((len(rows), *matrix.shape[1:]), fill, dtype=matrix.dtype)
        taken[rows >= 0] = matrix[rows[rows >= 0]]
        return taken
    entries, owner = ranges(matrix.indptr, rows)
    starts = np.searchsorted(owner, np.arange(len(rows) + 1, dtype=np.int32))
    parts = matrix.data[entries], matrix.indices[entries], starts.astype(matrix.indptr.dtype)
    return sparse.csr_array(parts, (len(rows), matrix.shape[1]))


def sum_by_owner(matrix: sparse.csr_array, owners: IntArray, n_owners: int) -> sparse.csr_array:
    """Add up the rows of `matrix` that have the same owner."""
    entries = matrix.tocoo()
    pairs = owners[entries.row].astype(np.int32), entries.col
    return sparse.csr_array((entries.data, pairs), shape=(n_owners, matrix.shape[1]))
