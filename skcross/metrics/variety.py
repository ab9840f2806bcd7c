"""Coverage and novelty: how far lists reach beyond the popular items."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data import Ids, Interactions
from skcross.metrics.names import Metric


@dataclass(frozen=True)
class ItemShares:
    """How popular each item of one domain was in training.

    Attributes
    ----------
    items : Ids
        The items.
    share : ndarray
        The share of the domain's users who have each item, and then that of a single user.
    size : int
        The number of items, with those that a filter removed.
    """

    items: Ids
    share: FloatArray
    size: int

    @classmethod
    def of(cls, train: Interactions, code: int) -> Self:
        """Describe a domain of the training rows."""
        items = train.catalogue.items[code]
        degree = np.append(train.item_degree[train.span(code)], 1).clip(1)
        n_users = max(np.count_nonzero(train.activity.indices == code), 1)
        n_lost = 0 if train.muted is None else int(train.muted.n_lost_items[code])
        return cls(items, degree / n_users, len(items) + n_lost)


def variety(
    metric: Metric, owner: IntArray, shown: pd.Series, n_lists: int, shares: ItemShares
) -> FloatArray:
    """Return `metric` for each list, from the items `shown` and the list that holds each."""
    item = shares.items.match(shown)
    if metric.kind == "novelty":
        surprise = np.bincount(owner, -np.log2(shares.share[item]), n_lists)
        return surprise / np.bincount(owner, minlength=n_lists).clip(1)
    # Each covered item's credit is shared among the lists that hold it, so the mean is coverage.
    owner, item = owner[item >= 0], item[item >= 0]
    return np.bincount(owner, 1 / np.bincount(item)[item], n_lists) * (n_lists / shares.size)
