"""The rating baseline: a mean, a user bias and an item bias."""

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray
from skcross.base import RatingRecommender
from skcross.base.biases import Biases, fit_biases
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.parameters import NonNegative
from skcross.ranking import Scorer


class Bias(RatingRecommender):
    """Predict the domain's mean rating, plus how generous the user and how good the item is.

    On sparse ratings this is hard to beat. One user bias serves every domain, in units of each
    domain's standard deviation. Fitting takes time linear in the rows.

    Parameters
    ----------
    user_damping, item_damping : float or None, default=None
        How many average ratings to add to each user's and each item's own: the ridge penalty.
        ``None`` learns it from the training rows.

    Attributes
    ----------
    biases_ : Biases
        The means, the biases and the dampings used.

    References
    ----------
    Koren, Bell and Volinsky, "Matrix Factorization Techniques for Recommender Systems", 2009.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": [1, 1, 2, 2, 3], "item": list("ababa")})
    >>> model = Bias(user_damping=0, item_damping=0).fit(X, [5, 4, 3, 2, 4])
    >>> model.predict(pd.DataFrame({"user": [3], "item": ["b"]})).round(2)
    array([3.])
    """

    def __init__(
        self, *, user_damping: NonNegative | None = None, item_damping: NonNegative | None = None
    ) -> None:
        self.user_damping = user_damping
        self.item_damping = item_damping

    def _fit_biases(self, data: Interactions) -> Biases:
        return fit_biases(data, self.user_damping, self.item_damping)

    def _fit(self, data: Interactions) -> None:
        """Add nothing to the biases, which the base class has fitted."""

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Solve the items' biases again, and then the users'."""
        self.biases_ = self.biases_.refit_items(self.data_).refit_users(self.data_)

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        biases = self.biases_ if rows is self.data_ else self.biases_.refit_users(rows)
        return biases.user_factors()

    def _user_scorer(self, state: FloatArray, domain: int) -> Scorer:
        items = self._remember("item factors", lambda: self.biases_.item_factors(self.data_))
        return self._index("item factors", items, domain).scorer(state, self._n_jobs)

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return np.diff(rows.matrix.indptr) > 0

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        ones = np.ones((self.data_.n_items, 1))
        return self._explain_by_ratings(user, item, ones, self.biases_.user_damping)
