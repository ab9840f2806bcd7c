"""The collaborative experts: neighbours, walks and ridge regressions on some of the domains."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.blocks import as_block, conjugate_gradients, damping, times
from skcross.data.scaling import scaled
from skcross.semantic.pruning import keep_largest

_RIDGE_PENALTY = 4.0  # in units of a voter's mean squared length
_NEAREST_ITEMS = 30
_LONGEST_PAIRED_HISTORY = 100
_ITEMS_PER_BLOCK = 8192


class View:
    """The experts that compare a user with the target's users, the voters, on some of the items.

    Parameters
    ----------
    voters : scipy.sparse.csr_array
        The voters' rows, over all items.
    weights : ndarray of shape (n_items,)
        How much each item counts in this view.
    degree : ndarray of shape (n_items,)
        Each item's number of users.
    span : slice
        The target's items.
    is_mixture : bool
        Whether the view mixes two others. It then skips the experts whose scores are nearly the sum
        of theirs.
    """

    def __init__(
        self,
        voters: sparse.csr_array,
        weights: FloatArray,
        degree: IntArray,
        span: slice,
        is_mixture: bool = False,
    ) -> None:
        self.columns = np.flatnonzero(weights * voters.sum(axis=0))
        rows, votes = voters[:, self.columns], voters[:, span]
        length, n_votes = rows @ weights[self.columns], votes.sum(axis=1)

        self.shrink = (np.sqrt(weights) * damping(degree, 0.25))[self.columns]
        self.rows = scaled(rows, damping(length, 0.25), self.shrink)
        self.rows_by_item = self.rows.T.tocsr()
        self.penalty = _RIDGE_PENALTY * self.rows.power(2).sum() / max(np.count_nonzero(length), 1)
        self.to_cosine = damping(length, 0.25)[:, None]

        self.votes = votes.T.tocsr()
        self.walk_votes = scaled(self.votes, columns=damping(length * n_votes, 0.25))
        # The sources do not show how many target items a voter has, so that is divided out further.
        power = 0.25 if weights[span].any() else 0.5
        self.ridge_votes = scaled(self.votes, columns=damping(n_votes, power))
        self.nearest = None if is_mixture else _nearest_items(rows, votes, weights[self.columns])

    def scores(
        self, rows: sparse.csr_array, themselves: tuple[IntArray, IntArray]
    ) -> Iterator[tuple[str, FloatArray]]:
        """Yield each expert's scores. `themselves` indexes the users among the voters."""

        def overlap(history: FloatArray) -> FloatArray:
            shared = times(self.rows, history)
            shared[themselves] = 0
            return shared

        history = rows[:, self.columns]
        shared = overlap(as_block(scaled(history, columns=self.shrink)))
        cosine = shared * self.to_cosine
        yield "neighbours", times(self.votes, cosine * cosine * cosine)
        if self.nearest is not None:
            yield "items", as_block(history @ self.nearest)
            yield "walk", times(self.walk_votes, cosine)
            yield "cosine", times(self.votes, cosine)

        # A ridge regression in the dual. Stopping its solver early acts as a stronger penalty.
        steps = conjugate_gradients(
            lambda weights: overlap(times(self.rows_by_item, weights)), self.penalty, shared
        )
        for name, (weights, _) in zip(
            ["early ridge", "ridge"], islice(steps, 1, 4, 2), strict=True
        ):
            yield name, times(self.ridge_votes, weights)


def _nearest_items(
    rows: sparse.csr_array, votes: sparse.csr_array, weights: FloatArray
) -> sparse.csr_array:
    """Return each item's squared cosine with its nearest target items."""
    # The pairs of a long history are many, and each says little.
    brief = np.diff(votes.indptr) <= _LONGEST_PAIRED_HISTORY
    brief &= np.diff(rows.indptr) <= 2 * _LONGEST_PAIRED_HISTORY
    left, right = (
        scaled(side, columns=damping(side.sum(axis=0) + 1, 0.5))
        for side in (rows[brief], votes[brief])
    )
    left = left.T.tocsr()
    nearest = [
        keep_largest(left[start : start + _ITEMS_PER_BLOCK] @ right, _NEAREST_ITEMS)
        for start in range(0, max(left.shape[0], 1), _ITEMS_PER_BLOCK)
    ]
    return scaled(sparse.vstack(nearest, format="csr").power(2), weights)
