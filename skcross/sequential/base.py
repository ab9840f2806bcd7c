"""The base of the models that count over the log of events."""

import numpy as np

from skcross._typing import IntArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.data.growth import Growth


class EventCounter(Recommender):
    """Base class of models that count events, and break ties by what is popular now.

    Counting is cheap, so an update counts again and gives exactly the model of a refit.
    """

    _details = ("events",)

    def _update(self, growth: Growth, before: Interactions) -> None:
        self._fit(self.data_)

    def _tie_rank(self, domain: int) -> IntArray:
        degrees = self.data_.item_degree[self.data_.span(domain)]
        return np.argsort(np.lexsort((-degrees, -self._popularity(domain))))
