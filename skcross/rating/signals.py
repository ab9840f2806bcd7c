"""Cheap estimates of a rating, each the dot product of a user's row and an item's row.

A signal has a name, and a table on one side or on both. A missing side is a column of ones.
Ratings are standardised by the `Biases` that come with them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import Ridge

from skcross._typing import FloatArray, IntArray
from skcross.base.biases import Biases, relative_weight
from skcross.data import Interactions
from skcross.rating.factorization import ridge_rows

Tables = dict[str, FloatArray]

_N_PERIODS = 16
_PERIODS_AHEAD, _PERIODS_BACK = 4.0, 1.0  # over which another rating's relevance falls by 1/e
_ATTRIBUTE_PENALTY = 2.0


@dataclass(frozen=True)
class Signals:
    """Computes the two sides of each signal.

    Attributes
    ----------
    damping : float
        How many average ratings are added to each mean.
    penalty, n_steps : float and int
        Those of the ridge regression of a user's residuals on item embeddings: their profile.
    n_half_lives : float
        How often a row's weight in the recent bias halves, from a user's latest row to the first.
    """

    damping: float = 4.0
    penalty: float = 10.0
    n_steps: int = 4
    n_half_lives: float = 4.0

    def of_users(
        self, data: Interactions, biases: Biases, items: Tables, is_now: bool = False
    ) -> Tables:
        """Return the users' side, given the items'. Users are met at their latest row, or now."""
        weight, residuals = relative_weight(data), _residuals(data, biases)
        count = np.bincount(data.user, weight, data.n_users) + self.damping
        # People who pick good items differ from the rest.
        picked = np.bincount(data.user, weight * biases.item[data.item], data.n_users)
        tables = {
            "user bias": biases.user,
            "bias of the user's items": picked / count,
            "user sparsity": self.damping / count,
            "sparse user's bias": biases.user * self.damping / count,
        }
        by_user = data.to_matrix(residuals)
        for name in ("review profile", "rater profile", "attribute profile"):
            if name in items:
                tables[name] = ridge_rows(by_user, weight, items[name], self.penalty, self.n_steps)
        if "item bias at the time" in items:
            recent = weight * 0.5 ** (self.n_half_lives * (1 - recency(data)))
            total = np.bincount(data.user, recent * residuals, data.n_users)
            count = np.bincount(data.user, recent, data.n_users) + self.damping
            periods = np.eye(items["item bias at the time"].shape[1], dtype=np.float32)
            latest = np.full(data.n_users, -1 if is_now else 0)
            if not is_now:
                np.maximum.at(latest, data.user, _periods(data))
            tables |= {"recent user bias": total / count, "item bias at the time": periods[latest]}
        return tables

    def of_items(
        self, data: Interactions, biases: Biases, attributes: sparse.csr_array | None
    ) -> Tables:
        """Return the items' side of the signals that have no embeddings."""
        weight, residuals = relative_weight(data), _residuals(data, biases)
        n_ratings = np.bincount(data.item, weight, data.n_items)
        count = n_ratings + self.damping
        raters = np.bincount(data.item, weight * biases.user[data.user], data.n_items)
        tables = {
            "item bias": biases.item,
            "bias of the item's users": raters / count,
            "item sparsity": self.damping / count,
            "sparse item's bias": biases.item * self.damping / count,
        }
        if attributes is not None:
            # The bias that attributes predict stands in for what damping takes from the item's own.
            total = np.bincount(data.item, weight * residuals, data.n_items)
            means = biases.item + total / n_ratings.clip(1e-9)
            kept = n_ratings / (n_ratings + biases.item_damping + 1e-9)
            prior = Ridge(_ATTRIBUTE_PENALTY).fit(attributes, means, kept).predict(attributes)
            tables["attribute bias"] = (1 - kept) * prior
        if data.time is not None:
            # How each item was rated around, and mostly after, each period.
            gap = np.subtract.outer(np.arange(_N_PERIODS), np.arange(_N_PERIODS))
            relevance = np.exp(-np.maximum(gap / _PERIODS_AHEAD, -gap / _PERIODS_BACK))
            cells, shape = (data.item, _periods(data)), (data.n_items, _N_PERIODS)
            total, count = (
                sparse.coo_array((values, cells), shape) @ relevance
                for values in (weight * residuals, weight)
            )
            tables["item bias at the time"] = total / (count + self.penalty)
        return tables


def recency(data: Interactions) -> FloatArray:
    """Place each row among its user's, from 0 for the first to 1 for the latest."""
    if data.time is None:
        return np.ones(len(data))
    return pd.Series(data.time).groupby(data.user).rank(pct=True).fillna(1).to_numpy()


def _periods(data: Interactions) -> IntArray:
    quantile = pd.Series(data.time).rank(pct=True).fillna(1).to_numpy()
    return np.ceil(quantile * _N_PERIODS).astype(np.intp) - 1


def _residuals(data: Interactions, biases: Biases) -> FloatArray:
    return biases.standardize(data) - biases.user[data.user] - biases.item[data.item]
