"""Read the arguments of ``recommend``: who is asking, and which items each may get."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, IntArray
from skcross.data import Ids, Interactions, as_table
from skcross.data.interactions import pair_matrix
from skcross.data.tables import is_table
from skcross.ranking import Eligible


@dataclass(frozen=True)
class Audience:
    """The distinct users of one call, in the order asked.

    Attributes
    ----------
    ids : pandas.Index
        Their ids, in the fitted dtype.
    codes : ndarray
        Their codes among the model's users, or -1.
    seen_rows : ndarray
        Their rows in ``Interactions.seen``.
    """

    ids: pd.Index
    codes: IntArray
    seen_rows: IntArray

    @classmethod
    def of(cls, users: Any, data: Interactions, history: pd.DataFrame | None = None) -> Self:
        """Read `users`: one id, several, or ``None`` for all of `data` and `history`."""
        everyone = data.everyone
        rows: IntArray
        if users is None and history is not None:
            users = everyone.extended(history["user"])
        if users is None:
            ids, rows = everyone.values, np.arange(len(everyone))
        else:
            ids = everyone.select(users)
            rows = everyone.encode(ids)
            ids = everyone.decode(rows) if (rows >= 0).all() else everyone.conform(ids)
        return cls(ids, rows if data.muted is None else data.users.find(ids), rows)

    def take(self, rows: IntArray) -> Self:
        """Return some of the users."""
        return type(self)(self.ids.take(rows), self.codes[rows], self.seen_rows[rows])

    def __len__(self) -> int:
        return len(self.ids)


def find_eligible(
    audience: Audience,
    data: Interactions,
    domain: int,
    tie_rank: IntArray,
    *,
    exclude_seen: bool,
    candidates: Any = None,
    exclude: Any = None,
    history: pd.DataFrame | None = None,
) -> Eligible:
    """Combine the filters of one call."""
    span, items = data.span(domain), data.catalogue.items[domain]
    allowed, only = np.ones(len(items), dtype=bool), None
    blocked = data.seen
    rows = audience.seen_rows if exclude_seen else np.full(len(audience), -1)
    also_blocked = [history] if exclude_seen and history is not None else []

    if candidates is not None:
        candidates = _in_domain(candidates, "candidates", data, domain)
        if isinstance(candidates, pd.DataFrame):
            only = _pairs(candidates, audience, data, domain)[:, span]
        else:
            allowed &= _mask(candidates, items)
    if exclude is not None:
        exclude = _in_domain(exclude, "exclude", data, domain)
        if isinstance(exclude, pd.DataFrame):
            also_blocked.append(exclude)
        else:
            allowed &= ~_mask(exclude, items)
    for table in also_blocked:
        blocked = blocked[rows] + _pairs(table, audience, data, domain)
        blocked.sort_indices()
        rows = np.arange(len(audience))
    return Eligible(allowed, tie_rank, blocked, rows, span.start, only)


def as_history(history: Any, data: Interactions) -> pd.DataFrame:
    """Check a table of fresh rows, which may well be of another domain than the one asked for."""
    table = as_table(history, name="history", allow_empty=True)
    if "domain" not in table.columns and data.n_domains > 1:
        raise ValueError(
            "history needs a 'domain' column, as its items could belong to any of "
            f"{data.catalogue.domains.values.tolist()}."
        )
    data.everyone.encode(table["user"])  # raises for ids of the wrong type
    return table


def as_filter_table(table: Any, name: str) -> pd.DataFrame:
    """Check a table of (user, item) pairs, or one of nothing but items and their domains."""
    columns = getattr(table, "column_names", getattr(table, "columns", ["user"]))
    # With any other column, a misnamed user column would silently apply to everyone.
    if "user" not in columns and not set(columns) <= {"item", "domain"}:
        raise ValueError(
            f"{name} has no column 'user'; its columns are {list(columns)}. For items that hold "
            "for everyone, pass only the 'item' column."
        )
    required = ("user", "item") if "user" in columns else ("item",)
    return as_table(table, required, name=name, allow_empty=True)


def _in_domain(given: Any, name: str, data: Interactions, domain: int) -> Any:
    """Return a (user, item) table as it is, and anything else as the domain's item ids."""
    if not is_table(given):
        return given
    table = as_filter_table(given, name)
    if "user" in table.columns:
        data.everyone.encode(table["user"])  # raises for ids of the wrong type
        return table
    return table["item"][data.catalogue.encode(table, _name(data, domain))[1] == domain]


def _name(data: Interactions, domain: int) -> Any:
    return data.catalogue.domains.values[domain]


def _mask(ids: Any, items: Ids) -> BoolArray:
    codes = items.encode(items.select(ids))
    mask = np.zeros(len(items), dtype=bool)
    mask[codes[codes >= 0]] = True
    return mask


def _pairs(
    table: pd.DataFrame, audience: Audience, data: Interactions, domain: int
) -> sparse.csr_array:
    rows = Ids("user", audience.ids).find(table["user"])
    items = data.catalogue.encode(table, _name(data, domain))[0]
    return pair_matrix(rows, items, (len(audience), data.n_items))
