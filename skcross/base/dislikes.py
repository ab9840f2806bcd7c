"""Weigh fresh rows against training rows by the rule of a fit: a pair's latest rating decides."""

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, IntArray
from skcross.base.hooks import Hooks
from skcross.base.request import Audience
from skcross.data import Interactions
from skcross.data.dislikes import find_disliked_pairs, find_dislikes
from skcross.data.muting import marked_dislikes
from skcross.data.rows import Rows, find_keys, pair_keys, ranges, select


def with_dislikes(model: Hooks, audience: Audience, rows: Rows, table: pd.DataFrame | None) -> Rows:
    """Give weight 0 to the `rows` of pairs that stay disliked, and mark those that cancel a liking.

    `rows` are the coded rows of `table`. They count as later than all training rows.
    """
    data = model.data_
    if table is not None and not rows["weight"].all():
        cancels = _find_cancelled(table, rows, audience.codes, data)
        rows = rows | {"cancels": cancels} if cancels.any() else rows
    muted = data.muted
    if muted is None or (muted.rating is None and muted.is_disliked is None) or not audience.size:
        return rows
    disliked = model._remember("disliked pairs", lambda: _disliked_pairs(data))
    keys = pair_keys(audience.seen_rows[rows["user"]], rows["item"])
    is_disliked = disliked[disliked.searchsorted(keys)] == keys
    if table is not None and "rating" in table.columns and is_disliked.any():
        is_disliked &= ~np.isin(
            keys, keys[table["rating"].notna().to_numpy() & (rows["user"] >= 0)]
        )
    return rows | {"weight": rows["weight"] * ~is_disliked}


def _find_cancelled(
    table: pd.DataFrame, rows: Rows, users: IntArray, data: Interactions
) -> BoolArray:
    """Tell which rows take back a liking among the training rows of `users`."""
    is_disliked = find_disliked_pairs(table, data.rating_thresholds) | marked_dislikes(table)
    positions, owner = ranges(data.matrix.indptr, users)
    trained = pair_keys(owner, data.item[positions])
    return is_disliked & np.isin(pair_keys(rows["user"], rows["item"]), trained)


def _disliked_pairs(data: Interactions) -> IntArray:
    """Return the sorted keys of the pairs that ended in a dislike, by codes of everyone."""
    assert data.muted is not None
    rows = select(data.muted.columns, data.muted.item >= 0)
    table = data.catalogue.decode(rows["item"]).assign(**rows)
    rows = select(rows, find_dislikes(table, data.rating_thresholds) | marked_dislikes(table))
    liked = pair_keys(data.everyone.find(data.users.values)[data.user], data.item)
    keys = np.unique(pair_keys(rows["user"], rows["item"]))
    return np.append(keys[find_keys(np.sort(liked), keys) < 0], 2**62)  # A search ends at the last.
