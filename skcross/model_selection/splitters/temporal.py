"""Splitters that hold out the latest rows, and keep what came after them out of training."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, IntArray
from skcross.data.tables import read_times
from skcross.model_selection.splitters.base import CodedRows, Splitter
from skcross.parameters import ProperFraction


class TemporalSplit(Splitter):
    """Train on what happened before one moment, and hold out the target's rows from then on.

    It asks how well a model that is fitted today serves the days to come. Each row goes by its own
    time, so a held-out row may repeat an earlier one. The later rows of other domains are in
    neither part. A row that has no time trains.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default all.
    test_size : float, default=0.2
        The share of the target's rows to hold out, as nearly as equal times allow.
    per_user : bool, default=False
        Whether to cut each user's history at a moment of its own, as many papers do. A user then
        loses at least one row of the target and never the first, and rows are ordered as in
        :class:`LastItemSplit`. Models learn from other users' future, which flatters them.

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
        per_user: bool = False,
    ) -> None:
        self.target = target
        self.test_size = test_size
        self.per_user = per_user

    def _describe(self) -> str:
        if self.per_user:
            return f"the latest {self.test_size:.0%} of each user's rows{self._where}"
        return f"the latest {self.test_size:.0%} of the rows{self._where}, after one moment for all"

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        times = rows.time[rows.in_target]
        if np.isnan(times).all():
            raise ValueError(
                f"The 'time' column is null in every row{self._where}. Fill it, name a target that "
                "has times, or use WarmSplit."
            )
        if self.per_user:
            yield _latest_of_each_user(rows, self.test_size, n_kept=1)
            return
        moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
        if len(moments) < 2:
            raise ValueError(
                f"Every row{self._where} has the same time, so none is later. Use WarmSplit."
            )
        share_after = 1 - np.cumsum(counts[:-1]) / counts.sum()
        yield rows.in_target & (rows.time > moments[np.abs(share_after - self.test_size).argmin()])

    def _train_on(self, rows: CodedRows, held_out: BoolArray) -> BoolArray:
        if self.per_user:
            return _earlier_rows(rows, held_out)
        return ~(rows.time >= rows.time[held_out].min())


class LastItemSplit(Splitter):
    """Hold out each user's last row of the target: the leave-one-out of papers on sequences.

    Rows with equal times, and all rows of a table without times, go by their place in the table.
    A user's later rows in other domains are in neither part, and a user's first row is never held
    out. Models learn from other users' future, so use :class:`TemporalSplit` to choose a model for
    production.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default each user's last row, wherever it is.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abab"), "time": [1, 2, 4, 3]})
    >>> next(LastItemSplit().split(X))
    (array([0, 3]), array([1, 2]))
    """

    n_splits = 1

    _advice = "It needs users who have more than one row."

    def __init__(self, target: Hashable | None = None) -> None:
        self.target = target

    def _describe(self) -> str:
        return f"each user's last row{self._where}"

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        is_first = rows.place == _first_places(rows, slice(None))[rows.user]
        yield _latest_of_each_user(rows, share=0, n_kept=0) & ~is_first

    def _train_on(self, rows: CodedRows, held_out: BoolArray) -> BoolArray:
        return _earlier_rows(rows, held_out)


def has_times(table: pd.DataFrame) -> bool:
    """Tell whether some rows of `table` are later than others."""
    return "time" in table.columns and pd.Series(read_times(table)).nunique() > 1


def _latest_of_each_user(rows: CodedRows, share: float, n_kept: int) -> BoolArray:
    """Choose a `share` of each user's rows in the target: at least one, unless `n_kept` forbids."""
    places, first = np.unique(rows.place[rows.in_target], return_index=True)
    n_rows = np.bincount(rows.user[rows.in_target][first], minlength=len(rows.users))
    n_held = np.minimum(np.maximum(n_rows * share + 0.5, 1).astype(int), n_rows - n_kept)
    first_held = np.append(places, len(rows.place)).take(np.cumsum(n_rows) - n_held, mode="clip")
    return rows.in_target & (rows.place >= first_held[rows.user])


def _earlier_rows(rows: CodedRows, held_out: BoolArray) -> BoolArray:
    return rows.place < _first_places(rows, held_out)[rows.user]


def _first_places(rows: CodedRows, among: BoolArray | slice) -> IntArray:
    first = np.full(len(rows.users), len(rows.place))
    np.minimum.at(first, rows.user[among], rows.place[among])
    return first
