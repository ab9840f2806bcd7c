"""The popularity by which a tag model multiplies its scores."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.linalg.scaling import reciprocal, scaled
from skcross.semantic.tags import Profiles

_LEAST_RELIABILITY = 0.1
_ITEMS_FOR_TWOFOLD_PRIOR = 10
_WIDEST_GUESS = 0.6  # the standard deviation of the log of a popularity that only tags suggest


@dataclass(frozen=True)
class Prior:
    """An item's popularity: its users, plus its tags counted as one user on average.

    Both counts are shrunk to their mean by the share of their variance that chance alone would
    produce, so items that differ by a tag or two are ranked by meaning. A prior is there to choose
    among many related items, which a small catalogue lacks, so there `power` flattens it. It also
    does where there are no users, and very unequal tag counts would decide every list.
    """

    mean_tags: float
    tag_reliability: float
    mean_users: float
    user_reliability: float
    power: float = 1.0

    @classmethod
    def of(cls, items: Profiles, n_users: IntArray) -> Self:
        """Estimate the shrinkage from the items' tags and numbers of users."""
        totals = items.weights.sum(axis=1)
        totals, one_tag = totals[totals > 0], np.median(items.weights.data)
        prior = cls(
            float(totals.mean()),
            _reliability(totals / one_tag),
            float(n_users.mean()),
            _reliability(n_users),
        )
        logs = np.log(prior(items, n_users))
        widest = np.log1p((len(n_users) / _ITEMS_FOR_TWOFOLD_PRIOR) ** 2)
        excess = max(np.ptp(logs) / widest, 0 if n_users.any() else logs.std() / _WIDEST_GUESS)
        return replace(prior, power=float(1 / max(excess, 1)))

    def __call__(self, items: Profiles, n_users: IntArray) -> FloatArray:
        """Return the popularity of items; 1 is average where there are no interactions."""
        by_tags = 1 + self.tag_reliability * (items.weights.sum(axis=1) / self.mean_tags - 1)
        by_users = self.mean_users + self.user_reliability * (n_users - self.mean_users)
        return (by_tags + by_users) ** self.power

    def flatten(self, items: Profiles) -> Profiles:
        """Flatten the items' total weights too, or a popular item's tags would count against it."""
        totals = items.weights.sum(axis=1)
        factors = totals**self.power * reciprocal(totals)
        return replace(items, weights=scaled(items.weights, factors, dtype=np.float64))


def _reliability(counts: FloatArray | IntArray) -> float:
    mean, variance = float(counts.mean()), float(counts.var())
    return max(1 - mean / variance if variance else 0, _LEAST_RELIABILITY)
