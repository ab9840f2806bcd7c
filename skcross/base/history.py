"""Read ``history=``: the fresh rows of named users, or one anonymous session."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import IntArray
from skcross.base.dislikes import with_dislikes
from skcross.base.hooks import Hooks
from skcross.base.request import Audience, are_plain, column_names, find_items, warn_if_unmatched
from skcross.data import Catalogue, Interactions, as_table
from skcross.data.muting import DISLIKED
from skcross.data.rows import Rows, read_details, select
from skcross.data.tables import is_table, read_ratings

ID_COLUMNS = frozenset({"user", "item", "domain"})
_SESSION_COLUMNS = {"item", "domain", "weight", "rating", "time", "review", "event"}
_SESSION_COLUMNS |= {"unfiltered_weight", DISLIKED}  # from the filters of a pipeline
_FEW_ROWS = 64
_NOBODY = np.array([-1]), np.array([-1]), pd.Index([None], dtype=object)


class PlainRows(dict[str, list[Any]]):
    """A short history as lists, which cost a request far less to read than a table.

    The columns are ids with no nulls, and perhaps ``event``, and ``time`` as numbers.
    """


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
    _require_domains(table, data)
    return table


def read_history(
    model: Hooks, history: Any, users: Any, domains: Sequence[int]
) -> tuple[Audience, Rows | None]:
    """Return whom a call is for, and their fresh rows on known items.

    A row's ``user`` is a place in the audience. If some rows are dislikes of pairs that the model
    was fitted on, the column ``cancels`` marks them.
    """
    data = model.data_
    if history is None:
        return Audience.of(users, data), None
    ids, table = _split(history)
    if "user" in ids:
        _require_domains(ids, data)
        audience = Audience.of(users, data, ids)
        place = audience.find(ids["user"], "history", data)
    else:
        audience = Audience(data.everyone, *_NOBODY) if users is None else Audience.of(users, data)
        place = np.zeros(len(ids["item"]), dtype=np.int32)
        if audience.size != 1:
            raise ValueError(
                f"This history names no user, so it is one session, but {audience.size:,} users "
                "were asked for. Ask for one or none, or give a table with a 'user' column."
            )
    item = _find_items(ids, data.catalogue, domains)
    warn_if_unmatched("history", ids["item"], item)

    rows: Rows = {"user": place, "item": item}
    if model._needs_ratings and table is not None:
        read_ratings(table, "history")
    elif model._needs_ratings and len(item):
        raise ValueError("A rating model needs history as a table with a 'rating' column.")
    if table is None:
        rows |= _read_plain(ids, data, bool(model._details))
    else:
        if "rating" in table.columns and "domain" not in table.columns:  # each has its own scale
            names = data.catalogue.domains.decode(data.catalogue.item_domain[item])
            table = table.assign(domain=names)
        rows["weight"] = data.read_weights(table, "history")
        if model._details:
            kinds = None if data.events is None else data.events.kinds
            rows |= read_details(table, [*model._details, "time"], kinds, "history")
    rows = with_dislikes(model, audience, rows, table)
    is_unknown = np.minimum(place, item) < 0
    return audience, select(rows, ~is_unknown) if np.count_nonzero(is_unknown) else rows


def _split(history: Any) -> tuple[PlainRows | pd.DataFrame, pd.DataFrame | None]:
    """Return the id columns of a history, and its table if that has other columns too."""
    if isinstance(history, PlainRows):
        return history, None
    if not is_table(history) and is_session(history):
        if isinstance(history, Mapping | str | bytes) or not isinstance(history, Iterable):
            raise TypeError(
                f"history must be a table or a list of items, not {type(history).__name__}."
            )
        return PlainRows(
            item=history.tolist() if hasattr(history, "tolist") else list(history)
        ), None
    names = column_names(history)
    # With any other column, a misnamed user column would merge all users into one.
    if "user" not in names and (unknown := [n for n in names if n not in _SESSION_COLUMNS]):
        raise ValueError(
            f"history has no column 'user', but it has {unknown}. Rename the users' column, "
            "or, for one anonymous session, drop those."
        )
    ids: PlainRows | pd.DataFrame | None = _as_lists(history, names)
    if ids is None:
        required = ("user", "item") if "user" in names else ("item",)
        ids = history = as_table(history, required, name="history", allow_empty=True)
    return ids, None if ID_COLUMNS.issuperset(names) else history


def _as_lists(table: Any, names: Sequence[Any]) -> PlainRows | None:
    """Return the ids of a short table in which `as_table` would find nothing to refuse."""
    is_short = isinstance(table, pd.DataFrame) and len(table) <= _FEW_ROWS
    if not is_short or "item" not in names or len(set(names)) < len(names):
        return None
    columns = zip(names, table.to_numpy(object).T.tolist(), strict=True)
    ids = PlainRows({name: column for name, column in columns if name in ID_COLUMNS})
    return ids if all(map(are_plain, ids.values())) else None


def _read_plain(columns: Any, data: Interactions, has_details: bool) -> Rows:
    """Do for ids or `PlainRows` what `read_weights` and `read_details` do for a table."""
    rows: Rows = {"weight": np.full(len(columns["item"]), data.row_weight / data.weight_unit)}
    if "event" in columns and data.event_weights:
        rows["weight"] *= [data.event_weights.get(kind, 1.0) for kind in columns["event"]]
    if "event" in columns and data.events is not None and data.events.kinds is not None:
        rows["kind"] = data.events.kinds.find(columns["event"]).astype(np.int32)
    if "time" in columns and has_details:
        rows["time"] = np.array(columns["time"], dtype=np.float64)
    return rows


def _require_domains(columns: Collection[Any], data: Interactions) -> None:
    if "domain" not in columns and data.n_domains > 1:
        raise ValueError(
            "history needs a 'domain' column, as its items could belong to any of "
            f"{data.catalogue.domains.values.tolist()}."
        )


def _find_items(ids: Any, catalogue: Catalogue, domains: Sequence[int]) -> IntArray:
    """Return the catalogue code of each row's item, or -1."""
    if "domain" not in ids:
        return _place_items(ids["item"], catalogue, domains)
    if isinstance(ids, pd.DataFrame):
        return catalogue.encode(ids)[0]
    codes = np.empty(len(ids["item"]), dtype=np.intp)
    for name in dict.fromkeys(ids["domain"]):
        rows = [row for row, own in enumerate(ids["domain"]) if own == name]
        codes[rows] = catalogue.encode_in(
            catalogue.find_domain(name), [ids["item"][n] for n in rows]
        )
    return codes


def _place_items(ids: Any, catalogue: Catalogue, domains: Sequence[int]) -> IntArray:
    """Find items that name no domain in the domains asked for, and else in the only other one."""
    found = catalogue.items[domains[0]].find(ids)
    if len(domains) == 1 and not np.count_nonzero(found < 0):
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
