"""Splitters that hold out some of each user's (user, item) pairs."""

from collections.abc import Hashable, Iterator

import numpy as np
from sklearn.utils import check_random_state

from skcross._typing import BoolArray, IntArray
from skcross.data.coding import encode_items, rank_by_recency
from skcross.data.tables import read_times, reject_rows
from skcross.model_selection.splitters.base import RandomSplitter, Rows, Splitter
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

    def _hold_out(self, rows: Rows) -> Iterator[BoolArray]:
        pair, row = _pairs(rows)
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


class TemporalSplit(Splitter):
    """Hold out the latest rows of the target.

    A repeated pair has the time of its latest row. Equal times go by position in the table. The
    other domains train whole, with their later rows. To keep all of the future out of training,
    name no target and set ``per_user=False``.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default all.
    test_size : float, default=0.2
        The share of the pairs to hold out: at least one, and never the first.
    per_user : bool, default=True
        Whether to cut each user's own history. Otherwise there is one moment for everyone, so that
        no target row of the training set is later than a held-out one.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": 1, "item": list("abcde"), "time": [3, 9, 1, 4, 2]})
    >>> next(TemporalSplit().split(X))
    (array([0, 2, 3, 4]), array([1]))
    """

    n_splits = 1

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        test_size: ProperFraction = 0.2,
        per_user: bool = True,
    ) -> None:
        self.target = target
        self.test_size = test_size
        self.per_user = per_user

    def _hold_out(self, rows: Rows) -> Iterator[BoolArray]:
        times = read_times(rows.table)
        reject_rows(
            np.isnan(times) & rows.in_target,
            "The 'time' column is null",
            "Fill it, or name a target whose rows all have a time.",
        )
        pair, row = _pairs(rows)
        latest = np.zeros(len(row), dtype=np.int64)
        np.maximum.at(latest, pair, rank_by_recency(times))
        history, in_target = rows.user[row].astype(np.int64) * self.per_user, rows.in_target[row]
        place = history << 32 | latest
        length = np.bincount(history[in_target], minlength=len(rows.users))
        n_held = np.minimum(np.maximum(np.floor(length * self.test_size + 0.5), 1), length - 1)
        last_kept = np.sort(place[in_target])[np.cumsum(length) - n_held.clip(0).astype(int) - 1]
        yield (in_target & (place > last_kept[history])).take(pair)


def _pairs(rows: Rows) -> tuple[IntArray, IntArray]:
    """Return each row's pair, numbered by user, domain and item, and one row of each pair."""
    item = encode_items(rows.table, rows.domains, rows.domain)[1]
    key = rows.user.astype(np.int64) << 32 | item
    order = np.argsort(key)
    opens = np.diff(key[order], prepend=-1) != 0
    pair = np.empty(len(key), dtype=np.intp)
    pair[order] = np.cumsum(opens) - 1
    return pair, order[opens]
