"""Judge anyone's lists."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd

from skcross._typing import Table
from skcross.data import as_table, encode
from skcross.data.dislikes import RatingThreshold
from skcross.data.tables import ONLY_DOMAIN, rows_by_domain
from skcross.metrics.names import Metric, parse_metrics
from skcross.metrics.tally import Tally
from skcross.metrics.truth import truths_by_domain, without_dislikes
from skcross.metrics.variety import ItemShares


def evaluate(
    recommendations: Table,
    truth: Table,
    metrics: str | Iterable[str] = ("ndcg@10", "recall@10"),
    *,
    per_user: bool = False,
    train: Table = None,
    min_rating: RatingThreshold = "auto",
) -> pd.Series | pd.DataFrame:
    """Measure ranked lists against held-out interactions.

    Each user of `truth` counts once in each of their domains, and scores 0 without a list.

    Parameters
    ----------
    recommendations : table
        ``user, item, rank`` (from 1) and optionally ``domain``. For ``rmse`` and ``mae``, the
        predicted rating of each held-out pair as ``score``.
    truth : table
        ``user, item`` and optionally ``domain``, ``rating``, and a graded ``relevance`` for NDCG.
        Rows whose ``weight`` or ``relevance`` is 0 are left out.
    metrics : str or list of str, default=("ndcg@10", "recall@10")
        Any of ``precision@k``, ``recall@k``, ``f1@k``, ``hit_rate@k``, ``mrr@k``, ``ndcg@k``,
        ``map@k`` (divided by the number of relevant items, as in trec_eval), ``ap@k`` (divided by
        at most k), ``coverage@k``, ``novelty@k``, ``rmse`` and ``mae``.
    per_user : bool, default=False
        Whether to return each user's values.
    train : table, optional
        The training rows, which coverage and novelty need.
    min_rating : "auto", float or None, default="auto"
        A row of `truth` that is rated below this is no hit. "auto" is the middle of each domain's
        rating scale, if it has one and `truth` has no ``relevance``. None counts every row.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        The mean of each metric, or a table indexed by user (and by domain, if there are several).

    See Also
    --------
    ranking_scorer : Judge a model, also by AUC or among sampled negatives.

    Examples
    --------
    >>> lists = pd.DataFrame({"user": 1, "item": list("abcde"), "rank": [1, 2, 3, 4, 5]})
    >>> truth = pd.DataFrame({"user": 1, "item": ["a", "c"]})
    >>> evaluate(lists, truth, ["precision@5", "ndcg@5"]).round(4).to_dict()
    {'precision@5': 0.4, 'ndcg@5': 0.9197}
    """
    parsed = parse_metrics(metrics)
    if any(metric.kind == "auc" for metric in parsed):
        raise ValueError("AUC needs the score of every item, not lists: use ranking_scorer('auc').")
    of_lists = [metric for metric in parsed if not metric.is_error]
    of_ratings = [metric for metric in parsed if metric.is_error]
    tables = {
        "recommendations": as_table(recommendations, name="recommendations", allow_empty=True),
        "truth": as_table(truth, name="truth"),
    }
    if train is not None:
        tables["train"] = as_table(train, name="train")
    default = _default_domain(tables)
    lists_in = dict(rows_by_domain(tables["recommendations"], default))
    trained = None
    if train is not None:
        rows_of = tables["train"]
        trained = encode(rows_of if "domain" in rows_of else rows_of.assign(domain=default))

    def judge(truth: pd.DataFrame, metrics: list[Metric]) -> Iterator[Tally]:
        for domain, held_out in truths_by_domain(truth, default):
            rows = lists_in.get(domain, np.arange(0))
            lists = tables["recommendations"]
            lists = lists if len(rows) == len(lists) else lists.iloc[rows]
            if metrics[0].is_error:
                sums = held_out.judge_ratings(held_out.look_up_scores(lists), metrics)
            else:
                shares = None
                if trained is not None:
                    shares = ItemShares.of(trained, trained.catalogue.find_domain(domain))
                sums = held_out.judge_lists(lists, metrics, shares)
            yield Tally.of(held_out.users, domain, sums)

    parts = [Tally.concat(judge(tables["truth"], of_ratings))] if of_ratings else []
    if of_lists:
        parts.append(Tally.concat(judge(without_dislikes(tables["truth"], min_rating), of_lists)))
    tally = Tally.join(parts)
    if lists_in and lists_in.keys().isdisjoint(held := tally.cases["domain"].unique().tolist()):
        raise ValueError(f"The lists are for the domains {list(lists_in)}, the truth for {held}.")
    return tally.per_user(parsed) if per_user else tally.means(parsed)


def _default_domain(tables: dict[str, pd.DataFrame]) -> Hashable:
    """Return the domain of the tables that name none, which must be the others' only one."""
    unnamed = [name for name, table in tables.items() if "domain" not in table.columns]
    if not unnamed:
        return ONLY_DOMAIN
    judged = [table for name, table in tables.items() if name not in (*unnamed, "train")]
    for table in judged or [table for name, table in tables.items() if name not in unnamed]:
        domains = table["domain"].unique().tolist()
        if len(domains) > 1:
            raise ValueError(
                f"{unnamed[0]} has no 'domain' column, so its items could belong to any of "
                f"{domains}. Add the column."
            )
        if domains:
            return domains[0]
    return ONLY_DOMAIN
