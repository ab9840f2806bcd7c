"""The rows that a fold keeps, and the requests that are made of those it hides."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.query import Query
from skcross.data import Events, Interactions
from skcross.data.interactions import pair_matrix


class Requests(NamedTuple):
    """Users to be asked about one target, and what they chose.

    Attributes
    ----------
    user : ndarray
        Each request's user. One user may make several.
    truth : scipy.sparse.csr_array
        Requests by the target's items, holding how much each row counts.
    n_events : ndarray or None
        How many of the user's events each request shows; by default the kept ones.
    in_session : ndarray of bool
        Whether it is made just after the last of those.
    """

    user: IntArray
    truth: sparse.csr_array
    n_events: IntArray | None
    in_session: BoolArray

    @classmethod
    def for_rows(
        cls, span: slice, users: IntArray, items: IntArray, weights: FloatArray | None = None
    ) -> Self:
        """Make one request for each user, for all their rows."""
        distinct, request = np.unique(users, return_inverse=True)
        values = np.ones(len(users), bool) if weights is None else weights
        shape = len(distinct), span.stop - span.start
        truth = sparse.csr_array((values, (request, items - span.start)), shape)
        return cls(distinct, truth, None, np.zeros(len(distinct), dtype=bool))

    def with_next_events(
        self, n_kept: IntArray, span: slice, events: Events, asked: IntArray, in_session: BoolArray
    ) -> Self:
        """Put first a request for each of the `asked` events, given its user's events before it.

        The other requests show the first `n_kept` events of their users.
        """
        users, shape = events.user[asked], (len(asked), span.stop - span.start)
        truth = pair_matrix(np.arange(len(asked)), events.item[asked] - span.start, shape)
        return type(self)(
            np.r_[users, self.user],
            sparse.vstack([truth, self.truth], format="csr"),
            np.r_[asked - events.starts[users], n_kept[self.user]],
            np.r_[in_session, self.in_session],
        )


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows that a fold keeps, the items that it offers, and the requests of each target.

    Attributes
    ----------
    kept : Interactions
        What the components are fitted on.
    is_kept : ndarray of bool
        Which of the original pairs are kept with all their events.
    is_offered : ndarray of bool
        Which items of the catalogue may be candidates.
    requests : dict
        By target.
    is_future : bool
        Whether all that is hidden is later than all that is kept.
    whole : Interactions
        What the requests' events are taken from, if they show more than the kept ones.
    """

    kept: Interactions
    is_kept: BoolArray
    is_offered: BoolArray
    requests: dict[int, Requests]
    is_future: bool = False
    whole: Interactions | None = None

    def query(self, domain: int, chosen: IntArray, unit: float) -> Query:
        """Return some of the requests of a target."""
        requests = self.requests[domain]
        users, in_session = requests.user[chosen], requests.in_session[chosen]
        if requests.n_events is None or self.whole is None:
            return Query.of(self.kept, users, users, unit, in_session)
        query = Query.of(self.whole, users, users, unit, in_session)
        # A history can hold only the items that the model knows.
        query = query.first_events(requests.n_events[chosen])
        return query.keep(lambda _, item: self.is_offered[item])


class Split(NamedTuple):
    """One fold: its kind, and its number among those of that kind.

    A "random" fold hides random rows. A "last" fold hides the last events of some users. A
    "future" fold hides the last `share` of the log, and a "domain" fold the whole target.
    """

    kind: Literal["random", "last", "future", "domain"]
    number: int
    n_of_kind: int
    share: float = 0.0
