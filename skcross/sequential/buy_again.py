"""A user's own items again, the frequent and the recent ones first."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray
from skcross.data import Events, Growth, Interactions
from skcross.data.events import events_of
from skcross.linalg.fading import fade, find_half_life
from skcross.parameters import Positive
from skcross.ranking import Scorer
from skcross.sequential.base import EventCounter
from skcross.sequential.fading import filled_times, latest_time, some_users


@dataclass(eq=False, repr=False)
class BuyAgain(EventCounter):
    """Recommend what a user has had often and lately.

    It is the baseline to beat where people repeat themselves, as with groceries and music. Ask for
    its lists with ``exclude_seen=False``: every other item scores 0, and follows in order of
    popularity. The score is the sum of the weights of the user's rows for the item, each halved
    with every `half_life` of its age. Fitting takes time linear in the rows.

    Parameters
    ----------
    half_life : float, optional
        In the unit of the ``time`` column, which is seconds for dates. Without times, a row's age
        is the number of its user's rows after it. By default, the half-life that best predicts
        the last training rows from those before them.
    event_weights : dict, optional
        What a row's weight is multiplied by for each value of its ``event`` column, such as
        ``{"view": 1, "buy": 5}``; by default 1.

    Attributes
    ----------
    half_life_ : float
        The half-life that was used. It is infinite if nothing fades.
    now_ : float or None
        The time from which ages are counted, unless a user's `history` is later.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": 1, "item": ["tea", "milk", "milk"], "time": [7, 7, 14]})
    >>> BuyAgain(half_life=7).fit(X).recommend(1, exclude_seen=False)
       user  item   domain  score  rank
    0     1  milk  default    1.5     1
    1     1   tea  default    0.5     2
    """

    half_life: Positive | None = None
    _: KW_ONLY
    event_weights: Mapping[Hashable, float] | None = None

    def _count(self, data: Interactions) -> None:
        events = events_of(data)
        self.now_ = latest_time(events)
        self.half_life_ = self.half_life or self._find_half_life(data)

    def _add(self, growth: Growth) -> None:
        had_times, self.now_ = self.now_ is not None, latest_time(events_of(self.data_))
        if had_times != (self.now_ is not None):  # Then the half-life has another unit.
            self._fit(self.data_)

    def _find_half_life(self, data: Interactions) -> float:
        events = events_of(data)
        some = some_users(events)
        users, items = events.user[some].astype(np.int64), events.item[some]
        lists = users * data.n_domains + data.catalogue.item_domain[items]
        return find_half_life(lists, items, events.weight[some], self._ages(events)[some])

    def _ages(self, events: Events) -> FloatArray:
        last = events.starts[events.user + 1] - 1
        if self.now_ is None:
            return (last - np.arange(len(events))).astype(np.float64)
        times = filled_times(events, self.now_)
        return np.maximum(times[last], self.now_) - times

    def _user_state(self, rows: Interactions, domain: int) -> sparse.csr_array:
        def count() -> sparse.csr_array:
            events = events_of(rows)
            counts = np.multiply(events.weight, fade(self._ages(events), self.half_life_))
            return rows.to_matrix(np.bincount(rows.event_pair, counts, len(rows)))

        return self._remember("counts", count) if rows is self.data_ else count()

    def _user_scorer(self, state: sparse.csr_array, domain: int) -> Scorer:
        span = self.data_.span(domain)
        return self._block_scorer(
            domain,
            lambda users: state[users][:, span].toarray(),
            lambda users, items: state[users, items],
        )

    def _serves(self, rows: Interactions, state: sparse.csr_array, domain: int) -> BoolArray:
        return rows.is_member(domain)
