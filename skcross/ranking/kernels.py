"""The compiled inner loops of ranking.

Each user's best k so far are kept in order. Scores are skimmed in chunks for any that reaches the
last of them, and only those few are tested for eligibility. A list starts full of ``(-inf, -1)``,
which any item displaces. An insertion costs up to k steps, so long lists go to `long_lists`.
"""

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.parallel import kernel
from skcross.ranking.lists import Filter
from skcross.ranking.quantization import Quantized, multiply

CHUNK = 64  # scores skimmed at once, in a few vector instructions
_TILE = 512  # items multiplied at once; 256 users' scores for them stay in the cache
_FEW_QUERIES = 64
_UNDERFLOW = 1e-35
_LARGEST = np.finfo(np.float32).max

# Counting references to the arrays that these small functions get would cost more than their work.
_helper = kernel(forceinline=True, _nrt=False)


@_helper
def is_eligible(rules: Filter, user: int, item: int) -> bool:
    """Tell whether a user of the block may get an item."""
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


@_helper
def offer(
    scores: FloatArray, items: IntArray, rules: Filter, user: int, score: float, item: int
) -> None:
    """Put an item in its place in a user's list, if it is eligible and beats the last one."""
    place, rank = scores.shape[1] - 1, rules.tie_rank
    if score == scores[user, place] and rank[item] > rank[items[user, place]]:
        return
    if score < scores[user, place] or not is_eligible(rules, user, item):
        return
    while place and (
        score > scores[user, place - 1]
        or (score == scores[user, place - 1] and rank[item] < rank[items[user, place - 1]])
    ):
        scores[user, place], items[user, place] = scores[user, place - 1], items[user, place - 1]
        place -= 1
    scores[user, place], items[user, place] = score, item


@_helper
def any_reaches(values: FloatArray, start: int, floor: float | np.floating) -> bool:
    """Tell whether a chunk of `values` may hold one that reaches `floor`."""
    if start + CHUNK > len(values):
        return True
    found = False
    for step in range(CHUNK):
        # An unsigned index spares the test for a negative one, so the loop is vectorised.
        found |= values[np.uint64(start + step)] >= floor
    return found


@kernel(fastmath=True, _nrt=False)
def dot(left: FloatArray, row: int, right: FloatArray, other_row: int) -> float:
    """Return the product of two rows, in double precision and in one fixed order."""
    total = 0.0
    for factor in range(left.shape[1]):
        total += np.float64(left[row, factor]) * np.float64(right[other_row, factor])
    return total


@kernel()
def relative_rounding(n_factors: int) -> float:
    """Bound the error of a single-precision product, as a share of the two vectors' lengths."""
    return (n_factors + 2) * 2.0**-23


@kernel()
def dot_pairs(left: FloatArray, rows: IntArray, right: FloatArray, others: IntArray) -> FloatArray:
    """Return the products of paired rows, in double precision."""
    products = np.empty(len(rows))
    for pair in range(len(rows)):
        products[pair] = dot(left, rows[pair], right, others[pair])
    return products


def select_from_scores(
    block: FloatArray, rules: Filter, scores: FloatArray, items: IntArray
) -> None:
    """Fill `scores` and `items` with the best eligible entries of each row of `block`."""
    if block.flags.c_contiguous:
        _select_by_user(block, rules, scores, items)
    else:
        _select_by_item(block.T, rules, scores, items)


@kernel()
def _select_by_user(block: FloatArray, rules: Filter, scores: FloatArray, items: IntArray) -> None:
    last = scores.shape[1] - 1
    for user in range(len(block)):
        row = block[user]
        for chunk in range(0, len(row), CHUNK):
            if not any_reaches(row, chunk, scores[user, last]):
                continue
            for item in range(chunk, min(chunk + CHUNK, len(row))):
                if row[item] >= scores[user, last]:
                    offer(scores, items, rules, user, row[item], item)


@kernel()
def _select_by_item(block: FloatArray, rules: Filter, scores: FloatArray, items: IntArray) -> None:
    floors = np.full(len(scores), -np.inf, block.dtype)
    for item in np.flatnonzero(rules.allowed):
        n_reaching = 0
        for user in range(len(floors)):
            n_reaching += block[item, user] >= floors[user]
        for user in range(len(floors) if n_reaching else 0):
            if block[item, user] >= floors[user]:
                offer(scores, items, rules, user, block[item, user], item)
                floors[user] = scores[user, -1]


@kernel(fastmath=True, _nrt=False)
def _reached_by(
    n_wanted: int, values: FloatArray, peaks: FloatArray, counts: IntArray
) -> np.floating:
    """Return a high number that at least `n_wanted` of `values` reach, with no sorting.

    It is the `n_wanted`-th largest of the peaks of 64 interleaved lanes. The last two arguments are
    room to work in.
    """
    if not n_wanted <= CHUNK <= len(values):
        return -_LARGEST
    for lane in range(CHUNK):
        peaks[lane], counts[lane] = values[lane], 0
    for start in range(CHUNK, len(values) - CHUNK + 1, CHUNK):
        for lane in range(CHUNK):
            peaks[lane] = max(peaks[lane], values[np.uint64(start + lane)])
    for peak in peaks:
        for lane in range(CHUNK):
            counts[lane] += peak >= peaks[lane]
    best = -_LARGEST
    for lane in range(CHUNK):
        best = max(best, peaks[lane] if counts[lane] >= n_wanted else -_LARGEST)
    return best


@kernel()
def select_from_factors(
    queries: FloatArray,
    vectors: FloatArray,
    lengths: FloatArray,
    vector_item: IntArray,
    rules: Filter,
    quantized: Quantized,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """Fill `scores` and `items` with each query's largest eligible products with `vectors`.

    `vectors` come longest first, so a user is finished as soon as the product of the two lengths
    cannot reach the k-th score. BLAS only screens: its rounding varies with the shape of the block,
    so whatever comes within its error of the k-th score is multiplied again in a fixed order.
    For one query, `quantized` may screen in its place. `queries` is overwritten.
    """
    n_active, last = len(queries), scores.shape[1] - 1
    active = np.arange(n_active)
    query_lengths = np.sqrt(dot_pairs(queries, active, queries, active))
    rounding = (1 + quantized.error) * relative_rounding(queries.shape[1]) + quantized.error
    errors = query_lengths * rounding
    padded = np.zeros(max(quantized.levels.shape[1], queries.shape[1]), np.float32)
    for factor in range(queries.shape[1]):
        padded[factor] = queries[0, factor]
    buffer, floors = np.empty(n_active * _TILE, np.float32), np.empty(n_active, np.float32)
    peaks, counts = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.int32)
    n_forbidden = np.count_nonzero(~rules.allowed[vector_item[:_TILE]])

    for tile in range(0, len(vectors), _TILE):
        for slot in range(n_active - 1, -1, -1):
            user = active[slot]
            if (query_lengths[user] + errors[user]) * lengths[tile] < scores[user, last]:
                n_active -= 1
                active[slot] = active[n_active]
                for factor in range(queries.shape[1]):
                    queries[slot, factor] = queries[n_active, factor]
        if n_active == 0:
            break

        width = min(_TILE, len(vectors) - tile)
        if tile and 1 < n_active <= _FEW_QUERIES:
            # With few queries, OpenBLAS is up to three times as fast this way round.
            block = buffer[: n_active * width].reshape((width, n_active))
            np.dot(vectors[tile : tile + width], queries[:n_active].T, block)
            for slot, user in enumerate(active[:n_active]):
                floors[slot] = scores[user, last] - errors[user] * lengths[tile] - _UNDERFLOW
            for place in range(width):
                n_reaching = np.int32(0)
                for slot in range(n_active):
                    n_reaching = np.int32(n_reaching + (block[place, slot] >= floors[slot]))
                for slot in range(n_active if n_reaching else 0):
                    if block[place, slot] >= floors[slot]:
                        score = dot(queries, slot, vectors, tile + place)
                        offer(scores, items, rules, active[slot], score, vector_item[tile + place])
            continue

        block = buffer[: n_active * width].reshape((n_active, width))
        if len(quantized.steps):
            multiply(quantized, tile, padded, block[0])
        elif n_active == 1:
            np.dot(vectors[tile : tile + width], queries[0], block[0])
        else:
            np.dot(queries[:n_active], vectors[tile : tile + width].T, block)

        for slot in range(n_active):
            user, row = active[slot], block[slot]
            error = errors[user] * lengths[tile] + _UNDERFLOW
            floor = np.float32(scores[user, last] - error)
            if tile == 0:
                # An empty list would take in every early item, only to drop most of them again.
                n_wanted = last + 1 + n_forbidden + rules.stops[user] - rules.starts[user]
                floor = np.float32(_reached_by(n_wanted, row, peaks, counts) - 2 * error)
            for chunk in range(0, width, CHUNK):
                if not any_reaches(row, chunk, floor):
                    continue
                for column in range(chunk, min(chunk + CHUNK, width)):
                    if row[column] >= floor:
                        score = dot(queries, slot, vectors, tile + column)
                        offer(scores, items, rules, user, score, vector_item[tile + column])
                        floor = max(floor, np.float32(scores[user, last] - error))


@kernel()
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
