"""What a ranking model answers for users whom it cannot score: the items that are popular now."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data import Interactions
from skcross.data.tables import read_times
from skcross.exceptions import warn
from skcross.linalg.fading import SEARCH_EVENTS, fade, find_half_life
from skcross.ranking import Eligible, FactorScorer, ItemIndex, Lists, Scorer

_FEWEST_ROWS = 200


def with_readable_times(table: pd.DataFrame) -> pd.DataFrame:
    """Read the times for a model that only its fallback needs them for, or else drop them."""
    try:
        return table.assign(time=read_times(table))
    except ValueError as error:
        warn(f"{error} Until then, unknown users get the most popular items of all time.")
        return table.drop(columns="time")


class Trend(NamedTuple):
    """Each item's number of users, of whom each counts half as much for every half-life of age."""

    counts: FloatArray
    half_life: float
    now: float

    @classmethod
    def find(cls, data: Interactions) -> Self | None:
        """Choose the half-life that best predicts the latest rows, unless none clearly helps."""
        assert data.time is not None
        rows = np.flatnonzero(np.isfinite(data.time))
        if len(rows) < _FEWEST_ROWS:
            return None
        rows = rows[:: 1 + len(rows) // SEARCH_EVENTS]
        item, time = data.item[rows], data.time[rows]
        # A quantile, as a few placeholder dates such as 9999 are common.
        now = float(np.quantile(time, 0.999, method="lower"))
        domain, ages = data.catalogue.item_domain[item], np.maximum(now - time, 0)
        half_life = find_half_life(
            domain, item, np.ones(len(rows)), ages, n_periods=1, cautious=True
        )
        if half_life == np.inf:
            return None
        return cls(np.zeros(data.n_items), half_life, now).with_rows(data)

    def with_rows(self, rows: Interactions) -> Self:
        """Add rows, and move on to their time. A row with no time counts as current."""
        time = np.full(len(rows), np.nan) if rows.time is None else rows.time
        known = time[np.isfinite(time)]
        now = max(self.now, np.quantile(known, 0.999, method="lower") if len(known) else -np.inf)
        fresh = np.exp2(np.fmin(time - now, 0) / self.half_life)
        counts = self.counts * fade(float(now - self.now), self.half_life)
        counts += np.bincount(rows.item, fresh, len(counts))
        return self._replace(counts=counts, now=float(now))


class PopularityScorer(Scorer):
    """Ranks items by popularity, and reports it on a model's own scale.

    Parameters
    ----------
    popularity : ndarray of shape (n_items,)
        The popularity of a domain's items.
    usual_scores : ndarray, optional
        The scores of the model's average user. Popularity is stretched over their range, so that an
        unknown user does not outrank the known ones in an audience.
    """

    def __init__(self, popularity: np.ndarray, usual_scores: FloatArray | None) -> None:
        super().__init__(len(popularity), None)
        self._index = ItemIndex(popularity[:, None])
        self._slope, self._intercept = 1.0, 0.0
        if usual_scores is not None and len(popularity):
            # The slope stays positive, or the order would be lost.
            self._slope = float(np.ptp(usual_scores) or 1e-6) / float(np.ptp(popularity) or 1)
            self._intercept = float(usual_scores.min()) - self._slope * float(popularity.min())

    def block(self, users: IntArray) -> FloatArray:
        """Return the scores of a few users for every item."""
        return np.tile(self.pairs(users, np.arange(self.n_items)), (len(users), 1))

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""
        popularity = self._index.factors(items)[:, 0]
        return self._slope * popularity.astype(np.float64) + self._intercept

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        ones = np.ones((1, 1), dtype=np.float32)
        FactorScorer(ones, self._index)._select(np.zeros_like(users), eligible, lists)
        lists.scores[:] = self._slope * lists.scores + self._intercept
