"""What components are fitted on: the rows of one fold, as seen from one target domain."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data import Events, Interactions
from skcross.data.events import events_of

T_co = TypeVar("T_co", covariant=True)


class Shared(Hashable, Protocol[T_co]):
    """The parameters of something that several components use, such as a decomposition."""

    def build(self, target: "Target") -> T_co:
        """Compute it."""


@dataclass(eq=False)
class Fold:
    """Training rows, with the work on them that all targets share.

    Attributes
    ----------
    data : Interactions
        The rows.
    reviews : scipy.sparse.csr_array or None
        Items by the words of their reviews in those rows.
    is_final : bool
        Whether these are all the rows. Work for the other folds is used once, and may be rougher.
    """

    data: Interactions
    reviews: sparse.csr_array | None = None
    is_final: bool = True
    built: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def unit(self) -> float:
        """The mean of log(1 + weight)."""
        return float(np.log1p(self.data.weight, dtype=float).mean()) if len(self.data) else 1.0

    @cached_property
    def ones(self) -> FloatArray:
        """A weight of 1 for each item."""
        return np.ones(self.data.n_items, np.float32)

    @cached_property
    def rows(self) -> sparse.csr_array:
        """Users by items, holding strengths: log(1 + weight) in units of its mean."""
        return self.data.to_matrix(np.log1p(self.data.weight) / np.float32(self.unit))


class Target:
    """One domain of a fold.

    Parameters
    ----------
    fold : Fold
        The rows.
    domain : int
        The target's code.
    source_weights : ndarray of shape (n_domains,)
        How much a row of each source counts beside one of the target.
    reusable : dict, optional
        Costly results of an earlier fit on nearly the same rows, to take as they are.

    Attributes
    ----------
    span : slice
        The catalogue codes of the target's items.
    degree : ndarray of shape (n_items,)
        The number of users of each item of all domains.
    """

    def __init__(
        self,
        fold: Fold,
        domain: int,
        source_weights: FloatArray,
        reusable: dict[Hashable, Any] | None = None,
    ) -> None:
        self.fold, self.domain, self.source_weights = fold, domain, source_weights
        self.data, self.rows, self.degree = fold.data, fold.rows, fold.data.item_degree
        self.span = self.data.span(domain)
        self.reusable = dict(reusable or {})
        self._built: dict[Hashable, Any] = {}

    def get(self, shared: Shared[T_co]) -> T_co:
        """Build `shared` once for this target, or once for the fold if it ``is_for_all``."""
        built = self.fold.built if getattr(shared, "is_for_all", False) else self._built
        if shared not in built:
            built[shared] = shared.build(self)
        return built[shared]

    def reuse(self, key: Hashable, build: Callable[[], T_co]) -> T_co:
        """Build something costly that ages slowly, unless an update has handed it on."""
        if key not in self.reusable:
            self.reusable[key] = build()
        return self.reusable[key]

    def weights(self, side: str, sources: float = 1.0) -> FloatArray:
        """Return how much each item counts on a side: "target", "sources" or "all".

        On "all", the sources' weights are multiplied by `sources`. On "every", each item counts 1.
        """
        if side == "every":
            return self.fold.ones
        if (key := (side, sources)) not in self._built:
            by_domain = np.float32(sources * (side != "target")) * self.source_weights.astype("f")
            by_domain[self.domain] = side != "sources"
            self._built[key] = by_domain[self.data.catalogue.item_domain]
        return self._built[key]

    @property
    def popularity(self) -> IntArray:
        """The number of users of each of the target's items."""
        return self.degree[self.span]

    @cached_property
    def is_new(self) -> BoolArray:
        """Which items have no rows, in a domain that has some."""
        return (self.popularity == 0) & self.popularity.any()

    @cached_property
    def own_rows(self) -> sparse.csr_array:
        """All users by the target's items."""
        return self.rows[:, self.span]

    @cached_property
    def own_events(self) -> Events:
        """The events in the target, with items numbered within it."""
        events = events_of(self.data)
        own = events.take((events.item >= self.span.start) & (events.item < self.span.stop))
        return replace(own, item=own.item - np.int32(self.span.start))

    @cached_property
    def audiences(self) -> sparse.csr_array:
        """The target's items by all users, with 1 for a row."""
        return self.own_rows.sign().T.tocsr()

    @cached_property
    def is_member(self) -> BoolArray:
        """Which users have a row in the target."""
        return np.diff(self.own_rows.indptr) > 0

    @cached_property
    def members(self) -> sparse.csr_array:
        """Those users by the items of all domains."""
        return self.rows if self.is_member.all() else self.rows[self.is_member]
