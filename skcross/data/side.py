"""Side data: what is known of users and items besides their interactions."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skcross._typing import Table
from skcross.data.dislikes import RatingThreshold
from skcross.data.tables import ONLY_DOMAIN, as_table, read_weights, reject_rows, rows_by_domain
from skcross.exceptions import ParameterError, warn
from skcross.parameters import NonNegative, check_value

#: The parameters that hold tables of side data.
SIDE_TABLES = ("item_features", "user_features", "friends", "user_tags", "item_tags")
_TAG_COLUMNS = ["user", "item", "domain", "tag", "weight"]


@dataclass(frozen=True)
class SideTables:
    """The side data of a model, as the caller gave them.

    Attributes
    ----------
    friends : table or None
        ``user, friend[, weight]``
    user_tags : table or None
        ``user, tag[, weight]``
    item_tags : table or None
        ``item, tag[, weight][, domain]``. Either kind of tags may be ``user, item, tag`` rows, of
        which only those of the training pairs are used.
    user_features, item_features : table or None
        ``user``, or ``item[, domain]``, and any other columns.
    text_encoder : transformer, str or None
        What reads their columns of text.
    event_weights : mapping or None
        What to multiply the weight of a row by, for each value of its ``event`` column.
    min_rating : "auto", float or None
        Rows that are rated lower get weight 0; see :func:`rating_thresholds`.
    """

    friends: Table = None
    user_tags: Table = None
    item_tags: Table = None
    user_features: Table = None
    item_features: Table = None
    text_encoder: Any = None
    event_weights: Mapping[Hashable, float] | None = None
    min_rating: RatingThreshold = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """Collect the parameters of `model` that are side data."""
        return cls(*(getattr(model, field.name, None) for field in fields(cls)))

    def checked(self, X: pd.DataFrame, target: Hashable | None) -> Self:
        """Return these as checked pandas tables, with a domain for each item."""
        tables = {
            "friends": _check(self.friends, "friends", "user", "friend"),
            "user_tags": _check_tags(self.user_tags, "user", bool(len(X))),
            "item_tags": _check_tags(self.item_tags, "item", bool(len(X))),
            "user_features": _check_features(self.user_features, "user"),
            "item_features": _check_features(self.item_features, "item"),
        }
        for name, table in tables.items():
            if table is not None and "item" in table.columns:
                tables[name] = _with_domain(table, name, X, target)
        return replace(self, **tables, event_weights=check_event_weights(self.event_weights, X))

    def user_columns(self) -> list[pd.Series]:
        """Return every column that can name new users."""
        columns = [] if self.friends is None else [self.friends["user"], self.friends["friend"]]
        return columns + [
            table["user"] for table in _describing(self.user_tags, self.user_features)
        ]

    def item_tables(self) -> list[pd.DataFrame]:
        """Return every table that can name new items."""
        return _describing(self.item_tags, self.item_features)

    def tables(self) -> dict[str, Table]:
        """Return the tables that are given, by name."""
        return {name: table for name in SIDE_TABLES if (table := getattr(self, name)) is not None}


def _describing(*tables: pd.DataFrame | None) -> list[pd.DataFrame]:
    return [table for table in tables if table is not None and not names_pairs(table)]


def names_pairs(table: pd.DataFrame) -> bool:
    """Tell whether each row of a table of tags belongs to a (user, item) pair."""
    return "user" in table.columns and "item" in table.columns


def _check(table: Table, name: str, *columns: str) -> pd.DataFrame | None:
    if table is None:
        return None
    frame = as_table(table, columns, name=name)
    read_weights(frame, name)
    return frame


def _check_tags(table: Table, owner: str, has_pairs: bool) -> pd.DataFrame | None:
    name = f"{owner}_tags"
    if (frame := _check(table, name, owner, "tag")) is None:
        return None
    if frame["tag"].dtype == object or isinstance(frame["tag"].dtype, pd.ArrowDtype):
        # A cell may hold a list of tags. A tuple is a tag, as it can be an id.
        is_list = frame["tag"].map(type).isin([list, set, np.ndarray]).to_numpy()
        if is_list.any():
            frame = frame.explode("tag", ignore_index=True).dropna(subset="tag")
    if names_pairs(frame):
        other = "item" if owner == "user" else "user"
        frame = as_table(frame, [other], name=name) if has_pairs else frame.drop(columns=other)
    elif extra := frame.columns.difference(_TAG_COLUMNS, sort=False).tolist():
        warn(f"The columns {extra} of {name} are not used. Give them as {owner}_features.")
    codes, tags = pd.factorize(frame["tag"])
    is_blank = np.array([isinstance(tag, str) and not tag.strip() for tag in tags], dtype=bool)
    reject_rows(is_blank[codes], f"{name} has an empty tag", "Drop those rows.")
    return frame


def _check_features(table: Table, owner: str) -> pd.DataFrame | None:
    if table is None:
        return None
    name, other = f"{owner}_features", "item" if owner == "user" else "user"
    frame = as_table(table, [owner], name=name)
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has more than one column named {twice!r}; keep one.")
    if other in frame.columns:
        raise ValueError(
            f"{name} describes each {owner} alone: drop or rename its {other!r} column."
        )
    return frame


def check_event_weights(weights: Any, X: pd.DataFrame) -> dict[Hashable, float] | None:
    """Return the weights of the kinds of event, after checking them against those of `X`."""
    if weights is None:
        return None
    if not isinstance(weights, Mapping):
        raise ParameterError(f"event_weights must map kinds of event to weights, not {weights!r}.")
    for kind, weight in weights.items():
        check_value(f"event_weights[{kind!r}]", weight, NonNegative)
    if weights and len(X):
        if "event" not in X.columns:
            raise ValueError(f"event_weights needs an 'event' column; X has {list(X.columns)}.")
        kinds = X["event"].dropna().unique().tolist()
        if absent := [kind for kind in weights if kind not in kinds]:
            warn(f"event_weights names {absent}, but the events of X are {kinds[:20]}.")
    return dict(weights)


def _with_domain(
    table: pd.DataFrame, name: str, X: pd.DataFrame, target: Hashable | None
) -> pd.DataFrame:
    """Place items that name no domain, wherever that is not a guess."""
    if "domain" in table.columns:
        if len(X) and "domain" not in X.columns and not table["domain"].eq(ONLY_DOMAIN).all():
            raise ValueError(f"{name} has a 'domain' column and X has none; add one to X.")
        return table
    if not len(X):
        return table.assign(domain=ONLY_DOMAIN if target is None else target)
    domains = dict(rows_by_domain(X))
    holds = np.array(
        [table["item"].isin(X["item"].iloc[rows].unique()) for rows in domains.values()]
    )
    names = pd.Index(list(domains), tupleize_cols=False)
    holders, n_holders = names[holds.any(axis=1)], holds.sum(axis=0)
    if len(holders) > 1 and n_holders.max() == 1:
        # The table spans domains that share no id, so only a row can tell where an item belongs.
        if (n_lost := table["item"][n_holders == 0].nunique()) and not names_pairs(table):
            warn(f"{name} has no 'domain' column, so {n_lost} items with no row are ignored.")
        return table.assign(domain=names.take(holds.argmax(axis=0)))[n_holders == 1]
    if len(holders) != 1:
        holders = names if target is None else pd.Index([target], tupleize_cols=False)
    if len(holders) > 1:
        raise ValueError(
            f"{name} has no 'domain' column, and its items could belong to any of "
            f"{names.tolist()}. Add the column."
        )
    return table.assign(domain=holders.repeat(len(table)))
