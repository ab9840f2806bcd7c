"""Hold out random (user, item) pairs."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils import check_random_state

from skcross._typing import BoolArray
from skcross.model_selection.splitters.base import CodedRows, RandomSplitter


class WarmSplit(RandomSplitter):
    """Hold out a random share of the target's rows, leaving each user at least one there.

    It asks how well a model serves people who are already active in the target.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default all.
    n_splits : int, default=5
        The number of splits. No pair is held out twice until all have been.
    test_size : float, default=0.2
        The share of the target's (user, item) pairs in each split.
    random_state : int, RandomState or None
        Fixes the splits.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> train, test = next(WarmSplit("music", random_state=0).split(X))
    >>> round(len(test) / (X["domain"] == "music").sum().item(), 1)
    0.2
    """

    def _describe(self) -> str:
        return f"a random {self.test_size:.0%} of the user-item pairs{self._where}"

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        pair, row = rows.pairs
        has_weight = np.zeros(len(row), dtype=bool)
        has_weight[pair[rows.has_weight]] = True
        # A history is one user's pairs in one domain.
        opens = (np.diff(rows.user[row], prepend=-1) | np.diff(rows.domain[row], prepend=-1)) != 0
        history = np.cumsum(opens) - 1
        priority = (
            check_random_state(self.random_state).permutation(len(row)) + len(row) * has_weight
        )
        keepers = np.flatnonzero(
            priority == np.maximum.reduceat(priority, np.flatnonzero(opens))[history]
        )
        n_weighted = np.bincount(history[has_weight], minlength=len(keepers))
        for chosen in self._draw(np.flatnonzero(rows.in_target[row])):
            held_out = np.zeros(len(row), dtype=bool)
            held_out[chosen] = True
            # Whoever would lose all that there is to learn from keeps a random pair.
            n_lost = np.bincount(history[held_out & has_weight], minlength=len(keepers))
            held_out[keepers[n_lost == n_weighted]] = False
            yield held_out.take(pair)
