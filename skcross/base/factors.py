"""The base of models whose score is a dot product."""

from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.base.folding import Folding
from skcross.base.recommender import Recommender
from skcross.data import Interactions
from skcross.ranking import Scorer
from skcross.ranking.devices import check_device

_LARGEST_FACTOR = 1e15  # beyond it, products overflow single precision


class FactorRecommender(Recommender):
    """Base class of models that score by the dot product of user and item factors.

    ``_fit`` sets the two attributes below, and the model gets the fast top-k and `similar_items`.
    A bias is one more factor, against a constant 1. With a ``device`` parameter, large batches are
    ranked there.

    A user's state is their factors. Unless the model overrides ``_user_state`` and ``_explain``,
    ``history=`` and `explain` use a regression of the users' factors on those of their items.

    Attributes
    ----------
    user_factors_ : ndarray of shape (n_users, n_factors)
        A row per user of ``data_.users``.
    item_factors_ : ndarray of shape (n_items, n_factors)
        A row per item of ``data_.catalogue``.
    """

    user_factors_: FloatArray
    item_factors_: FloatArray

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

    def _user_state(self, rows: Interactions, domain: int) -> Any:
        if self._fills("_fold_in"):
            return super()._user_state(rows, domain)
        if rows is self.data_:
            return self.user_factors_
        return self._folding().vectors(self._trained_codes(rows), rows.matrix)

    def _user_scorer(self, state: Any, domain: int) -> Scorer:
        if not isinstance(state, np.ndarray):
            return super()._user_scorer(state, domain)
        return self._index("item factors", self.item_factors_, domain).scorer(state, self._n_jobs)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        if self._fills("_similarity_scorer"):
            return super()._item_scorer(source, domain)
        return self._cosine_scorer(self._item_vectors, source, domain)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        parts = self._item_contributions(*self._folding().split(user, item))
        return self._with_baseline(parts, user, item)

    def _folding(self) -> Folding:
        arrays = self.data_.training.matrix, self.user_factors_, self.item_factors_
        return self._remember_for_items("folding", lambda: Folding(*arrays))

    # For the models that do not yet score a state.

    def _user_factors(self, domain: int) -> FloatArray:
        return self.user_factors_

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._scorer(domain).block(users)

    def _scorer(self, domain: int) -> Scorer:
        users = self._remember(("user_factors", domain), lambda: self._user_factors(domain))
        return self._index("item factors", self.item_factors_, domain).scorer(users, self._n_jobs)


class FoldingRecommender(FactorRecommender):
    """A `FactorRecommender` that does not yet score a state."""

    def _fold_in(self, users: IntArray) -> None:
        self.user_factors_ = self._folding().vectors(users, self.data_.matrix)
