"""The forms in which a retriever answers. Items are numbered from 0 in the target domain.

Tables and factors are read only where they are asked, so their cost follows a user's history and
candidates. Every sum runs in a fixed order, so a user's scores do not depend on the batch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.growth import Growth
from skcross.linalg.products import Parts, add_up_row, offer, parts
from skcross.parallel import kernel


class Wanted(NamedTuple):
    """Which items a retriever may propose: the new ones or the others, less those `seen`."""

    is_new: BoolArray
    new: bool
    seen: Parts  # users by the items of all domains
    offset: int  # the catalogue code of the target's first item


class Scores(ABC):
    """A retriever's answer for some users. One that is only a feature needs just `at`."""

    @abstractmethod
    def at(self, items: IntArray) -> FloatArray:
        """Return the scores of each user's row of distinct `items`, with 0 for -1."""

    def everywhere(self) -> FloatArray:
        """Return users by all items."""
        raise NotImplementedError

    def best(self, n: int, wanted: Wanted) -> IntArray:
        """Return each user's `n` best items of positive score, in any order, filled up with -1."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class DenseScores(Scores):
    """A score for every item, as a block of items by users. It makes the whole domain the pool."""

    block: FloatArray

    def everywhere(self) -> FloatArray:
        """Return users by all items."""
        return self.block.T

    def at(self, items: IntArray) -> FloatArray:
        """Return the scores of each user's row of `items`, with 0 for -1."""
        n_users = len(items)
        return self.block.take(items * n_users + np.arange(n_users)[:, None]) * (items >= 0)


@dataclass(frozen=True, eq=False)
class Table:
    """Sparse weights from anything, such as a history's items, to the target's items."""

    parts: Parts
    n_items: int

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        """Keep a matrix whose columns are the target's items."""
        return cls(parts(matrix), matrix.shape[1])

    @property
    def matrix(self) -> sparse.csr_array:
        """The weights, for further products."""
        starts, columns, values = self.parts
        return sparse.csr_array((values, columns, starts), (len(starts) - 1, self.n_items))

    def moved(self, growth: Growth, items: IntArray, n_items: int) -> Self:
        """Return a table of items after an update, in which `items` are the columns' new codes."""
        starts, columns, values = parts(growth.item_rows(self.matrix))
        return type(self)((starts, items[columns].astype(np.int32), values), n_items)


@dataclass(frozen=True, eq=False)
class TableScores(Scores):
    """The product of a sparse row for each user with a table."""

    weights: Parts
    table: Table

    def everywhere(self) -> FloatArray:
        """Return users by all items."""
        return _table_everywhere(self.weights, self.table.parts, self.table.n_items).T

    def at(self, items: IntArray) -> FloatArray:
        """Return the scores of each user's row of `items`, with 0 for -1."""
        return _table_at(self.weights, self.table.parts, self.table.n_items, items, False)[0]

    def terms_at(self, items: IntArray) -> FloatArray:
        """Return, for `items`, the sum, the largest and the number of the terms of each score."""
        return _table_at(self.weights, self.table.parts, self.table.n_items, items, True)

    def best(self, n: int, wanted: Wanted) -> IntArray:
        """Return each user's `n` best items of positive score, in any order, filled up with -1."""
        return _table_best(self.weights, self.table.parts, n, wanted)


@dataclass(frozen=True, eq=False)
class Factors:
    """A vector for each of the target's items.

    Attributes
    ----------
    vectors : ndarray of shape (n_items, n_factors)
        The vectors.
    heads : tuple
        For the items with rows and for the new ones: the codes, vectors and lengths of those whose
        vectors are longest, in that order. Only these are proposed.
    """

    vectors: FloatArray
    heads: tuple[tuple[IntArray, FloatArray, FloatArray], ...]

    @classmethod
    def of(cls, vectors: np.ndarray, is_new: BoolArray, n_searched: int = 2048) -> Self:
        """Index `vectors`."""
        vectors = np.ascontiguousarray(vectors, np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        order = np.argsort(-lengths, kind="stable").astype(np.int32)
        heads = [order[is_new[order] == new][:n_searched] for new in (False, True)]
        return cls(vectors, tuple((head, vectors[head], lengths[head]) for head in heads))


@dataclass(frozen=True, eq=False)
class FactorScores(Scores):
    """The product of a vector for each user with the items' factors."""

    users: FloatArray
    factors: Factors

    def everywhere(self) -> FloatArray:
        """Return users by all items."""
        return _factors_everywhere(self.users, self.factors.vectors).T

    def at(self, items: IntArray) -> FloatArray:
        """Return the scores of each user's row of `items`, with 0 for -1."""
        return _factors_at(self.users, self.factors.vectors, items)

    def best(self, n: int, wanted: Wanted) -> IntArray:
        """Return each user's `n` best items of positive score, in any order, filled up with -1."""
        return _factors_best(self.users, *self.factors.heads[wanted.new], n, wanted)


@kernel(_nrt=False)
def _mark_seen(wanted: Wanted, user: int, marks: BoolArray, value: bool) -> None:
    """Set `marks` to `value` at the user's items of the target."""
    starts, items, _ = wanted.seen
    for row in range(starts[user], starts[user + 1]):
        if 0 <= items[row] - wanted.offset < len(marks):
            marks[items[row] - wanted.offset] = value


@kernel()
def _table_everywhere(weights: Parts, table: Parts, n_items: int) -> FloatArray:
    block = np.zeros((n_items, len(weights[0]) - 1), np.float32)
    for user in range(block.shape[1]):
        for entry in range(weights[0][user], weights[0][user + 1]):
            row, weight = weights[1][entry], weights[2][entry]
            for term in range(table[0][row], table[0][row + 1]):
                block[table[1][term], user] += weight * table[2][term]
    return block


@kernel()
def _table_at(
    weights: Parts, table: Parts, n_items: int, items: IntArray, in_detail: bool
) -> FloatArray:
    found = np.zeros((3 if in_detail else 1, *items.shape), np.float32)
    places = np.zeros(n_items + 1, np.uint16)  # from 1; the last entry serves the item -1
    for user, listed in enumerate(items):
        for place, item in enumerate(listed):
            places[item] = place + 1
        for entry in range(weights[0][user], weights[0][user + 1]):
            row, weight = weights[1][entry], weights[2][entry]
            for term in range(np.uint64(table[0][row]), np.uint64(table[0][row + 1])):
                place = int(places[np.uint64(table[1][term])]) - 1
                if place >= 0:
                    value = weight * table[2][term]
                    found[0, user, place] += value
                    if in_detail:
                        found[1, user, place] = max(found[1, user, place], value)
                        found[2, user, place] += 1
        for item in listed:
            places[item] = 0
    return found


@kernel()
def _table_best(weights: Parts, table: Parts, n: int, wanted: Wanted) -> IntArray:
    n_items = len(wanted.is_new)
    best = np.full((len(weights[0]) - 1, n), -1, np.int32)
    totals, touched = np.zeros(n_items, np.float32), np.empty(n_items + 1, np.int32)
    is_seen, values = np.zeros(n_items, np.bool_), np.empty(n, np.float32)
    for user, items in enumerate(best):
        values[:] = 0
        _mark_seen(wanted, user, is_seen, True)
        for item in touched[: add_up_row(weights, user, table, totals, touched)]:
            total, totals[item] = totals[item], 0
            if total >= values[0] and not is_seen[item] and wanted.is_new[item] == wanted.new:
                offer(values, items, total, item)
        _mark_seen(wanted, user, is_seen, False)
    return best


@kernel(fastmath=True, _nrt=False)
def _dot(left: FloatArray, row: int, right: FloatArray, other_row: int) -> np.float32:
    total = np.float32(0)
    for factor in range(left.shape[1]):
        total += left[row, factor] * right[other_row, factor]
    return total


@kernel()
def _factors_everywhere(users: FloatArray, vectors: FloatArray) -> FloatArray:
    block = np.empty((len(vectors), len(users)), np.float32)
    for item in range(len(vectors)):
        for user in range(len(users)):
            block[item, user] = _dot(users, user, vectors, item)
    return block


@kernel()
def _factors_at(users: FloatArray, vectors: FloatArray, items: IntArray) -> FloatArray:
    found = np.zeros(items.shape, np.float32)
    for user, listed in enumerate(items):
        for place, item in enumerate(listed):
            if item >= 0:
                found[user, place] = _dot(users, user, vectors, item)
    return found


@kernel()
def _factors_best(
    users: FloatArray,
    head: IntArray,
    vectors: FloatArray,
    lengths: FloatArray,
    n: int,
    wanted: Wanted,
) -> IntArray:
    best = np.full((len(users), n), -1, np.int32)
    is_seen, values = np.zeros(len(wanted.is_new), np.bool_), np.empty(n, np.float32)
    for user, items in enumerate(best):
        values[:], length = 0, np.sqrt(_dot(users, user, users, user))
        _mark_seen(wanted, user, is_seen, True)
        for place, item in enumerate(head):
            if length * lengths[place] <= values[0]:
                break
            score = _dot(users, user, vectors, place)
            if score >= values[0] and not is_seen[item]:
                offer(values, items, score, item)
        _mark_seen(wanted, user, is_seen, False)
    return best
