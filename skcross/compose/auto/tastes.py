"""The low-rank experts, which see the broad regions of the graph that neighbours miss."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.blocks import damping, leading_directions, times
from skcross.data.scaling import scaled
from skcross.parallel import single_blas_thread

_RANKS = {"broad tastes": 16, "narrow tastes": 64}


class Tastes:
    """The low-pass filter of `GraphFilter`, at two ranks.

    Parameters
    ----------
    rows : scipy.sparse.csr_array
        All users by all items.
    weights, degree : ndarray of shape (n_items,)
        How much each item counts, and its number of users.
    span : slice
        The target's items.
    """

    def __init__(
        self, rows: sparse.csr_array, weights: FloatArray, degree: IntArray, span: slice
    ) -> None:
        self.shrink = np.sqrt(weights) * damping(degree, 0.5)
        self.directions: FloatArray = np.zeros((len(degree), 0), dtype=np.float32)
        if rows.nnz:
            balanced = scaled(rows, damping(rows @ weights, 0.5), self.shrink)
            with single_blas_thread():  # so that threads do not change the result
                self.directions = leading_directions(balanced, max(_RANKS.values()))
        arrivals = self.directions[span] * np.sqrt(degree[span, None])
        self.arrivals = arrivals.T.astype(np.float32, order="C")

    def scores(self, rows: sparse.csr_array) -> Iterator[tuple[str, FloatArray]]:
        """Yield each expert's scores."""
        position = times(scaled(rows, columns=self.shrink), self.directions)
        for name, rank in _RANKS.items():
            # Unlike BLAS, the sparse product rounds the same way in any batch.
            yield name, times(sparse.csr_array(position[:, :rank]), self.arrivals).T.copy()
