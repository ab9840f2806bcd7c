"""The base of models that multiply a user's history by an items-by-items matrix."""

from collections.abc import Hashable, Iterator, Mapping
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import Recommender
from skcross.collaborative.filter_tables import FilterTables
from skcross.collaborative.trust import relative_trust
from skcross.data import Growth, Interactions
from skcross.exceptions import ParameterError
from skcross.linalg.scaling import scaled
from skcross.parallel import blas_threads
from skcross.parameters import NonNegative, check_value
from skcross.ranking import Scorer

Retrieval: TypeAlias = Literal["auto", "exact", "tables"]

_ITEMS_PER_BLOCK = 128
_MOST_EXACT_ROWS = 1_000_000
_MOST_GROWTH = 1.05


class Histories(NamedTuple):
    """Users by items, and which of the users have no row in the domain being served."""

    rows: sparse.csr_array
    is_cold: BoolArray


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
    tables_ : FilterTables or None
        What serves in place of a pass over the training rows.
    """

    domain_weights: Mapping[Hashable, float] | None
    trust: float | None
    retrieval: Retrieval

    #: How much of the score that is not trusted goes to the popular items.
    _popularity_weight: ClassVar[float] = 0.75

    def _fit_filter(self, signals: sparse.csr_array) -> None:
        """Learn B from the users-by-items matrix."""
        raise NotImplementedError

    def _exact(self, signals: sparse.csr_array, span: slice) -> FloatArray:
        """Return ``signals @ B[:, span]``, or the part of it that passes over the training rows."""
        raise NotImplementedError

    def _first_order(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        """Return steps from items to users and back that resemble `_exact`; None if it is cheap."""
        raise NotImplementedError

    def _exact_by_domain(self, signals: sparse.csr_array) -> Iterator[FloatArray]:
        return (self._exact(signals, span) for span in self._spans())

    def _filter(self, signals: sparse.csr_array, domain: int) -> FloatArray:
        """Return ``signals @ B`` for the items of `domain`."""
        span = self.data_.span(domain)
        if self.tables_ is None:
            return self._exact(signals, span)
        return self.tables_.apply(signals, domain, span)

    def _fit(self, data: Interactions) -> None:
        # An average row counts 1, so that one penalty suits clicks and play counts alike.
        self.domain_scale_ = self._domain_weights() / np.log1p(data.weight, dtype=float).mean()
        self.popularity_weight_, self.n_fitted_rows_ = self._popularity_weight, len(data)
        signals = self._signals(data)
        with blas_threads(self._n_jobs):
            self._fit_filter(signals)
            self.tables_ = self._fit_tables(signals)
        self.trust_ = np.array([self._trust(signals, domain) for domain in range(data.n_domains)])

    def _fit_tables(self, signals: sparse.csr_array) -> FilterTables | None:
        is_small = signals.nnz <= _MOST_EXACT_ROWS
        if self.retrieval == "exact" or (self.retrieval == "auto" and is_small):
            return None
        if (steps := self._first_order()) is None:
            return None
        return FilterTables.fit(signals, self._spans(), steps, self._exact_by_domain, self._n_jobs)

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Keep the trust, and what is costly to learn until the rows have grown by a twentieth."""
        data = self.data_
        if data.n_domains > before.n_domains or len(data) > _MOST_GROWTH * self.n_fitted_rows_:
            self._fit(data)
            return
        with blas_threads(self._n_jobs):
            self._update_filter(growth, before)
        if self.tables_ is not None:
            self.tables_ = self.tables_.moved(growth, before)

    def _update_filter(self, growth: Growth, before: Interactions) -> None:
        """Bring what `_fit_filter` learned up to date."""
        raise NotImplementedError

    def _spans(self) -> list[slice]:
        return [self.data_.span(domain) for domain in range(self.data_.n_domains)]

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

    def _trained_signals(self) -> sparse.csr_array:
        return self._signals(self.data_)

    def _user_state(self, rows: Interactions, domain: int) -> Histories:
        if rows is not self.data_:
            return Histories(self._signals(rows), ~rows.is_member(domain))
        signals = self._remember("signals", lambda: self._signals(rows))
        return Histories(signals, ~rows.is_member(domain))

    def _trusted(self, rows: sparse.csr_array, domain: int) -> sparse.csr_array:
        """Scale, in place, the part of some histories that lies outside `domain`."""
        rows.data[self.data_.catalogue.item_domain[rows.indices] != domain] *= self.trust_[domain]
        return rows

    def _user_scorer(self, state: Histories, domain: int) -> Scorer:
        def score(users: IntArray) -> FloatArray:
            scores = self._filter(self._trusted(state.rows[users], domain), domain)
            trust = self.trust_[domain]
            if trust < 1 and (is_cold := state.is_cold[users]).any():
                doubted = scores[is_cold].clip(min=0).sum(axis=1, dtype=float) * (1 - trust) / trust
                popularity = self.data_.item_degree[self.data_.span(domain)]
                shares = self.popularity_weight_ * popularity / max(popularity.sum(), 1)
                scores[is_cold] += np.outer(np.float32(doubted), np.float32(shares))
            return scores

        return self._block_scorer(domain, score)

    def _serves(self, rows: Interactions, state: Histories, domain: int) -> BoolArray:
        counts = self.domain_scale_ > 0
        served = rows.reaches(domain) & (rows.activity @ counts > 0) & counts[domain]
        return served if self.trust_[domain] else served & ~state.is_cold

    def _rows_of_filter(self, items: IntArray, domain: int) -> FloatArray:
        entries = np.ones(len(items), dtype=np.float32), items, np.arange(len(items) + 1)
        return self._filter(sparse.csr_array(entries, (len(items), self.data_.n_items)), domain)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        start = self.data_.span(source).start
        return self._block_scorer(domain, lambda items: self._rows_of_filter(items + start, domain))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        state, place = self._trained_state(domain), item - self.data_.span(domain).start
        history = self._trusted(state.rows[[user]], domain)
        weights = [
            self._rows_of_filter(history.indices[batch], domain)[:, place]
            for batch in gen_batches(history.nnz, _ITEMS_PER_BLOCK)
        ]
        parts = self._item_contributions(history.indices, history.data * np.concatenate(weights))
        if self.trust_[domain] < 1 and state.is_cold[user]:
            return self._with_baseline(parts, user, item)
        return parts

    def _tie_rank(self, domain: int) -> IntArray:
        degrees = self.data_.item_degree[self.data_.span(domain)]
        return np.argsort(np.argsort(-degrees, kind="stable"))
