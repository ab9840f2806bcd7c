"""The low-rank experts, which see the broad regions of the graph that neighbours miss."""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.blocks import damping, leading_directions, times
from skcross.data.scaling import scaled
from skcross.parallel import single_blas_thread

RANKS = 4, 8, 16, 32, 64


class Tastes:
    """A space for users and items: the leading singular directions of some rows.

    Parameters
    ----------
    rows : scipy.sparse.csr_array
        Users by all items.
    weights, degree : ndarray of shape (n_items,)
        How much each item counts, and its number of users.
    span : slice
        The target's items.
    power : float
        The power of each user's and item's degree that is divided out.
    n_rounds : int
        How far the directions are refined.
    """

    def __init__(
        self,
        rows: sparse.csr_array,
        weights: FloatArray,
        degree: IntArray,
        span: slice,
        power: float,
        n_rounds: int,
    ) -> None:
        self.shrink = np.sqrt(weights) * damping(degree, power)
        self.directions = np.zeros((len(degree), RANKS[-1]), dtype=np.float32)
        # Items of other domains are left out, not only weighted by 0, as each costs a dense row.
        used = np.flatnonzero(weights)
        if self.shrink.any():
            balanced = scaled(rows, damping(rows @ weights, power), self.shrink)[:, used]
            with single_blas_thread():  # so that threads do not change the result
                found = leading_directions(balanced, RANKS[-1], n_rounds)
            self.directions[used, : found.shape[1]] = found

        self.items = self.directions[span] * (degree[span, None] > 0)
        self.arrivals = (self.items * degree[span, None] ** power).T.astype(np.float32, order="C")
        audience = rows[:, span].sign().T.tocsr()
        self.audiences = times(audience, unit(self.place(rows)))
        self.audiences /= degree[span, None] + 1
        self.item_scales = damping(_squared_lengths(self.items), 0.5)
        self.coherence = np.linalg.norm(self.audiences, axis=1)

    def place(self, rows: sparse.csr_array) -> FloatArray:
        """Return the position of each history."""
        return times(scaled(rows, columns=self.shrink), self.directions)

    def scores(self, rows: sparse.csr_array, rank: int) -> FloatArray:
        """Score every item by the low-pass filter of `GraphFilter`."""
        # Unlike BLAS, the sparse product rounds the same way in any batch.
        return times(sparse.csr_array(self.place(rows)[:, :rank]), self.arrivals).T.copy()

    def inspect(self, positions: FloatArray, items: IntArray) -> dict[str, FloatArray]:
        """Return how near each listed item is to its user's position, whatever its popularity."""
        by_rank = positions[:, :, None] * _is_within_rank()
        by_rank *= damping(_squared_lengths(positions), 0.5)[:, None]
        # Stacked products treat each list alone, so they do not depend on the batch.
        cosines = self.items[items] @ by_rank * self.item_scales[items]
        likeness = (self.audiences[items] @ by_rank[..., -1:])[..., 0]
        return {f"cosine {rank}": cosines[..., n] for n, rank in enumerate(RANKS)} | {
            "likeness to its users": likeness,
            "coherence of its users": self.coherence[items],
        }


def unit(vectors: FloatArray) -> FloatArray:
    """Scale each row to a length of 1, unless it is 0."""
    return vectors * damping(np.einsum("ij,ij->i", vectors, vectors), 0.5)[:, None]


def _is_within_rank() -> FloatArray:
    return (np.arange(RANKS[-1])[:, None] < RANKS).astype(np.float32)


def _squared_lengths(vectors: FloatArray) -> FloatArray:
    """Return each vector's squared length when cut to each of `RANKS`; rounding noise gives 0."""
    lengths = np.square(vectors).cumsum(axis=1)[:, np.array(RANKS) - 1]
    return lengths * (lengths > 1e-16)
