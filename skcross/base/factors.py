"""The base of models whose score is a dot product."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray
from skcross.base.folding import Folding
from skcross.base.history import read_history
from skcross.base.recommender import Recommender
from skcross.base.routes import History, Routes, Users
from skcross.base.snapshots import on_snapshot
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.ranking import FactorScorer, Scorer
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

    @on_snapshot
    def user_vectors(
        self, users: Any = None, history: Any = None, domain: Hashable | None = None
    ) -> pd.DataFrame:
        """Return users' vectors, whose products with `item_vectors` are the scores.

        Parameters
        ----------
        users : id or collection of ids, optional
            By default all who have a vector. It is an error to ask for a user who has none.
        history : table or list of items, optional
            Fresh interactions, as in `recommend`.
        domain : hashable, optional
            By default the model's `target`, else the only domain.

        Returns
        -------
        pandas.DataFrame
            A row of single-precision numbers for each user, indexed by their ids.
        """
        code = self._find_domain(domain)
        audience, fresh = read_history(self, history, users, [code])
        routes = Routes(self, code, audience.codes, History.of(self, audience, fresh))
        if routes.unknown.any() and (users is not None or routes.unknown.all()):
            raise ValueError(
                f"The user {audience.ids[routes.unknown].tolist()[0]!r} has no vector: nothing "
                "that the model knows links them to this domain. Give their rows as history=."
            )
        vectors = np.empty((audience.size, self.item_factors_.shape[1]), dtype=np.float32)
        for served, scorer, codes in routes:
            if not routes.unknown[served[0]]:
                vectors[served] = self._dot_product(scorer).user_factors[codes]
        kept = ~routes.unknown
        return pd.DataFrame(vectors[kept], audience.ids[kept].rename("user"), copy=False)

    @on_snapshot
    def item_vectors(self, domain: Hashable | None = None) -> pd.DataFrame:
        """Return the vectors of a domain's items, for an index that ranks by the inner product.

        Parameters
        ----------
        domain : hashable, optional
            By default the model's `target`, else the only domain.

        Returns
        -------
        pandas.DataFrame
            A row of single-precision numbers for each item, indexed by their ids.
        """
        data, code = self._fitted_data(), self._find_domain(domain)
        index = self._dot_product(Users(self, code).scorer).index
        ids = data.catalogue.items[code].values.rename("item")
        return pd.DataFrame(index.factors(), ids, copy=False)

    def _dot_product(self, scorer: Scorer) -> FactorScorer:
        if not isinstance(scorer, FactorScorer):
            raise ValueError(
                f"With these parameters, the score of {type(self).__name__} is not a dot product, "
                "so it has no vectors to give."
            )
        return scorer

    def _item_vectors(self) -> FloatArray:
        """Return the vectors whose cosine is the likeness of two items, of any domains."""
        return self.item_factors_

    def _fit_coded(self, data: Interactions) -> None:
        check_device(self._device)
        super()._fit_coded(data)
        self._check_factors()

    def _update_coded(self, growth: Growth, before: Interactions) -> None:
        super()._update_coded(growth, before)
        self._check_factors()

    def _check_factors(self) -> None:
        for name in ("user_factors_", "item_factors_"):
            factors = np.asarray(getattr(self, name, 0))
            if not max(factors.max(initial=0), -factors.min(initial=0)) < _LARGEST_FACTOR:
                raise FloatingPointError(
                    f"{type(self).__name__} diverged: its factors are NaN or huge. Lower "
                    "learning_rate, raise regularization, or rescale the weights."
                )

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            return self.user_factors_
        if self._fills("_fold_in"):
            return super()._user_state(rows, domain).user_factors_
        return self._folding().vectors(self._trained_codes(rows), rows.matrix)

    def _user_scorer(self, state: FloatArray, domain: int) -> Scorer:
        return self._index("item factors", self.item_factors_, domain).scorer(state, self._n_jobs)

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return rows.reaches(domain) & state.any(axis=1)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        return self._cosine_scorer(self._item_vectors, source, domain)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        parts = self._item_contributions(*self._folding().split(user, item))
        return self._with_baseline(parts, user, item)

    def _folding(self) -> Folding:
        arrays = self.data_.matrix, self.user_factors_, self.item_factors_
        return self._remember("folding", lambda: Folding(*arrays, self.settings_))
