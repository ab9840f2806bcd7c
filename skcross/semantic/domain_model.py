"""What a tag model has learned about one domain."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray
from skcross.data.caching import CachesProperties
from skcross.semantic.prior import Prior
from skcross.semantic.tag_graph import TagGraph
from skcross.semantic.tags import Profiles

#: What each user tag (row) gives to each item tag (column).
Affinity: TypeAlias = FloatArray | sparse.csr_array | TagGraph


@dataclass(frozen=True, eq=False)
class DomainModel(CachesProperties):
    """Scores the items of one domain for rows of user tags."""

    items: Profiles
    item_scale: FloatArray  #: What each item's sum over its tags is multiplied by, prior included.
    typical_item: FloatArray  #: The mean tags of the fitted items, weighted by popularity.
    typical_share: FloatArray  #: Each item's share of the typical item's score, prior included.
    prior: Prior
    affinity: Affinity
    power: float  #: Of the prior.
    smoothing: float  #: A tagged item's share of the typical item, as its tags tell only a part.
    later_affinity: sparse.csr_array | None = None  #: For pairs with a tag that came after the fit.
    unit: float = 1.0  #: What all scores are divided by.
    n_related: int = 10  #: The related tags that a later tag gets, and that `similar_items` counts.
    n_sampled: int = 64  #: The user tags from which `typical_peak` is found.

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of user tags and of item tags that have an affinity."""
        return (self.affinity if self.later_affinity is None else self.later_affinity).shape

    @cached_property
    def item_factors(self) -> sparse.csr_array:
        """The items' scaled tags, and a last column for their share of the typical item."""
        own = sparse.diags_array(self.item_scale) @ self.items.weights
        weights = sparse.hstack([own, sparse.csr_array(self.typical_share[:, None])], format="csr")
        return (weights / self.unit).astype(getattr(self.affinity, "dtype", np.float64))

    @cached_property
    def typical_peak(self) -> float:
        """The affinity of a user tag to its best item tag, as the median of a sample."""
        each_tag = sparse.eye_array(self.shape[0], format="csr")[: self.affinity.shape[0]]
        peaks = self._spread(each_tag[:: 1 + each_tag.shape[0] // self.n_sampled]).max(axis=1)
        return float(np.median(peaks[peaks > 0])) if peaks.any() else 1.0

    def user_factors(self, tags: sparse.csr_array) -> FloatArray:
        """Return the rows whose products with `item_factors` are the scores of rows of tags."""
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

    def linked_tags(self) -> BoolArray:
        """Tell which user tags give something to some item tag."""
        if isinstance(self.affinity, TagGraph):
            leads = self.affinity.connected()
        else:
            leads = self.affinity.sum(axis=1) > 0
        if self.later_affinity is None:
            return leads
        later = self.later_affinity.sum(axis=1) > 0
        return later | np.pad(leads, (0, len(later) - len(leads)))
