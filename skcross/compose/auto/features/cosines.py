"""How near a candidate is to a user in a low-rank space, whatever its popularity."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.protocols import Columns
from skcross.compose.auto.query import History, Query
from skcross.compose.auto.retrievers.low_rank import Embedding, GraphEmbedding
from skcross.compose.auto.retrievers.side_data import Path
from skcross.compose.auto.target import Shared, Target
from skcross.data.features import take_rows
from skcross.linalg.blocks import times
from skcross.linalg.scaling import damping, unit_rows
from skcross.parallel import kernel


@dataclass(frozen=True)
class _Directions:
    """For each of the target's items: its vector, the mean one of its users, and their scales."""

    embedding: Embedding | GraphEmbedding
    ranks: tuple[int, ...]

    def build(self, target: Target) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        space = target.get(self.embedding)
        items = space.items(target.span)
        is_whole = space.rows is target.rows
        audiences = target.audiences if is_whole else space.rows[:, target.span].sign().T.tocsr()
        means = times(audiences, space.users)
        means /= space.degree[target.span, None] + 1
        return items, _inverse_lengths(items, self.ranks), means, np.linalg.norm(means, axis=1)


@dataclass(eq=False)
class Cosines:
    """The cosine of a user and an item in the first directions of an `embedding`.

    Parameters
    ----------
    embedding : Embedding or GraphEmbedding
        The space.
    n_ranks : int
        How many numbers of directions are compared: all of them, half of them, and so on.
    history : History, optional
        How the user's rows are weighted; by default all count.
    path : Path, optional
        If given, a user's vector is the mean one of the users to whom that path leads.
    """

    embedding: Embedding | GraphEmbedding
    n_ranks: int = 5
    history: History | None = None
    path: Shared[Path] | None = None

    @property
    def side(self) -> str:
        """The side of the embedding, unless side data place the user."""
        return self.embedding.side if self.path is None else "side data"

    def fit(self, target: Target) -> Self:
        """Place the items, and the starts of the path."""
        self.projection_ = target.get(self.embedding).projection
        self.ranks_ = tuple(self.embedding.rank >> n for n in reversed(range(self.n_ranks)))
        self.items_ = target.get(_Directions(self.embedding, self.ranks_))
        self.history_ = target.get(self.history) if self.history else None
        if self.path is not None:
            path = target.get(self.path)
            self.profiles_, self.starts_ = (
                path.profiles,
                unit_rows(self.projection_.of_rows(target.rows)),
            )
            for step in reversed(path.steps[:-1]):
                self.starts_ = times(step.T.tocsr(), self.starts_)
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Compare each user with each of their candidates, and with the candidate's users."""
        if self.path is None:
            users = self.projection_.of_query(query, self.history_)
        else:
            users = times(take_rows(self.profiles_, query.codes), self.starts_)
        *arrays, agreement = self.items_
        *cosines, nearness = _compare(users, *arrays, np.array(self.ranks_), items)
        found = {f"rank {rank}": values for rank, values in zip(self.ranks_, cosines, strict=True)}
        return found | {"with its users": nearness, "among its users": agreement[items]}


def _inverse_lengths(vectors: FloatArray, ranks: tuple[int, ...]) -> FloatArray:
    """Return 1 over each vector's length when cut to each of `ranks`; rounding noise gives 0."""
    squares = np.square(vectors).cumsum(axis=1)[:, np.array(ranks) - 1]
    return np.ascontiguousarray(damping(squares * (squares > 1e-16), 0.5))


@kernel(fastmath=True, error_model="numpy")
def _compare(users, vectors, scales, means, ranks, items):  # type: ignore[no-untyped-def]
    found = np.empty((len(ranks) + 1, *items.shape), np.float32)
    user_scales = np.empty(len(ranks), np.float32)
    for user, listed in enumerate(items):
        own = users[user]
        for n, rank in enumerate(ranks):
            square = _partial_dot(own, own, 0, rank)
            user_scales[n] = 1 / np.sqrt(square) if square > 1e-16 else 0
        for place, item in enumerate(listed):
            vector, total, start = vectors[item], np.float32(0), 0
            for n, rank in enumerate(ranks):
                total += _partial_dot(own, vector, start, rank)
                found[n, user, place], start = total * user_scales[n] * scales[item, n], rank
            found[-1, user, place] = _partial_dot(own, means[item], 0, start) * user_scales[-1]
    return found


@kernel(fastmath=True, forceinline=True, _nrt=False)
def _partial_dot(left, right, start, stop):  # type: ignore[no-untyped-def]
    total = np.float32(0)
    for factor in range(np.uint64(start), np.uint64(stop)):
        total += left[factor] * right[factor]
    return total
