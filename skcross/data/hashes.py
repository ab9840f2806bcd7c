"""Remember which rows a model has learned, so that exports that overlap count once."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.tables import ONLY_DOMAIN, read_times

Hashes = NDArray[np.uint64]

_ROWS_PER_BUCKET = 64
_FEWEST_BUCKETS = 1024
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FEW_ROWS = 10


class RowHashes(NamedTuple):
    """A multiset of the hashes of rows, at about four bytes each.

    A hash picks a bucket, and only its low 32 bits are stored there. With 64 rows in a bucket, one
    new row in 67 million is mistaken for an old one.

    Attributes
    ----------
    starts : ndarray of shape (n_buckets + 1,)
        Bucket ``b`` holds ``low_bits[starts[b]:starts[b + 1]]``, in ascending order.
    low_bits : ndarray of uint32
    latest : float
        The time of the latest rows.
    n_latest : int
        How many rows have that time.
    """

    starts: IntArray
    low_bits: NDArray[np.uint32]
    latest: float
    n_latest: int

    @classmethod
    def of(cls, *parts: tuple[Hashes, FloatArray]) -> Self:
        """Store the rows that have a time, from any number of results of `hash_rows`."""
        keys = np.concatenate([np.zeros(0, np.uint64), *(h[~np.isnan(t)] for h, t in parts)])
        n_buckets = max(len(keys) // _ROWS_PER_BUCKET, _FEWEST_BUCKETS)
        keys %= np.uint64(n_buckets << 32)
        keys.sort()
        latest = max((np.fmax.reduce(t, initial=-np.inf) for _, t in parts), default=-np.inf)
        n_latest = sum(int(np.count_nonzero(t == latest)) for _, t in parts)
        starts = keys.searchsorted(_first_keys(n_buckets + 1))
        return cls(starts, keys.astype(np.uint32), float(latest), n_latest)

    def with_export(
        self, hashes: Hashes, times: FloatArray, may_recur: BoolArray | bool = True
    ) -> tuple[Self, BoolArray]:
        """Add the rows of an export, and tell which of them are new.

        A row with a time is recognised on its own: of five equal rows of which three are stored,
        the last two are new. A row without one may well have happened again, so such rows are old
        only if all of them together repeat an earlier export. A row is stored if it `may_recur`.
        """
        is_dated = ~np.isnan(times)
        sums = np.array([hashes[is_dated].sum(), hashes[~is_dated].sum()]) * _MULTIPLIER
        first_keys = _first_keys(len(self.starts))
        keys = np.append(hashes, sums) % first_keys[-1]
        stored = np.repeat(first_keys[:-1], np.diff(self.starts))
        stored |= self.low_bits

        is_old, is_old_sum = np.split(_are_among(keys, stored), [-2])
        is_old &= is_dated
        if not self._overlaps(times, is_old):
            is_old[:] = False
        is_new = np.logical_not(is_old | np.where(is_dated, *is_old_sum))

        added = np.sort(keys[np.append(is_new & is_dated & may_recur, ~is_old_sum)])
        latest = float(np.fmax.reduce(times, initial=self.latest))
        n_kept = self.n_latest if latest == self.latest else 0
        n_latest = np.count_nonzero(times[is_new] == latest) + n_kept
        starts = self.starts + added.searchsorted(first_keys)
        low_bits = np.insert(self.low_bits, stored.searchsorted(added), added.astype(np.uint32))
        return type(self)(starts, low_bits, latest, int(n_latest)), is_new

    def _overlaps(self, times: FloatArray, is_match: BoolArray) -> bool:
        """Tell rows that were exported again from a second purchase on the same day.

        An export that overlaps repeats most of the latest stored rows, or else most of its own rows
        of those days are repeats. Where times are precise, few rows share one, and any match does.
        """
        if 2 * np.count_nonzero(times[is_match] == self.latest) > self.n_latest:
            return True
        n_rows = np.count_nonzero(pd.Index(times).isin(times[is_match]))
        return bool(2 * is_match.sum() > max(n_rows, min(self.n_latest, _FEW_ROWS)))


def _first_keys(n_buckets: int) -> Hashes:
    return np.arange(n_buckets, dtype=np.uint64) << np.uint64(32)


def _are_among(keys: Hashes, stored: Hashes) -> BoolArray:
    """Tell which `keys` are among the sorted `stored`, each of which accounts for one key only."""
    order = np.argsort(keys, kind="stable")
    keys, found = keys[order], np.empty(len(keys), dtype=bool)
    n_stored = stored.searchsorted(keys, side="right") - stored.searchsorted(keys)
    found[order] = np.arange(len(keys)) - keys.searchsorted(keys) < n_stored
    return found


def hash_rows(
    table: pd.DataFrame,
    domain: Hashable = ONLY_DOMAIN,
    coded: Mapping[str, tuple[pd.Index, IntArray]] | None = None,
) -> tuple[Hashes, FloatArray]:
    """Return a hash of each row's values, whatever their dtypes, and its time or NaN.

    `domain` is that of a table which has no such column. `coded` holds the distinct values and
    the codes of the columns that are factorised already.
    """
    hashes, times = np.zeros(len(table), dtype=np.uint64), np.broadcast_to(np.nan, len(table))
    hashes += _hash_labels(table["domain"] if "domain" in table.columns else pd.Series([domain]))
    for name in ("user", "item", "event", "time", "weight", "rating"):
        hashes *= _MULTIPLIER
        if name not in table.columns:
            continue
        try:
            if name == "time":
                hashes += _hash_numbers(times := read_times(table))
            elif name in ("weight", "rating"):
                # In single precision, since a file may hold them in either.
                values = table[name].to_numpy("f4", na_value=np.nan)
                hashes += _hash_numbers(values, blank=1 if name == "weight" else np.nan)
            elif coded and name in coded:
                hashes += _hash_distinct(coded[name][0])[coded[name][1]]
            else:
                hashes += _hash_labels(table[name])
        except (TypeError, ValueError):  # Words are fine for a model that does not read the column.
            hashes += _hash_labels(table[name])
    return pd.util.hash_array(hashes), times


def _hash_numbers(values: FloatArray, blank: float = np.nan) -> Hashes:
    """Hash a column. NaN and `blank` give 0, as a missing column does."""
    hashes = pd.util.hash_array(values)
    hashes += _MULTIPLIER  # or the value 0 would give 0 too
    hashes[np.isnan(values) | (values == blank)] = 0
    return hashes


def _hash_labels(column: pd.Series) -> Hashes:
    codes, distinct = column.array.factorize()
    return np.append(_hash_distinct(distinct), np.uint64(0))[codes]


def _hash_distinct(distinct: Any) -> Hashes:
    # The id 7.0 is 7, also among ids of other types.
    labels = pd.Series(np.asarray(distinct))
    if labels.dtype.kind == "f" or pd.api.types.infer_dtype(labels).startswith(("mixed", "float")):
        labels = labels.astype(str).str.removesuffix(".0")
    return pd.util.hash_array(labels.astype(str).to_numpy(dtype=object), categorize=False)
