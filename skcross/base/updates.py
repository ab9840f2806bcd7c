"""What `partial_fit` needs besides the model's own mathematics."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import IntArray, Table
from skcross.base.fallback import Trend
from skcross.base.hooks import Hooks
from skcross.base.snapshots import with_attributes
from skcross.data import Interactions, SideTables
from skcross.data.growth import Growth
from skcross.data.hashes import RowHashes, hash_rows
from skcross.data.side import SIDE_TABLES
from skcross.exceptions import warn

_OWN_GROWTH = 0.1
_GROWTH_PER_SWEEP = 0.03


def extend(
    model: Any, table: pd.DataFrame | None, side: dict[str, Table]
) -> tuple[Interactions, Growth | None]:
    """Return the model's data with the rows that are new to it, and how the codes changed.

    The growth is None if nothing is new. The model's ``trend_`` is brought up to date.
    """
    before = model.data_
    if table is not None and len(table):
        table, before = _without_learned_rows(table, before)
    if (table is None or not len(table)) and not side:
        return before, None
    tables = side_tables(model, side)
    details = (*model._details, "time") if hasattr(model, "trend_") else model._details
    data, growth = before.extended(table, tables, details=details, target=model._target())
    if table is not None and "time" not in table.columns:
        _warn_of_overlap(before, data, growth.fresh)
    if hasattr(model, "trend_"):
        trend = Trend(growth.item_rows(model.trend_[0]), *model.trend_[1:])
        model.trend_ = tuple(trend.with_rows(growth.fresh))
    return data, growth


def _without_learned_rows(
    table: pd.DataFrame, data: Interactions
) -> tuple[pd.DataFrame, Interactions]:
    """Drop the rows that `data` has, and return it with the hashes of the others."""
    hashes, times = hash_rows(table, data.catalogue.domains.values[0])
    learned = RowHashes(*data.row_hashes) if data.row_hashes else RowHashes.of()
    learned, is_new = learned.with_export(hashes, times)
    if is_undated := bool(np.isnan(times).all()):
        is_new &= not _repeats_the_fit(data, table)
    if is_new.any():
        data = replace(data, row_hashes=tuple(learned))
    if is_new.all():
        return table, data
    advice = " If the same things did happen again, a 'time' column will tell them apart."
    warn(
        f"The model has learned {np.count_nonzero(~is_new):,} of these {len(table):,} rows "
        f"already, so those are skipped.{advice * is_undated}"
    )
    return table[is_new], data


def _repeats_the_fit(data: Interactions, table: pd.DataFrame) -> bool:
    """Tell whether `table` has exactly the pairs of `data`, with their weights and ratings."""
    if len(table) < len(data):
        return False
    growth = data.extended(table)[1]
    old = data.columns | {"user": growth.users[data.user], "item": growth.items[data.item]}
    return len(growth.fresh) == len(data) and all(
        np.allclose(values, old[name], rtol=1e-5 * (name == "weight"), equal_nan=True)
        for name, values in growth.fresh.columns.items()
    )


def _warn_of_overlap(before: Interactions, after: Interactions, fresh: Interactions) -> None:
    """Warn if many rows without times repeat old pairs, in data where repeats used to be rare."""
    n_repeats = len(before) + len(fresh) - len(after)
    if n_repeats > max(100, len(fresh) / 4) and np.mean(before.weight > 1) < 0.05:
        warn(
            f"{n_repeats:,} of these {len(fresh):,} (user, item) pairs are in the model already, "
            "and now count once more. If the exports overlap, include a 'time' column, by which "
            "rows that were learned before are recognised."
        )


def side_tables(model: Hooks, given: dict[str, Table]) -> SideTables:
    """Read fresh side data as `fit` reads the model's parameters of those names."""
    if not given:
        return SideTables()
    for name in given:
        if not hasattr(model, name):
            raise ValueError(f"{type(model).__name__} makes no use of {name}: leave them out.")
    return with_attributes(model, vars(model) | dict.fromkeys(SIDE_TABLES) | given)._side_tables()


def stale_codes(
    before: Interactions, after: Interactions, growth: Growth, per_sweep: float = _GROWTH_PER_SWEEP
) -> tuple[IntArray, IntArray]:
    """Return the users, and the items, whose vectors an update should solve again."""
    old, new = before.matrix, after.matrix
    return (
        find_stale(growth.user_rows(old.sum(axis=1)), new.sum(axis=1), per_sweep),
        find_stale(growth.item_rows(old.sum(axis=0)), new.sum(axis=0), per_sweep),
    )


def find_stale(
    before: np.ndarray, after: np.ndarray, per_sweep: float = _GROWTH_PER_SWEEP
) -> IntArray:
    """Choose among users or items, given the weight of each one's rows before and after an update.

    One is chosen whenever its own weight passes another power of 1.1, so a fresh row costs about
    ten old ones. All the others take turns, once whenever the total grows by the share `per_sweep`:
    without them, the factors could not turn towards what is new.
    """
    with np.errstate(divide="ignore"):
        levels = np.floor(np.log([before, after]) / np.log1p(_OWN_GROWTH))
    sweeps = np.log([[before.sum() or 1e-30], [after.sum()]]) / np.log1p(per_sweep)
    turns = np.floor(sweeps + np.arange(len(after)) / len(after))
    return np.flatnonzero(((levels[0] != levels[1]) | (turns[0] != turns[1])) & (after > 0))
