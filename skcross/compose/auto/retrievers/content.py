"""Retrievers on what a `ContentFilter` has learned about the attributes of items and users."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.base import Users
from skcross.compose.auto.query import History, Query
from skcross.compose.auto.retrievers.item_tables import max_terms
from skcross.compose.auto.scores import DenseScores, Factors, FactorScores, Scores, Table
from skcross.compose.auto.target import Shared, Target
from skcross.linalg.blocks import times_parts
from skcross.linalg.products import Parts, add_up_row, pruned_product
from skcross.linalg.scaling import scaled
from skcross.parallel import kernel


@dataclass(frozen=True)
class SimilarAttributes:
    """A power of the cosine of two items' weighted attributes.

    Each item keeps its `n_kept` nearest among the items with rows, and as many among the new ones.
    """

    model: Shared[Any]
    n_kept: int = 50
    exponent: float = 2.0
    terms_per_row: int = 500

    def build(self, target: Target) -> Table:
        """Multiply the attributes."""
        features, most = target.get(self.model).features_, max_terms(target, self.terms_per_row)
        table = sparse.csr_array((features.shape[0], len(target.is_new)), dtype=np.float32)
        for is_wanted in ~target.is_new, target.is_new:
            right = scaled(features[target.span], is_wanted).T.tocsr()
            right.eliminate_zeros()
            table += pruned_product(features, right, self.n_kept, max_terms=most)
        return Table.of(table.power(self.exponent))


@dataclass(eq=False)
class _OnContent:
    model: Shared[Any]
    history: History
    side = "attributes"

    def fit(self, target: Target) -> Self:
        self.model_, self.history_ = target.get(self.model), target.get(self.history)
        self.domain_, self.offset_ = target.domain, target.span.start
        return self


@dataclass(eq=False)
class ContentFactors(_OnContent):
    """Score by the model's factors, in which attributes that go to the same users lie together."""

    def fit(self, target: Target) -> Self:
        """Index the target's items, each scaled by its real or its expected popularity."""
        model = super().fit(target).model_
        scale = model.popularity_[target.span, None] ** model.popularity_weight
        self.factors_ = Factors.of(model.item_factors_[target.span] * scale, target.is_new)
        return self

    def score(self, query: Query) -> FactorScores:
        """Add up the factors of a user's items, and those that their own attributes predict."""
        users = times_parts(*self.history_.of(query), self.model_.item_factors_)
        if self.model_.user_coefficients_ is not None:
            users += self.model_._user_state(query.data, self.domain_).own
        return FactorScores(users, self.factors_)


@dataclass(eq=False)
class WholeContentFilter(_OnContent):
    """Score every item as the model does."""

    def score(self, query: Query) -> DenseScores:
        """Ask the model."""
        scorer = Users(self.model_, self.domain_, query.data).scorer
        return DenseScores(np.ascontiguousarray(scorer.block(np.arange(len(query))).T, np.float32))


@dataclass(eq=False)
class SharedAttributes(_OnContent):
    """The product of an item's attributes with the sum of a history's. It proposes no items."""

    def fit(self, target: Target) -> Self:
        """Keep the attributes in the form that the kernel takes."""
        self.features_ = Table.of(super().fit(target).model_.features_)
        return self

    def score(self, query: Query) -> "ProfileScores":
        """Score only where asked."""
        return ProfileScores(self.history_.of(query), self.features_, self.offset_)


@dataclass(frozen=True, eq=False)
class ProfileScores(Scores):
    """The scores of `SharedAttributes`."""

    weights: Parts
    features: Table
    offset: int

    def at(self, items: IntArray) -> FloatArray:
        """Return the scores of each user's row of `items`, with 0 for -1."""
        return _match(self.weights, self.features.parts, self.features.n_items, self.offset, items)


@kernel()
def _match(weights: Parts, features: Parts, width: int, offset: int, items: IntArray) -> FloatArray:
    found = np.zeros(items.shape, np.float32)
    profile, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for user, listed in enumerate(items):
        n_touched = add_up_row(weights, user, features, profile, touched)
        for place, item in enumerate(listed):
            if item >= 0:
                for entry in range(features[0][offset + item], features[0][offset + item + 1]):
                    found[user, place] += profile[features[1][entry]] * features[2][entry]
        profile[touched[:n_touched]] = 0
    return found
