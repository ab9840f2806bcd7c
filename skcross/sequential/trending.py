"""The same list for everyone: the items that are popular now."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np

from skcross._typing import FloatArray
from skcross.base.impersonal import ImpersonalMixin
from skcross.data import Events, Growth, Interactions
from skcross.data.events import events_of
from skcross.linalg.fading import fade, find_half_life
from skcross.parameters import Positive
from skcross.sequential.base import EventCounter
from skcross.sequential.fading import filled_times, latest_time, some_users


@dataclass(eq=False, repr=False)
class Trending(ImpersonalMixin, EventCounter):
    """Recommend the items that are popular now.

    It is the baseline to beat wherever rows have times, and on news that is hard. A user's rows
    for an item count log₂(1 + their weight) together, so one devoted user cannot make a hit, and
    each row's share halves with every `half_life` of its age. A row with no time is as old as its
    user's row before it. Without times nothing fades. Fitting takes time linear in the rows.

    Parameters
    ----------
    half_life : float, optional
        In the unit of the ``time`` column, which is seconds for dates. By default, the one that
        best predicts the last 5% of the rows from those before them, or a longer one that
        does as well but for chance.
    event_weights : dict, optional
        What a row's weight is multiplied by for each value of its ``event`` column, such as
        ``{"view": 1, "buy": 5}``; by default 1.

    Attributes
    ----------
    half_life_ : float
        The half-life that was used. It is infinite if nothing fades.
    now_ : float or None
        The time from which ages are counted.
    popularity_ : ndarray of shape (n_items,)
        The score of each item of ``data_.catalogue``.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": [1, 2, 3], "item": ["old", "old", "new"], "time": [0, 0, 14]})
    >>> Trending(half_life=7).fit(X).recommend(1, exclude_seen=False)
       user item   domain  score  rank
    0     1  new  default    1.0     1
    1     1  old  default    0.5     2
    """

    half_life: Positive | None = None
    _: KW_ONLY
    event_weights: Mapping[Hashable, float] | None = None

    def _count(self, data: Interactions) -> None:
        events = events_of(data)
        self.now_ = latest_time(events)
        if self.now_ is None:
            self.popularity_ = np.bincount(data.item, np.log2(1.0 + data.weight), data.n_items)
            self.half_life_ = np.inf
            return
        votes, ages = _votes(events, data.weight[data.event_pair]), _ages(events, self.now_)
        self.half_life_ = float(self.half_life or _find_half_life(data, votes, ages))
        votes *= fade(ages, self.half_life_)
        self.popularity_ = np.bincount(events.item, votes, data.n_items)

    def _add(self, growth: Growth) -> None:
        data, fresh, now = self.data_, events_of(growth.fresh), latest_time(events_of(self.data_))
        if now is None or self.now_ is None or now < self.now_:
            return self._fit(data)
        old = growth.item_rows(self.popularity_) * fade(now - self.now_, self.half_life_)
        self.now_ = now
        votes = _votes(fresh, data.weight[data.find_pairs(fresh.user, fresh.item)])
        votes *= fade(_ages(fresh, now), self.half_life_)
        self.popularity_ = old + np.bincount(fresh.item, votes, data.n_items)
        return None


def _ages(events: Events, now: float) -> FloatArray:
    ages = now - filled_times(events, np.nan)
    if (is_unknown := np.isnan(ages)).any():
        ages[is_unknown] = 0 if is_unknown.all() else np.median(ages[~is_unknown])
    return ages


def _votes(events: Events, totals: FloatArray) -> FloatArray:
    """Share log₂(1 + the total weight of a pair) among its events."""
    return events.weight * np.log2(1 + totals, dtype=np.float64) / totals


def _find_half_life(data: Interactions, votes: FloatArray, ages: FloatArray) -> float:
    some = some_users(events_of(data))
    items = events_of(data).item[some]
    domains = data.catalogue.item_domain[items]
    return find_half_life(domains, items, votes[some], ages[some], n_periods=1, cautious=True)
