"""The accuracy of ranked lists, from where the relevant items stand in them."""

from dataclasses import dataclass

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.metrics.names import Metric


@dataclass(frozen=True)
class Hits:
    """Relevant items that appear in lists, sorted by list and then by rank.

    Attributes
    ----------
    owner, rank, gain : ndarray
        Each hit's list, its rank from 1, and its relevance.
    """

    owner: IntArray
    rank: IntArray
    gain: FloatArray

    @property
    def ordinal(self) -> IntArray:
        """The number of each hit within its list, from 1."""
        counts = np.bincount(self.owner)
        return np.arange(1, len(self.owner) + 1) - (np.cumsum(counts) - counts)[self.owner]

    def within(self, k: int) -> "Hits":
        """Return the hits at rank `k` or better."""
        kept = self.rank <= k
        return self if kept.all() else Hits(self.owner[kept], self.rank[kept], self.gain[kept])


def accuracy(metric: Metric, hits: Hits, ideal: Hits, n_relevant: IntArray) -> FloatArray:
    """Return `metric` for each list; `ideal` holds the hits of perfect lists."""
    k, hits = metric.k, hits.within(metric.k)

    def total(values: FloatArray | None = None, of: Hits = hits) -> FloatArray:
        return np.bincount(of.owner, values, len(n_relevant)).astype(np.float64)

    def discounted_gain(of: Hits) -> FloatArray:
        return total(of.gain / np.log2(of.rank + 1.0), of)

    match metric.kind:
        case "precision":
            return total() / k
        case "recall":
            return total() / n_relevant
        case "f1":
            return 2 * total() / (k + n_relevant)
        case "hit_rate":
            return np.minimum(total(), 1)
        case "map":
            return total(hits.ordinal / hits.rank) / n_relevant
        case "ap":
            return total(hits.ordinal / hits.rank) / np.minimum(k, n_relevant)
        case "mrr":
            return total((hits.ordinal == 1) / hits.rank)
        case _:
            return discounted_gain(hits) / discounted_gain(ideal.within(k))


def accuracy_of_lists(metric: Metric, is_hit: BoolArray, n_relevant: IntArray) -> FloatArray:
    """Do as `accuracy`, for lists by places that tell where an item is relevant."""
    is_ideal = np.arange(metric.k) < n_relevant[:, None]
    hits, ideal = (
        Hits(owner, place + 1, np.ones(len(owner)))
        for owner, place in (is_hit.nonzero(), is_ideal.nonzero())
    )
    return accuracy(metric, hits, ideal, n_relevant)
