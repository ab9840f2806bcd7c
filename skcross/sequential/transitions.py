"""Count what follows what, and weigh a user's latest items."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data import Events, Interactions
from skcross.data.catalogue import Catalogue
from skcross.data.events import events_of
from skcross.data.rows import select
from skcross.linalg.pruning import keep_largest
from skcross.linalg.rows import sorted_rows
from skcross.linalg.scaling import scaled
from skcross.parallel import for_each_block, kernel

_STEPS_PER_BLOCK = 2**16
_GAPS_SAMPLED = 1_000_000
_USUAL_GAP = 0.5  # in units of the time scale


class Steps(NamedTuple):
    """The users' sequences, in which a run of events on one item is one step.

    Attributes
    ----------
    starts : ndarray of shape (n_users + 1,)
        User ``u`` has the steps ``starts[u]:starts[u + 1]``.
    item : ndarray
        The catalogue code of each step.
    weight : ndarray
        log₂(1 + the weight of its events).
    gap : ndarray
        The time since the step before, in units of the time scale. It is the usual gap where a
        time is missing, and infinite at a user's first step.
    """

    starts: IntArray
    item: IntArray
    weight: FloatArray
    gap: FloatArray

    @classmethod
    def of(cls, events: Events, time_scale: float = 1.0) -> Self:
        """Merge the runs of `events`."""
        time = np.empty(0) if events.time is None else events.time
        columns = events.starts, events.item, events.weight, time
        starts, item, weight, gap = _merge_runs(*columns, float(time_scale))
        return cls(starts, item, np.log1p(weight) / np.float32(np.log(2)), gap)


def find_time_scale(events: Events) -> float:
    """Return twice the median time from one item to the next, of those that are not 0."""
    if events.time is None:
        return 1.0
    at = np.arange(1, len(events), 1 + len(events) // _GAPS_SAMPLED)
    at = at[(events.user[at] == events.user[at - 1]) & (events.item[at] != events.item[at - 1])]
    gaps = events.time[at] - events.time[at - 1]
    return float(np.median(gaps[gaps > 0])) / _USUAL_GAP if (gaps > 0).any() else 1.0


def fresh_steps(
    events: Events, fresh: Events, window: int, time_scale: float
) -> tuple[Steps, BoolArray] | None:
    """Return the steps of the `fresh` events and of the `window` before, and which are fresh.

    Return None if some of them are not the last of their users' `events`.
    """
    n_fresh = np.diff(fresh.starts)
    users = np.flatnonzero(n_fresh)
    stops, n_fresh = events.starts[users + 1], n_fresh[users]
    lengths = np.minimum(n_fresh + window, stops - events.starts[users])
    starts = np.r_[0, lengths.cumsum()]
    places = np.arange(starts[-1]) + np.repeat(stops - starts[1:], lengths)
    tails = Events(starts, **select(events.columns, places))
    is_fresh = places >= np.repeat(stops - n_fresh, lengths)
    if not np.array_equal(tails.item[is_fresh], fresh.item):
        return None
    starts_a_step = np.diff(tails.item, prepend=-1) != 0
    starts_a_step[starts[:-1]] = True
    return Steps.of(tails, time_scale), is_fresh[starts_a_step]


def transition_table(
    steps: Steps,
    is_counted: BoolArray,
    scales: tuple[FloatArray, FloatArray],
    catalogue: Catalogue,
    window: int,
    n_neighbors: int,
    tie_weight: float,
    n_jobs: int | None,
) -> sparse.csr_array:
    """Count the pairs whose later step `is_counted`, scale rows and columns, and prune.

    `NextItem` describes the other parameters.
    """
    n_items, places = len(scales[0]), np.arange(len(steps.item) + 1, dtype=np.int32)
    by_item = sparse.csr_array((steps.weight, steps.item, places), (places[-1], n_items)).tocsc()
    reach = min(window, np.diff(steps.starts).max(initial=0))
    nearness = np.arange(1, reach + 1, dtype=np.float32) ** -0.3
    # Blocks of equally many steps bound the memory of the counts before they are pruned.
    bounds = np.searchsorted(by_item.indptr, np.arange(1, places[-1], _STEPS_PER_BLOCK)[1:])
    bounds = np.unique(np.r_[0, bounds, n_items])

    def count(block: slice) -> sparse.csr_array:
        first, stop = bounds[block.start], bounds[block.stop]
        starts = by_item.indptr[first : stop + 1]
        room = np.minimum(2 * reach * np.diff(starts).astype(np.int64), n_items).sum()
        settings = nearness, float(tie_weight), n_items, room
        entries = _count(steps, is_counted, starts, by_item.indices, *settings)
        counts = sparse.csr_array(entries, (stop - first, n_items))
        weights = scaled(counts, scales[0][first:stop], scales[1])
        return keep_in_each_domain(weights, n_neighbors, catalogue)

    return sparse.vstack(for_each_block(count, len(bounds) - 1, 1, n_jobs), format="csr")


def keep_in_each_domain(table: sparse.csr_array, k: int, catalogue: Catalogue) -> sparse.csr_array:
    """Keep the `k` largest entries of each row and domain, so that no domain crowds out another."""
    if len(catalogue.domains) == 1:
        return keep_largest(table, k)
    # Going by way of columns sorts each row in linear time, which brings its domains together.
    table = table.tocsc().tocsr()
    is_first = np.diff(catalogue.item_domain[table.indices], prepend=-1, append=-1) != 0
    is_first[table.indptr] = True
    parts = np.flatnonzero(is_first).astype(table.indptr.dtype)
    shape = len(parts) - 1, table.shape[1]
    kept = keep_largest(sparse.csr_array((table.data, table.indices, parts), shape), k)
    starts = kept.indptr[np.searchsorted(parts, table.indptr)]
    return sparse.csr_array((kept.data, kept.indices, starts), table.shape)


def history_weights(
    rows: Interactions,
    time_scale: float,
    length: int,
    decay: float,
    time_weight: float,
) -> sparse.csr_array:
    """Return the weights of each user's latest items, as users by items: see `NextItem`."""
    steps = Steps.of(events_of(rows), time_scale)
    settings = min(int(length), rows.n_items), float(decay), float(time_weight)
    values, columns, starts = _weigh_latest(steps, *settings)
    return sorted_rows(values, columns, starts, rows.n_items)


@kernel()
def _merge_runs(starts, item, weight, time, time_scale):  # type: ignore[no-untyped-def]
    firsts, items = np.zeros(len(starts), np.int64), np.zeros(len(item), np.int32)
    weights, gaps = np.zeros(len(item), np.float32), np.zeros(len(item), np.float32)
    n = 0
    for user in range(len(starts) - 1):
        for event in range(starts[user], starts[user + 1]):
            if event == starts[user]:
                items[n], gaps[n], n = item[event], np.inf, n + 1
            elif item[event] != item[event - 1]:
                gap = abs(time[event] - time[event - 1]) / time_scale if len(time) else np.nan
                items[n], gaps[n], n = item[event], _USUAL_GAP if np.isnan(gap) else gap, n + 1
            weights[n - 1] += weight[event]
        firsts[user + 1] = n
    return firsts, items[:n], weights[:n], gaps[:n]


@kernel(error_model="numpy")
def _count(steps, is_counted, starts, places, nearness, tie_weight, n_items, room):  # type: ignore[no-untyped-def]
    """Return the entries of C for the items whose steps are ``places[starts[i]:starts[i + 1]]``."""
    _, item, weight, gap = steps
    values, columns = np.zeros(room, np.float32), np.zeros(room, np.int32)
    counts, offsets, n = np.zeros(n_items, np.float64), np.zeros(len(starts), np.int32), 0
    for row in range(len(starts) - 1):
        for place in places[starts[row] : starts[row + 1]]:
            # An earlier item counts for little, unless it is so close that the order may be chance.
            for direction, apart, together in ((1, 0.7, 1.0), (-1, 0.1, tie_weight)):
                other, elapsed = np.int64(place), 0.0
                for near in nearness:
                    crossed, other = other + (direction > 0), other + direction
                    if crossed == len(gap) or gap[crossed] == np.inf:
                        break
                    elapsed += gap[crossed]
                    if not is_counted[max(place, other)]:
                        continue
                    timing = apart + (together - apart) / (1 + 20 * elapsed)
                    value, target = near * timing * weight[place] * weight[other], item[other]
                    if counts[target] == 0 and value > 0:
                        columns[n], n = target, n + 1
                    counts[target] += value
        for entry in range(offsets[row], n):
            values[entry], counts[columns[entry]] = counts[columns[entry]], 0
        offsets[row + 1] = n
    return values[:n], columns[:n], offsets


@kernel()
def _weigh_latest(steps, length, decay, time_weight):  # type: ignore[no-untyped-def]
    starts, item, weight, gap = steps
    room = min(len(item), length * len(starts))
    values, columns = np.zeros(room, np.float32), np.zeros(room, np.int32)
    offsets, n = np.zeros(len(starts), np.int32), 0
    for user in range(len(starts) - 1):
        first, elapsed = n, 0.0
        for step in range(starts[user + 1] - 1, starts[user] - 1, -1):
            if n - first == length:
                break
            for entry in range(first, n):
                if columns[entry] == item[step]:
                    break
            else:
                entry, n = n, n + 1
                while entry > first and columns[entry - 1] > item[step]:  # keeps the row sorted
                    values[entry], columns[entry] = values[entry - 1], columns[entry - 1]
                    entry -= 1
                timing = 1 - time_weight + time_weight / (1 + elapsed)
                values[entry] = weight[step] * timing / (n - first) ** decay
                columns[entry] = item[step]
            elapsed += gap[step]
        offsets[user + 1] = n
    return values[:n], columns[:n], offsets
