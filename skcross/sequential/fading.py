"""Counts that fade with age, and the search for the half-life that best predicts the next rows."""

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data import Events
from skcross.data.rows import pair_keys

_SEARCH_EVENTS = 100_000
_N_PERIODS = 5
_LIST_LENGTH = 20
#: The half-lives to try, as shares of the time that the rows span. Of equal ones, the first wins.
_SHARES = np.r_[np.inf, 0.5 ** np.arange(13)]


def fade(ages: FloatArray, half_life: float) -> FloatArray:
    """Return what a count of 1 is worth at each age. No age counts as less than 0."""
    return np.exp2(np.maximum(ages, 0) / -half_life)


def latest_time(events: Events) -> float | None:
    """Return the time of the last event, or None if there are no times.

    A time far beyond all the others, such as the year 9999 for "unknown", is passed over.
    """
    if events.time is None or not len(times := events.time[np.isfinite(events.time)]):
        return None
    first, last = np.quantile(times[:: 1 + len(times) // _SEARCH_EVENTS], [0.01, 0.99])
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
    stride = 1 + len(events) // _SEARCH_EVENTS
    return np.flatnonzero(events.user % stride == events.user[0] % stride)


def find_half_life(
    lists: IntArray, items: IntArray, weights: FloatArray, ages: FloatArray
) -> float:
    """Return the half-life under which faded counts best rank the events that come next.

    Each of the last few periods is predicted from the events before it, and judged by DCG.

    Parameters
    ----------
    lists, items : ndarray of int
        The ranked list that each event counts in, and its item.
    weights, ages : ndarray
        What it adds to the count, and how long ago it happened.
    """
    keys, key = np.unique(pair_keys(lists, items), return_inverse=True)
    list_of_key = np.unique(keys >> 32, return_inverse=True)[1]
    # A period is 1% of the events, or more if that would be too few to tell half-lives apart.
    share = np.clip(300 / len(ages), 0.01, 0.1)
    *cuts, span = np.quantile(ages, [*share * np.arange(1, _N_PERIODS + 1), 0.99], method="lower")
    if span <= 0:
        return np.inf

    gains, previous = np.zeros(len(_SHARES)), -np.inf
    for cut in np.unique(cuts):
        is_hit = np.bincount(key[(previous < ages) & (ages <= cut)], minlength=len(keys))
        is_judged = np.bincount(list_of_key, is_hit)[list_of_key] > 0
        past, previous = np.flatnonzero((ages > cut) & is_judged[key]), cut
        counted, slot = np.unique(key[past], return_inverse=True)
        groups, hits = list_of_key[counted], is_hit[counted]
        ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
        discounts = (ranks < _LIST_LENGTH) / np.log2(ranks + 2)
        for trial, half_life in enumerate(_SHARES * span):
            counts = np.bincount(slot, weights[past] * fade(ages[past] - cut, half_life))
            gains[trial] += hits[np.lexsort((-counts, groups))] @ discounts
    return float(span * _SHARES[gains.argmax()])
