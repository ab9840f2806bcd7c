"""The coded interactions that every model learns from."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data.caching import CachesProperties
from skcross.data.catalogue import Catalogue
from skcross.data.dislikes import RatingThreshold, find_likings
from skcross.data.events import Events
from skcross.data.features import TAGS, Features, sum_by_owner
from skcross.data.ids import Ids, as_column
from skcross.data.rows import (
    DETAILS,
    Rows,
    event_factors,
    find_keys,
    in_unit,
    merge_repeats,
    pair_keys,
    select,
)
from skcross.data.tables import read_weights
from skcross.linalg.rows import sorted_rows

if TYPE_CHECKING:
    from skcross.data.growth import Growth
    from skcross.data.side import SideTables
    from skcross.features import FeatureEncoder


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
    lost : pandas.DataFrame
        The ``user, item, domain`` of the rows on those items, with the three values below.
    rating, time : ndarray or None
        The values of each row, if dislikes are muted: later rows are weighed against them.
    is_disliked : ndarray of bool or None
        Which rows a pipeline's filter has marked as dislikes, if any.
    """

    everyone: Ids
    user: IntArray
    item: IntArray
    n_lost_items: IntArray
    lost: pd.DataFrame
    rating: FloatArray | None = None
    time: FloatArray | None = None
    is_disliked: BoolArray | None = None

    @property
    def columns(self) -> Rows:
        """The arrays that have a value per row."""
        names = "user", "item", "rating", "time", "is_disliked"
        return {name: values for name in names if (values := getattr(self, name)) is not None}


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
        The sum of the pair's weights, divided by `weight_unit`.
    rating, time, review : ndarray or None
        The pair's latest value, if the model asked for the column and the table has it. A missing
        review is ``""``.
    friends : scipy.sparse.csr_array or None
        Users by users, as given: directed, with loops kept. Repeated weights add up.
    user_features, item_features : dict of Features
        Named blocks of features. Tags are the block ``"tags"``.
    encoders : dict of FeatureEncoder
        For ``"user"`` or ``"item"``, what read their table of features.
    taggings : dict of scipy.sparse.csr_array
        For ``"user"`` or ``"item"``, if their tags were given by pair: the tags of each row.
    events : Events or None
        The unmerged rows, if the model asked for them.
    weight_unit, row_weight : float
        In the caller's units: the first percentile of the weights of the training pairs, and the
        median weight of a training row.
    event_weights : dict or None
        The weights of the kinds of event, which later rows get too.
    min_rating : "auto", float or None
        The rule for dislikes, which get weight 0.
    rating_thresholds : dict
        The lowest liking that the rule gave for each domain, which holds for later rows too.
    sole_ratings : dict or None
        The one rating, or NaN, of each domain whose scale later rows have yet to show.
    row_hashes : tuple or None
        The fields of the `RowHashes` by which ``partial_fit`` recognises the rows it has learned.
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
    user_features: dict[str, Features] = field(default_factory=dict)
    item_features: dict[str, Features] = field(default_factory=dict)
    encoders: "dict[str, FeatureEncoder]" = field(default_factory=dict)
    taggings: dict[str, sparse.csr_array] = field(default_factory=dict)
    events: Events | None = None
    weight_unit: float = 1.0
    row_weight: float = 1.0
    event_weights: Mapping[Hashable, float] | None = None
    min_rating: RatingThreshold = None
    rating_thresholds: dict[Hashable, float] = field(default_factory=dict)
    sole_ratings: dict[Hashable, float] | None = None
    row_hashes: tuple[Any, ...] | None = None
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
    def user_tags(self) -> Features | None:
        """The tags of the users, if any were given."""
        return self.user_features.get(TAGS)

    @property
    def item_tags(self) -> Features | None:
        """The tags of the items, if any were given."""
        return self.item_features.get(TAGS)

    @property
    def columns(self) -> Rows:
        """The arrays that have a value per row."""
        names = "user", "item", "weight", *DETAILS
        return {name: values for name in names if (values := getattr(self, name)) is not None}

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

    def read_weights(self, X: pd.DataFrame, name: str = "X") -> FloatArray:
        """Return the weights of fresh rows in the unit of these; without any, each is typical."""
        weight = (
            read_weights(X, name) if "weight" in X.columns else np.full(len(X), self.row_weight)
        )
        factors = event_factors(X, self.event_weights) * find_likings(X, self.rating_thresholds)
        return in_unit(weight * factors, self.weight_unit)

    def span(self, domain: int) -> slice:
        """Return the range of codes of a domain's items."""
        return self.catalogue.span(domain)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The weights, as users by items. It shares this object's arrays: do not modify it."""
        return self.to_matrix(self.weight)

    def to_matrix(self, values: np.ndarray) -> sparse.csr_array:
        """Return users by items, holding one of `values` for each row."""
        starts = self.user.searchsorted(np.arange(self.n_users + 1, dtype=np.int32))
        return sorted_rows(values, self.item, starts, self.n_items)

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
        if self.muted is None:
            starts = np.append(self.matrix.indptr, len(self))
            item = np.require(self.item, requirements="W")  # or each top-k would copy it
            return sorted_rows(np.ones(len(self), dtype=bool), item, starts, self.n_items)
        user = np.r_[self.everyone.encode(self.users.values)[self.user], self.muted.user]
        item = np.r_[self.item, self.muted.item]
        return pair_matrix(user, item, (len(self.everyone) + 1, self.n_items))

    def is_member(self, domain: int) -> BoolArray:
        """Tell which users have a row in `domain`."""
        return self.activity[:, [domain]].sum(axis=1) > 0

    def reaches(self, domain: int) -> BoolArray:
        """Tell which users have a row in `domain`, or in one that shared users link to it."""
        group = self.training._domain_groups
        if not np.count_nonzero(group):
            return self.matrix.indptr[1:] > self.matrix.indptr[:-1]
        is_linked = (group == group[domain])[self.domain]
        return np.bincount(self.user[is_linked], minlength=self.n_users) > 0

    @cached_property
    def _domain_groups(self) -> IntArray:
        """Label the sets of domains that users link, by where a user's rows change domain."""
        for rows in slice(2**16), slice(None):  # Mostly the first users link them all.
            user, domain = self.user[rows], self.catalogue.item_domain[self.item[rows]]
            steps = np.flatnonzero((domain[1:] != domain[:-1]) & (user[1:] == user[:-1]))
            links = pair_matrix(domain[steps], domain[steps + 1], (self.n_domains,) * 2)
            n_groups, groups = connected_components(links, directed=False)
            if n_groups == 1:
                break
        return groups

    def find_pairs(self, user: IntArray, item: IntArray) -> IntArray:
        """Return the row of each pair of codes, or -1."""
        return find_keys(pair_keys(self.user, self.item), pair_keys(user, item))

    def find_rows(self, table: pd.DataFrame) -> IntArray:
        """Return the row of each pair in a table of ids, or -1, also in an unknown domain."""
        return self.find_pairs(self.users.match(table["user"]), self.catalogue.find(table))

    @cached_property
    def event_pair(self) -> IntArray:
        """The row of each event's pair."""
        assert self.events is not None
        return self.find_pairs(self.events.user, self.events.item)

    def take(self, rows: BoolArray | IntArray) -> Self:
        """Return some of the rows, chosen by a mask or by positions, under the same codes.

        The events of the other pairs go too, and so do the tags that were given by pair.
        """
        kept = np.zeros(len(self), dtype=bool)
        kept[rows] = True
        events = None if self.events is None else self.events.take(kept[self.event_pair])
        return replace(self, **select(self.columns, kept), events=events, **self._tags_of(kept))

    def take_events(self, events: BoolArray | IntArray) -> Self:
        """Return the interactions of some events, chosen by a mask or by positions.

        The codes stay the same. A pair keeps its review only if it keeps all its events.
        """
        assert self.events is not None
        chosen = np.zeros(len(self.events), dtype=bool)
        chosen[events] = True
        log = self.events.take(chosen)
        details = [name for name in ("rating", "time") if name in self.columns]
        changes: dict[str, Any] = merge_repeats({"user": log.user, **log.columns}, details)
        kept = np.bincount(self.event_pair[chosen], minlength=len(self)) > 0
        if self.review is not None:
            is_cut = np.bincount(self.event_pair[~chosen], minlength=len(self)) > 0
            changes["review"] = np.where(is_cut, "", self.review)[kept]
        return replace(self, **changes, events=log, **self._tags_of(kept))

    def _tags_of(self, kept: BoolArray) -> dict[str, Any]:
        """Return the fields that change when the tags of the other pairs are taken away."""
        changes: dict[str, Any] = {"taggings": {k: v[kept] for k, v in self.taggings.items()}}
        for owner, by_pair in self.taggings.items():
            blocks = getattr(self, f"{owner}_features")
            if (tags := blocks.get(TAGS)) is None:
                continue
            lost = sum_by_owner(by_pair[~kept], getattr(self, owner)[~kept], tags.matrix.shape[0])
            left = tags.matrix - lost
            left = left.multiply(left > 1e-9 * lost)  # what is smaller is rounding
            changes[f"{owner}_features"] = blocks | {TAGS: Features(left, tags.names)}
        return changes

    def extended(
        self,
        table: pd.DataFrame | None,
        side: "SideTables | None" = None,
        *,
        details: Collection[str] = (),
        target: Hashable | None = None,
    ) -> "tuple[Interactions, Growth]":
        """Return these interactions with more rows and side data, and how the codes changed.

        Parameters
        ----------
        table : pandas.DataFrame or None
            The checked fresh rows, which may name new users, items and domains.
        side : SideTables, optional
            Fresh side data. A friend, a tag or an item's features given again replace the old.
        details : collection of str
            What ``Growth.fresh`` keeps, besides the columns that these interactions have.
        target : hashable, optional
            The domain of described items whose domain nothing else settles.

        Returns
        -------
        interactions : Interactions
        growth : Growth
        """
        from skcross.data import growth
        from skcross.data import side as side_data

        return growth.extend(self, table, side or side_data.SideTables(), details, target)

    def to_frame(self) -> pd.DataFrame:
        """Return the rows as a table of the caller's ids."""
        frame = self.catalogue.decode(self.item)
        frame.insert(0, "user", as_column(self.users.decode(self.user)))
        columns: dict[str, Any] = {name: getattr(self, name) for name in DETAILS}
        frame["weight"] = self.weight * self.weight_unit
        return frame.assign(**{name: v for name, v in columns.items() if v is not None})


def pair_matrix(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a Boolean matrix that is true at the given pairs, leaving out those with a -1."""
    known = (rows >= 0) & (columns >= 0)
    pairs = (rows[known].astype(np.int32), columns[known].astype(np.int32))
    return sparse.csr_array((np.ones(len(pairs[0]), dtype=bool), pairs), shape=shape)
