"""Side data: friendships, and the tags of users and items."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import IntArray, Table
from skcross.data.ids import Ids
from skcross.data.interactions import Tags
from skcross.data.tables import ONLY_DOMAIN, as_table, read_weights, reject_rows, rows_by_domain
from skcross.exceptions import warn


@dataclass(frozen=True)
class SideTables:
    """The side data of a model, as the caller's tables.

    Attributes
    ----------
    friends : table or None
        ``user, friend[, weight]``
    user_tags : table or None
        ``user, tag[, weight]``
    item_tags : table or None
        ``item, tag[, weight][, domain]``
    """

    friends: Table = None
    user_tags: Table = None
    item_tags: Table = None

    def checked(self, X: pd.DataFrame, target: Hashable | None) -> Self:
        """Return these tables as checked pandas tables, with a domain for each tagged item."""
        item_tags = _check(self.item_tags, "item_tags", "item", "tag")
        return type(self)(
            _check(self.friends, "friends", "user", "friend"),
            _check(self.user_tags, "user_tags", "user", "tag"),
            None if item_tags is None else _with_domain(item_tags, X, target),
        )

    def user_columns(self) -> list[pd.Series]:
        """Return every column that names users."""
        columns = [] if self.friends is None else [self.friends["user"], self.friends["friend"]]
        return columns if self.user_tags is None else [*columns, self.user_tags["user"]]


def encode_friends(friends: pd.DataFrame, users: Ids) -> sparse.csr_array:
    """Return the friendships as users by users."""
    pairs = users.encode(friends["user"]), users.encode(friends["friend"])
    matrix = _weight_matrix(friends, *pairs, shape=(len(users), len(users)))
    if "weight" not in friends.columns:
        matrix.data[:] = 1  # listing a friend twice makes no closer friend
    return matrix


def encode_tags(tags: pd.DataFrame, owners: IntArray, n_owners: int) -> Tags:
    """Return the tags of users or items, given the code of each row's owner."""
    names, codes = Ids.factorize("tag", tags["tag"])
    return Tags(_weight_matrix(tags, owners, codes, shape=(n_owners, len(names))), names)


def _weight_matrix(
    table: pd.DataFrame, rows: IntArray, columns: IntArray, shape: tuple[int, int]
) -> sparse.csr_array:
    pairs = rows.astype(np.int32), columns.astype(np.int32)
    matrix = sparse.csr_array((read_weights(table), pairs), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def _check(table: Table, name: str, *columns: str) -> pd.DataFrame | None:
    if table is None:
        return None
    frame = as_table(table, columns, name=name)
    read_weights(frame, name)
    if "tag" in columns:
        codes, tags = pd.factorize(frame["tag"])
        is_blank = np.array([isinstance(tag, str) and not tag.strip() for tag in tags])
        reject_rows(is_blank[codes], f"{name} has an empty tag", "Drop those rows.")
    return frame


def _with_domain(tags: pd.DataFrame, X: pd.DataFrame, target: Hashable | None) -> pd.DataFrame:
    """Place tags that name no domain, wherever that is not a guess."""
    domains = dict(rows_by_domain(X))
    if "domain" in tags.columns:
        if len(X) and "domain" not in X.columns:
            raise ValueError("item_tags has a 'domain' column and X has none; add one to X.")
        return tags
    if not len(X):
        return tags.assign(domain=ONLY_DOMAIN if target is None else target)
    holds = np.array([tags["item"].isin(X["item"].iloc[rows]) for rows in domains.values()])
    names = pd.Index(list(domains), tupleize_cols=False)
    holders, n_holders = names[holds.any(axis=1)], holds.sum(axis=0)
    if len(holders) > 1 and n_holders.max() == 1:
        # The tags span domains that share no id, so only a row can tell where an item belongs.
        if n_lost := tags["item"][n_holders == 0].nunique():
            warn(f"item_tags has no 'domain' column, so {n_lost} items with no row are ignored.")
        return tags.assign(domain=names.take(holds.argmax(axis=0)))[n_holders == 1]
    if len(holders) != 1:
        holders = names if target is None else pd.Index([target], tupleize_cols=False)
    if len(holders) > 1:
        raise ValueError(
            "item_tags has no 'domain' column, and its items could belong to any of "
            f"{names.tolist()}. Add the column."
        )
    return tags.assign(domain=holders.repeat(len(tags)))
