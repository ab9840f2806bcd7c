"""Exact retrievers for small data, which compare a user with every user of the target.

Each request passes over the training rows. In return nothing is pruned, and a user is never their
own neighbour.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.scores import DenseScores
from skcross.compose.auto.target import Target
from skcross.linalg.blocks import as_block, times
from skcross.linalg.scaling import damping, scaled
from skcross.linalg.solvers import conjugate_gradients


@dataclass(frozen=True)
class UserSimilarity:
    """How users are compared: by their overlap on one side, damped by a power of the degrees."""

    side: str
    sources: float = 1.0
    power: float = 0.25

    def build(self, target: Target) -> "UserGraph":
        """Scale the rows of the target's users."""
        return UserGraph(target, target.weights(self.side, self.sources), self.power)


class UserGraph:
    """The target's users, the members, by the items that have a positive weight."""

    def __init__(self, target: Target, weights: FloatArray, power: float) -> None:
        self.columns = np.flatnonzero(weights * target.members.sum(axis=0))
        rows, choices = target.members[:, self.columns], target.members[:, target.span]
        self.length, self.n_choices = rows @ weights[self.columns], choices.sum(axis=1)
        self.item_scale = np.sqrt(weights[self.columns])
        self.item_scale *= damping(target.degree[self.columns], power)
        self.user_scale = damping(self.length, power)
        self.rows = scaled(rows, self.user_scale, self.item_scale)
        self.rows_by_item = self.rows.T.tocsr()
        # A member who has nothing on this side gets no weight.
        self.choices = scaled(choices, self.length > 0).T.tocsr()
        self.choices.eliminate_zeros()
        self.member_of = np.append(
            np.where(target.is_member, target.is_member.cumsum() - 1, -1), -1
        )

    def history(self, query: Query) -> sparse.csr_array:
        """Return the users' rows, scaled like the members'."""
        return query.get(
            (self, "history"), lambda: scaled(query.rows[:, self.columns], columns=self.item_scale)
        )

    def overlap(self, query: Query) -> FloatArray:
        """Return members by the users of `query`."""
        return query.get(self, lambda: self.overlap_with(query, as_block(self.history(query))))

    def overlap_with(self, query: Query, block: FloatArray) -> FloatArray:
        """Return the members' overlap with a block of items by users, leaving each user out."""
        member, overlap = self.member_of[query.codes], times(self.rows, block)
        overlap[member[member >= 0], np.flatnonzero(member >= 0)] = 0
        return overlap


@dataclass(eq=False)
class OnUsers:
    """Base class of the components that compare a user with the target's users."""

    similarity: UserSimilarity

    @property
    def side(self) -> str:
        """The side on which users are compared."""
        return self.similarity.side

    def fit(self, target: Target) -> Self:
        """Scale the rows, unless another component has."""
        self.graph_ = target.get(self.similarity)
        return self


@dataclass(eq=False)
class UserNeighbours(OnUsers):
    """Add up the members' items, each member weighted by a power of their cosine with the user.

    With `activity_damping`, members with many rows count less, as in a random walk.
    """

    exponent: int = 1
    activity_damping: float = 0.0

    def score(self, query: Query) -> DenseScores:
        """Score every item."""
        graph = self.graph_
        weights = cosine = graph.overlap(query) * graph.user_scale[:, None]
        for _ in range(self.exponent - 1):
            weights = weights * cosine
        if self.activity_damping:
            weights = (
                weights * damping(graph.length * graph.n_choices, self.activity_damping)[:, None]
            )
        return DenseScores(times(graph.choices, weights))


@dataclass(eq=False)
class UserRidge(OnUsers):
    """A ridge regression from a user's rows to the target's items, solved in the dual.

    Stopping conjugate gradients after `n_steps` acts as a stronger penalty. `penalty` is in units
    of a member's mean squared length.
    """

    n_steps: int = 2
    penalty: float = 4.0
    activity_damping: float = 0.25

    def score(self, query: Query) -> DenseScores:
        """Score every item."""
        graph = self.graph_
        steps = conjugate_gradients(
            lambda weights: graph.overlap_with(query, times(graph.rows_by_item, weights)),
            self.penalty_,
            graph.overlap(query),
        )
        weights, _ = next(islice(steps, self.n_steps - 1, None))
        return DenseScores(times(graph.choices, weights * self.scale_[:, None]))

    def fit(self, target: Target) -> Self:
        """Scale the penalty."""
        graph = super().fit(target).graph_
        n_members = max(np.count_nonzero(graph.length), 1)
        self.penalty_ = self.penalty * np.square(graph.rows.data).sum() / n_members
        self.scale_ = damping(graph.n_choices, self.activity_damping)
        return self


@dataclass(eq=False)
class LongWalk:
    """Walk twice from items to users and back, which reaches items that no neighbour has."""

    sources: float = 0.4
    side = "all"

    def fit(self, target: Target) -> Self:
        """Scale the steps."""
        weights, self.span_ = target.weights("all", self.sources), target.span
        graph = scaled(target.rows, columns=weights)
        self.to_items_ = scaled(graph, damping(graph.sum(axis=1), 1)).T.tocsr()
        self.to_target_ = self.to_items_[target.span]
        self.to_users_ = scaled(target.rows, columns=damping(target.degree, 1))
        self.start_ = weights * np.sqrt(target.degree)
        return self

    def score(self, query: Query) -> DenseScores:
        """Score every item."""
        known = np.flatnonzero(query.codes >= 0)
        items = as_block(scaled(query.rows, columns=self.start_))
        for homeward in self.to_items_, self.to_target_:
            users = times(self.to_users_, items)
            users[query.codes[known], known] = 0
            items = times(homeward, users)
        return DenseScores(items)
