"""The base of models whose score is a weighted sum over the items of a user's history."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.data.scaling import scaled
from skcross.exceptions import ParameterError
from skcross.parameters import NonNegative, check_value

_ITEMS_PER_BLOCK = 128


class ItemFilter(Recommender):
    """Base class of models that score ``history @ B``, for an items-by-items matrix B.

    A subclass applies B in `_filter`, and need never build it. Fold-in, `similar_items` (a row of
    B) and `explain` (the terms of the sum) follow from that.

    Attributes
    ----------
    domain_scale_ : ndarray of shape (n_domains,)
        What each domain's rows are multiplied by.
    """

    domain_weights: Mapping[Hashable, float] | None

    def _fit_filter(self, signals: sparse.csr_array) -> None:
        """Learn B from the users-by-items matrix."""
        raise NotImplementedError

    def _filter(self, signals: sparse.csr_array, span: slice) -> FloatArray:
        """Return ``signals @ B[:, span]``."""
        raise NotImplementedError

    def _fit(self, data: Interactions) -> None:
        # An average row counts 1, so that one penalty suits clicks and play counts alike.
        self.domain_scale_ = self._domain_weights() / np.log1p(data.weight, dtype=float).mean()
        self._fit_filter(self._signals(data))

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

    def _histories(self) -> sparse.csr_array:
        """Return the rows of the users being served, who in a fold-in are not the trained ones."""
        return self._remember("histories", lambda: self._signals(self.data_))

    def _trained_signals(self) -> sparse.csr_array:
        return self._signals(self.data_.training)

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._filter(self._histories()[users], self.data_.span(domain))

    def _knows(self, domain: int) -> BoolArray:
        counts = self.domain_scale_ > 0
        return super()._knows(domain) & (self.data_.activity @ counts > 0) & counts[domain]

    def _fold_in(self, users: IntArray) -> None:
        """Do nothing: scores come straight from the rows."""

    def _rows_of_filter(self, items: IntArray, span: slice) -> FloatArray:
        entries = np.ones(len(items), dtype=np.float32), items, np.arange(len(items) + 1)
        return self._filter(sparse.csr_array(entries, (len(items), self.data_.n_items)), span)

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        return self._rows_of_filter(items, self.data_.span(domain))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        history = self._histories()[[user]]
        span = self.data_.span(self.data_.catalogue.item_domain[item])
        weights = [
            self._rows_of_filter(history.indices[batch], span)[:, item - span.start]
            for batch in gen_batches(history.nnz, _ITEMS_PER_BLOCK)
        ]
        return self._item_contributions(history.indices, history.data * np.concatenate(weights))

    def _tie_rank(self, domain: int) -> IntArray:
        trained = self.data_.training
        return np.argsort(np.argsort(-trained.item_degree[trained.span(domain)], kind="stable"))
