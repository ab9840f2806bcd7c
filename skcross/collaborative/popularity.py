"""The same list for everyone: the items with the most users."""

import numpy as np

from skcross._typing import BoolArray, FloatArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.ranking import Scorer


class Popularity(Recommender):
    """Recommend the items that the most users have.

    It is the baseline to beat, and for users who are new to a domain that is often hard. An item's
    score is its number of distinct users; the size of a weight plays no part, so one devoted
    listener cannot make a hit. Fitting takes time linear in the rows.

    Attributes
    ----------
    popularity_ : ndarray of shape (n_items,)
        The number of users of each item of ``data_.catalogue``.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": [1, 2, 2, 3], "item": ["a", "a", "b", "c"]})
    >>> Popularity().fit(X).recommend(3)
       user item   domain  score  rank
    0     3    a  default    2.0     1
    1     3    b  default    1.0     2
    """

    def _fit(self, data: Interactions) -> None:
        self.popularity_ = data.item_degree

    def _update(self, growth: Growth, before: Interactions) -> None:
        self._fit(self.data_)

    def _popularity(self, domain: int) -> np.ndarray:
        return self.popularity_[self.data_.span(domain)]

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        return np.broadcast_to(np.float32(1), (rows.n_users, 1))

    def _user_scorer(self, state: FloatArray, domain: int) -> Scorer:
        return self._index("popularity", self.popularity_[:, None], domain).scorer(state, None)

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return np.ones(rows.n_users, dtype=bool)
