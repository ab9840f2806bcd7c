"""Code the fresh rows of a request together with their users' training rows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data.events import Events, event_order
from skcross.data.ids import Ids, as_index
from skcross.data.interactions import Interactions
from skcross.data.rows import Rows, concatenate, merge_repeats, ranges, read_details, select


def encode_history(
    history: pd.DataFrame, trained: Interactions, details: Collection[str] = ()
) -> Interactions:
    """Code fresh rows together with their users' training rows, on the trained catalogue.

    Only the users who have a fresh row of positive weight on a known item appear in the result.
    A user's fresh events follow their training events.
    """
    item = trained.catalogue.encode(history)[0]
    weight = trained.read_weights(history, "history")
    teaches = (item >= 0) & (weight > 0)
    kinds = None if trained.events is None else trained.events.kinds
    columns = read_details(history, [*details, "time"], kinds, "history") if details else {}
    ids = as_index(history["user"])
    users, user = Ids.factorize("user", ids if teaches.all() else ids[teaches])
    fresh = item[teaches], weight[teaches], select(columns, teaches)
    return append_history(trained, users, user, *fresh, details=details)


def append_history(
    trained: Interactions,
    users: Ids,
    user: IntArray,
    item: IntArray,
    weight: FloatArray | None = None,
    columns: Rows | None = None,
    details: Collection[str] = (),
) -> Interactions:
    """Do as `encode_history` for coded rows, whose `weight` is in the unit of `trained`."""
    if weight is None:
        weight = np.full(len(item), trained.row_weight / trained.weight_unit)
    codes = {"user": user.astype(np.int32), "item": item.astype(np.int32)}
    fresh = codes | {"weight": weight} | (columns or {})
    if "time" in fresh:
        fresh = select(fresh, event_order(fresh["user"], fresh["time"]))
    previous = trained.users.find(users.values)

    def after_training(starts: IntArray, old: Rows, names: Collection[str]) -> Rows:
        positions, owner = ranges(starts, previous)
        return concatenate(select(old, positions) | {"user": owner}, fresh, names)

    events = None
    if "events" in details and (log := trained.events) is not None:
        rows = after_training(log.starts, log.columns, ["user", *log.columns])
        rows = select(rows, np.argsort(rows["user"], kind="stable"))
        events = Events.of(rows, len(users), log.kinds)
    return Interactions(
        users,
        trained.catalogue,
        **merge_repeats(after_training(trained.matrix.indptr, trained.columns, fresh), details),
        events=events,
        user_features={name: block.take(previous) for name, block in trained.user_features.items()},
        item_features=trained.item_features,
        weight_unit=trained.weight_unit,
        row_weight=trained.row_weight,
        trained=trained,
    )
