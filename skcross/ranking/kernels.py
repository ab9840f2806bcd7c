"""The compiled inner loops of ranking.

Each user's best k so far are a heap with the worst at its root. Scores are skimmed in chunks for
any that reaches the root, and only those few are tested for eligibility. A heap starts full of
``(-inf, -1)``, which any item displaces.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from skcross._typing import BoolArray, FloatArray, IntArray

_CHUNK = 64  # scores skimmed at once, in a few vector instructions
_TILE = 512  # items multiplied at once; 256 users' scores for them stay in the cache


class Filter(NamedTuple):
    """Which of a domain's items each user of a block may get, and how ties break."""

    allowed: BoolArray  # by item
    tie_rank: IntArray  # by item; the lower wins
    starts: IntArray  # by user: the range of `blocked` that holds this user's items
    stops: IntArray
    blocked: IntArray  # catalogue codes, sorted within each range
    offset: int  # the catalogue code of the domain's first item


@njit(nogil=True, cache=True, inline="always")
def _is_eligible(rules: Filter, user: int, item: int) -> bool:
    if not rules.allowed[item]:
        return False
    low, high, code = rules.starts[user], rules.stops[user], item + rules.offset
    while low < high:
        middle = (low + high) >> 1
        if rules.blocked[middle] == code:
            return False
        if rules.blocked[middle] < code:
            low = middle + 1
        else:
            high = middle
    return True


@njit(nogil=True, cache=True, inline="always")
def _is_worse(score: float, item: int, other_score: float, other: int, tie_rank: IntArray) -> bool:
    return score < other_score or (score == other_score and tie_rank[item] > tie_rank[other])


@njit(nogil=True, cache=True)
def _replace_root(
    scores: FloatArray, items: IntArray, size: int, score: float, item: int, tie_rank: IntArray
) -> None:
    parent = 0
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and _is_worse(
            scores[child + 1], items[child + 1], scores[child], items[child], tie_rank
        ):
            child += 1
        if not _is_worse(scores[child], items[child], score, item, tie_rank):
            break
        scores[parent], items[parent] = scores[child], items[child]
        parent = child
    scores[parent], items[parent] = score, item


@njit(nogil=True, cache=True)
def _sort_heaps(scores: FloatArray, items: IntArray, tie_rank: IntArray) -> None:
    for user in range(len(scores)):
        heap_scores, heap_items = scores[user], items[user]
        for last in range(scores.shape[1] - 1, 0, -1):
            score, item = heap_scores[last], heap_items[last]
            heap_scores[last], heap_items[last] = heap_scores[0], heap_items[0]
            _replace_root(heap_scores, heap_items, last, score, item, tie_rank)


@njit(nogil=True, cache=True, inline="always")
def _any_reaches(values: FloatArray, start: int, floor: float | np.floating) -> bool:
    if start + _CHUNK > len(values):
        return True
    found = False
    for step in range(_CHUNK):
        # An unsigned index spares the test for a negative one, so the loop is vectorised.
        found |= values[np.uint64(start + step)] >= floor
    return found


@njit(nogil=True, cache=True, fastmath=True)
def _dot(left: FloatArray, row: int, right: FloatArray, other_row: int) -> float:
    total = 0.0
    for factor in range(left.shape[1]):
        total += np.float64(left[row, factor]) * np.float64(right[other_row, factor])
    return total


@njit(nogil=True, cache=True)
def dot_pairs(left: FloatArray, rows: IntArray, right: FloatArray, others: IntArray) -> FloatArray:
    """Return the products of paired rows, in double precision."""
    products = np.empty(len(rows))
    for pair in range(len(rows)):
        products[pair] = _dot(left, rows[pair], right, others[pair])
    return products


@njit(nogil=True, cache=True)
def select_from_scores(
    block: FloatArray, rules: Filter, scores: FloatArray, items: IntArray
) -> None:
    """Fill `scores` and `items` with the best eligible entries of each row of `block`."""
    k, tie_rank = scores.shape[1], rules.tie_rank
    for user in range(len(block)):
        row, heap_scores, heap_items = block[user], scores[user], items[user]
        for chunk in range(0, len(row), _CHUNK):
            if not _any_reaches(row, chunk, heap_scores[0]):
                continue
            for item in range(chunk, min(chunk + _CHUNK, len(row))):
                if _is_worse(
                    heap_scores[0], heap_items[0], row[item], item, tie_rank
                ) and _is_eligible(rules, user, item):
                    _replace_root(heap_scores, heap_items, k, row[item], item, tie_rank)
    _sort_heaps(scores, items, tie_rank)


@njit(nogil=True, cache=True)
def select_from_factors(
    queries: FloatArray,
    vectors: FloatArray,
    lengths: FloatArray,
    vector_item: IntArray,
    rules: Filter,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """Fill `scores` and `items` with each query's largest eligible products with `vectors`.

    `vectors` come longest first, so a user is finished as soon as the product of the two lengths
    cannot reach the k-th score. BLAS only screens: its rounding varies with the shape of the block,
    so whatever comes within its error of the k-th score is multiplied again in a fixed order.
    `queries` is overwritten.
    """
    n_active, k, tie_rank = len(queries), scores.shape[1], rules.tie_rank
    active = np.arange(n_active)
    query_lengths = np.sqrt(dot_pairs(queries, active, queries, active))
    rounding = (queries.shape[1] + 2) * 2.0**-23
    buffer = np.empty(n_active * _TILE, dtype=np.float32)

    for tile in range(0, len(vectors), _TILE):
        for slot in range(n_active - 1, -1, -1):
            user = active[slot]
            if query_lengths[user] * lengths[tile] * (1 + rounding) < scores[user, 0]:
                n_active -= 1
                active[slot] = active[n_active]
                for factor in range(queries.shape[1]):
                    queries[slot, factor] = queries[n_active, factor]
        if n_active == 0:
            break

        width = min(_TILE, len(vectors) - tile)
        block = buffer[: n_active * width].reshape((n_active, width))
        if n_active == 1:
            np.dot(vectors[tile : tile + width], queries[0], block[0])
        else:
            np.dot(queries[:n_active], vectors[tile : tile + width].T, block)

        for slot in range(n_active):
            user, row = active[slot], block[slot]
            error = query_lengths[user] * lengths[tile] * rounding + 1e-35  # and underflow
            floor = np.float32(scores[user, 0] - error)
            for chunk in range(0, width, _CHUNK):
                if not _any_reaches(row, chunk, floor):
                    continue
                for column in range(chunk, min(chunk + _CHUNK, width)):
                    if row[column] < floor:
                        continue
                    item = vector_item[tile + column]
                    score = _dot(queries, slot, vectors, tile + column)
                    if _is_worse(
                        scores[user, 0], items[user, 0], score, item, tie_rank
                    ) and _is_eligible(rules, user, item):
                        _replace_root(scores[user], items[user], k, score, item, tie_rank)
                        floor = np.float32(scores[user, 0] - error)
    _sort_heaps(scores, items, tie_rank)


@njit(nogil=True, cache=True)
def count_rivals(block: FloatArray, rows: IntArray, scores: FloatArray) -> IntArray:
    """Count the entries of each given row that lie above, at and below a score; NaN is none."""
    counts = np.empty((len(rows), 3), dtype=np.int64)
    for pair in range(len(rows)):
        row, score = block[rows[pair]], scores[pair]
        above = tied = below = 0
        for item in range(len(row)):
            above += row[item] > score
            tied += row[item] == score
            below += row[item] < score
        counts[pair, 0], counts[pair, 1], counts[pair, 2] = above, tied, below
    return counts
