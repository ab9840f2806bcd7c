"""A block of users as components see them, and the ways in which their histories are weighted."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.target import Target
from skcross.data import Ids, Interactions
from skcross.data.events import Events
from skcross.data.rows import Rows, merge_repeats, ranges, select
from skcross.linalg.products import Parts
from skcross.parallel import kernel

T = TypeVar("T")


@dataclass(eq=False)
class Query:
    """The rows of a few users, who are numbered from 0.

    It holds plain arrays, because one SciPy matrix takes longer to build than a table to read.

    Attributes
    ----------
    source : Interactions
        Where the rows are from.
    users, codes : ndarray
        The users' codes in `source`, and in the training data or -1.
    pairs : dict
        The columns ``user, item, weight`` and perhaps ``rating``, sorted by user and item.
    events : Events or None
        The same rows, unmerged and in order.
    unit : float
        The mean of log(1 + weight) in training.
    in_session : ndarray of bool
        Whether a user's last row has only just happened, as with ``history=``.
    """

    source: Interactions
    users: IntArray
    codes: IntArray
    pairs: Rows
    events: Events | None
    unit: float
    in_session: BoolArray
    _computed: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        source: Interactions,
        users: IntArray,
        codes: IntArray,
        unit: float,
        in_session: BoolArray,
    ) -> Self:
        """Take all the rows of `users`."""
        rows, owner = ranges(source.matrix.indptr, users)
        pairs = {"item": source.item[rows], "weight": source.weight[rows], "user": owner}
        if source.rating is not None:
            pairs["rating"] = source.rating[rows]
        if (events := source.events) is not None:
            rows, owner = ranges(events.starts, users)
            columns = select(events.columns, rows) | {"user": owner}
            events = Events.of(columns, len(users), events.kinds)
        return cls(source, users, codes, pairs, events, unit, in_session)

    def __len__(self) -> int:
        return len(self.users)

    def take(self, users: IntArray) -> Self:
        """Return the query of some of the users; a user may be taken several times."""
        part = self.of(self.data, users, self.codes[users], self.unit, self.in_session[users])
        return replace(part, source=self.source, users=self.users[users])

    def keep(self, is_kept: Callable[[IntArray, IntArray], BoolArray]) -> Self:
        """Return the query with the rows for which ``is_kept(user, item)``."""
        pairs = select(self.pairs, is_kept(self.pairs["user"], self.pairs["item"]))
        events = self.events
        if events is not None:
            events = events.take(is_kept(events.user, events.item))
        return replace(self, pairs=pairs, events=events)

    def first_events(self, counts: IntArray) -> Self:
        """Return the query as it stood after so many events of each user."""
        log = self.events
        assert log is not None
        log = log.take(np.arange(len(log)) < (log.starts[:-1] + counts)[log.user])
        pairs = merge_repeats({"user": log.user, **log.columns}, ["rating"])
        return replace(self, pairs=pairs, events=log)

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute once what several components need."""
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]

    @cached_property
    def parts(self) -> Parts:
        """Users by all items, holding strengths as in ``Fold.rows``."""
        starts = self.pairs["user"].searchsorted(np.arange(len(self) + 1, dtype=np.int32))
        return starts, self.pairs["item"], np.log1p(self.pairs["weight"]) / np.float32(self.unit)

    @cached_property
    def rows(self) -> sparse.csr_array:
        """The same as a matrix."""
        starts, items, strengths = self.parts
        shape = len(self), self.source.n_items
        return sparse.csr_array((strengths, items, starts.astype(np.int32)), shape)

    @cached_property
    def data(self) -> Interactions:
        """The same as an estimator takes them."""
        trained = self.source.training
        blanks: dict[str, Any] = dict.fromkeys(["rating", "time", "review", "friends", "muted"])
        return replace(
            trained,
            users=Ids("user", self.source.users.decode(self.users)),
            **blanks | self.pairs,
            user_features={k: v.take(self.codes) for k, v in trained.user_features.items()},
            taggings={},
            events=self.events,
            trained=trained,
        )

    def total(self, values: np.ndarray) -> np.ndarray:
        """Add up, for each user, a value for each of `pairs`."""
        return np.bincount(self.pairs["user"], values, len(self))

    def seen_in(self, span: slice) -> tuple[IntArray, IntArray]:
        """Return the users' rows in one domain, as users and items numbered within it."""
        user, item = self.pairs["user"], self.pairs["item"]
        inside = (item >= span.start) & (item < span.stop)
        return user[inside], item[inside] - span.start


@dataclass(frozen=True)
class History:
    """How much each of a user's rows counts.

    Parameters
    ----------
    side : {"target", "sources", "all", "every"}
        The domains whose rows count. A source counts by its weight, except on "every".
    half_life : float, optional
        The number of later events on that side after which a row counts half. By default order
        plays no part.
    kind : int, optional
        The only kind of event that counts.
    by_rating : bool
        Whether a row counts by how far its rating is above the user's mean, or below.
    max_rows : int, optional
        The most rows that are read, which bounds the cost of a request: the latest with a
        `half_life`, and otherwise an even sample.
    """

    side: str = "all"
    half_life: float | None = None
    kind: int | None = None
    by_rating: bool = False
    max_rows: int | None = 512

    def build(self, target: Target) -> "WeightedHistory":
        """Bind it to the weights of the target's sources."""
        return WeightedHistory(self, target.weights(self.side))


@dataclass(frozen=True, eq=False)
class WeightedHistory:
    """A `History` with the weight of each item of the catalogue."""

    history: History
    item_weights: FloatArray

    def of(self, query: Query) -> Parts:
        """Return users by all items. A row lists the latest event first, and may repeat items."""
        return query.get(self, lambda: self._weigh(query))

    def _weigh(self, query: Query) -> Parts:
        history, events = self.history, query.events
        starts, items, values = query.parts
        if history.by_rating:
            ratings = query.pairs.get("rating", np.full(len(items), np.nan))
            is_rated, ratings = ~np.isnan(ratings), np.nan_to_num(ratings)
            means = query.total(ratings) / query.total(is_rated).clip(min=1)
            values = (is_rated * (ratings - means[query.pairs["user"]])).astype(np.float32)
        elif events is not None and (history.half_life or history.kind is not None):
            starts, items, values = events.starts, events.item, np.ones(len(events), np.float32)
            if history.kind is not None:
                values *= events.kind == history.kind
        decay = 0.5 ** (1 / history.half_life) if history.half_life else 1.0
        most = history.max_rows or len(items)
        return _weigh((starts, items, values), self.item_weights, decay, most)


@kernel()
def _weigh(rows: Parts, item_weights: FloatArray, decay: float, most: int) -> Parts:
    starts, items, values = rows
    new_starts, kept, weights = np.zeros_like(starts), np.empty_like(items), np.empty_like(values)
    n_kept = 0
    for user in range(len(starts) - 1):
        step, factor = 1, 1.0
        if decay == 1 and starts[user + 1] - starts[user] > most:
            step += int((item_weights[items[starts[user] : starts[user + 1]]] != 0).sum()) // most
        n_met = 0
        for row in range(starts[user + 1] - 1, starts[user] - 1, -1):
            weight = values[row] * item_weights[items[row]]
            if weight == 0:
                continue
            if n_met % step == 0:
                kept[n_kept], weights[n_kept] = items[row], weight * factor * step
                n_kept += 1
            n_met, factor = n_met + 1, factor * decay
            if factor < 0.004 or n_kept - new_starts[user] == most:
                break
        new_starts[user + 1] = n_kept
    return new_starts, kept[:n_kept], weights[:n_kept]
