"""Remember which rows a model has learned, so that exports that overlap count once."""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skcross._typing import BoolArray, IntArray
from skcross.data.tables import ONLY_DOMAIN, read_times

_ROWS_PER_BUCKET = 64
_FEWEST_BUCKETS = 1024
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class RowHashes(NamedTuple):
    """A multiset of hashes, at about four bytes each.

    A hash picks a bucket, and only its low 32 bits are stored there. With 64 rows in a bucket, one
    new row in 67 million is mistaken for an old one.

    Attributes
    ----------
    starts : ndarray of shape (n_buckets + 1,)
        Bucket ``b`` holds ``low_bits[starts[b]:starts[b + 1]]``, in ascending order.
    low_bits : ndarray of uint32
    """

    starts: IntArray
    low_bits: NDArray[np.uint32]

    @classmethod
    def of(cls, hashes: NDArray[np.uint64]) -> Self:
        """Store `hashes`."""
        n_buckets = max(len(hashes) // _ROWS_PER_BUCKET, _FEWEST_BUCKETS)
        keys = hashes % np.uint64(n_buckets << 32)
        keys.sort()
        return cls(keys.searchsorted(_first_keys(n_buckets + 1)), keys.astype(np.uint32))

    def union(self, hashes: NDArray[np.uint64]) -> tuple[Self, BoolArray]:
        """Return the multiset with `hashes`, and which of them it lacked.

        Of five equal hashes of which three are stored, the last two are new.
        """
        first_keys = _first_keys(len(self.starts))
        keys = hashes % first_keys[-1]
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        stored = np.repeat(first_keys[:-1], np.diff(self.starts))
        stored |= self.low_bits
        at = stored.searchsorted(keys)
        n_earlier = np.arange(len(keys)) - keys.searchsorted(keys)
        is_added = n_earlier >= stored.searchsorted(keys, side="right") - at
        added, is_new = keys[is_added], np.empty(len(keys), dtype=bool)
        is_new[order] = is_added
        low_bits = np.insert(self.low_bits, at[is_added], added.astype(np.uint32))
        return type(self)(self.starts + added.searchsorted(first_keys), low_bits), is_new


def _first_keys(n_buckets: int) -> NDArray[np.uint64]:
    return np.arange(n_buckets, dtype=np.uint64) << np.uint64(32)


def has_time(table: pd.DataFrame) -> BoolArray:
    """Tell which rows have a time."""
    if "time" not in table.columns:
        return np.zeros(len(table), dtype=bool)
    return table["time"].notna().to_numpy()


def hash_rows(table: pd.DataFrame, domain: Hashable = ONLY_DOMAIN) -> NDArray[np.uint64]:
    """Hash each row's ids, time, event, weight and rating, by value and whatever their dtypes.

    `domain` is that of a table which has no such column.
    """
    hashes = np.zeros(len(table), dtype=np.uint64)
    hashes += _hash_labels(table["domain"] if "domain" in table.columns else pd.Series([domain]))
    for name in ("user", "item", "event", "time", "weight", "rating"):
        hashes *= _MULTIPLIER
        if name in table.columns:
            hashes += _hash_column(table, name)
    return pd.util.hash_array(hashes)


def _hash_column(table: pd.DataFrame, name: str) -> NDArray[np.uint64]:
    """Hash a column. A missing value gives 0, as a missing column does, and so does weight 1."""
    if name in ("user", "item", "event"):
        return _hash_labels(table[name])
    try:
        # Single precision, since a file may hold a weight or a rating in either.
        values = (
            read_times(table) if name == "time" else table[name].to_numpy("f4", na_value=np.nan)
        )
    except (TypeError, ValueError):  # Words are fine for a model that does not read the column.
        return _hash_labels(table[name])
    is_blank = values == 1 if name == "weight" else np.isnan(values)
    hashes = pd.util.hash_array(values)
    hashes += _MULTIPLIER  # or the value 0 would give 0 too
    hashes[is_blank] = 0
    return hashes


def _hash_labels(column: pd.Series) -> NDArray[np.uint64]:
    codes, distinct = column.array.factorize()
    labels = pd.Series(np.asarray(distinct))
    if labels.dtype.kind == "f":
        labels = labels.convert_dtypes()  # 7.0 is the id 7
    hashes = pd.util.hash_array(labels.astype(str).to_numpy(dtype=object), categorize=False)
    return np.append(hashes, np.uint64(0))[codes]
