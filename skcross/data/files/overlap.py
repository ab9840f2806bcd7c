"""Count once the rows that several exports share, by the rule of ``partial_fit``."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from skcross._typing import IntArray
from skcross.data.hashes import RowHashes, hash_rows
from skcross.data.tables import read_times
from skcross.exceptions import warn


def without_overlap(table: pd.DataFrame, lengths: Sequence[int]) -> pd.DataFrame:
    """Drop the rows that an earlier file has too. The files have `lengths` rows, in turn."""
    if len(lengths) == 1 or "time" not in table.columns:
        return table
    starts = np.cumsum([0, *lengths])
    rows = _rows_in_shared_periods(table[["time"]], starts)
    hashes, times = hash_rows(table.iloc[rows])
    is_repeated = pd.Series(hashes).duplicated(keep=False).to_numpy()
    if not is_repeated.any():
        return table

    learned, is_kept = RowHashes.of(), np.ones(len(table), dtype=bool)
    for own in map(slice, ends := rows.searchsorted(starts), ends[1:]):
        learned, is_new = learned.with_export(hashes[own], times[own], is_repeated[own])
        is_kept[rows[own]] = is_new | ~is_repeated[own]
    if is_kept.all():
        return table
    warn(f"The files overlap, so {np.count_nonzero(~is_kept):,} of their rows are skipped.")
    return table[is_kept].reset_index(drop=True)


def _rows_in_shared_periods(table: pd.DataFrame, starts: IntArray) -> IntArray:
    """Return the rows whose time is missing or lies within two files. Daily files have few."""
    files = [table.iloc[start:stop] for start, stop in pairwise(starts)]
    periods = [(np.fmin.reduce(times), np.fmax.reduce(times)) for times in map(read_times, files)]
    firsts, lasts = np.sort(periods, axis=0).T
    found = []
    # The times are read again, so that only one file's are held at once.
    for start, times in zip(starts, map(read_times, files), strict=False):
        n_files = firsts.searchsorted(times, "right") - lasts.searchsorted(times)
        found.append(start + np.flatnonzero((n_files > 1) | np.isnan(times)))
    return np.concatenate(found)
