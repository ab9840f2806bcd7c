"""The times of events, as the models that fade their counts need them."""

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data import Events
from skcross.linalg.fading import SEARCH_EVENTS

_SAMPLED_TIMES = 5000


def latest_time(events: Events) -> float | None:
    """Return the time of the last event, or None if there are no times.

    A time far beyond all the others, such as the year 9999 for "unknown", is passed over.
    """
    if events.time is None or not len(times := events.time[np.isfinite(events.time)]):
        return None
    first, last = np.quantile(times[:: 1 + len(times) // _SAMPLED_TIMES], [0.01, 0.99])
    return float(times[times <= 2 * last - first].max())


def filled_times(events: Events, otherwise: float) -> FloatArray:
    """Give an event with no time that of its user's event before it, or else of the one after."""
    if events.time is None:
        return np.full(len(events), otherwise)
    if not np.isnan(events.time).any():
        return events.time
    by_user = pd.Series(events.time).groupby(events.user)
    return by_user.ffill().fillna(by_user.bfill()).fillna(otherwise).to_numpy()


def some_users(events: Events) -> IntArray:
    """Return the places of the events of evenly spaced users, enough to compare half-lives."""
    stride = 1 + len(events) // SEARCH_EVENTS
    return np.flatnonzero(events.user % stride == events.user[0] % stride)
