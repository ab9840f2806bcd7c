"""The same list for everyone: the items that are popular now."""

from collections.abc import Hashable, Mapping

import numpy as np

from skcross.base.impersonal import ImpersonalMixin
from skcross.data import Interactions
from skcross.data.events import events_of
from skcross.linalg.fading import fade, find_half_life
from skcross.parameters import Positive
from skcross.sequential.base import EventCounter
from skcross.sequential.fading import filled_times, latest_time, some_users


def faded_popularity(
    data: Interactions, half_life: float | None = None
) -> tuple[np.ndarray, float]:
    """Return the score of each item in `Trending`, and the half-life, given or found."""
    events = events_of(data)
    now = latest_time(events)
    if now is None:
        return np.bincount(data.item, np.log2(1.0 + data.weight), data.n_items), np.inf
    ages = now - filled_times(events, np.nan)
    if (is_unknown := np.isnan(ages)).any():
        ages[is_unknown] = np.median(ages[~is_unknown])
    totals = data.weight[data.event_pair].astype(np.float64)
    votes = events.weight * np.log2(1 + totals) / totals
    if half_life is None:
        some = some_users(events)
        items = events.item[some]
        domains = data.catalogue.item_domain[items]
        half_life = find_half_life(domains, items, votes[some], ages[some])
    return np.bincount(events.item, votes * fade(ages, half_life), data.n_items), float(half_life)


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
        best predicts the last training rows from those before them.
    event_weights : dict, optional
        What a row's weight is multiplied by for each value of its ``event`` column, such as
        ``{"view": 1, "buy": 5}``; by default 1.

    Attributes
    ----------
    half_life_ : float
        The half-life that was used. It is infinite if nothing fades.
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

    def __init__(
        self,
        half_life: Positive | None = None,
        *,
        event_weights: Mapping[Hashable, float] | None = None,
    ) -> None:
        self.half_life = half_life
        self.event_weights = event_weights

    def _fit(self, data: Interactions) -> None:
        self.popularity_, self.half_life_ = faded_popularity(data, self.half_life)
