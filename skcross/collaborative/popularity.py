"""The same list for everyone: the items with the most users."""

from skcross.base import Recommender
from skcross.base.impersonal import ImpersonalMixin
from skcross.data import Interactions
from skcross.data.growth import Growth


class Popularity(ImpersonalMixin, Recommender):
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
