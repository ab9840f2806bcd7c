"""Add checked side tables to coded interactions, which know their users and items already."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import IntArray
from skcross.data.features import TAGS, Features, sum_by_owner, take_rows
from skcross.data.ids import Ids
from skcross.data.interactions import Interactions
from skcross.data.side import SideTables, names_pairs
from skcross.data.tables import read_weights
from skcross.exceptions import warn


def add_side_data(data: Interactions, side: SideTables) -> Interactions:
    """Return `data` with the friends, tags and features of `side`."""
    if side.friends is not None:
        data = replace(data, friends=_add_friends(data, side.friends))
    for owner in "user", "item":
        if (tags := getattr(side, f"{owner}_tags")) is not None:
            data = _add_tags(data, owner, tags)
        if (features := getattr(side, f"{owner}_features")) is not None:
            data = _add_features(data, owner, features, side.text_encoder)
    return data


def warn_of_unmatched(data: Interactions, side: SideTables) -> None:
    """Warn of each side table that shares no id with the rows, as its ids are likely wrong."""
    if not len(data):
        return
    is_active = {"user": np.diff(data.matrix.indptr) > 0, "item": data.item_degree > 0}
    for name, table in side.tables().items():
        owner = "item" if name.startswith("item") else "user"
        if names_pairs(table):
            continue
        codes = _find_owners(data, owner, table)
        if name == "friends":
            codes = np.r_[codes, data.users.encode(table["friend"])]
        # A domain that has no rows yet is known by its side data alone.
        is_launched = np.bincount(data.catalogue.item_domain, is_active["item"]) > 0
        expected = owner == "user" or is_launched[data.catalogue.item_domain[codes]].any()
        if expected and not is_active[owner][codes].any():
            known = data.take(np.arange(1)).to_frame()[owner].tolist()[0]
            warn(
                f"No {owner} of {name} has a row in X: it names {table[owner].tolist()[0]!r}, and "
                f"X names {known!r}. Check that the two use the same ids."
            )


def _find_owners(data: Interactions, owner: str, table: pd.DataFrame) -> IntArray:
    return data.users.encode(table["user"]) if owner == "user" else data.catalogue.encode(table)[0]


def _add_features(
    data: Interactions, owner: str, table: pd.DataFrame, text_encoder: Any
) -> Interactions:
    from skcross.features import FeatureEncoder  # Most models have no use for it.

    name, owners = f"{owner}_features", _find_owners(data, owner, table)
    n_owners, blocks = data.n_users if owner == "user" else data.n_items, dict(getattr(data, name))
    if (is_repeated := pd.Index(owners).duplicated()).any():
        raise ValueError(
            f"{name} needs one row for each {owner}, but has several for "
            f"{table[owner][is_repeated].tolist()[0]!r}. Drop the duplicates, or gather "
            f"each {owner}'s values in a list."
        )
    order = np.argsort(owners)  # Nothing may depend on the order of the rows.
    cells = table.drop(columns=["item", "domain"] if owner == "item" else "user").iloc[order]
    if (encoder := data.encoders.get(owner)) is None:
        encoder, coded = FeatureEncoder.of(cells, text_encoder, name)
    else:
        coded = encoder.transform(cells, name)
    for key, (matrix, names) in coded.items():
        rows, stack = np.full(n_owners, -1), sparse.vstack if sparse.issparse(matrix) else np.vstack
        rows[owners[order]] = np.arange(len(owners))
        if key in blocks:
            rows = np.where(rows < 0, len(owners) + np.arange(n_owners), rows)
            matrix = stack([matrix, blocks[key].matrix])
        blocks[key] = Features(take_rows(matrix, rows), Ids("feature", names))
    changes: dict[str, Any] = {name: blocks}
    return replace(data, encoders=data.encoders | {owner: encoder}, **changes)


def _add_friends(data: Interactions, friends: pd.DataFrame) -> sparse.csr_array:
    pairs = data.users.encode(friends["user"]), data.users.encode(friends["friend"])
    matrix = _weight_matrix(friends, *pairs, shape=(data.n_users, data.n_users))
    if "weight" not in friends.columns:
        matrix.data[:] = 1  # listing a friend twice makes no closer friend
    return _overwrite(data.friends, matrix)


def _add_tags(data: Interactions, owner: str, table: pd.DataFrame) -> Interactions:
    blocks, taggings = getattr(data, f"{owner}_features"), data.taggings
    n_owners, old = data.n_users if owner == "user" else data.n_items, blocks.get(TAGS)
    if is_by_pair := names_pairs(table):
        rows = data.find_rows(table)
        table, rows = table[rows >= 0], rows[rows >= 0]
        if not len(table):
            warn(f"No row of {owner}_tags has the user and item of a row of X, so none is used.")
    else:
        rows = _find_owners(data, owner, table)
    names, codes = Ids.factorize("tag", table["tag"])
    if old is not None:
        names = Ids("tag", old.names.extended(names.values))
        codes = names.encode(table["tag"])
    matrix = _weight_matrix(table, rows, codes, (len(data) if is_by_pair else n_owners, len(names)))
    before = None if old is None else _widen(old.matrix, len(names))
    by_pair = _widen(taggings[owner], len(names)) if owner in taggings else None
    if is_by_pair:
        new_by_pair = _overwrite(by_pair, matrix)
        change = new_by_pair if by_pair is None else new_by_pair - by_pair
        matrix = sum_by_owner(change, getattr(data, owner), n_owners)
        matrix, by_pair = matrix if before is None else before + matrix, new_by_pair
    else:
        matrix = _overwrite(before, matrix)
    changes: dict[str, Any] = {f"{owner}_features": blocks | {TAGS: Features(matrix, names)}}
    return replace(
        data, taggings=taggings | ({} if by_pair is None else {owner: by_pair}), **changes
    )


def _weight_matrix(
    table: pd.DataFrame, rows: IntArray, columns: IntArray, shape: tuple[int, int]
) -> sparse.csr_array:
    pairs = rows.astype(np.int32), columns.astype(np.int32)
    matrix = sparse.csr_array((read_weights(table), pairs), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def _widen(matrix: sparse.csr_array, n_columns: int) -> sparse.csr_array:
    parts = matrix.data, matrix.indices, matrix.indptr
    return sparse.csr_array(parts, shape=(matrix.shape[0], n_columns))


def _overwrite(old: sparse.csr_array | None, new: sparse.csr_array) -> sparse.csr_array:
    """Join two matrices; an entry that is given again takes its new weight."""
    return new if old is None else old - old.multiply(new.astype(bool)) + new
