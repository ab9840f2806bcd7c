"""The base of models that predict ratings."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import RegressorTags, Tags

from skcross._typing import FloatArray, IntArray
from skcross.base.biases import Biases, fit_biases, relative_weight
from skcross.base.recommender import Recommender
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.linalg.ridge import ridge_parts
from skcross.ranking import FactorScorer, ItemIndex, Scorer

_GROWTH_BEFORE_REFIT = 1.25


class RatingRecommender(Recommender):
    """Base class of regressors: the scores are ratings.

    Lists are ranked by the raw predictions, which are then clipped to the range of the domain's
    training ratings. Biases answer for unknown users and items. For a dot product, derive from
    ``(RatingRecommender, FactorRecommender)``.

    Attributes
    ----------
    biases_ : Biases
        Domain means and damped user and item biases, fitted before ``_fit`` runs. ``_update``
        finds them under the new codes, with 0 for new users and items.
    rating_range_ : ndarray of shape (n_domains, 2)
        The lowest and highest training rating of each domain.
    n_fitted_rows_ : ndarray of shape (n_domains,)
        Each domain's rows at the last full fit. Once one has a quarter more, `partial_fit` fits
        afresh, so that means, spreads and penalties follow the data.
    """

    _details: ClassVar[tuple[str, ...]] = ("rating",)
    _fallback_answer: ClassVar[str] = "predictions from its biases"
    _needs_ratings: ClassVar[bool] = True

    biases_: Biases
    rating_range_: FloatArray
    n_fitted_rows_: IntArray

    def _fit_biases(self, data: Interactions) -> Biases:
        return fit_biases(data)

    def _fit_coded(self, data: Interactions) -> None:
        ratings = pd.Series(data.rating)
        extremes = ratings.groupby(data.domain).agg(["min", "max"]).reindex(range(data.n_domains))
        self.rating_range_ = extremes.fillna(ratings.agg(["min", "max"])).to_numpy()
        self.biases_ = self._fit_biases(data)
        self.n_fitted_rows_ = np.bincount(data.domain, minlength=data.n_domains)
        super()._fit_coded(data)

    def _update_coded(self, growth: Growth, before: Interactions) -> None:
        data, fresh, biases = self.data_, growth.fresh, self.biases_
        n_rows = np.bincount(data.domain, minlength=data.n_domains)
        n_fitted = getattr(self, "n_fitted_rows_", np.zeros(0))  # release 0.2.0 saved none
        if len(n_fitted) < len(n_rows) or (n_rows > _GROWTH_BEFORE_REFIT * n_fitted).any():
            self._fit_coded(data)
            return
        assert fresh.rating is not None
        lowest, highest = self.rating_range_.T.copy()
        np.minimum.at(lowest, fresh.domain, fresh.rating)
        np.maximum.at(highest, fresh.domain, fresh.rating)
        self.rating_range_ = np.c_[lowest, highest]
        user, item = growth.user_rows(biases.user), growth.item_rows(biases.item)
        self.biases_ = replace(biases, user=user, item=item)
        super()._update_coded(growth, before)

    def _fallback_scorer(self, domain: int) -> Scorer:
        biases, span = self.biases_, self.data_.span(domain)
        index = self._remember(
            ("biases", domain), lambda: ItemIndex(biases.item_factors(self.data_)[span])
        )
        users = self._remember("user_biases", lambda: biases.user_factors(with_unknown=True))
        return FactorScorer(users, index, self._n_jobs)

    def _score_unknown_item(self, users: IntArray, domain: int) -> FloatArray:
        biases = self.biases_
        return biases.mean[domain] + biases.spread[domain] * np.append(biases.user, 0)[users]

    def _to_scale(self, scores: FloatArray, domain: int) -> FloatArray:
        return np.clip(scores, *self.rating_range_[domain])

    def _explain_by_ratings(
        self, user: int, item: int, features: FloatArray, penalty: float | FloatArray
    ) -> pd.DataFrame:
        """Give each of a user's ratings its part in a ridge regression on the items' `features`.

        The baseline is the rest of the unclipped score: mainly the mean and the item's bias.
        """
        data, biases = self.data_, self.biases_
        own, domain = data.take(data.user == user), data.catalogue.item_domain[item]
        weight = relative_weight(replace(own, trained=data))
        x, errors = features[own.item], biases.standardize(own) - biases.item[own.item]
        vectors = ridge_parts(x, weight, weight * errors, penalty * np.eye(x.shape[1]))
        parts = vectors @ features[item]
        table = self._item_contributions(own.item, biases.spread[domain] * parts)
        return self._with_baseline(table, user, item)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
