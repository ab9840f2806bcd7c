"""Coded rows as plain columns: read them from a table, and merge those of one pair."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.ids import Ids
from skcross.data.tables import ratings_or_blanks, read_numbers, read_times

#: Arrays of one length, by name: ``user, item, weight`` and some of ``rating, time, review, kind``.
Rows: TypeAlias = dict[str, Any]

#: The optional columns that a model may ask for.
DETAILS = ("rating", "time", "review")

_FEW_ROWS = 1000
_BLANKS = {
    "rating": np.nan,
    "time": np.nan,
    "review": "",
    "kind": np.int32(-1),
    "is_disliked": False,
}


def event_factors(
    X: pd.DataFrame, event_weights: Mapping[Hashable, float] | None
) -> FloatArray | float:
    """Return the weight of each row's kind of event, which is 1 unless it is given."""
    if not event_weights or "event" not in X.columns:
        return 1.0
    codes, kinds = X["event"].array.factorize()
    return np.array([*(event_weights.get(kind, 1.0) for kind in kinds), 1.0])[codes]


def in_unit(weight: FloatArray, unit: float) -> FloatArray:
    """Divide weights by `unit`, keeping them within single precision."""
    return np.where(weight > 0, np.clip(weight / np.float64(unit), 1e-30, 1e30), 0.0)


def read_details(
    X: pd.DataFrame, details: Collection[str], kinds: Ids | None, name: str = "X"
) -> Rows:
    """Read those of the optional columns that `X` has and `details` need."""
    readers = {
        # A model that asks only for events has no reason to refuse a rating in words.
        "rating": lambda: (
            read_numbers(X, "rating", name) if "rating" in details else ratings_or_blanks(X)
        ),
        "time": lambda: read_times(X, name),
        "review": lambda: X["review"].astype("string").to_numpy(dtype=object, na_value=""),
    }
    wanted = {*details, "rating", "time"} if "events" in details else details
    rows = {key: read() for key, read in readers.items() if key in wanted and key in X.columns}
    if kinds is not None and "event" in X.columns:
        codes, distinct = X["event"].array.factorize()
        rows["kind"] = np.append(kinds.find(distinct), -1).astype(np.int32)[codes]
    return rows


def select(rows: Rows, which: BoolArray | IntArray) -> Rows:
    """Return some of the rows."""
    return {name: values[which] for name, values in rows.items()}


def column_or_blanks(rows: Rows, name: str) -> np.ndarray:
    """Return a column, or missing values if there is none of that name."""
    if name in rows:
        return rows[name]
    return np.full(len(rows["item"]), _BLANKS[name], dtype=object if name == "review" else None)


def concatenate(first: Rows, second: Rows, names: Collection[str]) -> Rows:
    """Return the columns `names` of the `first` rows followed by the `second`."""
    return {
        name: np.concatenate([column_or_blanks(first, name), column_or_blanks(second, name)])
        for name in names
    }


def is_given(name: str, values: np.ndarray) -> BoolArray:
    """Tell which values of a detail are not missing."""
    return values != "" if name == "review" else ~np.isnan(values)


def pair_keys(user: IntArray, item: IntArray) -> IntArray:
    """Return a number for each pair that sorts by user and then by item."""
    return user.astype(np.int64) << 32 | item


def find_keys(keys: IntArray, asked: IntArray) -> IntArray:
    """Return the place of each of `asked` among sorted `pair_keys`, or -1."""
    keys = np.append(keys, 2**62)
    places = np.searchsorted(keys, asked)
    return np.where(keys[places] == asked, places, -1)


def ranges(starts: IntArray, chosen: IntArray) -> tuple[IntArray, IntArray]:
    """Return the positions in the `chosen` ranges of `starts`, and their owners; -1 is empty."""
    first = starts[chosen]
    counts = np.where(chosen < 0, 0, starts[chosen + 1] - first)
    owner = np.repeat(np.arange(len(chosen), dtype=np.int32), counts)
    return np.arange(len(owner)) + (first - (counts.cumsum() - counts))[owner], owner


def rank_by_recency(times: FloatArray) -> IntArray:
    """Rank `times` from the oldest, with missing ones first and equal ones in their order."""
    times = np.where(np.isnan(times), -np.inf, times)
    # Two of NumPy's quick sorts take a third of the time of its stable one.
    order = np.argsort(times)
    moment = np.zeros(len(times), dtype=np.int64)
    np.cumsum(times[order[1:]] != times[order[:-1]], out=moment[1:])
    recency = np.empty(len(times), dtype=np.int64)
    recency[np.sort(moment << 32 | order) & 0xFFFFFFFF] = np.arange(len(times))
    return recency


def merge_repeats(
    rows: Rows, details: Collection[str], find_times: Callable[[], FloatArray] | None = None
) -> Rows:
    """Sort the rows and keep one per pair: weights add up, and the latest value given counts.

    Without `find_times`, which returns the time of each row, the last row is the latest.
    """
    order, is_first = _sort_by_pair(rows)
    weight, has_repeats = rows["weight"][order], np.count_nonzero(is_first) < len(order)
    names = [name for name in DETAILS if name in details and name in rows]
    kept = order[is_first] if has_repeats else order
    merged = {name: rows[name][kept] for name in ("user", "item", *names)}
    if has_repeats:
        weight = np.add.reduceat(weight, is_first.nonzero()[0])
    merged["weight"] = weight.astype(np.float32)
    if not names or not has_repeats:
        return merged

    # Only the rows of repeated pairs are ranked, as in a large table they are few.
    is_repeat = ~(is_first & np.append(is_first[1:], True))
    repeats, starts = order[is_repeat], np.flatnonzero(is_first[is_repeat])
    by_age = np.argsort(repeats)
    if find_times is not None:
        by_age[rank_by_recency(find_times()[repeats[by_age]])] = by_age.copy()
    recency = np.empty_like(by_age)
    recency[by_age] = np.arange(len(repeats))
    for name in names:
        values = rows[name][repeats]
        # Any value outranks a missing one.
        latest = np.maximum.reduceat(recency + len(repeats) * is_given(name, values), starts)
        merged[name][is_repeat[is_first]] = values[by_age[latest % len(repeats)]]
    return merged


def _sort_by_pair(rows: Rows) -> tuple[IntArray, BoolArray]:
    """Return the order of the rows by pair, and which of them in that order start a pair."""
    user, item = rows["user"], rows["item"]
    n_rows, row_bits = len(user), len(user).bit_length()
    n_items = int(item.max()) + 1 if n_rows > _FEW_ROWS else 0
    if n_items and (int(user.max()) + 1) * n_items << row_bits < 2**63:
        # With each row's position in the low bits, a sort does for the far slower argsort.
        pair = (user.astype(np.int64) * n_items + item) << row_bits | np.arange(n_rows)
        pair.sort()
        order = pair & (1 << row_bits) - 1
        pair >>= row_bits
    else:
        order = (pair := pair_keys(user, item)).argsort()
        pair = pair[order]
    is_first = np.empty(n_rows, dtype=bool)
    is_first[:1], is_first[1:] = True, pair[1:] != pair[:-1]
    return order, is_first
