"""Collective matrix factorisation: a matrix for each domain, and one vector for each user."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from skcross._typing import FloatArray
from skcross.base import FactorRecommender
from skcross.base.updates import stale_codes
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.parameters import Count, Jobs, Positive, Seed, draw_seed
from skcross.transfer.accounts import require_shared_users
from skcross.transfer.least_squares import LeastSquares


class CMF(FactorRecommender):
    """Factorise each domain's matrix, with the same vector for a user in all of them.

    Try it first among the transfer models. Unlike `ALS` on the joined table, it does not read a
    user's absence from a domain as a dislike of all its items, which matters most for users who are
    new to the target. An epoch takes time proportional to ``rows * n_factors + (users + items) *
    n_factors²``.

    Each matrix has the weighted squared loss of implicit feedback, for which the paper's row-wise
    Newton step is alternating least squares.

    Parameters
    ----------
    n_factors : int, default=96
        The length of a user's or an item's vector.
    target : hashable, optional
        The domain that counts most. By default all count the same.
    source_weight : float, default=0.5
        The weight of each other domain's loss, against 1 for the `target`.
    regularization : float, default=1.1
        The L2 penalty, relative to the noise in a matrix of this density. Above about 2 it leaves
        little but popularity.
    alpha : float, default=8.0
        How much more an average row counts than a missing pair. It grows with ``log(1 + weight)``.
    max_epochs : int, default=12
        The number of alternations between users and items.
    n_jobs : int, optional
        The number of threads; by default all. It does not change the result.
    random_state : int, RandomState or None
        Fixes the result.

    Attributes
    ----------
    user_factors_ : ndarray of shape (n_users, n_factors)
        The users' vectors.
    item_factors_ : ndarray of shape (n_items, n_factors)
        The items' vectors, all in one space.
    objective_ : LeastSquares
        The domains' weights and the penalties.

    References
    ----------
    Singh and Gordon, "Relational Learning via Collective Matrix Factorization", KDD 2008.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> model = CMF(target="music", random_state=0).fit(X)
    >>> reader = pd.DataFrame({"user": -1, "item": [3, 5], "domain": "book"})
    >>> model.recommend(-1, k=3, history=reader)["domain"].tolist()
    ['music', 'music', 'music']
    """

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        n_factors: Count = 96,
        *,
        target: Hashable | None = None,
        source_weight: Positive = 0.5,
        regularization: Positive = 1.1,
        alpha: Positive = 8.0,
        max_epochs: Count = 12,
        n_jobs: Jobs = None,
        random_state: Seed = None,
    ) -> None:
        self.n_factors = n_factors
        self.target = target
        self.source_weight = source_weight
        self.regularization = regularization
        self.alpha = alpha
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, data: Interactions) -> None:
        require_shared_users(self)
        self.objective_ = LeastSquares.scaled_to(
            data.matrix, self.alpha, self.regularization, data.catalogue.offsets, self._weights()
        )
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.item_factors_ = self.objective_.factorize(
            data.matrix, self.n_factors, self.max_epochs, rng, self.n_jobs
        )
        self.user_factors_ = self._solve(data)

    def _update(self, growth: Growth, before: Interactions) -> None:
        data, offsets = self.data_, self.data_.catalogue.offsets
        self.objective_ = replace(self.objective_, offsets=offsets, domain_weights=self._weights())
        users, items = growth.user_rows(self.user_factors_), growth.item_rows(self.item_factors_)
        stale = stale_codes(before, data, growth)
        self.objective_.update(data.matrix, users, items, stale, self.n_jobs)
        self.user_factors_, self.item_factors_ = users, items

    def _weights(self) -> FloatArray:
        weights = np.ones(self.data_.n_domains, np.float32)
        if self.target is not None:
            weights[np.arange(self.data_.n_domains) != self._find_domain(None)] = self.source_weight
        return weights

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        return self.user_factors_ if rows is self.data_ else self._solve(rows)

    def _solve(self, rows: Interactions) -> FloatArray:
        return self.objective_.solve(rows.matrix, self.item_factors_, self._grams(), self.n_jobs)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        row = self.data_.matrix[[user]]
        parts = self.objective_.split(row, self.item_factors_, self._grams())
        return self._item_contributions(row.indices, parts @ self.item_factors_[item])

    def _grams(self) -> FloatArray:
        return self._remember("grams", lambda: self.objective_.grams(self.item_factors_))
