"""Fit one estimator on one fold, and measure it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator

from skcross.metrics.measuring import (
    is_fitted_recommender,
    measure_custom,
    measure_rankings,
    measure_ratings,
)
from skcross.metrics.names import Metric
from skcross.metrics.tally import Tally
from skcross.model_selection.adapters import ForeignRecommender, ForeignRegressor
from skcross.model_selection.examples import ExampleUsers, ListSample
from skcross.model_selection.folds import Fold, View
from skcross.nesting import innermost, unwrap


@dataclass
class Outcome:
    """What a trial found, or why it failed.

    Attributes
    ----------
    tallies : dict
        The tally of each view that has something to judge.
    pooled : set of str
        The custom metrics that gave one number for all users.
    sample : ListSample or None
        What the lists were like.
    network_share : float
        For a rating network, how much of a prediction is its own and not its baseline's.
    """

    tallies: dict[str, Tally] = field(default_factory=dict)
    pooled: set[str] = field(default_factory=set)
    sample: ListSample | None = None
    fit_seconds: float = np.nan
    serve_seconds: float = np.nan
    network_share: float = np.nan
    error: str | None = None


@dataclass(frozen=True)
class Trial:
    """The settings that all estimators share on one fold."""

    table: pd.DataFrame
    fold: Fold
    metrics: Sequence[Metric]
    exclude_seen: bool = True
    n_negatives: int | None = None
    seed: int = 0
    example_users: ExampleUsers | None = None

    def run(self, estimator: Any) -> Outcome:
        """Fit a clone of `estimator` and measure it. A failure is returned, not raised."""
        try:
            return self._run(estimator)
        except Exception as error:
            return Outcome(error=f"{type(error).__name__}: {str(error).strip()}")

    def _run(self, estimator: Any) -> Outcome:
        is_rating, is_ranking = predicts_ratings(estimator), ranks(estimator)
        metrics = [
            metric
            for metric in self.metrics
            if metric.scorer or (is_rating if metric.is_error else is_ranking)
        ]
        if not (is_rating or is_ranking):
            raise TypeError("It needs fit and recommend, or must be a scikit-learn regressor.")
        if not metrics and is_ranking:
            raise ValueError("It ranks items and predicts no ratings; ask for a ranking metric.")
        if not metrics:
            raise ValueError("It predicts ratings and makes no lists; ask for rmse or mae.")

        train, outcome, start = self.table.iloc[self.fold.train], Outcome(), perf_counter()
        fitted = clone(estimator, safe=False) if is_ranking else ForeignRegressor(estimator)
        takes_y = is_rating or isinstance(fitted, FrozenEstimator)
        fitted.fit(train, *([train.get("rating")] if takes_y else []))
        outcome.fit_seconds = perf_counter() - start
        model = unwrap(fitted)[1] if is_ranking else fitted
        outcome.network_share = getattr(model, "network_share_", np.nan)
        if not is_fitted_recommender(model):
            model = ForeignRecommender(model, train)

        # The first call of a process loads compiled code, which is no model's fault.
        first = self.fold.views["all"].relevant[:1]
        self._measure(model, View(first, first), metrics)
        for name, view in self.fold.views.items():
            start = perf_counter()
            parts, lists = self._measure(model, view, metrics)
            if name == "all":
                outcome.serve_seconds = perf_counter() - start
                outcome.sample = (
                    self.example_users.sample(lists) if self.example_users and lists else None
                )
            parts += self._measure_custom(fitted, view, outcome.pooled)
            if parts:
                outcome.tallies[name] = Tally.join(parts)
        return outcome

    def _measure(
        self, model: Any, view: View, metrics: Sequence[Metric]
    ) -> tuple[list[Tally], dict[Hashable, pd.DataFrame]]:
        of_ratings = [metric for metric in metrics if metric.is_error]
        of_rankings = [metric for metric in metrics if not (metric.is_error or metric.scorer)]
        parts, lists = [], dict[Hashable, pd.DataFrame]()
        if of_ratings and len(view.rows):
            parts.append(measure_ratings(model, self.table.iloc[view.rows], of_ratings))
        if of_rankings and len(view.relevant):
            find = model.data_.catalogue.find
            filters = {name: items[find(items) >= 0] for name, items in view.filters.items()}
            tally, lists = measure_rankings(
                model,
                self.table.iloc[view.relevant],
                of_rankings,
                self.n_negatives,
                self.seed,
                exclude_seen=self.exclude_seen,
                **filters,
            )
            parts.append(tally)
        return parts, lists

    def _measure_custom(self, fitted: Any, view: View, pooled: set[str]) -> list[Tally]:
        rows, parts = view.relevant if judges_rankings(self.metrics) else view.rows, []
        for metric in self.metrics:
            if metric.scorer and len(rows):
                tally, is_per_user = measure_custom(fitted, self.table.iloc[rows], metric)
                parts.append(tally)
                pooled.update([] if is_per_user else [metric.name])
        return parts


def predicts_ratings(estimator: Any) -> bool:
    """Tell whether the model inside `estimator` is a regressor."""
    model = innermost(estimator)
    return hasattr(model, "__sklearn_tags__") and is_regressor(model)


def ranks(estimator: Any) -> bool:
    """Tell whether the model inside `estimator` makes lists."""
    return hasattr(innermost(estimator), "recommend")


def judges_rankings(metrics: Sequence[Metric]) -> bool:
    """Tell whether a comparison is about rankings. Custom metrics are taken to be like the rest."""
    known = [metric for metric in metrics if not metric.scorer]
    return not known or not all(metric.is_error for metric in known)
