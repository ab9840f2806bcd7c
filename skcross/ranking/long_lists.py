"""The top-k for a large k: find each user's k-th score first, then sort only what reaches it."""

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.parallel import kernel
from skcross.ranking.kernels import CHUNK, any_reaches, dot, relative_rounding
from skcross.ranking.lists import Filter

_LONGEST_SHORT_LIST = 24
_LANES_PER_PLACE = 8
_LAST_KEY = np.uint64(2**64 - 1)
_NO_FACTORS = np.empty((0, 0), dtype=np.float32)


def is_long(k: int, n_items: int) -> bool:
    """Tell whether keeping k items in order costs more than a few passes over all scores."""
    return k > _LONGEST_SHORT_LIST and k * (150 + 2 * k) > n_items


def select_from_scores(
    block: FloatArray, rules: Filter, scores: FloatArray, items: IntArray
) -> None:
    """Do as :func:`kernels.select_from_scores`."""
    block, column_item = np.array(block, order="C"), np.arange(block.shape[1], dtype=np.int32)
    _select(block, column_item, rules, 0.0, _NO_FACTORS, _NO_FACTORS, scores, items)


def select_from_factors(
    queries: FloatArray,
    vectors: FloatArray,
    lengths: FloatArray,
    vector_item: IntArray,
    rules: Filter,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """Do as :func:`kernels.select_from_factors`."""
    largest = np.linalg.norm(queries.astype(np.float64), axis=1) * lengths[0]
    # The k-th score may be rounded up, and that of a better item down.
    margin = 2 * (largest * relative_rounding(queries.shape[1]) + 1e-35)
    _select(queries @ vectors.T, vector_item, rules, margin, queries, vectors, scores, items)


def _select(
    block: FloatArray,
    column_item: IntArray,
    rules: Filter,
    margin: FloatArray | float,
    queries: FloatArray,
    vectors: FloatArray,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """Partition and sort with NumPy, which unlike numba uses vector instructions for both."""
    floors = _floors(block, column_item, rules, scores.shape[1]) - margin
    floors = np.maximum(floors, np.finfo(block.dtype).min).astype(block.dtype)
    counts, found, exact, keys = _gather(block, floors, column_item, rules, queries, vectors)
    keys.sort()
    _fill(counts, found, exact, keys, rules, scores, items)


def _floors(block: FloatArray, column_item: IntArray, rules: Filter, k: int) -> FloatArray:
    """Hide the ineligible entries, and return for each row a score that `k` of the others reach."""
    _hide_ineligible(block, column_item, rules)
    peaks, n_lanes = block, _LANES_PER_PLACE * k
    if (depth := block.shape[1] // n_lanes) > 1:
        # Seldom do many more than k scores reach the k-th of the lanes' peaks.
        peaks = block[:, : depth * n_lanes].reshape(len(block), depth, n_lanes).max(axis=1)
    place = max(0, peaks.shape[1] - k)
    return np.partition(peaks, place)[:, place].astype(np.float64)


@kernel()
def _hide_ineligible(block: FloatArray, column_item: IntArray, rules: Filter) -> None:
    item_column = np.full(len(rules.allowed), -1)
    item_column[column_item] = np.arange(len(column_item))
    forbidden = np.flatnonzero(~rules.allowed[column_item])
    for user in range(len(block)):
        for column in forbidden:
            block[user, column] = -np.inf
        for entry in range(rules.starts[user], rules.stops[user]):
            item = rules.blocked[entry] - rules.offset
            if 0 <= item < len(item_column) and item_column[item] >= 0:
                block[user, item_column[item]] = -np.inf


@kernel()
def _gather(
    block: FloatArray,
    floors: FloatArray,
    column_item: IntArray,
    rules: Filter,
    queries: FloatArray,
    vectors: FloatArray,
) -> tuple[IntArray, IntArray, FloatArray, np.ndarray]:
    """Return the number, items, scores and sorting keys of the entries that reach a user's floor.

    With factors, the scores are computed again, exactly. A key holds the leading bits of a score
    and then the item's tie rank.
    """
    counts = np.zeros(len(block), np.int64)
    for user, row in enumerate(block):
        floor, count = floors[user], 0
        for column in range(len(row)):
            count += row[column] >= floor
        counts[user] = count
    shape, rank_bits = (len(block), counts.max() + 1), _rank_bits(rules)
    found, exact, keys = np.empty(shape, np.int32), np.empty(shape), np.empty(shape, np.uint64)
    bits = exact.view(np.int64)
    for user, row in enumerate(block):
        floor, count = floors[user], 0
        for chunk in range(0, len(row), CHUNK):
            if any_reaches(row, chunk, floor):
                for column in range(chunk, min(chunk + CHUNK, len(row))):
                    found[user, np.uint64(count)] = column
                    count += row[np.uint64(column)] >= floor
        for slot in range(count):
            column = found[user, slot]
            score = dot(queries, user, vectors, column) if len(queries) else row[column]
            # Adding 0 turns -0 into 0, which must tie with it.
            found[user, slot], exact[user, slot] = column_item[column], score + 0.0
            # With these bits flipped, a higher score is a lower unsigned number.
            key = bits[user, slot] ^ (0x7FFF_FFFF_FFFF_FFFF if score >= 0 else 0)
            keys[user, slot] = key & ~rank_bits | rules.tie_rank[column_item[column]]
        keys[user, count:] = _LAST_KEY
    return counts, found, exact, keys


@kernel()
def _fill(
    counts: IntArray,
    found: IntArray,
    exact: FloatArray,
    keys: np.ndarray,
    rules: Filter,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """List the entries by their sorted keys, and mend the order where a key lacked a few bits."""
    k, rank_bits = scores.shape[1], _rank_bits(rules)
    slot_of_rank = np.empty(len(rules.tie_rank), np.int32)
    for user, count in enumerate(counts):
        for slot in range(count):
            slot_of_rank[rules.tie_rank[found[user, slot]]] = slot
        for number in range(count):
            slot = slot_of_rank[np.int64(keys[user, number]) & rank_bits]
            score, place = exact[user, slot], min(number, k - 1)
            if score <= scores[user, place]:
                continue
            while place and score > scores[user, place - 1]:
                scores[user, place] = scores[user, place - 1]
                items[user, place] = items[user, place - 1]
                place -= 1
            scores[user, place], items[user, place] = score, found[user, slot]


@kernel()
def _rank_bits(rules: Filter) -> int:
    """Return a mask of the fewest low bits that can hold any tie rank."""
    mask = 1
    while mask < len(rules.tie_rank):
        mask = 2 * mask + 1
    return mask
