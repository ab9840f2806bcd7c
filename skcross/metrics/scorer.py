"""Judge a fitted model on held-out rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, Table
from skcross.data import as_table
from skcross.data.dislikes import RatingThreshold
from skcross.data.tables import rows_by_domain
from skcross.metrics.measuring import find_domain, is_fitted_recommender, measure_rankings
from skcross.metrics.names import VARIETY, Metric, parse_metrics
from skcross.metrics.truth import without_dislikes
from skcross.nesting import unwrap
from skcross.parameters import Count, Seed, check_value


@dataclass(frozen=True)
class RankingScorer:
    """A scikit-learn scorer; :func:`ranking_scorer` makes one and describes its fields."""

    metrics: str | tuple[str, ...]
    n_negatives: int | None = None
    random_state: Seed = 0
    exclude_seen: bool = True
    min_rating: RatingThreshold = "auto"

    def __call__(self, estimator: Any, X: Table, y: Any = None) -> Any:
        """Return the metric on the held-out rows `X`, or a dict if there are several."""
        metrics, model = parse_metrics(self.metrics), unwrap(estimator)[1]
        test = without_dislikes(as_table(X), self.min_rating)
        # On the training rows, which a search may ask about, the honest score is that of no hit.
        if self.exclude_seen and (is_repeat := _find_repeats(model, test)).any():
            test = test if is_repeat.all() else test[~is_repeat]
        options = {} if self.exclude_seen else {"exclude_seen": False}
        tally, _ = measure_rankings(
            model, test, metrics, self.n_negatives, self.random_state, **options
        )
        means = tally.means(metrics).to_dict()
        return means[self.metrics] if isinstance(self.metrics, str) else means


def ranking_scorer(
    metrics: str | Iterable[str] = "ndcg@10",
    *,
    exclude_seen: bool = True,
    min_rating: RatingThreshold = "auto",
    n_negatives: int | None = None,
    random_state: Seed = 0,
) -> RankingScorer:
    """Make a scorer for ``GridSearchCV``, ``cross_validate`` and the like.

    It ranks the whole catalogue of each held-out row's domain.

    Parameters
    ----------
    metrics : str or list of str, default="ndcg@10"
        ``auc``, or any ranking metric of :func:`evaluate`. Given a list, the scorer ranks once and
        returns a dict; name the metric to select by with the search's ``refit``.
    exclude_seen : bool, default=True
        Whether lists leave out a user's training items. Held-out rows that repeat those then do
        not count. With False, they are hits like any other.
    min_rating : "auto", float or None, default="auto"
        A held-out row that is rated below this is no hit. "auto" is the middle of each domain's
        rating scale, if the held-out rows show one. None counts every row, as most papers do.
    n_negatives : int, optional
        Rank each held-out row among only this many random unseen items, and average over rows.
        This inflates results and can reorder models, so use it only to match a paper.
    random_state : int, RandomState or None, default=0
        Fixes the sampled negatives.

    Returns
    -------
    RankingScorer
        Call it as ``scorer(estimator, X_test)``.

    Examples
    --------
    >>> from skcross import Popularity
    >>> train = pd.DataFrame({"user": [1, 2, 2, 3], "item": ["a", "a", "b", "c"]})
    >>> test = pd.DataFrame({"user": [3], "item": ["b"]})
    >>> ranking_scorer(["mrr@10", "auc"])(Popularity().fit(train), test)
    {'mrr@10': 0.5, 'auc': 0.0}
    """
    names = metrics if isinstance(metrics, str) else tuple(metrics)
    parsed = parse_metrics(names)
    if any(metric.is_error for metric in parsed):
        raise ValueError(
            "RMSE and MAE are not ranking metrics. Pass the ratings as y, with "
            "scoring='neg_root_mean_squared_error' or 'neg_mean_absolute_error'."
        )
    check_sampling(parsed, n_negatives)
    check_value("exclude_seen", exclude_seen, bool)
    check_value("min_rating", min_rating, RatingThreshold)
    return RankingScorer(names, n_negatives, random_state, exclude_seen, min_rating)


def check_sampling(metrics: Sequence[Metric], n_negatives: int | None) -> None:
    """Raise an error if `metrics` cannot be measured among `n_negatives` sampled items."""
    check_value("n_negatives", n_negatives, Count | None)
    if n_negatives is not None and any(metric.kind in VARIETY for metric in metrics):
        raise ValueError("Coverage and novelty need real lists: leave n_negatives out.")


def _find_repeats(model: Any, test: pd.DataFrame) -> BoolArray:
    """Tell which rows have a pair that `model` was trained on."""
    is_repeat = np.zeros(len(test), dtype=bool)
    if not is_fitted_recommender(model):
        return is_repeat
    data = model.data_
    user = data.everyone.find(test["user"])
    for domain, rows in rows_by_domain(test, default=None):
        item = data.catalogue.encode_in(find_domain(model, domain), test["item"].iloc[rows])
        if (is_known := (item >= 0) & (user[rows] >= 0)).any():
            is_repeat[rows[is_known]] = data.seen[user[rows[is_known]], item[is_known]]
    return is_repeat
