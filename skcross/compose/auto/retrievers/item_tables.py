"""Retrievers that look a history up in a pruned table of items by the target's items."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skcross.compose.auto.query import History, Query
from skcross.compose.auto.scores import Table, TableScores
from skcross.compose.auto.target import Shared, Target
from skcross.data.events import events_of
from skcross.linalg.products import pruned_product
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import damping, scaled

_FEWEST_ROWS = 1_000_000


def max_terms(target: Target, terms_per_row: int | None) -> float:
    """Return the work allowed for one table, which keeps a fit linear in the target's size."""
    size = max(target.own_rows.nnz, len(target.popularity), _FEWEST_ROWS)
    return np.inf if terms_per_row is None else terms_per_row * size


@dataclass(eq=False)
class ItemNeighbours:
    """Add up the rows of a `table` for the items of a `history`."""

    table: Shared[Table]
    history: History
    table_side: str | None = None

    @property
    def side(self) -> str:
        """The side of the history, unless the table is made of something else."""
        return self.table_side or self.history.side

    def fit(self, target: Target) -> Self:
        """Build the table, unless another component has."""
        self.table_, self.history_ = target.get(self.table), target.get(self.history)
        return self

    def score(self, query: Query) -> TableScores:
        """Score the items that the table reaches."""
        return TableScores(self.history_.of(query), self.table_)


@dataclass(frozen=True)
class CoOccurrence:
    """A power of the cosine of two items' audiences, for each item's `n_kept` nearest.

    Parameters
    ----------
    side : {"target", "sources", "all"}
        The items that get a row.
    n_kept : int
        The length of a row.
    exponent : float
        What the cosines are raised to.
    user_damping : float
        The power of a user's number of rows by which their pairs are divided.
    popularity_damping : float
        The power of the second item's popularity that is divided out; 0.5 gives the cosine.
    longest_history : int, optional
        Users with more rows in the target, or twice as many on `side`, are left out.
    terms_per_row : int or None
        Where there would be more pairs than this for each row, long histories are sampled.
    """

    side: str = "all"
    n_kept: int = 100
    exponent: float = 1.0
    user_damping: float = 0.0
    popularity_damping: float = 0.5
    longest_history: int | None = None
    terms_per_row: int | None = 300

    def build(self, target: Target) -> Table:
        """Count the pairs."""
        return target.reuse(self, lambda: self._count(target))

    def _count(self, target: Target) -> Table:
        rows = scaled(target.members, columns=target.weights(self.side) > 0)
        rows.eliminate_zeros()
        choices = target.members[:, target.span]
        if self.longest_history:
            is_brief = np.diff(choices.indptr) <= self.longest_history
            is_brief &= np.diff(rows.indptr) <= 2 * self.longest_history
            rows, choices = rows[is_brief], choices[is_brief]
        by_user = damping(np.diff(rows.indptr) * np.diff(choices.indptr), self.user_damping / 2)
        left = scaled(rows, by_user, damping(rows.sum(axis=0) + 1, 0.5)).T.tocsr()
        right = scaled(choices, columns=damping(choices.sum(axis=0) + 1, self.popularity_damping))
        table = pruned_product(
            left, right, self.n_kept, max_terms=max_terms(target, self.terms_per_row)
        )
        return Table.of(table.power(self.exponent))


@dataclass(frozen=True)
class TwoHops:
    """The nearest items of an item's `n_followed` nearest, which reach further on sparse data."""

    table: Shared[Table]
    n_followed: int = 20
    n_kept: int = 100

    def build(self, target: Target) -> Table:
        """Multiply the table by its rows for the target."""
        return target.reuse(self, lambda: self._multiply(target))

    def _multiply(self, target: Target) -> Table:
        first = keep_largest(target.get(self.table).matrix, self.n_followed)
        return Table.of(pruned_product(first, first[target.span], self.n_kept))


@dataclass(frozen=True)
class Successors:
    """How often an item came within `window` events after another, in that order only.

    A pair counts 1 over the number of steps between the two. The counts of an item are divided by
    a power of its number of events, plus `prior`. `backwards` counts what came before instead.
    """

    window: int = 4
    n_kept: int = 50
    power: float = 0.7
    prior: float = 5.0
    backwards: bool = False

    def build(self, target: Target) -> Table:
        """Multiply items by events with events by the target's items that follow them."""
        events, span = events_of(target.data), target.span
        places, shape = np.arange(len(events) + 1), (len(events), len(target.degree))
        item_of = sparse.csr_array((np.ones(len(events), np.float32), events.item, places), shape)
        steps = range(1, min(self.window, len(events) - 1) + 1)
        nearness = [(events.user[n:] == events.user[:-n]) / np.float32(n) for n in steps]
        later = sparse.diags_array(
            [np.zeros(len(events), np.float32), *nearness], offsets=[0, *steps], format="csr"
        )
        later = later.T.tocsr() if self.backwards else later
        scale = damping(np.bincount(events.item, minlength=shape[1]) + self.prior, self.power)
        left = scaled(item_of.T.tocsr(), scale)
        return Table.of(pruned_product(left, later @ item_of[:, span], self.n_kept))


@dataclass(frozen=True)
class SameItem:
    """From each of the target's items to itself, so that a history scores its own items."""

    def build(self, target: Target) -> Table:
        """Return the target's columns of the identity."""
        shape = len(target.degree), len(target.popularity)
        return Table.of(sparse.eye_array(*shape, k=-target.span.start, format="csr"))
