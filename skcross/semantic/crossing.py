"""What a tag model has learned about one domain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.caching import CachesProperties
from skcross.semantic.tag_graph import TagGraph
from skcross.semantic.tags import Profiles

#: What each user tag (row) gives to each item tag (column).
Affinity: TypeAlias = FloatArray | sparse.csr_array | TagGraph

_LEAST_TRUST = 0.1
_ITEMS_FOR_TWOFOLD_PRIOR = 10
_WIDEST_GUESS = 0.6  # the standard deviation of the log of a popularity that only tags suggest
_SAMPLED_TAGS = 64


@dataclass(frozen=True)
class Prior:
    """An item's popularity: its users, plus its tags counted as one user on average.

    Both counts are shrunk to their mean by the share of their variance that chance alone would
    produce, so items that differ by a tag or two are ranked by meaning. A prior is there to choose
    among many related items, which a small catalogue lacks, so there `power` flattens it. It also
    does where there are no users, and very unequal tag counts would decide every list.
    """

    mean_tags: float
    tag_trust: float
    mean_users: float
    user_trust: float
    power: float = 1.0

    @classmethod
    def of(cls, items: Profiles, n_users: IntArray) -> Self:
        """Estimate the shrinkage from the items' tags and numbers of users."""
        totals = items.weights.sum(axis=1)
        totals, one_tag = totals[totals > 0], np.median(items.weights.data)
        prior = cls(
            float(totals.mean()), _trust(totals / one_tag), float(n_users.mean()), _trust(n_users)
        )
        logs = np.log(prior(items, n_users))
        widest = np.log1p((len(n_users) / _ITEMS_FOR_TWOFOLD_PRIOR) ** 2)
        excess = max(np.ptp(logs) / widest, 0 if n_users.any() else logs.std() / _WIDEST_GUESS)
        return replace(prior, power=float(1 / max(excess, 1)))

    def __call__(self, items: Profiles, n_users: IntArray) -> FloatArray:
        """Return the popularity of items; 1 is average where there are no interactions."""
        by_tags = 1 + self.tag_trust * (items.weights.sum(axis=1) / self.mean_tags - 1)
        by_users = self.mean_users + self.user_trust * (n_users - self.mean_users)
        return (by_tags + by_users) ** self.power

    def flatten(self, items: Profiles) -> Profiles:
        """Flatten the items' total weights too, or a popular item's tags would count against it."""
        totals = items.weights.sum(axis=1)
        factors = sparse.diags_array(totals**self.power / np.where(totals, totals, 1))
        return replace(items, weights=factors @ items.weights)


def _trust(counts: FloatArray | IntArray) -> float:
    mean, variance = float(counts.mean()), float(counts.var())
    return max(1 - mean / variance if variance else 0, _LEAST_TRUST)


@dataclass(frozen=True, eq=False)
class Crossing(CachesProperties):
    """The way from the tags of users to the items of one domain.

    Attributes
    ----------
    items : Profiles
        The items' tags.
    item_scale : ndarray
        What each item's sum over its tags is multiplied by, the prior included.
    typical_item : ndarray
        The mean tags of the fitted items, weighted by popularity.
    typical_share : ndarray
        How much of the typical item's score each item gets besides its own, the prior included.
    prior : Prior
        The rule of popularity.
    affinity : ndarray, sparse array or TagGraph
        What each fitted user tag gives to each fitted item tag.
    later_affinity : sparse array or None
        The same for pairs with a tag that came after the fit; it spans all tags.
    unit : float
        What all scores are divided by.
    chosen_power : float
        The power of the prior, where the parameter `popularity` leaves it open.
    """

    items: Profiles
    item_scale: FloatArray
    typical_item: FloatArray
    typical_share: FloatArray
    prior: Prior
    affinity: Affinity
    later_affinity: sparse.csr_array | None = None
    unit: float = 1.0
    chosen_power: float = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of user tags and of item tags that have an affinity."""
        return (self.affinity if self.later_affinity is None else self.later_affinity).shape

    @cached_property
    def item_features(self) -> sparse.csr_array:
        """The items' scaled tags, and a last column for their share of the typical item."""
        own = sparse.diags_array(self.item_scale) @ self.items.weights
        weights = sparse.hstack([own, sparse.csr_array(self.typical_share[:, None])], format="csr")
        return (weights / self.unit).astype(getattr(self.affinity, "dtype", np.float64))

    @cached_property
    def typical_peak(self) -> float:
        """The affinity of a user tag to its best item tag, as the median of a sample."""
        each_tag = sparse.eye_array(self.shape[0], format="csr")[: self.affinity.shape[0]]
        peaks = self._spread(each_tag[:: 1 + each_tag.shape[0] // _SAMPLED_TAGS]).max(axis=1)
        return float(np.median(peaks[peaks > 0])) if peaks.any() else 1.0

    def user_features(self, tags: sparse.csr_array) -> FloatArray:
        """Return the rows whose products with `item_features` are the scores of rows of tags."""
        given = self._spread(tags)
        # Unlike BLAS, this sum rounds the same way in any batch.
        typical = (given[:, : len(self.typical_item)] * self.typical_item).sum(axis=1)
        return np.c_[given, typical.astype(given.dtype)]

    def _spread(self, tags: sparse.csr_array) -> FloatArray:
        """Return what each row of user tags gives to each item tag."""
        n_user_tags, n_item_tags = self.affinity.shape
        fitted = tags if tags.shape[1] == n_user_tags else tags[:, :n_user_tags]
        if isinstance(self.affinity, TagGraph):
            given = np.ascontiguousarray(self.affinity.spread(fitted))
        else:
            given = fitted.astype(self.affinity.dtype) @ self.affinity
            given = given.toarray() if sparse.issparse(given) else given
        if self.later_affinity is None:
            return given
        total = (tags @ self.later_affinity).toarray()
        total[:, :n_item_tags] += given
        return total.astype(given.dtype)

    def leads_somewhere(self) -> BoolArray:
        """Tell which user tags give something to some item tag."""
        if isinstance(self.affinity, TagGraph):
            leads = self.affinity.connected()
        else:
            leads = self.affinity.sum(axis=1) > 0
        if self.later_affinity is None:
            return leads
        later = self.later_affinity.sum(axis=1) > 0
        return later | np.pad(leads, (0, len(later) - len(leads)))
