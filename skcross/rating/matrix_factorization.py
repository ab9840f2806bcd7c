"""Biased matrix factorisation of observed ratings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skcross._typing import FloatArray
from skcross.base import FactorRecommender, RatingRecommender
from skcross.base.biases import Biases, fit_biases, relative_weight
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.parameters import Count, Positive, Seed, draw_seed
from skcross.rating.factorization import (
    ITEM_BIAS,
    USER_BIAS,
    Factorization,
    factorize,
    refit_users,
    resume,
)

_FRESH_SHARE_PER_EPOCH = 0.02


class MatrixFactorization(RatingRecommender, FactorRecommender):
    """Predict ``mean + user bias + item bias + user factors · item factors``.

    The rating model to try first: it needs no torch and no tuning, since it learns its own
    penalties and shrinks away the factors that the data do not support. Users are shared by all
    domains, and ratings are measured in their domain's standard deviations. An epoch takes time
    proportional to rows times factors.

    Parameters
    ----------
    n_factors : int, default=14
        The most factors to use. With the two biases, the default fills a vector register.
    regularization : float or None, default=None
        The penalty on the squared biases and factors, against the summed squared error. ``None``
        learns one for each factor by variational Bayes, checked on a few of the ratings.
    max_epochs : int, default=20
        How often the users and the items are each updated.
    random_state : int, RandomState or None
        Fixes the starting factors, and the ratings on which the penalties are checked.

    Attributes
    ----------
    user_factors_, item_factors_ : ndarray of shape (n, n_factors + 2)
        Their product is the rating. The first two columns carry the biases and the mean.
    user_penalty_ : ndarray of shape (n_factors + 2,)
        The penalty on each column of `user_factors_`.
    posterior_ : dict
        The items' variances and penalties, and the noise, from which `partial_fit` goes on.

    References
    ----------
    Koren, Bell and Volinsky, "Matrix Factorization Techniques for Recommender Systems", 2009.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> MatrixFactorization(random_state=0).fit(X).score(X) > 0.2
    True
    """

    def __init__(
        self,
        *,
        n_factors: Count = 14,
        regularization: Positive | None = None,
        max_epochs: Count = 20,
        random_state: Seed = None,
    ) -> None:
        self.n_factors = n_factors
        self.regularization = regularization
        self.max_epochs = max_epochs
        self.random_state = random_state

    def _fit_biases(self, data: Interactions) -> Biases:
        """Fit only the domains' means and spreads: biases are learned with the factors."""
        return fit_biases(data, np.inf, np.inf)

    def _fit(self, data: Interactions) -> None:
        fitted = factorize(
            data.to_matrix(self.biases_.standardize(data)),
            relative_weight(data),
            self.n_factors,
            self.regularization,
            self.max_epochs,
            np.random.default_rng(draw_seed(self.random_state)),
        )
        self._keep(fitted)

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Go on from the fitted factors, for an epoch or a few."""
        data, items = self.data_, growth.item_rows(self.item_factors_)
        items = items / self.biases_.spread[data.catalogue.item_domain, None]
        items[:, ITEM_BIAS] = self.biases_.item
        variances = growth.item_rows(self.posterior_["item_variances"])
        posterior = self.posterior_ | {"item_variances": variances}
        users = growth.user_rows(self.user_factors_)
        start = Factorization(users, items, self.user_penalty_, posterior)
        n_epochs = 1 + int(len(growth.fresh) / len(data) / _FRESH_SHARE_PER_EPOCH)
        ratings = data.to_matrix(self.biases_.standardize(data))
        self._keep(resume(start, ratings, relative_weight(data), n_epochs))

    def _keep(self, fitted: Factorization) -> None:
        users, items, self.user_penalty_, self.posterior_ = fitted
        self.biases_ = replace(
            self.biases_, user=users[:, USER_BIAS].copy(), item=items[:, ITEM_BIAS].copy()
        )
        domains = self.data_.catalogue.item_domain
        self.user_factors_, self.item_factors_ = users, items * self.biases_.spread[domains, None]
        self.item_factors_[:, ITEM_BIAS] += self.biases_.mean[domains]

    def _item_vectors(self) -> FloatArray:
        """Leave out the mean, which would make all items alike."""
        return np.delete(self._standard_items(), USER_BIAS, axis=1)

    def _standard_items(self) -> FloatArray:
        """Return the item table in standard deviations from the domains' means."""
        items = self.item_factors_ / self.item_factors_[:, [USER_BIAS]]
        items[:, ITEM_BIAS] = self.biases_.item
        return items

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            return self.user_factors_
        ratings = rows.to_matrix(self.biases_.standardize(rows))
        items = self._remember("standard items", self._standard_items)
        return refit_users(ratings, relative_weight(rows), items, self.user_penalty_)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        features = np.delete(self._standard_items(), ITEM_BIAS, axis=1)
        penalty = np.delete(self.user_penalty_, ITEM_BIAS)
        return self._explain_by_ratings(user, item, features, penalty)
