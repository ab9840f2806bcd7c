"""One domain's held-out rows, and the metrics of each kind of answer against them."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.data import Ids
from skcross.data.dislikes import RatingThreshold, find_disliked_pairs, rating_thresholds
from skcross.data.ids import as_column
from skcross.data.tables import (
    read_numbers,
    read_ratings,
    read_weights,
    reject_rows,
    rows_by_domain,
)
from skcross.metrics.accuracy import Hits, accuracy
from skcross.metrics.names import ACCURACY, Metric
from skcross.metrics.tally import per_list, per_row
from skcross.metrics.variety import ItemShares, variety

Sums = dict[str, tuple[FloatArray, FloatArray]]


class Truth:
    """The relevant held-out rows of one domain.

    Parameters
    ----------
    rows : pandas.DataFrame
        ``user, item`` and optionally ``relevance`` and ``rating``.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self.users, self._user = Ids.factorize("user", rows["user"])
        self.items, self._item = Ids.factorize("item", rows["item"])

    @cached_property
    def _relevance(self) -> sparse.csr_array:
        user, item, grade = self._user, self._item, np.ones(len(self.rows), dtype=bool)
        if "relevance" in self.rows.columns:
            best = pd.Series(read_numbers(self.rows, "relevance")).groupby([user, item]).max()
            user, item = (best.index.get_level_values(level) for level in (0, 1))
            grade = best.to_numpy()
        return sparse.csr_array((grade, (user, item)), shape=(len(self.users), len(self.items)))

    @cached_property
    def _n_relevant(self) -> IntArray:
        return np.diff(self._relevance.indptr)

    @cached_property
    def _owner(self) -> IntArray:
        """The user of each distinct pair."""
        return np.repeat(np.arange(len(self.users)), self._n_relevant)

    def pairs(self) -> pd.DataFrame:
        """Return the distinct (user, item) pairs."""
        users, items = self.users.decode(self._owner), self.items.decode(self._relevance.indices)
        return pd.DataFrame({"user": as_column(users), "item": as_column(items)})

    def judge_lists(
        self, lists: pd.DataFrame, metrics: Sequence[Metric], shares: ItemShares | None
    ) -> Sums:
        """Measure ``user, item, rank`` lists; coverage and novelty need the `shares`."""
        owner, rank = self.users.match(lists["user"]), _read_ranks(lists)
        hits, ideal = self._hits(owner, self.items.match(lists["item"]), rank), self._ideal()
        sums = {}
        for metric in metrics:
            if metric.kind in ACCURACY:
                sums[metric.name] = per_list(accuracy(metric, hits, ideal, self._n_relevant))
            elif shares is None:
                raise ValueError(f"{metric.name} needs the domain's training rows: pass train=.")
            else:
                shown = (owner >= 0) & (rank <= metric.k)
                values = variety(
                    metric, owner[shown], lists["item"][shown], len(self.users), shares
                )
                sums[metric.name] = per_list(values)
        return sums

    def judge_rivals(
        self,
        rivals: pd.DataFrame,
        metrics: Sequence[Metric],
        n_negatives: int | None,
        rng: np.random.Generator,
    ) -> Sums:
        """Measure AUC and sampled metrics from the ``above, tied, below`` counts of `pairs`."""
        is_known = rivals["above"].notna().to_numpy()
        above, tied, below = rivals.fillna(0).to_numpy(dtype=np.int64).T
        n_rivals = above + tied + below
        # A model that does not know an item can only toss a coin.
        won = np.where(n_rivals > 0, (below + tied / 2) / np.maximum(n_rivals, 1), 0.5)
        auc = per_list(np.bincount(self._owner, won) / self._n_relevant)
        if n_negatives is None:
            return {metric.name: auc for metric in metrics}

        # Drawing negatives and counting the better ones is one hypergeometric draw.
        better = above + rng.integers(tied + 1)
        rank = 1 + rng.hypergeometric(better, n_rivals - better, np.minimum(n_negatives, n_rivals))
        rows, ones = np.arange(len(rank)), np.ones(len(rank), dtype=int)
        hits = Hits(rows[is_known], rank[is_known], ones[is_known] * 1.0)
        ideal = Hits(rows, ones, ones * 1.0)
        return {
            metric.name: auc
            if metric.kind == "auc"
            else per_row(accuracy(metric, hits, ideal, ones), self._owner, len(self.users))
            for metric in metrics
        }

    def judge_ratings(self, predicted: FloatArray, metrics: Sequence[Metric]) -> Sums:
        """Measure one predicted rating per row."""
        error = np.abs(predicted - read_ratings(self.rows, "the held-out table"))
        powers = {metric.name: 2 if metric.kind == "rmse" else 1 for metric in metrics}
        return {name: per_row(error**n, self._user, len(self.users)) for name, n in powers.items()}

    def look_up_scores(self, scored: pd.DataFrame) -> FloatArray:
        """Return the ``score`` that a table of pairs gives each row."""
        if "score" not in scored.columns:
            raise ValueError("RMSE and MAE need the predicted ratings, in a 'score' column.")
        user, item = self.users.match(scored["user"]), self.items.match(scored["item"])
        scores = pd.Series(read_numbers(scored, "score"), index=[user, item])
        found = scores[~scores.index.duplicated()].reindex([self._user, self._item]).to_numpy()
        reject_rows(np.isnan(found), "The truth has no predicted score", "Predict every row.")
        return found

    def _hits(self, owner: IntArray, item: IntArray, rank: IntArray) -> Hits:
        rows = np.flatnonzero((owner >= 0) & (item >= 0))
        gain = self._relevance[owner[rows], item[rows]] if len(rows) else np.zeros(0)
        rows, gain = rows[gain > 0], gain[gain > 0]
        place = owner[rows].astype(np.int64) << 32 | rank[rows]
        order = np.argsort(place)
        pair = np.sort(owner[rows].astype(np.int64) << 32 | item[rows])
        if not (np.diff(place[order]).all() and np.diff(pair).all()):
            raise ValueError(
                "A user's list repeats an item or a rank, which would count a hit twice. Give each "
                "user one list per domain."
            )
        return Hits(owner[rows[order]], rank[rows[order]], gain[order].astype(np.float64))

    def _ideal(self) -> Hits:
        gain = self._relevance.data.astype(np.float64)
        if "relevance" in self.rows.columns:
            gain = gain[np.lexsort((-gain, self._owner))]
        rank = np.arange(1, len(gain) + 1) - self._relevance.indptr[self._owner]
        return Hits(self._owner, rank, gain)


def without_dislikes(table: pd.DataFrame, min_rating: RatingThreshold) -> pd.DataFrame:
    """Drop the rows that are no hits. By default, a ``relevance`` column has the last word."""
    if min_rating == "auto" and "relevance" in table.columns:
        return table
    is_dislike = find_disliked_pairs(table, rating_thresholds(table, min_rating))
    return table[~is_dislike] if is_dislike.any() else table


def truths_by_domain(table: pd.DataFrame, default: Hashable) -> Iterator[tuple[Hashable, Truth]]:
    """Yield the truth of each domain, without the rows of weight or relevance 0."""
    is_relevant = read_weights(table, "the held-out table") > 0
    if "relevance" in table.columns:
        grade = read_numbers(table, "relevance", "the held-out table")
        reject_rows(~np.isfinite(grade), "The 'relevance' column is NaN or infinite", "Fill it.")
        is_relevant &= grade > 0
    if not is_relevant.any():
        raise ValueError(
            "No held-out row is relevant: each is a dislike (see min_rating), or has a weight or "
            "relevance of 0."
        )
    relevant = table if is_relevant.all() else table[is_relevant]
    for domain, rows in rows_by_domain(relevant, default):
        yield domain, Truth(relevant if len(rows) == len(relevant) else relevant.iloc[rows])


def _read_ranks(lists: pd.DataFrame) -> IntArray:
    if "rank" not in lists.columns:
        raise ValueError("The recommendations have no 'rank' column; number each list from 1.")
    given = read_numbers(lists, "rank", "the recommendations")
    rank = np.nan_to_num(given).clip(0, 2**31).astype(np.int64)
    reject_rows(
        (rank < 1) | (rank != given),
        "The 'rank' column is not a whole number of at least 1",
        "Number each list from 1.",
    )
    return rank
