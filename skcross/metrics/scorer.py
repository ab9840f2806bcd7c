"""Judge a fitted model on held-out rows."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import Table
from skcross.data import as_table
from skcross.data.tables import ONLY_DOMAIN
from skcross.exceptions import expecting_unknown_users
from skcross.metrics.names import ACCURACY, VARIETY, Metric, parse_metrics
from skcross.metrics.tally import Tally
from skcross.metrics.truth import Sums, truths_by_domain
from skcross.nesting import unwrap
from skcross.parameters import Count, Seed, check_value, draw_seed


@dataclass(frozen=True)
class RankingScorer:
    """A scikit-learn scorer; :func:`ranking_scorer` makes one and describes its fields."""

    metrics: str | tuple[str, ...]
    n_negatives: int | None = None
    random_state: Seed = 0

    def __call__(self, estimator: Any, X: Table, y: Any = None) -> Any:
        """Return the metric on the held-out rows `X`, or a dict if there are several."""
        metrics = parse_metrics(self.metrics)
        tally = measure(estimator, as_table(X), metrics, self.n_negatives, self.random_state)
        means = tally.means(metrics).to_dict()
        return means[self.metrics] if isinstance(self.metrics, str) else means


def ranking_scorer(
    metrics: str | Iterable[str] = "ndcg@10",
    *,
    n_negatives: int | None = None,
    random_state: Seed = 0,
) -> RankingScorer:
    """Make a scorer for ``GridSearchCV``, ``cross_validate`` and the like.

    It ranks every item of each held-out row's domain that the user has not seen in training.

    Parameters
    ----------
    metrics : str or list of str, default="ndcg@10"
        ``auc``, or any ranking metric of :func:`evaluate`. Given a list, the scorer ranks once and
        returns a dict; name the metric to select by with the search's ``refit``.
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
    return RankingScorer(names, n_negatives, random_state)


def check_sampling(metrics: Sequence[Metric], n_negatives: int | None) -> None:
    """Raise an error if `metrics` cannot be measured among `n_negatives` sampled items."""
    check_value("n_negatives", n_negatives, Count | None)
    if n_negatives is not None and any(metric.kind in VARIETY for metric in metrics):
        raise ValueError("Coverage and novelty need real lists: leave n_negatives out.")


def measure(
    estimator: Any,
    test: pd.DataFrame,
    metrics: Sequence[Metric],
    n_negatives: int | None = None,
    random_state: Seed = 0,
) -> Tally:
    """Ask `estimator` once per domain for each kind of answer that `metrics` need, and judge it."""
    model = unwrap(estimator)[1]
    listed = VARIETY if n_negatives else ACCURACY + VARIETY
    of_lists = [metric for metric in metrics if metric.kind in listed]
    of_ratings = [metric for metric in metrics if metric.is_error]
    of_rivals = [metric for metric in metrics if metric not in of_lists + of_ratings]
    needs_shelf = any(metric.kind in VARIETY for metric in metrics)
    rng = np.random.default_rng(draw_seed(random_state))

    parts = []
    # The fallback for new users is part of what is being measured.
    with expecting_unknown_users():
        for domain, truth in truths_by_domain(test, default=None):
            _check_trained_on(model, domain)
            sums: Sums = {}
            if of_lists:
                k = max(metric.k for metric in of_lists)
                lists = model.recommend(truth.users.values, k, domain=domain)
                shelf = model._shelf(domain) if needs_shelf else None
                sums |= truth.judge_lists(lists, of_lists, shelf)
            if of_rivals:
                pairs = truth.pairs() if domain is None else truth.pairs().assign(domain=domain)
                sums |= truth.judge_rivals(model.count_rivals(pairs), of_rivals, n_negatives, rng)
            if of_ratings:
                sums |= truth.judge_ratings(model.predict(truth.rows), of_ratings)
            parts.append(Tally.of(truth.users, ONLY_DOMAIN if domain is None else domain, sums))
    return Tally.concat(parts)


def _check_trained_on(model: Any, domain: Hashable | None) -> None:
    if domain is not None and hasattr(model, "data_"):
        known = model.data_.catalogue.domains.values.tolist()
        if domain not in known:
            raise ValueError(
                f"Unknown domain {domain!r} in the held-out rows; the model was fitted on {known}. "
                "In a search, set cv to WarmSplit or ColdUserSplit: KFold can cut a domain off."
            )
