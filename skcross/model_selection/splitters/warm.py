"""Hold out random (user, item) pairs."""

from collections.abc import Hashable, Iterator

import numpy as np
from sklearn.utils import check_random_state

from skcross._typing import BoolArray
from skcross.model_selection.splitters.base import RandomSplitter, Rows
from skcross.parameters import Count, ProperFraction, Seed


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

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        n_splits: Count = 5,
        test_size: ProperFraction = 0.2,
        random_state: Seed = None,
    ) -> None:
        self.target = target
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

    def _describe(self) -> str:
        return f"a random {self.test_size:.0%} of the user-item pairs{self._where}"

    def _hold_out(self, rows: Rows) -> Iterator[BoolArray]:
        pair, row = rows.pairs
        teaches = np.zeros(len(row), dtype=bool)
        teaches[pair[rows.teaches]] = True
        # A history is one user's pairs in one domain.
        opens = (np.diff(rows.user[row], prepend=-1) | np.diff(rows.domain[row], prepend=-1)) != 0
        history = np.cumsum(opens) - 1
        luck = check_random_state(self.random_state).permutation(len(row)) + len(row) * teaches
        luckiest = np.flatnonzero(luck == np.maximum.reduceat(luck, np.flatnonzero(opens))[history])
        n_teaching = np.bincount(history[teaches], minlength=len(luckiest))
        for chosen in self._draw(np.flatnonzero(rows.in_target[row])):
            held_out = np.zeros(len(row), dtype=bool)
            held_out[chosen] = True
            # Whoever would lose all that there is to learn from keeps a random pair.
            n_lost = np.bincount(history[held_out & teaches], minlength=len(luckiest))
            held_out[luckiest[n_lost == n_teaching]] = False
            yield held_out.take(pair)
