"""Read ``history=``: the fresh rows of named users, or one anonymous session."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import IntArray
from skcross.base.request import Audience, Pairs, column_names, find_items, warn_if_unmatched
from skcross.data import Catalogue, Ids, Interactions, as_table
from skcross.data.history import append_history
from skcross.data.rows import read_details
from skcross.data.tables import is_table, read_ratings
from skcross.nesting import ANONYMOUS

_SESSION_COLUMNS = {"item", "domain", "weight", "rating", "time", "review", "event"}
_SESSION_COLUMNS |= {"unfiltered_weight", "is_disliked"}  # from the filters of a pipeline

_NOBODY = Audience(pd.Index([None], dtype=object), np.array([-1]), np.array([-1]))
NOBODYS_ID = Ids("user", pd.Index([ANONYMOUS], dtype=object))


@dataclass(frozen=True)
class History:
    """The fresh rows of an audience.

    Attributes
    ----------
    pairs : Pairs
        All the rows on known items, which count as seen.
    rows : Interactions or None
        The users whose fresh rows teach something, with those and their training rows.
    codes : ndarray
        The code in `rows` of each user of the audience, or -1.
    """

    pairs: Pairs
    rows: Interactions | None
    codes: IntArray


def is_session(history: Any) -> bool:
    """Tell a list of items, or a table with no ``user`` column, from the rows of named users."""
    if is_table(history):
        return "user" not in column_names(history)
    is_rows = isinstance(history, list | tuple) and any(
        isinstance(first, list | tuple | np.ndarray) for first in history[:1]
    )
    return history is not None and not is_rows


def as_history(history: Any, data: Interactions) -> pd.DataFrame:
    """Check a table of fresh rows, which may well be of another domain than the one asked for."""
    table = as_table(history, name="history", allow_empty=True)
    if "domain" not in table.columns and data.n_domains > 1:
        raise ValueError(
            "history needs a 'domain' column, as its items could belong to any of "
            f"{data.catalogue.domains.values.tolist()}."
        )
    return table


def read_history(
    history: Any,
    users: Any,
    data: Interactions,
    domains: Sequence[int],
    details: Collection[str],
    needs_ratings: bool,
) -> tuple[Audience, History | None]:
    """Return whom a call is for, and their fresh rows."""
    if history is None:
        return Audience.of(users, data), None
    if is_session(history):
        audience = _NOBODY if users is None else Audience.of(users, data)
        table, ids = _as_session(history, len(audience), needs_ratings)
        place: IntArray = np.zeros(len(ids), dtype=np.int32)
    else:
        table = as_history(history, data)
        audience, ids = Audience.of(users, data, table), table["item"]
        place = audience.find(table, "history", data)
    if table is not None and "domain" in table.columns:
        item = data.catalogue.encode(table)[0]
    else:
        item = _place_items(ids, data.catalogue, domains)
    warn_if_unmatched("history", ids, item)

    kept = teaches = (place >= 0) & (item >= 0)
    weight, columns = None, {}
    if table is not None:
        if needs_ratings:
            read_ratings(table, "history")
        weight = data.read_weights(table, "history")
        teaches = kept & (weight > 0)
        kinds = None if data.events is None else data.events.kinds
        columns = read_details(table, [*details, "time"], kinds, "history") if details else {}
        weight, columns = weight[teaches], {name: v[teaches] for name, v in columns.items()}

    is_taught = np.zeros(len(audience), dtype=bool)
    is_taught[place[teaches]] = True
    codes, rows = np.where(is_taught, is_taught.cumsum() - 1, -1), None
    if is_taught.any():
        names = NOBODYS_ID if audience is _NOBODY else Ids("user", audience.ids[is_taught])
        fresh = codes[place[teaches]], item[teaches], weight, columns
        rows = append_history(data, names, *fresh, details)
    return audience, History(Pairs(place[kept], item[kept]), rows, codes)


def _as_session(history: Any, n_users: int, needs_ratings: bool) -> tuple[pd.DataFrame | None, Any]:
    """Return the table of a session, unless it is a plain list, and its items in order."""
    if n_users != 1:
        raise ValueError(
            f"This history names no user, so it is one session, but {n_users:,} users were asked "
            "for. Ask for one or none, or give a table with a 'user' column."
        )
    if is_table(history):
        # With any other column, a misnamed user column would merge all users into one.
        if unknown := [name for name in column_names(history) if name not in _SESSION_COLUMNS]:
            raise ValueError(
                f"history has no column 'user', but it has {unknown}. Rename the users' column, "
                "or, for one anonymous session, drop those."
            )
        table = as_table(history, ("item",), name="history", allow_empty=True)
        return table, table["item"]
    if isinstance(history, Mapping | str | bytes) or not isinstance(history, Iterable):
        raise TypeError(
            f"history must be a table or a list of items, not {type(history).__name__}."
        )
    items = history.tolist() if hasattr(history, "tolist") else list(history)
    if needs_ratings and items:
        raise ValueError("A rating model needs history as a table with a 'rating' column.")
    return None, items


def _place_items(ids: Any, catalogue: Catalogue, domains: Sequence[int]) -> IntArray:
    """Find items that name no domain in the domains asked for, and else in the only other one."""
    if len(domains) == 1 and (found := catalogue.items[domains[0]].find(ids)).min(initial=0) >= 0:
        return found + catalogue.offsets[domains[0]]
    others = [domain for domain in range(len(catalogue.domains)) if domain not in domains]
    found = find_items(ids, catalogue, [*domains, *others])
    if len(found) == 1:
        return found[0]
    found[len(domains) :, found[: len(domains)].max(axis=0) >= 0] = -1
    if (is_ambiguous := (found >= 0).sum(axis=0) > 1).any():
        place = is_ambiguous.argmax()
        holders = catalogue.decode(found[found[:, place] >= 0, place])["domain"].tolist()
        raise ValueError(
            f"The item {list(ids)[place]!r} of history could belong to any of {holders}. Give a "
            "table with the columns 'item' and 'domain'."
        )
    return found.max(axis=0)
