"""Time without a unit: a moment is the share of the training events that came before it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skcross._typing import FloatArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.target import Target
from skcross.data import Interactions
from skcross.data.events import Events, events_of


@dataclass(frozen=True)
class Timeline:
    """The map from times to moments, as a line through at most `n_knots` points."""

    n_knots: int = 4096
    is_for_all = True

    def build(self, target: Target) -> "Clock":
        """Find the quantiles of the times."""
        times = events_of(target.data).time
        assert times is not None
        times = np.sort(times[np.isfinite(times)])
        if not len(times):
            return Clock(np.zeros(1), np.ones(1))
        knots = np.unique(times[np.linspace(0, len(times) - 1, self.n_knots).astype(int)])
        moments = times.searchsorted(knots, "right") / len(times)
        # Later times go on at the recent pace.
        pace = (knots[-1] - times[len(times) * 9 // 10]) * 10 or 1.0
        return Clock(np.append(knots, knots[-1] + pace), np.append(moments, 2.0))


@dataclass(frozen=True, eq=False)
class Clock:
    """A built `Timeline`. The training events end at the moment 1."""

    times: FloatArray
    shares: FloatArray

    def moments(self, events: Events) -> FloatArray:
        """Return the moment of each event, or NaN if it has no time."""
        assert events.time is not None
        return np.interp(events.time, self.times, self.shares)

    def event_moments(self, query: Query) -> FloatArray:
        """Return the moment of each of the users' events.

        The events with no time that end a session have only just happened.
        """

        def find() -> FloatArray:
            events = events_of(query)
            moments, places = self.moments(events), np.arange(len(events))
            is_undated = np.isnan(moments)
            last_dated = np.full(len(query), -1)
            np.maximum.at(last_dated, events.user[~is_undated], places[~is_undated])
            moments[(places > last_dated[events.user]) & query.in_session[events.user]] = 1
            return moments

        return query.get(self, find)

    def last_moments(self, query: Query) -> FloatArray:
        """Return the moment of each user's last event, or NaN if they have none with a time."""

        def find() -> FloatArray:
            last = np.full(len(query), np.nan)
            np.fmax.at(last, events_of(query).user, self.event_moments(query))
            return last

        return query.get((self, "last"), find)


def without_duplicates(data: Interactions) -> Interactions:
    """Merge the events of one pair, time and kind, such as an order's lines, into the first."""
    events = events_of(data)
    if len(events) == len(data) or events.time is None:
        return data
    # Only events that share their time with a neighbour can be alike. Those with none are apart.
    dated = np.flatnonzero(~np.isnan(events.time))
    follows = np.diff(events.time[dated], prepend=np.nan) == 0
    follows &= np.diff(events.user[dated], prepend=-1) == 0
    is_tied = follows | np.roll(follows, -1)
    tied = dated[is_tied]
    keys = [np.cumsum(~follows[is_tied]), events.item[tied]]
    keys += [] if events.kind is None else [events.kind[tied]]
    first = np.arange(len(events))
    first[tied] = pd.Series(tied).groupby(keys, sort=False).transform("first")
    if (is_first := first == np.arange(len(events))).all():
        return data
    weight = np.bincount(first, events.weight, len(events))[is_first].astype(np.float32)
    return replace(data, events=replace(events.take(is_first), weight=weight))


def has_order(events: Events | None) -> bool:
    """Tell whether times put the events in an order."""
    if events is None or events.time is None:
        return False
    times = events.time[np.isfinite(events.time)]
    return len(times) > 0 and bool(times.min() < times.max())


def has_shared_clock(events: Events) -> bool:
    """Tell real times from places in each user's own sequence, which all start alike."""
    assert events.time is not None
    firsts = events.time[events.starts[:-1][np.diff(events.starts) > 0]]
    n_together = np.count_nonzero(firsts == np.nanmin(events.time))
    if n_together <= len(firsts) / 2:
        return True
    # A log of a few days may also start with most users, but they act several times in a day.
    is_tied = (np.diff(events.time) == 0) & (np.diff(events.user) == 0)
    return bool(is_tied.mean() > 0.5)
