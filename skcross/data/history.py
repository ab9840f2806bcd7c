"""Join the coded rows of a request to their users' training rows."""

from collections.abc import Collection

import numpy as np

from skcross._typing import IntArray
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
    previous: IntArray,
    fresh: Rows,
    details: Collection[str] = (),
    cancelled: IntArray | None = None,
) -> Interactions:
    """Return the `fresh` rows of `users` with their training rows, on the trained catalogue.

    `previous` are the users' codes in `trained`, or -1, and weights are in its unit. Fresh events
    follow a user's training events. The training rows whose `pair_keys` are `cancelled` go.
    """
    fresh = fresh | {name: fresh[name].astype(np.int32) for name in ("user", "item")}
    if "time" in fresh:
        fresh = select(fresh, event_order(fresh["user"], fresh["time"]))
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
