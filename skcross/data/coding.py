"""Turn a table of the caller's ids into coded interactions."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from skcross._typing import FloatArray, IntArray
from skcross.data.catalogue import Catalogue
from skcross.data.dislikes import find_likings, rating_thresholds, sole_ratings
from skcross.data.events import Events, event_order
from skcross.data.hashes import RowHashes, hash_rows
from skcross.data.ids import Ids, as_index
from skcross.data.interactions import Interactions, Muted
from skcross.data.muting import DISLIKED, marked_dislikes
from skcross.data.rows import Rows, event_factors, in_unit, merge_repeats, read_details, select
from skcross.data.side import SideTables
from skcross.data.side_coding import add_side_data, warn_of_unmatched
from skcross.data.tables import (
    ONLY_DOMAIN,
    check_spellings,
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
        Which of ``rating``, ``time`` and ``review`` to keep, if `X` has them, ``events`` to keep
        the log of single rows, and ``hashes`` to remember the rows that have a time.
    target : hashable, optional
        The domain of described items whose domain nothing else settles.

    Returns
    -------
    Interactions
    """
    side = (side or SideTables()).checked(X, target)
    given = read_weights(X)
    thresholds = rating_thresholds(X, side.min_rating) if len(X) else {}
    weight = given * event_factors(X, side.event_weights) * find_likings(X, thresholds)
    teaches = weight > 0
    if len(X) and not teaches.any():
        raise ValueError(
            "Every row of X has weight 0, so there is nothing to learn from. "
            "If a pipeline step filters the rows, lower its threshold, and so for min_rating."
        )
    kept = slice(None) if teaches.all() else teaches  # A slice copies nothing.
    rows = X if teaches.all() else X[teaches]
    row_weight = _quantile(given[kept], 0.5) if "weight" in X.columns and len(X) else 1.0
    del given
    users, user = Ids.factorize("user", rows["user"], *side.user_columns())
    domains, domain = encode_domains(X, side.item_tables())
    if side.item_tables():  # Their "Book" beside the "book" of X would launch a new domain.
        check_spellings(domains.values, "domain")
    catalogue, item = encode_items(rows, domains, domain[kept], side.item_tables())
    row_hashes = None
    if "hashes" in details and "time" in X.columns:
        # Finding the distinct ids is the slow part of hashing them, and that is done.
        coded = {"user": (users.values, user), "item": (catalogue.ids, item)}
        row_hashes = tuple(RowHashes.of(hash_rows(rows, coded=coded), hash_rows(X[~teaches])))
    kinds = None
    if "events" in details and "event" in rows.columns:
        kinds = Ids.factorize("event", rows["event"].dropna())[0]
    data = code_rows(rows, users, catalogue, user, item, weight[kept], details, kinds)
    _reject_melted(rows, data)
    if len(data):
        data = _without_unit(data, row_weight)

    muted = None
    if len(rows) < len(X):
        everyone = users.grown(X["user"][~teaches])[0]
        muted = find_muted(X[~teaches], everyone, catalogue, keeps_ratings=bool(thresholds))
    data = replace(
        data,
        muted=muted,
        event_weights=side.event_weights,
        min_rating=side.min_rating,
        rating_thresholds=thresholds,
        sole_ratings=sole_ratings(X, side.min_rating),
        row_hashes=row_hashes,
    )
    data = add_side_data(data, side)
    warn_of_unmatched(data, side)
    return data


def _without_unit(data: Interactions, row_weight: float) -> Interactions:
    """Make the lightest pairs weigh 1, so that no model depends on the unit of the weights.

    Most models take a weight's logarithm, which damps large counts only if they stay above 1.
    """
    unit, events = _quantile(data.weight, 0.01), data.events
    if unit != 1:
        if events is not None:
            events = replace(events, weight=in_unit(events.weight, unit).astype(np.float32))
        data = replace(data, weight=in_unit(data.weight, unit).astype(np.float32), events=events)
    return replace(data, weight_unit=unit, row_weight=row_weight)


def _quantile(values: FloatArray, level: float) -> float:
    # Mostly the weights are counts, of which many are 1, and then no sorting is needed.
    if np.count_nonzero(values < 1) <= level * (len(values) - 1) < np.count_nonzero(values <= 1):
        return 1.0
    return float(np.quantile(values, level, method="lower"))


def _reject_melted(X: pd.DataFrame, data: Interactions) -> None:
    """Refuse the blank cells of a ratings matrix that was melted into rows.

    They show as a domain in which most users have most items, and many rows have no value. A
    split may have taken some rows away, so the grid need not be full.
    """
    column = next((name for name in ("rating", "value") if name in X.columns), None)
    if column is None or not (is_blank := X[column].isna().to_numpy()).any():
        return
    for name, rows in rows_by_domain(X):
        domain = data.catalogue.find_domain(name)
        degrees = data.item_degree[data.span(domain)]
        shape = np.count_nonzero(data.is_member(domain)), np.count_nonzero(degrees)
        is_grid = min(shape) >= 3 and degrees.sum() >= np.prod(shape) * (
            0.7 if min(shape) >= 10 else 1
        )
        if is_grid and is_blank[rows].mean() > 0.1:
            raise ValueError(
                f"X pairs nearly every user with every item, and {is_blank.sum():,} of its rows "
                f"have no {column!r}. They look like the blank cells of a melted matrix, and each "
                f"would count as a liking. Use X.dropna(subset={column!r}), or drop the column if "
                "they are real interactions."
            )


def code_rows(
    X: pd.DataFrame,
    users: Ids,
    catalogue: Catalogue,
    user: IntArray,
    item: IntArray,
    weight: FloatArray,
    details: Collection[str],
    kinds: Ids | None,
) -> Interactions:
    """Return the pairs and the events of a table whose ids are coded already."""
    rows: Rows = {"user": user, "item": item, "weight": weight} | read_details(X, details, kinds)
    events = None
    if "events" in details:
        events = Events.of(select(rows, event_order(user, rows.get("time"))), len(users), kinds)
    find_times = (lambda: read_times(X)) if "time" in X.columns else None
    merged = merge_repeats(rows, details, find_times)
    return Interactions(users, catalogue, **merged, events=events)


def find_muted(
    X: pd.DataFrame, everyone: Ids, catalogue: Catalogue, *, keeps_ratings: bool
) -> Muted:
    """Code the rows of weight 0."""
    item, domain = catalogue.encode(X)
    lost = X.loc[item < 0, ["user", "item"]].reset_index(drop=True)
    lost["domain"] = catalogue.domains.decode(domain[item < 0])
    pairs = pd.DataFrame({"item": pd.factorize(lost["item"])[0], "domain": domain[item < 0]})
    n_lost = np.bincount(pairs.drop_duplicates()["domain"], minlength=len(catalogue.domains))
    details = read_muted_details(X, keeps_ratings=keeps_ratings)
    lost = lost.assign(**select(details, item < 0))
    return Muted(everyone, everyone.encode(X["user"]), item, n_lost, lost, **details)


def read_muted_details(X: pd.DataFrame, *, keeps_ratings: bool) -> Rows:
    """Read the columns of muted rows that later rows of their pairs are weighed against."""
    details = read_details(X, ("rating", "time"), None) if keeps_ratings else {}
    return details | {DISLIKED: is_marked} if (is_marked := marked_dislikes(X)).any() else details


def encode_domains(X: pd.DataFrame, others: Sequence[pd.DataFrame] = ()) -> tuple[Ids, IntArray]:
    """Return the domains of checked tables, and the domain code of each row of `X`."""
    columns = [table["domain"] for table in others]
    if "domain" in X.columns:
        return Ids.factorize("domain", X["domain"], *columns)
    domains, only = Ids.factorize("domain", [ONLY_DOMAIN][: len(X)], *columns)
    return domains, only.repeat(len(X))


def encode_items(
    X: pd.DataFrame, domains: Ids, domain: IntArray, others: Sequence[pd.DataFrame] = ()
) -> tuple[Catalogue, IntArray]:
    """Return the catalogue of checked tables, and the item code of each row of `X`."""
    ids, named = as_index(X["item"]), items_by_domain(others)
    codes = np.empty(len(X), dtype=np.int32)
    items, offset = [], 0
    for name, rows in zip(domains.values.tolist(), rows_by_code(domain, len(domains)), strict=True):
        own = ids if len(rows) == len(ids) else ids.take(rows)
        domain_items, local = Ids.factorize("item", own, *named.get(name, []))
        codes[rows] = local + offset
        items.append(domain_items)
        offset += len(domain_items)
    return Catalogue(domains, items), codes


def items_by_domain(tables: Sequence[pd.DataFrame]) -> dict[Hashable, list[pd.Series]]:
    """Return, for each domain, the items that each table names in it."""
    named: dict[Hashable, list[pd.Series]] = {}
    for table in tables:
        for name, rows in rows_by_domain(table):
            named.setdefault(name, []).append(table["item"].iloc[rows])
    return named
