"""The base of models whose score is a dot product."""

import numpy as np
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray, IntArray
from skcross.base.recommender import Recommender
from skcross.data import Interactions
from skcross.ranking import ItemIndex, Scorer
from skcross.ranking.devices import check_device, index_on

_LARGEST_FACTOR = 1e15  # beyond it, products overflow single precision


class FactorRecommender(Recommender):
    """Base class of models that score by the dot product of user and item factors.

    ``_fit`` sets the two attributes below, and the model gets the fast top-k and `similar_items`.
    A bias is one more factor, against a constant 1. A model whose users have other factors in each
    domain overrides ``_user_factors``. With a ``device`` parameter, large batches are ranked there.

    Attributes
    ----------
    user_factors_ : ndarray of shape (n_users, n_factors)
        A row per user of ``data_.users``.
    item_factors_ : ndarray of shape (n_items, n_factors)
        A row per item of ``data_.catalogue``.
    """

    user_factors_: FloatArray
    item_factors_: FloatArray

    def _user_factors(self, domain: int) -> FloatArray:
        """Return the factors with which all users meet the items of `domain`."""
        return self.user_factors_

    def _item_vectors(self) -> FloatArray:
        """Return the vectors whose cosine is the likeness of two items, of any domains."""
        return self.item_factors_

    def _fit_coded(self, data: Interactions) -> None:
        check_device(self._device)
        super()._fit_coded(data)
        for name in ("user_factors_", "item_factors_"):
            factors = np.asarray(getattr(self, name, 0))
            if not max(factors.max(initial=0), -factors.min(initial=0)) < _LARGEST_FACTOR:
                raise FloatingPointError(
                    f"{type(self).__name__} diverged: its factors are NaN or huge. Lower "
                    "learning_rate, raise regularization, or rescale the weights."
                )

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._scorer(domain).block(users)

    def _scorer(self, domain: int) -> Scorer:
        users = self._remember(("user_factors", domain), lambda: self._user_factors(domain))
        return self._index("item_factors", self.item_factors_, domain).scorer(users, self._n_jobs)

    def _similarity_scorer(self, domain: int) -> Scorer:
        units = self._remember_for_items("directions", lambda: normalize(self._item_vectors()))
        return self._index("directions", units, domain).scorer(units, self._n_jobs)

    def _index(self, name: str, vectors: FloatArray, domain: int) -> ItemIndex:
        return self._remember_for_items(
            (name, domain, self._device),
            lambda: index_on(self._device, vectors[self.data_.span(domain)]),
        )
