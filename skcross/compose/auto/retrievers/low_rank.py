"""The low-rank retriever, which sees the broad regions of the graph that neighbours miss."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.query import Query, WeightedHistory
from skcross.compose.auto.scores import Factors, FactorScores, Table
from skcross.compose.auto.target import Shared, Target
from skcross.data.growth import Growth
from skcross.linalg.blocks import leading_directions, times, times_parts
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import damping, scaled, unit_rows
from skcross.parallel import single_blas_thread


@dataclass(frozen=True)
class Embedding:
    """A space for users and items: the leading singular directions of some rows.

    Parameters
    ----------
    users : {"all", "members", "shared", "everyone"}
        Whose rows: all users', those of the target's users, or those of its users who have a
        source row too. "everyone" takes all rows at full weight, so that targets can share it.
    side : {"all", "target"}
        Whose columns.
    power : float
        The power of each user's and item's degree that is divided out.
    rank : int
        The number of directions.
    n_iterations, n_fold_iterations : int
        How far the directions are refined on all the rows, and on those of a fold.
    nearly_all : float
        If the members hold more than this share of the rows, the space of "all" serves for theirs.
    """

    users: str = "all"
    side: str = "all"
    power: float = 0.5
    rank: int = 64
    n_iterations: int = 5
    n_fold_iterations: int = 2
    nearly_all: float = 0.8

    @property
    def is_for_all(self) -> bool:
        """Whether the target plays no part."""
        return self.users == "everyone"

    def weights(self, target: Target) -> FloatArray:
        """Return how much each item counts."""
        return target.weights("every" if self.is_for_all else self.side)

    def balanced(
        self, rows: sparse.csr_array, weights: FloatArray, item_scale: FloatArray
    ) -> sparse.csr_array:
        """Return the matrix that is decomposed."""
        return scaled(rows, damping(rows @ weights, self.power), item_scale)

    def build(self, target: Target) -> "Space":
        """Decompose the rows."""
        rows, degree = target.rows, target.degree
        weights = self.weights(target)
        if self.users == "members":
            if self.side == "all" and target.members.nnz > self.nearly_all * rows.nnz:
                return target.get(replace(self, users="all"))
            rows = target.members
        elif self.users == "shared":
            rows = target.members[target.members @ target.weights("sources") > 0]
            degree = np.bincount(rows.indices, minlength=len(weights))
            weights = weights * (degree > 0)

        projection = target.reuse(
            self, lambda: self._decompose(rows, weights, degree, target.fold.is_final)
        )
        return Space(projection, degree, rows, unit_rows(projection.of_rows(rows)))

    def _decompose(
        self, rows: sparse.csr_array, weights: FloatArray, degree: np.ndarray, is_final: bool
    ) -> "Projection":
        scale = np.sqrt(weights) * damping(degree, self.power)
        directions = np.zeros((len(degree), self.rank), dtype=np.float32)
        # Items of other domains are left out, not only weighted by 0, as each costs a dense row.
        used = np.flatnonzero(weights)
        balanced = self.balanced(rows, weights, scale)[:, used]
        if balanced.data.any():
            n_iterations = self.n_iterations if is_final else self.n_fold_iterations
            with single_blas_thread():  # so that threads do not change the result
                found = leading_directions(balanced, self.rank, n_iterations)
            directions[used, : found.shape[1]] = found
        return Projection(scale, directions)


@dataclass(frozen=True)
class GraphEmbedding:
    """A space of unit vectors from the graph of each item's `n_kept` nearest in a `table`.

    Pruning leaves a graph of tight neighbourhoods, whose leading eigenvectors tell apart groups of
    rare items that an `Embedding` lumps together. An item of another domain gets the mean vector
    of its neighbours.
    """

    table: Shared[Table]
    rank: int = 128
    n_kept: int = 100
    n_iterations: int = 2
    side = "all"

    def build(self, target: Target) -> "Space":
        """Decompose the graph."""
        projection = target.reuse(self, lambda: self._decompose(target))
        return Space(
            projection, target.degree, target.rows, unit_rows(projection.of_rows(target.rows))
        )

    def _decompose(self, target: Target) -> "Projection":
        table = keep_largest(target.get(self.table).matrix, self.n_kept)
        graph = scaled(table[target.span], np.sqrt(target.popularity + 50))
        graph = graph + graph.T
        scale = damping(graph.sum(axis=1), 0.5)
        vectors = np.zeros((len(scale), self.rank), np.float32)
        if graph.nnz:
            with single_blas_thread():
                found = leading_directions(
                    scaled(graph, scale, scale), self.rank, self.n_iterations
                )
            vectors[:, : found.shape[1]] = unit_rows(found) * (scale > 0)[:, None]
        directions = unit_rows(times(table, vectors))
        directions[target.span] = vectors
        return Projection(target.weights("all"), directions)


@dataclass(frozen=True, eq=False)
class Projection:
    """What turns a history into a vector: each item's scale and its row of the directions."""

    scale: FloatArray
    directions: FloatArray

    def moved(self, growth: Growth, items: IntArray, n_items: int) -> Self:
        """Return it under the codes of an update. New items get no vector."""
        return type(self)(growth.item_rows(self.scale), growth.item_rows(self.directions))

    def of_rows(self, rows: sparse.csr_array) -> FloatArray:
        """Return a vector for each row of a matrix."""
        return times(scaled(rows, columns=self.scale), self.directions)

    def of_query(self, query: Query, history: WeightedHistory | None) -> FloatArray:
        """Return a vector for each user, from a weighted history or else from all their rows."""

        def project() -> FloatArray:
            starts, items, values = query.parts if history is None else history.of(query)
            return times_parts(starts, items, values * self.scale[items], self.directions)

        return query.get((self, history), project)


@dataclass(frozen=True, eq=False)
class Space:
    """A built `Embedding`: its projection, and the rows that it came from with their vectors."""

    projection: Projection
    degree: np.ndarray
    rows: sparse.csr_array
    users: FloatArray

    def items(self, span: slice) -> FloatArray:
        """Return the vectors of one domain's items."""
        return self.projection.directions[span] * (self.degree[span, None] > 0)


@dataclass(eq=False)
class LowPass:
    """Score items by the low-pass filter of `GraphFilter`, on the first `rank` directions."""

    embedding: Embedding
    rank: int

    @property
    def side(self) -> str:
        """The side of the embedding."""
        return self.embedding.side

    def fit(self, target: Target) -> Self:
        """Index the target's items."""
        space = target.get(self.embedding)
        scale = space.degree[target.span, None] ** self.embedding.power
        self.factors_ = Factors.of(space.items(target.span)[:, : self.rank] * scale, target.is_new)
        self.projection_ = space.projection
        return self

    def score(self, query: Query) -> FactorScores:
        """Score by the users' vectors."""
        vectors = self.projection_.of_query(query, None)
        return FactorScores(np.ascontiguousarray(vectors[:, : self.rank]), self.factors_)
