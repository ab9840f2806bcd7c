"""The base of the models that count over the log of events."""

from abc import abstractmethod

import numpy as np

from skcross._typing import IntArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.data.events import events_of
from skcross.data.growth import Growth

_MOST_GROWTH = 1.25  # of the events, before an update counts them all again


class EventCounter(Recommender):
    """Base class of models that count events, and break ties by what is popular now.

    An update adds the counts of the fresh events. It counts everything again, as a refit does, once
    the log has grown by a quarter, or if events were taken back.
    """

    _details = ("events",)

    @abstractmethod
    def _count(self, data: Interactions) -> None:
        """Learn from all the events."""

    @abstractmethod
    def _add(self, growth: Growth) -> None:
        """Learn from the fresh events, which ``data_`` has already."""

    def _fit(self, data: Interactions) -> None:
        self.n_fitted_events_ = len(events_of(data))
        self._count(data)

    def _update(self, growth: Growth, before: Interactions) -> None:
        has_grown = len(events_of(self.data_)) > _MOST_GROWTH * self.n_fitted_events_
        if has_grown or len(growth.cancelled):
            self._fit(self.data_)
        else:
            self._add(growth)

    def _tie_rank(self, domain: int) -> IntArray:
        degrees = self.data_.item_degree[self.data_.span(domain)]
        return np.argsort(np.lexsort((-degrees, -self._popularity(domain))))
