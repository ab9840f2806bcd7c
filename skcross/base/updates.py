"""What `partial_fit` needs besides the model's own mathematics."""

from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import IntArray, Table
from skcross.base.fallback import Trend
from skcross.base.hooks import Hooks
from skcross.base.snapshots import with_attributes
from skcross.data import Interactions, SideTables
from skcross.data.growth import Growth
from skcross.data.side import SIDE_TABLES
from skcross.exceptions import warn

_COLUMNS = ["user", "item", "domain", "weight", "rating", "time", "event"]

_OWN_GROWTH = 0.1
_GROWTH_PER_SWEEP = 0.03


def extend(
    model: Any, table: pd.DataFrame | None, side: dict[str, Table]
) -> tuple[Interactions, Growth | None]:
    """Return the model's data with the fresh rows, and how they grew, unless nothing is fresh.

    The model's ``trend_`` and ``updates_`` are brought up to date.
    """
    before, has_rows = model.data_, table is not None and len(table) > 0
    if not has_rows and not side:
        return before, None
    tables = side_tables(model, side)
    details = (*model._details, "time") if hasattr(model, "trend_") else model._details
    data, growth = before.extended(table, tables, details=details, target=model._target())
    if table is not None and has_rows:
        mark, applied = _fingerprint(table), getattr(model, "updates_", np.empty(0, np.uint64))
        if mark in applied or _repeats_the_fit(before, growth):
            warn(
                f"The model has learned these {len(table):,} rows already, so they are skipped. "
                "If the same things did happen again, a 'time' column will tell them apart."
            )
            return extend(model, None, side)
        model.updates_ = np.append(applied, mark)
    if hasattr(model, "trend_"):
        trend = Trend(growth.item_rows(model.trend_[0]), *model.trend_[1:])
        model.trend_ = tuple(trend.with_rows(growth.fresh))
    return data, growth


def side_tables(model: Hooks, given: dict[str, Table]) -> SideTables:
    """Read fresh side data as `fit` reads the model's parameters of those names."""
    if not given:
        return SideTables()
    for name in given:
        if not hasattr(model, name):
            raise ValueError(f"{type(model).__name__} makes no use of {name}: leave them out.")
    return with_attributes(model, vars(model) | dict.fromkeys(SIDE_TABLES) | given)._side_tables()


def _fingerprint(table: pd.DataFrame) -> np.uint64:
    """Hash the rows of a table, whatever their order."""
    columns = [name for name in _COLUMNS if name in table.columns]
    hashes = pd.util.hash_pandas_object(table[columns], index=False)
    return hashes.to_numpy().sum(dtype=np.uint64)


def _repeats_the_fit(before: Interactions, growth: Growth) -> bool:
    """Tell whether the fresh rows are exactly those that the model has already."""
    fresh = growth.fresh
    return (
        len(fresh) == len(before)
        and np.array_equal(fresh.user, growth.users[before.user])
        and np.array_equal(fresh.item, growth.items[before.item])
        and np.allclose(fresh.weight, before.weight)
        and (fresh.rating is None or np.array_equal(fresh.rating, before.rating, equal_nan=True))  # type: ignore[arg-type]
    )


def stale_codes(
    before: Interactions, after: Interactions, growth: Growth
) -> tuple[IntArray, IntArray]:
    """Return the users, and the items, whose vectors an update should solve again."""
    old, new = before.matrix, after.matrix
    return (
        find_stale(growth.user_rows(old.sum(axis=1)), new.sum(axis=1)),
        find_stale(growth.item_rows(old.sum(axis=0)), new.sum(axis=0)),
    )


def find_stale(before: np.ndarray, after: np.ndarray) -> IntArray:
    """Choose among users or items, given the weight of each one's rows before and after an update.

    One is chosen whenever its own weight passes another power of 1.1, so a fresh row costs about
    ten old ones. All the others take turns, once for every 3% that the total grows: without them,
    the factors could not turn towards what is new.
    """
    with np.errstate(divide="ignore"):
        levels = np.floor(np.log([before, after]) / np.log1p(_OWN_GROWTH))
    sweeps = np.log([[before.sum() or 1e-30], [after.sum()]]) / np.log1p(_GROWTH_PER_SWEEP)
    turns = np.floor(sweeps + np.arange(len(after)) / len(after))
    return np.flatnonzero(((levels[0] != levels[1]) | (turns[0] != turns[1])) & (after > 0))
