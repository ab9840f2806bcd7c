"""Retrievers of popular items: overall, among equally active users, and at a user's time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.scores import Factors, FactorScores, Table, TableScores
from skcross.compose.auto.target import Target
from skcross.compose.auto.timeline import Timeline
from skcross.linalg.products import pruned_product
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import damping


@dataclass(eq=False)
class MostPopular:
    """Score every item by its number of users."""

    side = "target"

    def fit(self, target: Target) -> Self:
        """Index the counts."""
        self.factors_ = Factors.of(self._counts(target)[:, None], target.is_new)
        return self

    def score(self, query: Query) -> FactorScores:
        """Give all users the same scores."""
        return FactorScores(np.ones((len(query), 1), np.float32), self.factors_)

    def _counts(self, target: Target) -> np.ndarray:
        return target.popularity


@dataclass(eq=False)
class PopularAmongPeers:
    """Score by popularity among the users who are about as active in the sources.

    Activity is measured on a scale of `n_levels`, each of which doubles the number of rows.
    """

    n_levels: int = 12
    side = "sources"

    def fit(self, target: Target) -> Self:
        """Count each item's users at each level."""
        self.weights_ = target.weights("sources")
        levels = self._levels(target.rows.sign() @ self.weights_)
        levels *= damping(np.diff(target.own_rows.indptr), 0.5)[:, None]
        self.factors_ = Factors.of(target.audiences @ levels, target.is_new)
        return self

    def score(self, query: Query) -> FactorScores:
        """Score by the two levels nearest to each user's."""
        activity = query.total(self.weights_[query.pairs["item"]])
        return FactorScores(self._levels(activity), self.factors_)

    def _levels(self, activity: FloatArray) -> FloatArray:
        level = np.minimum(np.log2(1 + activity), self.n_levels - 1)
        return np.maximum(1 - np.abs(level[:, None] - np.arange(self.n_levels)), 0).astype("f")


@dataclass(eq=False)
class PopularAtTheTime:
    """Score by popularity around the time of a user's last event.

    The log is cut into `n_periods` of equally many events, and each keeps `n_kept` items. An event
    n periods away counts 1 / (1 + n), up to `reach` periods. The user's next choice comes after
    their last, so an earlier event is also multiplied by `past`.
    """

    n_periods: int = 256
    n_kept: int = 1000
    reach: int = 32
    past: float = 0.3
    side = "target"

    def fit(self, target: Target) -> Self:
        """Count the events of each period, and add those of the periods near it."""
        self.clock_, events = target.get(Timeline()), target.own_events
        dated = np.isfinite(moments := self.clock_.moments(events))
        cells = self._periods(moments[dated]), events.item[dated]
        shape = self.n_periods, len(target.popularity)
        counts = sparse.csr_array((np.ones(dated.sum(), np.float32), cells), shape)
        steps = np.arange(-self.reach, self.reach + 1)
        weights = np.where(steps < 0, self.past, 1) / (1 + np.abs(steps))
        nearby = sparse.diags_array(weights, offsets=steps, shape=shape[:1] * 2, format="csr")
        counts = keep_largest(counts, self.n_kept)
        self.table_ = Table.of(pruned_product(nearby, counts, self.n_kept))
        return self

    def score(self, query: Query) -> TableScores:
        """Look up the period of each user's last event, or else the latest."""
        periods = self._periods(np.nan_to_num(self.clock_.last_moments(query), nan=1.0))
        weights = np.arange(len(query) + 1), periods, np.ones(len(query), np.float32)
        return TableScores(weights, self.table_)

    def _periods(self, moments: FloatArray) -> np.ndarray:
        return np.minimum(moments * self.n_periods, self.n_periods - 1).astype(np.int32)
