"""The log of single interactions, for models that learn from order and time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.caching import CachesProperties
from skcross.data.ids import Ids
from skcross.data.rows import Rows, rank_by_recency, select

_COLUMNS = ("item", "weight", "time", "kind", "rating")


@dataclass(frozen=True, eq=False)
class Events(CachesProperties):
    """Every row of positive weight, unmerged, sorted by user, then time, then place in the table.

    Attributes
    ----------
    starts : ndarray of shape (n_users + 1,)
        User ``u`` has the events ``starts[u]:starts[u + 1]``.
    item : ndarray of int32
        The catalogue code of each event.
    weight : ndarray of float32
        Its weight, including that of its kind.
    time, rating : ndarray of float64 or None
        NaN where missing, and None if the table has no such column.
    kind : ndarray of int32 or None
        Its code among `kinds`, or -1 if it is missing or new to the model.
    kinds : Ids or None
        The values of the ``event`` column.
    """

    starts: IntArray
    item: IntArray
    weight: FloatArray
    time: FloatArray | None = None
    kind: IntArray | None = None
    rating: FloatArray | None = None
    kinds: Ids | None = None

    @classmethod
    def of(cls, rows: Rows, n_users: int, kinds: Ids | None = None) -> Self:
        """Make the log of `rows` that are in order already."""
        columns = {name: rows[name] for name in _COLUMNS if name in rows}
        columns["weight"] = columns["weight"].astype(np.float32, copy=False)
        starts = np.searchsorted(rows["user"], np.arange(n_users + 1, dtype=np.int32))
        return cls(starts, kinds=kinds, **columns)

    def __len__(self) -> int:
        return len(self.item)

    @cached_property
    def user(self) -> IntArray:
        """The user code of each event."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @property
    def columns(self) -> Rows:
        """The arrays that have a value per event, without `user`."""
        return {name: values for name in _COLUMNS if (values := getattr(self, name)) is not None}

    def take(self, kept: BoolArray) -> Self:
        """Return some of the events, under the same codes."""
        rows = select({"user": self.user, **self.columns}, kept)
        return self.of(rows, len(self.starts) - 1, self.kinds)


class _HasEvents(Protocol):
    @property
    def events(self) -> Events | None: ...


def events_of(rows: _HasEvents) -> Events:
    """Return the log of events, which rows that were coded for another model may lack."""
    if rows.events is None:
        raise ValueError("These coded rows have no events: encode them with details=['events'].")
    return rows.events


def event_order(user: IntArray, time: FloatArray | None) -> IntArray:
    """Order rows by user, time and place. A row with no time follows its user's row before it."""
    place = np.arange(len(user))
    by_user = user.astype(np.int64) << 32
    if time is not None and not np.isnan(time).any():
        return np.argsort(by_user | rank_by_recency(time))
    order = np.sort(by_user | place) & 0xFFFFFFFF
    if time is None:
        return order
    time, by_user = time[order], by_user[order]
    is_anchor = ~np.isnan(time) | (np.diff(by_user, prepend=-1) != 0)
    filled = time[np.maximum.accumulate(place * is_anchor)]
    return order[np.argsort(by_user | rank_by_recency(filled))]
