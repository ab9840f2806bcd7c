"""Ask a fitted model once per domain for each kind of answer that the metrics need."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skcross.data import Interactions
from skcross.data.tables import ONLY_DOMAIN
from skcross.exceptions import expecting_unknown_users
from skcross.metrics.names import VARIETY, Metric
from skcross.metrics.tally import Tally
from skcross.metrics.truth import Sums, truths_by_domain
from skcross.metrics.variety import ItemShares
from skcross.parameters import Seed, draw_seed

#: The columns that give a held-out row's rating away.
ANSWERS = ["rating", "review", "weight", "relevance"]


# The fallback for new users is part of what is being measured.
@expecting_unknown_users()
def measure_rankings(
    model: Any,
    test: pd.DataFrame,
    metrics: Sequence[Metric],
    n_negatives: int | None = None,
    random_state: Seed = 0,
    **options: Any,
) -> tuple[Tally, dict[Hashable, pd.DataFrame]]:
    """Judge rankings, and return each domain's lists too. The `options` go to ``recommend``."""
    of_lists = [metric for metric in metrics if metric.is_of_lists(n_negatives)]
    of_rivals = [metric for metric in metrics if metric not in of_lists]
    needs_shares = any(metric.kind in VARIETY for metric in metrics)
    rng = np.random.default_rng(draw_seed(random_state))

    parts, lists = [], {}
    for domain, truth in truths_by_domain(test, default=None):
        code = find_domain(model, domain) if is_fitted_recommender(model) else None
        sums: Sums = {}
        name = ONLY_DOMAIN if domain is None else domain
        if of_lists:
            k = max(metric.k for metric in of_lists)
            lists[name] = model.recommend(truth.users.values, k, domain=domain, **options)
            shares = ItemShares.of(model.data_, code) if needs_shares and code is not None else None
            sums |= truth.judge_lists(lists[name], of_lists, shares)
        if of_rivals:
            pairs = truth.pairs() if domain is None else truth.pairs().assign(domain=domain)
            sums |= truth.judge_rivals(model.count_rivals(pairs), of_rivals, n_negatives, rng)
        parts.append(Tally.of(truth.users, name, sums))
    return Tally.concat(parts), lists


@expecting_unknown_users()
def measure_ratings(model: Any, test: pd.DataFrame, metrics: Sequence[Metric]) -> Tally:
    """Judge predicted ratings."""
    parts = []
    for domain, truth in truths_by_domain(test, ONLY_DOMAIN):
        predicted = model.predict(truth.rows.drop(columns=ANSWERS, errors="ignore"))
        sums = truth.judge_ratings(np.ravel(predicted), metrics)
        parts.append(Tally.of(truth.users, domain, sums))
    return Tally.concat(parts)


@expecting_unknown_users()
def measure_custom(model: Any, test: pd.DataFrame, metric: Metric) -> tuple[Tally, bool]:
    """Call a custom metric on each domain, and tell whether it gave a value for each user."""
    assert metric.scorer is not None
    parts, is_per_user = [], True
    for domain, truth in truths_by_domain(test, ONLY_DOMAIN):
        result = metric.scorer(model, truth.rows)
        values = np.zeros(len(truth.users))
        if isinstance(result, pd.Series):
            if ((user := truth.users.match(result.index)) < 0).any() or not result.index.is_unique:
                raise ValueError(
                    f"The metric {metric.name} must return a number, or a Series that is indexed "
                    "by the held-out users."
                )
            values[user] = result.to_numpy(dtype=float, na_value=np.nan)
        else:
            values[:], is_per_user = result, False
        sums = np.nan_to_num(values), 1.0 * ~np.isnan(values)
        parts.append(Tally.of(truth.users, domain, {metric.name: sums}))
    return Tally.concat(parts), is_per_user


def is_fitted_recommender(model: Any) -> bool:
    """Tell whether `model` holds its training rows, as a fitted skcross model does."""
    return isinstance(getattr(model, "data_", None), Interactions)


def find_domain(model: Any, domain: Hashable | None) -> int:
    """Return the model's code for a held-out domain; None stands for its target or its only one."""
    catalogue = model.data_.catalogue
    if domain is None:
        return catalogue.find_domain(model._target())
    if domain not in (known := catalogue.domains.values.tolist()):
        raise ValueError(
            f"Unknown domain {domain!r} in the held-out rows; the model was fitted on {known}. "
            "Only a model with item_features can serve a domain that has no rows. In a search, "
            "set cv to one of skcross's splitters: KFold can cut a domain off."
        )
    return catalogue.find_domain(domain)
