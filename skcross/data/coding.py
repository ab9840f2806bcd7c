"""Turn a table of the caller's ids into coded interactions."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data.catalogue import Catalogue
from skcross.data.ids import Ids, as_index
from skcross.data.interactions import Interactions, Muted, Tags, take_rows
from skcross.data.side import SideTables, encode_friends, encode_tags
from skcross.data.tables import (
    ONLY_DOMAIN,
    read_numbers,
    read_times,
    read_weights,
    rows_by_code,
    rows_by_domain,
)


def encode(
    X: pd.DataFrame,
    side: SideTables | None = None,
    *,
    details: Collection[str] = (),
    target: Hashable | None = None,
) -> Interactions:
    """Code a checked table and its side data.

    Parameters
    ----------
    X : pandas.DataFrame
        The interactions, as :func:`as_table` returns them. There may be none.
    side : SideTables, optional
        The side data.
    details : collection of str
        Which of ``rating``, ``time`` and ``review`` to keep, if `X` has them.
    target : hashable, optional
        The domain of tagged items whose domain nothing else settles.

    Returns
    -------
    Interactions
    """
    side = (side or SideTables()).checked(X, target)
    weight = read_weights(X)
    teaches = weight > 0
    if len(X) and not teaches.any():
        raise ValueError(
            "Every row of X has weight 0, so there is nothing to learn from. "
            "If a pipeline step filters the rows, lower its threshold."
        )
    rows = X if teaches.all() else X[teaches]
    users, user = Ids.factorize("user", rows["user"], *side.user_columns())
    domains, domain = encode_domains(X, side.item_tags)
    catalogue, item = encode_items(rows, domains, domain[teaches], side.item_tags)

    extras: dict[str, Any] = {}
    if len(rows) < len(X):
        muted = X[~teaches]
        everyone, codes = Ids.factorize("user", X["user"], users.values)
        muted_item = catalogue.encode(muted)[0]
        pairs = pd.DataFrame({"item": pd.factorize(muted["item"])[0], "domain": domain[~teaches]})
        lost = pairs[muted_item < 0].drop_duplicates()["domain"]
        n_lost = np.bincount(lost, minlength=len(catalogue.domains))
        extras["muted"] = Muted(everyone, codes[~teaches], muted_item, n_lost)
    if side.friends is not None:
        extras["friends"] = encode_friends(side.friends, users)
    if side.user_tags is not None:
        owners = users.encode(side.user_tags["user"])
        extras["user_tags"] = encode_tags(side.user_tags, owners, len(users))
    if side.item_tags is not None:
        owners = catalogue.encode(side.item_tags)[0]
        extras["item_tags"] = encode_tags(side.item_tags, owners, len(catalogue))

    columns = _read_details(rows, details)
    merged = _merge_repeats(user, item, weight[teaches], columns, lambda: _recency(rows))
    return Interactions(users, catalogue, **merged, **extras)


def encode_domains(X: pd.DataFrame, item_tags: pd.DataFrame | None = None) -> tuple[Ids, IntArray]:
    """Return the domains of checked tables, and the domain code of each row of `X`."""
    others = [] if item_tags is None else [item_tags["domain"]]
    if "domain" in X.columns:
        return Ids.factorize("domain", X["domain"], *others)
    domains, only = Ids.factorize("domain", [ONLY_DOMAIN][: len(X)], *others)
    return domains, only.repeat(len(X))


def encode_items(
    X: pd.DataFrame, domains: Ids, domain: IntArray, item_tags: pd.DataFrame | None = None
) -> tuple[Catalogue, IntArray]:
    """Return the catalogue of checked tables, and the item code of each row of `X`."""
    ids, tagged = as_index(X["item"]), {}
    if item_tags is not None:
        tagged = {name: [item_tags["item"].iloc[rows]] for name, rows in rows_by_domain(item_tags)}
    codes = np.empty(len(X), dtype=np.int32)
    items, offset = [], 0
    for name, rows in zip(domains.values.tolist(), rows_by_code(domain, len(domains)), strict=True):
        domain_items, local = Ids.factorize("item", ids.take(rows), *tagged.get(name, []))
        codes[rows] = local + offset
        items.append(domain_items)
        offset += len(domain_items)
    return Catalogue(domains, items), codes


def encode_history(
    history: pd.DataFrame, trained: Interactions, details: Collection[str] = ()
) -> Interactions:
    """Code fresh rows together with their users' training rows, on the trained catalogue.

    Only the users who have a fresh row of positive weight on a known item appear in the result.
    """
    item = trained.catalogue.encode(history)[0]
    weight = read_weights(history, "history")
    teaches = (item >= 0) & (weight > 0)
    rows = history[teaches]
    users, user = Ids.factorize("user", rows["user"])
    previous = trained.users.find(users.values)

    starts = trained.matrix.indptr
    n_old = np.where(previous < 0, 0, starts[previous + 1] - starts[previous])
    old_user = np.repeat(np.arange(len(users), dtype=np.int32), n_old)
    old = np.arange(n_old.sum()) + (starts[previous] - (np.cumsum(n_old) - n_old))[old_user]

    fresh = _read_details(rows, details)
    columns = {}
    for name, values in fresh.items():
        kept = getattr(trained, name)
        missing = np.full(len(old), "" if name == "review" else np.nan, dtype=values.dtype)
        columns[name] = np.r_[missing if kept is None else kept[old], values]
    merged = _merge_repeats(
        np.r_[old_user, user],
        np.r_[trained.item[old], item[teaches]],
        np.r_[trained.weight[old], weight[teaches]],
        columns,
        lambda: np.r_[np.arange(len(old)), len(old) + _recency(rows)],
    )
    tags = trained.user_tags
    return Interactions(
        users,
        trained.catalogue,
        **merged,
        user_tags=None if tags is None else Tags(take_rows(tags.matrix, previous), tags.names),
        item_tags=trained.item_tags,
        trained=trained,
    )


def rank_by_recency(times: FloatArray) -> IntArray:
    """Rank `times` from the oldest, with missing ones first and equal ones in their order."""
    times = np.nan_to_num(times, nan=-np.inf)
    # Two of NumPy's quick sorts take a third of the time of its stable one.
    order = np.argsort(times)
    moment = np.cumsum(np.r_[False, times[order][1:] != times[order][:-1]])
    recency = np.empty(len(times), dtype=np.int64)
    recency[np.sort(moment << 32 | order) & 0xFFFFFFFF] = np.arange(len(times))
    return recency


def _recency(X: pd.DataFrame) -> IntArray:
    return rank_by_recency(read_times(X)) if "time" in X.columns else np.arange(len(X))


def _read_details(X: pd.DataFrame, details: Collection[str]) -> dict[str, np.ndarray]:
    readers = {
        "rating": lambda: read_numbers(X, "rating"),
        "time": lambda: read_times(X),
        "review": lambda: X["review"].astype("string").to_numpy(dtype=object, na_value=""),
    }
    return {name: readers[name]() for name in details if name in X.columns}


def _merge_repeats(
    user: IntArray,
    item: IntArray,
    weight: FloatArray,
    columns: dict[str, np.ndarray],
    find_recency: Callable[[], IntArray],
) -> dict[str, Any]:
    """Sort the rows and keep one per pair: weights add up, and the latest value given counts."""
    pair = user.astype(np.int64) << 32 | item
    order = np.argsort(pair)
    starts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    first = order[starts]
    merged: dict[str, Any] = {
        "user": user[first],
        "item": item[first],
        "weight": np.add.reduceat(weight[order], starts).astype(np.float32),
    }
    if not columns or len(first) == len(pair):
        return merged | {name: values[first] for name, values in columns.items()}
    recency = find_recency()
    for name, values in columns.items():
        is_given = values != "" if name == "review" else ~np.isnan(values)
        # Any value outranks a missing one.
        latest = np.maximum.reduceat((recency + len(pair) * is_given)[order], starts)
        merged[name] = values[np.argsort(recency)[latest % len(pair)]]
    return merged
