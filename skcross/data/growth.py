"""Add rows, users, items and side data to coded interactions, without coding the old ones again."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, IntArray
from skcross.data.catalogue import Catalogue
from skcross.data.coding import code_rows, find_muted, items_by_domain, read_muted_details
from skcross.data.events import Events, event_order
from skcross.data.features import take_rows
from skcross.data.fresh_dislikes import find_dropped, with_thresholds
from skcross.data.ids import Ids, as_index
from skcross.data.interactions import Interactions, Muted
from skcross.data.rows import (
    Rows,
    column_or_blanks,
    concatenate,
    is_given,
    pair_keys,
    ranges,
    select,
)
from skcross.data.side import SideTables
from skcross.data.side_coding import add_side_data
from skcross.data.tables import check_spellings


@dataclass(frozen=True, eq=False)
class Growth:
    """How codes changed when interactions were extended. Old codes keep their order.

    The columns of a feature block, and the kinds of events, keep their codes: new ones follow.

    Attributes
    ----------
    users, items, domains : ndarray
        The new code of each old one.
    fresh : Interactions
        The added rows alone, under the new codes.
    cancelled : ndarray
        The old rows that a dislike has taken back, by their old positions. Their events are gone
        too, and their users and items stay, perhaps with no row.
    """

    users: IntArray
    items: IntArray
    domains: IntArray
    fresh: Interactions
    cancelled: IntArray

    @cached_property
    def previous_users(self) -> IntArray:
        """The old code of each user, or -1."""
        return _inverse(self.users, self.fresh.n_users)

    @cached_property
    def previous_items(self) -> IntArray:
        """The old code of each item, or -1."""
        return _inverse(self.items, self.fresh.n_items)

    @cached_property
    def previous_domains(self) -> IntArray:
        """The old code of each domain, or -1."""
        return _inverse(self.domains, self.fresh.n_domains)

    def user_rows(self, values: Any, fill: Any = 0) -> Any:
        """Move the rows of an array or CSR matrix to the new user codes; new users get `fill`."""
        return _move_rows(values, self.users, self.fresh.n_users, fill)

    def item_rows(self, values: Any, fill: Any = 0) -> Any:
        """Do as `user_rows`, for items."""
        return _move_rows(values, self.items, self.fresh.n_items, fill)

    def user_columns(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Move the columns of a CSR matrix to the new user codes."""
        return _move_columns(matrix, self.users, self.fresh.n_users)

    def item_columns(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Move the columns of a CSR matrix to the new item codes."""
        return _move_columns(matrix, self.items, self.fresh.n_items)


def extend(
    data: Interactions,
    X: pd.DataFrame | None,
    side: SideTables,
    details: Collection[str],
    target: Hashable | None,
) -> tuple[Interactions, Growth]:
    """Do the work of :meth:`Interactions.extended`."""
    X = _with_domain(X, data)
    placed = X
    if side.tables().keys() - {"friends", "user_features"}:
        known = data.catalogue.decode(np.arange(data.n_items))
        placed = pd.concat([known, X[["item", "domain"]]]) if len(X) else known
    side = replace(side, event_weights=None).checked(placed, target)
    data = with_thresholds(data, X)
    is_dropped = find_dropped(data, X)
    cancelled = np.zeros(0, dtype=np.intp)
    if is_dropped.any():
        cancelled = np.setdiff1d(data.find_rows(X[is_dropped]), -1)
    if len(cancelled):
        data = data.take(np.delete(np.arange(len(data)), cancelled))
    weight = data.read_weights(X) * ~is_dropped
    rows = X[weight > 0]
    users, user_codes = data.users.grown(rows["user"], *side.user_columns())
    catalogue, item_codes, domain_codes = _grow_catalogue(data.catalogue, X, rows, side)

    kinds = None if data.events is None else data.events.kinds
    if kinds is not None and "event" in rows.columns:
        kinds = Ids("event", kinds.extended(rows["event"].dropna()))
    wanted = {*details, *data.columns, *(["events"] if data.events is not None else [])}
    codes = users.encode(rows["user"]).astype(np.int32), catalogue.encode(rows)[0]
    fresh = code_rows(rows, users, catalogue, *codes, weight[weight > 0], wanted, kinds)
    fresh = replace(fresh, weight_unit=data.weight_unit, row_weight=data.row_weight)
    growth = Growth(user_codes, item_codes, domain_codes, fresh, cancelled)

    merged, old_rows = _merge_pairs(data, growth)
    grown = replace(
        data,
        users=users,
        catalogue=catalogue,
        **merged,
        events=None if data.events is None else _merge_events(data.events, growth),
        muted=_merge_muted(data, growth, X[weight == 0]),
        friends=None
        if data.friends is None
        else growth.user_columns(growth.user_rows(data.friends)),
        user_features={k: v.take(growth.previous_users) for k, v in data.user_features.items()},
        item_features={k: v.take(growth.previous_items) for k, v in data.item_features.items()},
        taggings={k: take_rows(v, old_rows) for k, v in data.taggings.items()},
    )
    return add_side_data(grown, side), growth


def _with_domain(X: pd.DataFrame | None, data: Interactions) -> pd.DataFrame:
    if X is None or not len(X):
        return pd.DataFrame({"user": [], "item": [], "domain": []})
    if "domain" in X.columns:
        return X
    data.catalogue.find_domain(None)  # raises if there are several
    return X.assign(domain=data.catalogue.domains.values.repeat(len(X)))


def _grow_catalogue(
    old: Catalogue, X: pd.DataFrame, rows: pd.DataFrame, side: SideTables
) -> tuple[Catalogue, IntArray, IntArray]:
    """Return the catalogue with the new items, and the new codes of old items and domains."""
    tables = side.item_tables()
    domains, domain_codes = old.domains.grown(*(table["domain"] for table in [X, *tables]))
    if len(domains) > len(old.domains):
        check_spellings(domains.values, "domain")
    named = items_by_domain([rows, *tables])
    before = dict(zip(old.domains.values.tolist(), old.items, strict=True))
    none = Ids("item", as_index(rows["item"])[:0])
    grown = [before.get(name, none).grown(*named.get(name, [])) for name in domains.values.tolist()]
    catalogue = Catalogue(domains, [items for items, _ in grown])
    codes = [local + start for (_, local), start in zip(grown, catalogue.offsets, strict=False)]
    return catalogue, np.concatenate(codes).astype(np.int32), domain_codes


def _merge_pairs(data: Interactions, growth: Growth) -> tuple[Rows, IntArray]:
    """Return the old and the fresh pairs in order, and the old position of each, or -1."""
    old = data.columns | {"user": growth.users[data.user], "item": growth.items[data.item]}
    fresh = growth.fresh.columns
    keys, fresh_keys = pair_keys(old["user"], old["item"]), pair_keys(fresh["user"], fresh["item"])
    at = np.searchsorted(keys, fresh_keys)
    is_new = np.searchsorted(keys, fresh_keys, side="right") == at
    place = at + np.cumsum(is_new) - is_new
    is_old = _others(place[is_new], len(keys))
    merged = {
        name: _interleave(v, column_or_blanks(fresh, name)[is_new], is_old)
        for name, v in old.items()
    }

    again = place[~is_new]
    merged["weight"][again] += fresh["weight"][~is_new]
    is_older = np.zeros(len(again), dtype=bool)
    if "time" in old and "time" in fresh:
        is_older = fresh["time"][~is_new] < merged["time"][again]
    for name in (old.keys() & fresh.keys()) - {"user", "item", "weight"}:
        values, before = fresh[name][~is_new], merged[name][again]
        counts = is_given(name, values) & ~(is_older & is_given(name, before))
        merged[name][again] = np.where(counts, values, before)
    return merged, np.where(is_old, np.cumsum(is_old) - 1, -1) if data.taggings else at[:0]


def _merge_events(old: Events, growth: Growth) -> Events:
    fresh = growth.fresh.events
    assert fresh is not None
    old_starts = np.r_[0, growth.user_rows(np.diff(old.starts)).cumsum()]
    starts = old_starts + fresh.starts
    place = old_starts[fresh.user + 1] + np.arange(len(fresh))
    is_old = _others(place, len(old))
    columns = {
        name: _interleave(values, column_or_blanks(fresh.columns, name), is_old)
        for name, values in (old.columns | {"item": growth.items[old.item]}).items()
    }
    if (time := columns.get("time")) is not None:
        # Fresh events follow their user's old ones, unless they arrive late.
        is_late = (place > starts[fresh.user]) & ~(time[place] >= time[place - 1])
        late, owner = ranges(starts, np.unique(fresh.user[is_late]))
        order = late[event_order(owner, time[late])]
        for values in columns.values():
            values[late] = values[order]
    return Events(starts, kinds=fresh.kinds, **columns)


def _merge_muted(data: Interactions, growth: Growth, rows: pd.DataFrame) -> Muted | None:
    old, users, catalogue = data.muted, growth.fresh.users, growth.fresh.catalogue
    if old is None and not len(rows):
        return None
    everyone, codes = data.everyone.grown(users.values, rows["user"])
    keeps_ratings = bool(data.rating_thresholds)
    if old is None:
        return find_muted(rows, everyone, catalogue, keeps_ratings=keeps_ratings)
    details = read_muted_details(rows, keeps_ratings=keeps_ratings)
    rows = rows[["user", "item", "domain"]].assign(**details)
    # The rows on items that were outside the catalogue are coded again, as those may have come in.
    rows = pd.concat([old.lost, rows]) if len(rows) else old.lost
    new = find_muted(rows, everyone, catalogue, keeps_ratings=keeps_ratings)
    kept = select(old.columns, old.item >= 0)
    kept |= {"user": codes[kept["user"]], "item": growth.items[kept["item"]]}
    return replace(new, **concatenate(kept, new.columns, {*kept, *new.columns}))


def _others(places: IntArray, n_others: int) -> BoolArray:
    mask = np.ones(len(places) + n_others, dtype=bool)
    mask[places] = False
    return mask


def _interleave(old: np.ndarray, new: np.ndarray, is_old: BoolArray) -> np.ndarray:
    values = np.empty(len(is_old), dtype=old.dtype)
    values[is_old], values[~is_old] = old, new
    return values


def _inverse(codes: IntArray, n_codes: int) -> IntArray:
    return _move_rows(np.arange(len(codes), dtype=np.int32), codes, n_codes, -1)


def _move_rows(values: Any, codes: IntArray, n_codes: int, fill: Any = 0) -> Any:
    if sparse.issparse(values):  # The rows keep their order, so only their starts change.
        starts = np.zeros(n_codes + 1, dtype=values.indptr.dtype)
        np.cumsum(_move_rows(np.diff(values.indptr), codes, n_codes), out=starts[1:])
        parts = values.data, values.indices, starts
        return sparse.csr_array(parts, (n_codes, values.shape[1]), copy=True)
    moved = np.full((n_codes, *values.shape[1:]), fill, dtype=values.dtype)
    moved[codes] = values
    return moved


def _move_columns(matrix: sparse.csr_array, codes: IntArray, n_codes: int) -> sparse.csr_array:
    parts = matrix.data, codes[matrix.indices], matrix.indptr
    return sparse.csr_array(parts, shape=(matrix.shape[0], n_codes))
