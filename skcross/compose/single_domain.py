"""One copy of a model per domain: the control that shows whether transfer helped."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from skcross._typing import BoolArray, FloatArray, Table
from skcross.base import updates
from skcross.base.history import as_history, is_session
from skcross.base.request import Audience, as_filter_table
from skcross.base.snapshots import on_snapshot
from skcross.compose.wrapper import Wrapper, updated_copy
from skcross.data import SideTables, as_table, encode
from skcross.data.tables import in_domain, is_table, read_weights, rows_by_domain, with_ratings
from skcross.nesting import if_inner_has, innermost, recommend, set_everywhere, unwrap


class SingleDomain(Wrapper):
    """Fit a copy of an estimator on each domain alone.

    No copy sees another domain's rows or items, so a user who is new to a domain gets its popular
    items. The cost is the sum of the copies'.

    Parameters
    ----------
    estimator : estimator
        A model, or a pipeline or search that ends in one. If the model has a `target`, only that
        domain is fitted.

    Attributes
    ----------
    estimators_ : dict
        The fitted copy for each domain.

    Examples
    --------
    >>> from skcross import ALS
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> list(SingleDomain(ALS(n_factors=8)).fit(X).estimators_)
    ['book', 'music']
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @on_snapshot
    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        domain: Any = None,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        history: Any = None,
    ) -> pd.DataFrame:
        """List the best items by the domain's copy; see :meth:`Recommender.recommend`."""
        if isinstance(domain, list):
            raise ValueError(
                "The copies of SingleDomain score on unrelated scales, so they give no list over "
                "several domains. Ask for each domain."
            )
        name = self._domain_name(domain)
        if not is_session(history):
            history = None if history is None else as_history(history, self.data_)
            users = Audience.of(users, self.data_, history).ids
        elif is_table(history):
            history = as_table(history, ("item",), name="history", allow_empty=True)
        return recommend(
            self.estimators_[name],
            users,
            k,
            exclude_seen=exclude_seen,
            candidates=self._rows_in(name, candidates, "candidates"),
            exclude=self._rows_in(name, exclude, "exclude"),
            history=in_domain(history, name),
        )

    @on_snapshot
    def recommend_users(
        self, items: Any, k: int = 10, *, domain: Hashable | None = None, exclude_seen: bool = True
    ) -> pd.DataFrame:
        """List an item's audience by the domain's copy; see :meth:`Recommender.recommend_users`."""
        return self._model(domain).recommend_users(items, k, exclude_seen=exclude_seen)

    @if_inner_has("user_vectors")
    @on_snapshot
    def user_vectors(
        self, users: Any = None, history: Any = None, domain: Hashable | None = None
    ) -> pd.DataFrame:
        """Return users' vectors by the domain's copy; see `FactorRecommender`."""
        history = in_domain(history, self._domain_name(domain))
        return self._model(domain).user_vectors(users, history)

    @if_inner_has("item_vectors")
    @on_snapshot
    def item_vectors(self, domain: Hashable | None = None) -> pd.DataFrame:
        """Return items' vectors by the domain's copy; see `FactorRecommender`."""
        return self._model(domain).item_vectors()

    def count_rivals(self, X: Table) -> pd.DataFrame:
        """Place rows in their users' full rankings; see :meth:`Recommender.count_rivals`."""
        return self._by_row("count_rivals", X)

    @if_inner_has("similar_items")
    @on_snapshot
    def similar_items(
        self,
        items: Any,
        k: int = 10,
        domain: Hashable | None = None,
        to_domain: Hashable | None = None,
        *,
        candidates: Any = None,
    ) -> pd.DataFrame:
        """List similar items within one domain; see :meth:`Recommender.similar_items`."""
        if to_domain not in (None, self._domain_name(domain)):
            raise ValueError("SingleDomain learns no link between domains: leave to_domain out.")
        candidates = self._rows_in(self._domain_name(domain), candidates, "candidates")
        return self._model(domain).similar_items(items, k, candidates=candidates)

    @if_inner_has("explain")
    @on_snapshot
    def explain(
        self, user: Hashable, item: Hashable, domain: Hashable | None = None, k: int | None = 10
    ) -> pd.DataFrame:
        """Explain a score by the domain's copy; see :meth:`Recommender.explain`."""
        return self._model(domain).explain(user, item, k=k)

    @if_inner_has("generate")
    def generate(self, X: Table, **options: Any) -> np.ndarray:
        """Write a review for each row by its domain's copy; see :meth:`DHCD.generate`."""
        return self._by_row("generate", X, **options)[0].to_numpy(dtype=object)

    @if_inner_has("review_losses")
    def review_losses(self, X: Table) -> pd.DataFrame:
        """Score each row's review by its domain's copy; see :meth:`DHCD.review_losses`."""
        return self._by_row("review_losses", X)

    @if_inner_has("review_losses")
    def perplexity(self, X: Table) -> float:
        """Return the perplexity of all the reviews of `X`, each under its domain's copy."""
        from skcross.rating.writer import perplexity_of  # imports torch

        return perplexity_of(self.review_losses(X))

    @on_snapshot
    def _by_row(self, method: str, X: Table, **options: Any) -> pd.DataFrame:
        """Gather what a method of the copies answers for each row, in the order of `X`."""
        table, parts = as_table(X), []
        for domain, rows in rows_by_domain(table, None):
            answer = getattr(self._model(domain), method)(table.iloc[rows], **options)
            parts.append(pd.DataFrame(answer).set_index(rows))
        return pd.concat(parts).sort_index()

    def _check_table(self, X: Table, y: Any = None, allow_empty: bool = False) -> pd.DataFrame:
        return with_ratings(as_table(X, allow_empty=allow_empty), y)

    def _fit_table(self, table: pd.DataFrame) -> None:
        model = self._inner()
        if not isinstance(model, BaseEstimator):
            raise TypeError(f"SingleDomain needs an estimator instance, not {self.estimator!r}.")
        # The language models are plain estimators, with no side data.
        side = getattr(model, "_side_tables", SideTables)().checked(table, self._target())
        self.data_ = encode(table, side)
        if self._target() is not None:
            self._find_domain(None)
        self.estimators_: dict[Hashable, Any] = {}
        for domain, rows in rows_by_domain(table):
            self._fit_copy(domain, table.iloc[rows], side)

    def _fit_copy(self, domain: Hashable, rows: pd.DataFrame, side: SideTables) -> None:
        """Fit a clone of the estimator, which gets only the side data of the domain's items."""
        if self._target() not in (None, domain) or not read_weights(rows).any():
            return
        estimator = clone(self.estimator)
        for name in ("item_features", "item_tags") if self.data_.n_domains > 1 else ():
            if (own := in_domain(getattr(side, name), domain)) is not None:
                set_everywhere(estimator, name, own if len(own) else None)
        try:
            self.estimators_[domain] = self._fitted(estimator, rows)
        except ValueError as error:
            error.args = (f"On the domain {domain!r} alone: {error}",)
            raise

    def _update_table(self, table: pd.DataFrame | None, side: dict[str, Table]) -> None:
        model, old = self._inner(), self.estimators_
        self.data_ = self.data_.extended(table, updates.side_tables(model, side))[0]
        self.estimators_ = {}
        for domain in self.data_.catalogue.domains.values.tolist():
            rows = in_domain(table, domain)
            if domain in old:
                own = {name: in_domain(given, domain) for name, given in side.items()}
                own = {name: given for name, given in own.items() if len(given)}
                self.estimators_[domain] = updated_copy(old[domain], rows, **own)
            elif rows is not None:
                self._fit_copy(domain, rows, model._side_tables().checked(rows, self._target()))

    def _predict_table(self, table: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
        scores, unknown = np.empty(len(table)), np.empty(len(table), dtype=bool)
        for domain, rows in rows_by_domain(table, None):
            scores[rows], unknown[rows] = self._model(domain)._predict_table(table.iloc[rows])
        return scores, unknown

    def _domain_name(self, domain: Hashable | None) -> Hashable:
        name = self._fitted_data().catalogue.domains.values[self._find_domain(domain)]
        if name not in self.estimators_:
            raise ValueError(f"No copy was fitted on {name!r}, only on {list(self.estimators_)}.")
        return name

    def _model(self, domain: Hashable | None) -> Any:
        name = self._domain_name(domain)
        fitted = self.estimators_[name]
        return fitted if innermost(fitted) is fitted else unwrap(fitted)[1]

    def _rows_in(self, domain: Hashable, given: Any, name: str) -> Any:
        """Drop the rows of other domains from a table; a list of items passes as it is."""
        if not is_table(given):
            return given
        return in_domain(as_filter_table(given, name), domain)
