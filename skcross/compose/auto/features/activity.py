"""Plain facts about users, and about the kind of user that each item draws."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.protocols import Columns
from skcross.compose.auto.query import Query
from skcross.compose.auto.target import Shared, Target
from skcross.linalg.scaling import damping


def mean_over_users(target: Target, values: FloatArray) -> FloatArray:
    """Average a value of each user over each item's users, and one typical user."""
    typical = values[target.is_member].mean() if target.is_member.any() else 0
    return ((target.audiences @ values + typical) / (target.popularity + 1)).astype(np.float32)


@dataclass(eq=False)
class Activity:
    """How long a user's history is on one side, and how popular its items are.

    An item is described by the same two numbers for its users.
    """

    side: str

    def fit(self, target: Target) -> Self:
        """Describe the target's items."""
        self.weights_ = target.weights(self.side)
        self.log_degrees_ = self.weights_ * np.log1p(target.degree, dtype=np.float32)
        present = target.rows.sign()
        users = self._describe(present @ self.weights_, present @ self.log_degrees_)
        is_empty = users.pop("is empty")
        self.items_ = {
            f"{name} of its users": mean_over_users(target, v) for name, v in users.items()
        }
        if self.side == "target":
            shares = damping(np.diff(target.own_rows.indptr), 1)
            self.items_["share of its users' rows"] = np.log(0.02 + target.audiences @ shares)
        else:
            self.items_["number of its users"] = np.log1p(target.audiences @ (1 - is_empty))
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Describe the users, and look the items up."""
        own = query.pairs["item"]
        users = self._describe(query.total(self.weights_[own]), query.total(self.log_degrees_[own]))
        return users | {name: values[items] for name, values in self.items_.items()}

    def _describe(self, length: FloatArray, log_degrees: FloatArray) -> Columns:
        return {
            "length": np.log1p(length),
            "is empty": (length == 0).astype(np.float32),
            "popularity": log_degrees / np.maximum(length, 1e-30),
        }


@dataclass(eq=False)
class Friendships:
    """How many friends a user has, how many of them use the target, and how many they have.

    An item is described by the same three numbers for its users.
    """

    ties: Shared
    side = "side data"

    def fit(self, target: Target) -> Self:
        """Describe all users and items."""
        friends = target.get(self.ties).sign()
        n_friends = np.diff(friends.indptr)
        users = {
            "number": np.log1p(n_friends),
            "number in the target": np.log1p(friends @ target.is_member),
            "their friends": friends @ np.log1p(n_friends) / (n_friends + 1),
        }
        self.users_ = {name: np.append(values, 0).astype("f") for name, values in users.items()}
        self.items_ = {
            f"{name} of its users": mean_over_users(target, v) for name, v in users.items()
        }
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Look the users and items up."""
        users = {name: values[query.codes] for name, values in self.users_.items()}
        return users | {name: values[items] for name, values in self.items_.items()}


@dataclass(eq=False)
class Ratings:
    """An item's mean rating less that of the target, as if it had `n_prior` average ones more."""

    n_prior: float = 3.0
    side = "target"

    def fit(self, target: Target) -> Self:
        """Average the ratings."""
        data, n_items = target.data, len(target.popularity)
        assert data.rating is not None
        rated = np.flatnonzero((data.domain == target.domain) & np.isfinite(data.rating))
        items, ratings = data.item[rated] - target.span.start, data.rating[rated]
        totals = np.bincount(items, ratings - ratings.sum() / max(len(rated), 1), n_items)
        self.means_ = (totals / (np.bincount(items, minlength=n_items) + self.n_prior)).astype("f")
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Look the items up."""
        return {"mean": self.means_[items]}


@dataclass(eq=False)
class Hubness:
    """How much an item's attributes resemble all others', as a `ContentFilter` has found.

    An item that resembles everything matches many histories by chance.
    """

    model: Shared[Any]
    side = "attributes"

    def fit(self, target: Target) -> Self:
        """Describe the target's items."""
        self.logarithms_ = np.log(target.get(self.model).hubness_[target.span])
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Look the items up."""
        return {"logarithm": self.logarithms_[items]}
