"""The base of models whose score is a weighted sum over the items of a user's history."""

from collections.abc import Hashable, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import Recommender
from skcross.collaborative.trust import relative_trust
from skcross.data import Interactions
from skcross.data.scaling import scaled
from skcross.exceptions import ParameterError
from skcross.parallel import blas_threads
from skcross.parameters import NonNegative, check_value

_ITEMS_PER_BLOCK = 128


class ItemFilter(Recommender):
    """Base class of models that score ``history @ B``, for an items-by-items matrix B.

    A subclass applies B in `_filter`, and need never build it. Fold-in, `similar_items` (a row of
    B) and `explain` (the terms of the sum) follow from that.

    The part of a history that lies outside the domain being served is multiplied by that domain's
    trust. For a user who has nothing else, popularity makes up for what is not trusted.

    Attributes
    ----------
    domain_scale_ : ndarray of shape (n_domains,)
        What each domain's rows are multiplied by.
    trust_ : ndarray of shape (n_domains,)
        How much each domain trusts the others.
    """

    domain_weights: Mapping[Hashable, float] | None
    trust: float | None

    #: How much of the score that is not trusted goes to the popular items.
    _popularity_weight: ClassVar[float] = 0.75

    def _fit_filter(self, signals: sparse.csr_array) -> None:
        """Learn B from the users-by-items matrix."""
        raise NotImplementedError

    def _filter(self, signals: sparse.csr_array, span: slice) -> FloatArray:
        """Return ``signals @ B[:, span]``."""
        raise NotImplementedError

    def _fit(self, data: Interactions) -> None:
        # An average row counts 1, so that one penalty suits clicks and play counts alike.
        self.domain_scale_ = self._domain_weights() / np.log1p(data.weight, dtype=float).mean()
        signals = self._signals(data)
        with blas_threads(self._n_jobs):
            self._fit_filter(signals)
        self.trust_ = np.array([self._trust(signals, domain) for domain in range(data.n_domains)])

    def _trust(self, signals: sparse.csr_array, domain: int) -> float:
        if self.trust is not None:
            return float(self.trust)
        if self.data_.n_domains == 1:
            return 1.0
        members = signals[self.data_.is_member(domain)]
        is_own = self.data_.catalogue.item_domain == domain
        return relative_trust(members[:, ~is_own], members[:, is_own])

    def _domain_weights(self) -> FloatArray:
        given = {} if self.domain_weights is None else self.domain_weights
        if not isinstance(given, Mapping):
            raise ParameterError(f"domain_weights must map domains to numbers, not be {given!r}.")
        weights = np.ones(self.data_.n_domains)
        for domain, weight in given.items():
            check_value(f"domain_weights[{domain!r}]", weight, NonNegative)
            weights[self.data_.catalogue.find_domain(domain)] = weight
        if not weights.any():
            raise ParameterError("domain_weights must be above 0 for some domain.")
        return weights

    def _signals(self, data: Interactions) -> sparse.csr_array:
        scale = self.domain_scale_[data.catalogue.item_domain]
        return scaled(data.to_matrix(np.log1p(data.weight)), columns=scale)

    def _histories(self, users: IntArray, domain: int) -> sparse.csr_array:
        """Return the rows of the users being served, who in a fold-in are not the trained ones."""
        rows = self._remember("histories", lambda: self._signals(self.data_))[users]
        rows.data[self.data_.catalogue.item_domain[rows.indices] != domain] *= self.trust_[domain]
        return rows

    def _trained_signals(self) -> sparse.csr_array:
        return self._signals(self.data_.training)

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        span, trust = self.data_.span(domain), self.trust_[domain]
        scores = self._filter(self._histories(users, domain), span)
        if trust < 1 and (is_cold := self._are_cold(domain)[users]).any():
            doubted = scores[is_cold].clip(min=0).sum(axis=1, dtype=float) * (1 - trust) / trust
            popularity = self.data_.training.item_degree[span]
            shares = self._popularity_weight * popularity / max(popularity.sum(), 1)
            scores[is_cold] += np.outer(np.float32(doubted), np.float32(shares))
        return scores

    def _are_cold(self, domain: int) -> BoolArray:
        return self._remember(("cold", domain), lambda: ~self.data_.is_member(domain))

    def _knows(self, domain: int) -> BoolArray:
        counts = self.domain_scale_ > 0
        knows = super()._knows(domain) & (self.data_.activity @ counts > 0) & counts[domain]
        return knows if self.trust_[domain] else knows & ~self._are_cold(domain)

    def _fold_in(self, users: IntArray) -> None:
        """Do nothing: scores come straight from the rows."""

    def _rows_of_filter(self, items: IntArray, span: slice) -> FloatArray:
        entries = np.ones(len(items), dtype=np.float32), items, np.arange(len(items) + 1)
        return self._filter(sparse.csr_array(entries, (len(items), self.data_.n_items)), span)

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        return self._rows_of_filter(items, self.data_.span(domain))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain, users = int(self.data_.catalogue.item_domain[item]), np.array([user])
        history, span = self._histories(users, domain), self.data_.span(domain)
        weights = [
            self._rows_of_filter(history.indices[batch], span)[:, item - span.start]
            for batch in gen_batches(history.nnz, _ITEMS_PER_BLOCK)
        ]
        parts = self._item_contributions(history.indices, history.data * np.concatenate(weights))
        if self.trust_[domain] < 1 and self._are_cold(domain)[user]:
            return self._with_baseline(parts, user, item)
        return parts

    def _tie_rank(self, domain: int) -> IntArray:
        trained = self.data_.training
        return np.argsort(np.argsort(-trained.item_degree[trained.span(domain)], kind="stable"))
