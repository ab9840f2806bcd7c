"""The hooks of models that give everyone the same list."""

import numpy as np

from skcross._typing import BoolArray, FloatArray
from skcross.base.hooks import Hooks
from skcross.data import Interactions
from skcross.ranking import Scorer


class ImpersonalMixin(Hooks):
    """Scores each item by ``popularity_``, for known and unknown users alike."""

    popularity_: np.ndarray

    def _popularity(self, domain: int) -> np.ndarray:
        return self.popularity_[self.data_.span(domain)]

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        return np.broadcast_to(np.float32(1), (rows.n_users, 1))

    def _user_scorer(self, state: FloatArray, domain: int) -> Scorer:
        return self._index("popularity", self.popularity_[:, None], domain).scorer(state, None)

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return np.ones(rows.n_users, dtype=bool)
