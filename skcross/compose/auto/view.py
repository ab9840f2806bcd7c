"""The collaborative experts: neighbours, walks and ridge regressions on some of the domains."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.blocks import as_block, conjugate_gradients, damping, times
from skcross.compose.auto.witnesses import strongest_witnesses
from skcross.data.scaling import scaled
from skcross.semantic.pruning import keep_largest

_RIDGE_PENALTY = 4.0  # in units of a voter's mean squared length
_RIDGE_STEPS = {"early ridge": 2, "ridge": 4}  # stopping early acts as a stronger penalty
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
    """

    def __init__(
        self, voters: sparse.csr_array, weights: FloatArray, degree: IntArray, span: slice
    ) -> None:
        self.columns = np.flatnonzero(weights * voters.sum(axis=0))
        self.weights = weights[self.columns]
        self.sides = rows, votes = voters[:, self.columns], voters[:, span]
        length, n_votes = rows @ self.weights, votes.sum(axis=1)

        self.shrink = np.sqrt(self.weights) * damping(degree[self.columns], 0.25)
        self.rows = scaled(rows, damping(length, 0.25), self.shrink)
        self.rows_by_item = self.rows.T.tocsr()
        self.penalty = _RIDGE_PENALTY * np.square(self.rows.data).sum()
        self.penalty /= max(np.count_nonzero(length), 1)
        self.to_cosine = damping(length, 0.25)

        # A voter who has nothing in this view gets no weight from any expert.
        self.votes = scaled(votes, length > 0).T.tocsr()
        self.votes.eliminate_zeros()
        self.to_walk = damping(length * n_votes, 0.25)
        # The sources do not show how many target items a voter has, so that is divided out further.
        self.to_ridge = damping(n_votes, 0.25 if weights[span].any() else 0.5)

    def scores(
        self,
        rows: sparse.csr_array,
        themselves: tuple[IntArray, IntArray],
        experts: Collection[str],
    ) -> Iterator[tuple[str, FloatArray]]:
        """Yield the scores of `experts`. `themselves` indexes the users among the voters."""

        def overlap(history: FloatArray) -> FloatArray:
            shared = times(self.rows, history)
            shared[themselves] = 0
            return shared

        history = rows[:, self.columns]
        shared = overlap(as_block(scaled(history, columns=self.shrink)))
        cosine = shared * self.to_cosine[:, None]
        if "items" in experts:
            yield "items", as_block(history @ self.nearest_items)
        if "cosine" in experts:
            yield "cosine", times(self.votes, cosine)
        if "neighbours" in experts:
            yield "neighbours", times(self.votes, cosine * cosine * cosine)
        if "walk" in experts:
            yield "walk", times(self.votes, cosine * self.to_walk[:, None])

        solver = conjugate_gradients(  # a ridge regression in the dual
            lambda weights: overlap(times(self.rows_by_item, weights)), self.penalty, shared
        )
        ridges = {n_steps: name for name, n_steps in _RIDGE_STEPS.items() if name in experts}
        for step, (weights, _) in zip(range(1, max(ridges, default=0) + 1), solver, strict=False):
            if step in ridges:
                yield ridges[step], times(self.votes, weights * self.to_ridge[:, None])

    def inspect(self, rows: sparse.csr_array, items: IntArray) -> dict[str, FloatArray]:
        """Return the strongest single witnesses for each listed item."""
        history = scaled(rows[:, self.columns], columns=self.shrink)
        return strongest_witnesses(history, self.rows_by_item, self.to_cosine, self.votes, items)

    @cached_property
    def nearest_items(self) -> sparse.csr_array:
        """Each item's squared cosine with its nearest target items."""
        rows, votes = self.sides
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
        return scaled(sparse.vstack(nearest, format="csr").power(2), self.weights)
