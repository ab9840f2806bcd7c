"""One copy of a model per domain: the control that shows whether transfer helped."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skcross._typing import BoolArray, FloatArray, Table
from skcross.base import Recommender
from skcross.base.request import Audience, as_filter_table, as_history
from skcross.base.snapshots import on_snapshot
from skcross.data import SideTables, as_table, encode
from skcross.data.tables import is_table, read_weights, rows_by_domain, with_ratings
from skcross.nesting import innermost, recommend, unwrap


def _if_inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(innermost(self.estimator), method))


class SingleDomain(Recommender):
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
        domain: Hashable | None = None,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        history: Table = None,
    ) -> pd.DataFrame:
        """List the best items by the domain's copy; see :meth:`Recommender.recommend`."""
        name = self._domain_name(domain)
        history = None if history is None else as_history(history, self.data_)
        return recommend(
            self.estimators_[name],
            Audience.of(users, self.data_, history).ids,
            k,
            exclude_seen=exclude_seen,
            candidates=self._rows_in(name, candidates, "candidates"),
            exclude=self._rows_in(name, exclude, "exclude"),
            history=self._rows_in(name, history, "history"),
        )

    def count_rivals(self, X: Table) -> pd.DataFrame:
        """Place rows in their users' full rankings; see :meth:`Recommender.count_rivals`."""
        return self._by_row("count_rivals", X)

    @_if_inner_has("similar_items")
    @on_snapshot
    def similar_items(
        self,
        items: Any,
        k: int = 10,
        domain: Hashable | None = None,
        to_domain: Hashable | None = None,
    ) -> pd.DataFrame:
        """List similar items within one domain; see :meth:`Recommender.similar_items`."""
        if to_domain not in (None, self._domain_name(domain)):
            raise ValueError("SingleDomain learns no link between domains: leave to_domain out.")
        return self._model(domain).similar_items(items, k)

    @_if_inner_has("explain")
    @on_snapshot
    def explain(
        self, user: Hashable, item: Hashable, domain: Hashable | None = None, k: int | None = 10
    ) -> pd.DataFrame:
        """Explain a score by the domain's copy; see :meth:`Recommender.explain`."""
        return self._model(domain).explain(user, item, k=k)

    @_if_inner_has("generate")
    def generate(self, X: Table, **options: Any) -> np.ndarray:
        """Write a review for each row by its domain's copy; see :meth:`DHCD.generate`."""
        return self._by_row("generate", X, **options)[0].to_numpy(dtype=object)

    @_if_inner_has("review_losses")
    def review_losses(self, X: Table) -> pd.DataFrame:
        """Score each row's review by its domain's copy; see :meth:`DHCD.review_losses`."""
        return self._by_row("review_losses", X)

    @_if_inner_has("review_losses")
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

    def _check_table(self, X: Table, y: Any = None, name: str = "X") -> pd.DataFrame:
        return with_ratings(as_table(X, name=name), y)

    def _fit_table(self, table: pd.DataFrame) -> None:
        model = innermost(self.estimator)
        if not isinstance(model, BaseEstimator):
            raise TypeError(f"SingleDomain needs an estimator instance, not {self.estimator!r}.")
        # The language models are plain estimators, with no side data or target.
        side = getattr(model, "_side_tables", SideTables)().checked(table, self._target())
        self.data_ = encode(table, side)
        if self._target() is not None:
            self._find_domain(None)
        self.estimators_ = {}
        for domain, rows in rows_by_domain(table):
            own = table.iloc[rows]
            if self._target() in (None, domain) and read_weights(own).any():
                # A search's own scorers need the ratings as y.
                ratings = own.get("rating") if is_regressor(self) else None
                try:
                    self.estimators_[domain] = self._copy_for(domain, side).fit(own, ratings)
                except ValueError as error:
                    error.args = (f"On the domain {domain!r} alone: {error}",)
                    raise

    def _copy_for(self, domain: Hashable, side: SideTables) -> Any:
        """Clone the estimator, with only the item tags of `domain`."""
        copy = clone(self.estimator)
        if side.item_tags is None or self.data_.n_domains == 1:
            return copy
        tags = side.item_tags[side.item_tags["domain"].isin([domain])]
        names = [name for name in copy.get_params() if name.endswith("item_tags")]
        return copy.set_params(**dict.fromkeys(names, tags if len(tags) else None))

    def _predict_table(self, table: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
        scores, unknown = np.empty(len(table)), np.empty(len(table), dtype=bool)
        for domain, rows in rows_by_domain(table, None):
            scores[rows], unknown[rows] = self._model(domain)._predict_table(table.iloc[rows])
        return scores, unknown

    @property
    def _fallback_answer(self) -> str:  # type: ignore[override]
        return innermost(self.estimator)._fallback_answer

    def _target(self) -> Hashable | None:
        model = innermost(self.estimator)
        return model._target() if isinstance(model, Recommender) else None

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
        table = as_filter_table(given, name)
        return table[table["domain"].isin([domain])] if "domain" in table.columns else table

    def __sklearn_tags__(self) -> Tags:
        return get_tags(innermost(self.estimator))
