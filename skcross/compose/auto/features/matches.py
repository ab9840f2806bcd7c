"""The single strongest evidence for a candidate.

Retrievers add up evidence over a history, so they cannot tell one close match from many loose ones.
"""

from dataclasses import dataclass

import numpy as np

from skcross._typing import IntArray
from skcross.compose.auto.protocols import Columns
from skcross.compose.auto.query import Query
from skcross.compose.auto.retrievers.item_tables import ItemNeighbours
from skcross.compose.auto.retrievers.neighbours import OnUsers
from skcross.linalg.products import parts
from skcross.parallel import kernel


@dataclass(eq=False)
class TableMatches(ItemNeighbours):
    """The largest entry of a table between a history and a candidate, and how many there are."""

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Read the table's rows for the history."""
        _, largest, count = self.score(query).terms_at(items)
        return {"largest": np.sqrt(largest), "number": np.log1p(count)}


@dataclass(eq=False)
class ExactMatches(OnUsers):
    """Four measures of a candidate, which pass over the users of the history's items.

    - closest item: the largest cosine between its audience and that of an item of the history;
    - surest item: the largest share of such an item's audience that chose it too;
    - closest user: the largest overlap between the user and one of its users;
    - reach: the share of its users who have anything in common with the user.

    The first two add `cosine_prior` and `share_prior` users to each audience, so that one
    coincidence is not a perfect match.
    """

    cosine_prior: float = 2.0
    share_prior: float = 5.0

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Examine each candidate."""
        graph = self.graph_
        matrices = map(parts, (graph.history(query), graph.rows_by_item, graph.choices))
        found = _examine(*matrices, graph.user_scale, items, (self.cosine_prior, self.share_prior))
        return dict(
            zip(("closest item", "surest item", "closest user", "reach"), found, strict=True)
        )


@kernel(error_model="numpy", fastmath=True)
def _examine(history, owners, audiences, member_scale, items, priors):  # type: ignore[no-untyped-def]
    cosine_prior, share_prior = priors
    found = np.zeros((4, *items.shape), np.float32)
    chose = np.zeros((len(member_scale), items.shape[1]), np.uint8)
    length, overlap = items.shape[1], np.zeros(len(member_scale), np.float32)
    together, item_scale = np.empty(length, np.int32), np.empty(length, np.float32)
    for user, listed in enumerate(items):
        closest_item, surest_item = found[0, user], found[1, user]
        own, strengths = _row(history, user)
        for position, item in enumerate(own):
            members, values = _row(owners, item)
            for entry, member in enumerate(members):
                overlap[member] += strengths[position] * values[entry]

        for place, item in enumerate(listed):
            members, closest, n_reached = _row(audiences, item)[0], np.float32(0), 0
            for member in members:
                if overlap[member] > 0:
                    chose[member, place] = 1
                    closest = max(closest, overlap[member] * member_scale[member])
                    n_reached += 1
            found[2, user, place], found[3, user, place] = closest, n_reached / (len(members) + 1)
            item_scale[place] = 1 / np.sqrt(len(members) + cosine_prior)

        for item in own:
            members = _row(owners, item)[0]
            together[:] = 0
            for member in members:
                choices = chose[member]
                for place in range(length):
                    together[place] += choices[place]
            to_cosine = np.float32(1 / np.sqrt(len(members) + cosine_prior))
            to_share = np.float32(1 / (len(members) + share_prior))
            for place in range(length):
                count = np.float32(together[place])
                closest_item[place] = max(
                    closest_item[place], count * to_cosine * item_scale[place]
                )
                surest_item[place] = max(surest_item[place], count * to_share)

        for item in own:
            for member in _row(owners, item)[0]:
                if overlap[member] > 0:
                    overlap[member] = 0
                    chose[member] = 0
    return found


@kernel(inline="always")
def _row(matrix, row):  # type: ignore[no-untyped-def]
    starts, columns, values = matrix
    return columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
