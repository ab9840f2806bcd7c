"""The top-k for a large k: find each user's k-th score first, then sort only what reaches it."""

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.parallel import kernel
from skcross.ranking.kernels import dot, is_eligible, relative_rounding
from skcross.ranking.lists import Filter

_LONGEST_SHORT_LIST = 24
_NO_FACTORS = np.empty((0, 0), dtype=np.float32)


def is_long(k: int, n_items: int) -> bool:
    """Tell whether keeping k items in order costs more than a few passes over all scores."""
    return k > _LONGEST_SHORT_LIST and k * (150 + 2 * k) > n_items


def select_from_scores(
    block: FloatArray, rules: Filter, scores: FloatArray, items: IntArray
) -> None:
    """Do as :func:`kernels.select_from_scores`."""
    block, column_item = np.ascontiguousarray(block), np.arange(block.shape[1], dtype=np.int32)
    floors = _kth_scores(block, column_item, rules, scores.shape[1])
    _sort_best(block, floors, column_item, rules, _NO_FACTORS, _NO_FACTORS, scores, items)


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
    block = queries @ vectors.T
    largest = np.linalg.norm(queries.astype(np.float64), axis=1) * lengths[0]
    error = largest * relative_rounding(queries.shape[1]) + 1e-35
    # The k-th score may be rounded up, and that of a better item down.
    floors = _kth_scores(block, vector_item, rules, scores.shape[1]) - 2 * error
    _sort_best(block, floors, vector_item, rules, queries, vectors, scores, items)


def _kth_scores(block: FloatArray, column_item: IntArray, rules: Filter, k: int) -> FloatArray:
    eligible = block.copy()
    _hide_ineligible(eligible, column_item, rules)
    place = max(0, block.shape[1] - k)
    eligible.partition(place)  # NumPy's uses vector instructions, and numba's does not.
    return eligible[:, place].astype(np.float64)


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
def _sort_best(
    block: FloatArray,
    floors: FloatArray,
    column_item: IntArray,
    rules: Filter,
    queries: FloatArray,
    vectors: FloatArray,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """List the eligible entries that reach a user's floor; with factors, score them exactly."""
    width, tie_rank = block.shape[1], rules.tie_rank
    found, exact = np.empty(width + 1, np.int32), np.empty(width)
    keys, bits = np.empty(width, np.uint64), exact.view(np.int64)
    for user in range(len(block)):
        n_reaching, floor = 0, floors[user]
        for column in range(width):
            found[np.uint64(n_reaching)] = column
            n_reaching += block[user, np.uint64(column)] >= floor

        count = 0
        for slot in range(n_reaching):
            column = found[slot]
            item = column_item[column]
            if is_eligible(rules, user, item):
                score = dot(queries, user, vectors, column) if len(queries) else block[user, column]
                # Adding 0 turns -0 into 0, which must tie with it.
                found[count], exact[count], keys[count] = item, score + 0.0, tie_rank[item]
                count += 1

        order = _sorted_by(keys, np.arange(count, dtype=np.uint32))
        for slot in range(count):
            # With these bits flipped, a higher score is a lower whole number.
            keys[slot] = bits[slot] if bits[slot] < 0 else bits[slot] ^ 0x7FFF_FFFF_FFFF_FFFF
        for place, slot in enumerate(_sorted_by(keys, order)[: scores.shape[1]]):
            scores[user, place], items[user, place] = exact[slot], found[slot]


@kernel()
def _sorted_by(keys: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Sort the positions `order` stably by their keys, a byte at a time, with no comparisons."""
    varying = np.uint64(0)
    for position in order:
        varying |= keys[position] ^ keys[0]
    spare, starts, byte = np.empty_like(order), np.empty(256, np.uint32), np.uint64(255)
    for shift in np.arange(0, 64, 8).astype(np.uint64):
        if (varying >> shift) & byte:
            starts[:] = 0
            for position in order:
                starts[(keys[position] >> shift) & byte] += 1
            total = 0
            for digit in range(256):
                starts[digit], total = total, total + starts[digit]
            for position in order:
                digit = (keys[position] >> shift) & byte
                spare[starts[digit]] = position
                starts[digit] += 1
            order, spare = spare, order
    return order
