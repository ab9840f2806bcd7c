"""The coded interactions that every model learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.caching import CachesProperties
from skcross.data.catalogue import Catalogue
from skcross.data.ids import Ids, as_column

#: The optional columns that a model may ask for.
DETAILS = ("rating", "time", "review")


@dataclass(frozen=True, eq=False)
class Tags:
    """Weighted tags of users or of items.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        A row per user or item, and a column per tag.
    names : Ids
        The tag of each column.
    """

    matrix: sparse.csr_array
    names: Ids


@dataclass(frozen=True, eq=False)
class Muted:
    """The rows of weight 0, which count as seen and are otherwise hidden from models.

    Attributes
    ----------
    everyone : Ids
        All users, with those who have only such rows.
    user, item : ndarray
        The rows, by codes of `everyone` and of the catalogue.
    n_lost_items : ndarray of shape (n_domains,)
        How many items have only such rows, and so are not in the catalogue.
    """

    everyone: Ids
    user: IntArray
    item: IntArray
    n_lost_items: IntArray


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(CachesProperties):
    """One row per (user, item) pair of positive weight, sorted by user and then by item.

    Attributes
    ----------
    users : Ids
        The users that such rows or the side data name.
    catalogue : Catalogue
        The items that such rows or the side data name.
    user, item : ndarray of int32
        The codes of each row.
    weight : ndarray of float32
        The sum of the pair's weights.
    rating, time, review : ndarray or None
        The pair's latest value, if the model asked for the column and the table has it. A missing
        review is ``""``.
    friends : scipy.sparse.csr_array or None
        Users by users, as given: directed, with loops kept. Repeated weights add up.
    user_tags, item_tags : Tags or None
        The tags.
    muted : Muted or None
        The rows of weight 0.
    trained : Interactions or None
        For the rows of a fold-in, those that the model was fitted on.
    """

    users: Ids
    catalogue: Catalogue
    user: IntArray
    item: IntArray
    weight: FloatArray
    rating: FloatArray | None = None
    time: FloatArray | None = None
    review: np.ndarray | None = None
    friends: sparse.csr_array | None = None
    user_tags: Tags | None = None
    item_tags: Tags | None = None
    muted: Muted | None = None
    trained: "Interactions | None" = None

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return (
            f"<Interactions: {len(self):,} rows, {self.n_users:,} users, {self.n_items:,} items, "
            f"domains {self.catalogue.domains.values.tolist()}>"
        )

    @property
    def n_users(self) -> int:
        """The number of users."""
        return len(self.users)

    @property
    def n_items(self) -> int:
        """The number of items, in all domains together."""
        return len(self.catalogue)

    @property
    def n_domains(self) -> int:
        """The number of domains."""
        return len(self.catalogue.domains)

    @property
    def domain(self) -> IntArray:
        """The domain code of each row."""
        return self.catalogue.item_domain[self.item]

    @property
    def training(self) -> "Interactions":
        """The rows that the model was fitted on: these, unless they are those of a fold-in."""
        return self if self.trained is None else self.trained

    @property
    def everyone(self) -> Ids:
        """The users, with those who have only rows of weight 0."""
        return self.users if self.muted is None else self.muted.everyone

    def encode_users(self, ids: Any) -> IntArray:
        """Return the codes of users, or -1; an id of the wrong type is an error."""
        codes = self.everyone.encode(ids)
        return codes if self.muted is None else self.users.find(ids)

    def span(self, domain: int) -> slice:
        """Return the range of codes of a domain's items."""
        return self.catalogue.span(domain)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The weights, as users by items. It shares this object's arrays: do not modify it."""
        return self.to_matrix(self.weight)

    def to_matrix(self, values: np.ndarray) -> sparse.csr_array:
        """Return users by items, holding one of `values` for each row."""
        starts = np.searchsorted(self.user, np.arange(self.n_users + 1, dtype=np.int32))
        shape = (self.n_users, self.n_items)
        return sparse.csr_array((values, self.item, starts.astype(np.int32)), shape=shape)

    @cached_property
    def item_degree(self) -> IntArray:
        """The number of users of each item."""
        return np.bincount(self.item, minlength=self.n_items)

    @cached_property
    def activity(self) -> sparse.csr_array:
        """The number of rows of each user in each domain, as users by domains."""
        ones = np.ones(len(self), dtype=np.int32)
        shape = (self.n_users, self.n_domains)
        return sparse.csr_array((ones, (self.user, self.domain)), shape=shape)

    @cached_property
    def seen(self) -> sparse.csr_array:
        """The pairs of any weight, for `everyone`; a last, empty row serves the code -1."""
        user, item = self.user, self.item
        if self.muted is not None:
            user = np.r_[self.everyone.encode(self.users.values)[user], self.muted.user]
            item = np.r_[item, self.muted.item]
        return pair_matrix(user, item, (len(self.everyone) + 1, self.n_items))

    def is_member(self, domain: int) -> BoolArray:
        """Tell which users have a row in `domain`."""
        return self.activity[:, [domain]].sum(axis=1) > 0

    def reaches(self, domain: int) -> BoolArray:
        """Tell which users have a row in `domain`, or in one that shared users link to it."""
        group = self.training._domain_groups
        return self.activity @ (group == group[domain]) > 0

    @cached_property
    def _domain_groups(self) -> IntArray:
        is_active = self.activity.astype(bool)
        return connected_components(is_active.T @ is_active, directed=False)[1]

    def take(self, rows: BoolArray | IntArray) -> Self:
        """Return some of the rows, chosen by a mask or by positions, under the same codes."""
        kept = np.zeros(len(self), dtype=bool)
        kept[rows] = True
        columns = {name: getattr(self, name) for name in ("user", "item", "weight", *DETAILS)}
        taken = {name: values[kept] for name, values in columns.items() if values is not None}
        return replace(self, **taken)

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as a table of the caller's ids."""
        frame = self.catalogue.decode(self.item)
        frame.insert(0, "user", as_column(self.users.decode(self.user)))
        columns: dict[str, Any] = {name: getattr(self, name) for name in ("weight", *DETAILS)}
        return frame.assign(**{name: v for name, v in columns.items() if v is not None})


def pair_matrix(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a Boolean matrix that is true at the given pairs, leaving out those with a -1."""
    known = (rows >= 0) & (columns >= 0)
    pairs = (rows[known].astype(np.int32), columns[known].astype(np.int32))
    return sparse.csr_array((np.ones(len(pairs[0]), dtype=bool), pairs), shape=shape)


def take_rows(matrix: sparse.csr_array, rows: IntArray) -> sparse.csr_array:
    """Return some rows of `matrix`, with an empty one for each -1."""
    known = np.flatnonzero(rows >= 0)
    taken = matrix[rows[known]]
    starts = taken.indptr[np.searchsorted(known, np.arange(len(rows) + 1))]
    return sparse.csr_array((taken.data, taken.indices, starts), (len(rows), matrix.shape[1]))
