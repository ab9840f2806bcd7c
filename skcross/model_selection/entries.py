"""The entries of a comparison: the caller's estimators, and the baselines that join them."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd

from skcross._typing import Table
from skcross.collaborative.popularity import Popularity
from skcross.content.tfidf import TfidfCosine
from skcross.data import as_table
from skcross.metrics.names import Metric
from skcross.model_selection.folds import Fold
from skcross.model_selection.splitters import ColdItemSplit, NewDomainSplit, has_times
from skcross.model_selection.trial import judges_rankings
from skcross.nesting import find_parameters, innermost
from skcross.rating.bias import Bias
from skcross.rating.rating_blend import RatingBlend
from skcross.sequential.buy_again import BuyAgain
from skcross.sequential.trending import Trending


def name_estimators(estimators: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    """Name the estimators of a list after their classes."""
    if isinstance(estimators, Mapping):
        return dict(estimators)
    named: dict[str, Any] = {}
    for estimator in [estimators] if hasattr(estimators, "fit") else estimators:
        _add(named, type(innermost(estimator)).__name__.lower(), estimator)
    return named


def find_item_data(named: dict[str, Any], item_features: Table) -> dict[str, pd.DataFrame]:
    """Return the first ``item_features`` and ``item_tags`` that any of the estimators has."""
    found = {} if item_features is None else {"item_features": item_features}
    for estimator, name in product(named.values(), ["item_features", "item_tags"]):
        for value in find_parameters(estimator, name).values():
            if "item" in getattr(value, "column_names", getattr(value, "columns", ())):
                found.setdefault(name, value)
    return {name: as_table(table, ("item",), name=name) for name, table in found.items()}


def with_baselines(
    named: dict[str, Any],
    table: pd.DataFrame,
    cv: Any,
    folds: Sequence[Fold],
    metrics: Sequence[Metric],
    item_data: dict[str, pd.DataFrame],
    *,
    exclude_seen: bool,
) -> dict[str, Any]:
    """Add the plain models that the others must beat, unless the caller has entered them."""
    baselines: dict[str, Any] = {}
    if judges_rankings(metrics) and all(_trains_on_its_domains(table, fold) for fold in folds):
        baselines["popularity"] = Popularity()
        if has_times(table):
            baselines["trending"] = Trending()
        if not exclude_seen:
            baselines["buyagain"] = BuyAgain()
    if judges_rankings(metrics) and item_data and isinstance(cv, ColdItemSplit | NewDomainSplit):
        baselines["tfidf"] = TfidfCosine(**item_data)
    if any(metric.is_error for metric in metrics):
        baselines["bias"] = Bias()
        baselines["ratingblend"] = RatingBlend(**item_data, random_state=0)
    for name, baseline in baselines.items():
        if not any(type(estimator) is type(baseline) for estimator in named.values()):
            _add(named, name, baseline)
    return named


def _trains_on_its_domains(table: pd.DataFrame, fold: Fold) -> bool:
    if "domain" not in table.columns:
        return True
    domain = table["domain"]
    return bool(domain.iloc[fold.found.index].isin(domain.iloc[fold.train].unique()).any())


def _add(named: dict[str, Any], name: str, estimator: Any) -> None:
    names = (name, *(f"{name}-{number}" for number in range(2, len(named) + 2)))
    named[next(free for free in names if free not in named)] = estimator
