"""Join the coded rows of a request to their users' training rows."""

from collections.abc import Collection

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.data.events import Events, event_order
from skcross.data.ids import Ids
from skcross.data.interactions import Interactions
from skcross.data.rows import (
    Rows,
    column_or_blanks,
    concatenate,
    merge_repeats,
    pair_keys,
    ranges,
    select,
)


def append_history(
    trained: Interactions,
    users: Ids,
    user: IntArray,
    item: IntArray,
    weight: FloatArray | None = None,
    columns: Rows | None = None,
    details: Collection[str] = (),
    cancelled: IntArray | None = None,
) -> Interactions:
    """Return the fresh rows of `users` with their training rows, on the trained catalogue.

    `weight` is in the unit of `trained`. A user's fresh events follow their training events.
    The training rows whose `pair_keys` are `cancelled` are left out.
    """
    if weight is None:
        weight = np.full(len(item), trained.row_weight / trained.weight_unit)
    codes = {"user": user.astype(np.int32), "item": item.astype(np.int32)}
    fresh: Rows = codes | {"weight": weight} | (columns or {})
    if "time" in fresh:
        fresh = select(fresh, event_order(fresh["user"], fresh["time"]))
    previous = trained.users.find(users.values)
    is_any_known = np.count_nonzero(previous >= 0) > 0

    def after_training(starts: IntArray, old: Rows, names: Collection[str]) -> Rows:
        if not is_any_known:
            return {name: column_or_blanks(fresh, name) for name in names}
        positions, owner = ranges(starts, previous)
        rows = select(old, positions) | {"user": owner}
        if cancelled is not None:
            rows = select(rows, ~np.isin(pair_keys(owner, rows["item"]), cancelled))
        return concatenate(rows, fresh, names)

    events = None
    if "events" in details and (log := trained.events) is not None:
        rows = after_training(log.starts, log.columns, ["user", *log.columns])
        rows = select(rows, np.argsort(rows["user"], kind="stable"))
        events = Events.of(rows, len(users), log.kinds)
    old = trained.columns
    pairs = after_training(trained.matrix.indptr, old, {*fresh, *(old.keys() & details)})
    return Interactions(
        users,
        trained.catalogue,
        **merge_repeats(pairs, details),
        events=events,
        user_features={name: block.take(previous) for name, block in trained.user_features.items()},
        item_features=trained.item_features,
        weight_unit=trained.weight_unit,
        row_weight=trained.row_weight,
        trained=trained,
    )
