"""Retrievers that are public estimators of skcross, fitted and asked on codes."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skcross._typing import IntArray
from skcross.base import Recommender, Users
from skcross.compose.auto.query import Query
from skcross.compose.auto.retrievers.popular import MostPopular
from skcross.compose.auto.scores import DenseScores, Factors, FactorScores, Table, TableScores
from skcross.compose.auto.target import Fold, Shared, Target
from skcross.compose.auto.timeline import without_duplicates
from skcross.data import Growth, Interactions
from skcross.data.events import events_of
from skcross.linalg.products import parts


@dataclass(frozen=True, eq=False)
class Fitted:
    """One of our estimators, fitted once on the coded rows of a fold."""

    estimator: Recommender
    is_for_all = True

    def build(self, target: Target) -> Any:
        """Fit a copy."""
        return clone(self.estimator).fit(target.data)


@dataclass(eq=False)
class SameForAll(MostPopular):
    """Score by the list that a `model` gives to unknown users, such as that of `Trending`."""

    model: Shared[Recommender]
    side: str = "target"

    def _counts(self, target: Target) -> np.ndarray:
        return target.get(self.model)._popularity(target.domain)


@dataclass(eq=False)
class LatentFactors:
    """Score as a factor `model` does, solving each user's vector from the rows of the request."""

    model: Shared[Any]
    side = "all"

    def fit(self, target: Target) -> Self:
        """Fit the model, unless another target has, and index the target's items."""
        self.model_, self.domain_ = target.get(self.model), target.domain
        self.factors_ = Factors.of(self.model_.item_factors_[target.span], target.is_new)
        return self

    def score(self, query: Query) -> FactorScores:
        """Fold the users in."""
        return FactorScores(self.model_._user_state(query.data, self.domain_), self.factors_)


@dataclass(frozen=True)
class Transitions:
    """The table of a fitted `NextItem`."""

    model: Shared[Any]

    def build(self, target: Target) -> Table:
        """Cut it to the target's items."""
        return Table.of(target.get(self.model).transitions_[:, target.span])


@dataclass(eq=False)
class NextItems:
    """Score as a `NextItem` does."""

    model: Shared[Any]
    side = "all"

    def fit(self, target: Target) -> Self:
        """Fit the model, unless another target has."""
        self.model_, self.domain_ = target.get(self.model), target.domain
        self.table_ = target.get(Transitions(self.model))
        return self

    def score(self, query: Query) -> TableScores:
        """Look up the users' latest items."""
        return TableScores(parts(self.model_._user_state(query.data, self.domain_)), self.table_)

    def hand_on(self, growth: Growth, fold: Fold) -> None:
        """Give the `fold` of an update the model with the fresh rows added, to spare it a refit."""
        before, fresh = self.model_.data_, without_duplicates(growth.fresh)
        # A fresh event that was merged into an old one is not the model's to add.
        is_appended = len(events_of(fold.data)) == len(events_of(before)) + len(events_of(fresh))
        if is_appended and self.model not in fold.built:
            fold.built[self.model] = model = copy.copy(self.model_)
            model.data_ = fold.data
            model._update_coded(replace(growth, fresh=fresh), before)


@dataclass(frozen=True, eq=False)
class FittedOnTags:
    """A model of the meaning of tags. It sees no row of the target.

    Where users have no tags, their profiles are made of the tags of their items in the sources.
    """

    estimator: Recommender
    is_for_all: bool = False

    def build(self, target: Target) -> Recommender:
        """Fit a copy, unless the estimator is fitted already."""
        if self.estimator.__sklearn_is_fitted__():
            return self.estimator
        return clone(self.estimator).fit(_for_tags(target.data, target.domain))


def _for_tags(data: Interactions, domain: int) -> Interactions:
    """Keep the tags whole, and only the rows that profiles are made of."""
    bare = replace(data, friends=None, taggings={}, events=None)
    return bare.take((data.domain != domain) & (data.user_tags is None))


@dataclass(eq=False)
class MatchTags:
    """Score by a model of the meaning of tags."""

    model: Shared[Recommender]
    side = "side data"

    def fit(self, target: Target) -> Self:
        """Fit the model."""
        self.model_, self.domain_ = target.get(self.model), target.domain
        self.n_items_ = len(target.popularity)
        return self

    def score(self, query: Query) -> DenseScores:
        """Score the users whom the model can place, and give the others 0."""
        if self.model_.data_.user_tags is None:
            users = Users(self.model_, self.domain_, _for_tags(query.data, self.domain_))
            codes: IntArray = np.arange(len(query))
        else:
            users, codes = Users(self.model_, self.domain_), query.codes
        block, served = np.zeros((self.n_items_, len(query)), np.float32), users.known[codes]
        if served.any():
            block[:, served] = users.scorer.block(codes[served]).T
        return DenseScores(block)
