"""Imitate, inside the training rows, the requests that the model will have to answer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.panel import Panel, Query, strengths
from skcross.compose.auto.shortlist import Shortlists, draw_up
from skcross.data import Interactions
from skcross.metrics.accuracy import Hits, accuracy
from skcross.metrics.names import Metric
from skcross.parallel import for_each_block

#: A user has rows in the target, rows only elsewhere, or nothing but friends and tags.
CASES = ("warm", "cold", "no rows")
USERS_PER_BLOCK = 64

_N_GROUPS = 8
_HIDDEN_SHARE = 0.2
_NDCG = Metric("ndcg@10", "ndcg", 10)


def case_of(rows: sparse.csr_array, span: slice) -> IntArray:
    """Return the position in `CASES` of the user of each row."""
    return np.select([np.diff(rows[:, span].indptr) > 0, np.diff(rows.indptr) > 0], [0, 1], 2)


class Casting:
    """Chooses, round by round, the users who play each case and the rows that they lose.

    Parameters
    ----------
    data : Interactions
        The training rows.
    domain : int
        The target.
    has_side_data : ndarray of bool
        Which users have friends or tags.
    quota : int
        The most users of one case in a round.
    rng : numpy.random.Generator
        Fixes the choices.
    """

    def __init__(
        self,
        data: Interactions,
        domain: int,
        has_side_data: BoolArray,
        quota: int,
        rng: np.random.Generator,
    ) -> None:
        self.data, self.quota, self.rng = data, quota, rng
        self.in_target = data.domain == domain
        n_own = np.bincount(data.user[self.in_target], minlength=data.n_users)
        has_sources = np.bincount(data.user[~self.in_target], minlength=data.n_users) > 0
        self.order = rng.permutation(np.flatnonzero(n_own))
        self.can_play = n_own > 1, has_sources, has_side_data

    def hide(self, number: int) -> BoolArray:
        """Return the rows that round `number` hides. Few are, so the rest is like the whole."""
        group = (np.arange(len(self.order)) - number) % _N_GROUPS
        warm, cold, bare = (
            self._pick(self.order[np.isin(group, groups) & able[self.order]])
            for groups, able in zip([(2, 3, 4), (0,), (1,)], self.can_play, strict=True)
        )
        user = self.data.user
        draws = np.where(self.in_target, self.rng.random(len(user)), np.inf)
        least = np.ones(self.data.n_users)
        np.minimum.at(least, user, draws)
        is_drawn = (draws < _HIDDEN_SHARE) | (draws == least[user])
        return (warm[user] & is_drawn) | (cold[user] & self.in_target) | bare[user]

    def _pick(self, users: IntArray) -> BoolArray:
        picked = np.zeros(self.data.n_users, dtype=bool)
        picked[self.rng.permutation(users)[: self.quota]] = True
        return picked


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """Shortlists that were drawn up without some rows, and where those rows were in them.

    Attributes
    ----------
    lists : Shortlists
        A list for each request.
    hits : ndarray of bool, shaped like the lists
        Which listed items were hidden rows of the user.
    user, case, n_hidden : ndarray of shape (n_requests,)
        Each request's user, its position in `CASES`, and its number of hidden target rows.
    """

    lists: Shortlists
    hits: BoolArray
    user: IntArray
    case: IntArray
    n_hidden: IntArray

    @classmethod
    def play(
        cls, panel: Panel, kept: Interactions, hidden: Interactions, n_jobs: int | None
    ) -> list[Self]:
        """Ask the experts, who know the `kept` rows, about the users of the `hidden` ones."""
        rows, truth = strengths(kept), hidden.matrix[:, panel.span]
        n_hidden, case = np.diff(truth.indptr), case_of(rows, panel.span)
        users, parts = np.flatnonzero(n_hidden), {}

        def ask(block: slice) -> None:
            query = Query(rows[users[block]], users[block])
            lists = draw_up(panel, query, panel.scores(query))[0]
            hits = np.take_along_axis(truth[query.codes].toarray(), lists.items, axis=1) > 0
            codes = query.codes
            parts[block.start] = cls(lists, hits, codes, case[codes], n_hidden[codes])

        for_each_block(ask, len(users), USERS_PER_BLOCK, n_jobs)
        return [parts[start] for start in sorted(parts)]

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        """Join the requests of several rounds."""
        names = "hits", "user", "case", "n_hidden"
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
        return cls(Shortlists.concat([part.lists for part in parts]), *arrays)

    def gains(self) -> FloatArray:
        """Return what each listed item would add to its user's NDCG@10 in first place."""
        ideal = np.cumsum(1 / np.log2(np.arange(_NDCG.k) + 2))[self.n_hidden.clip(max=_NDCG.k) - 1]
        return (self.hits / ideal[:, None]).astype(np.float32)

    def ndcg(self, logits: FloatArray) -> FloatArray:
        """Return the NDCG@10 of each request, with its list in the order of `logits`."""
        order = np.argsort(np.where(self.lists.unseen, -logits, np.inf), axis=1)[:, : _NDCG.k]
        found = np.take_along_axis(self.hits, order, axis=1)
        hits, ideal = (
            Hits(owner, place + 1, np.ones(len(owner)))
            for owner, place in map(
                np.nonzero, [found, np.arange(_NDCG.k) < self.n_hidden[:, None]]
            )
        )
        return accuracy(_NDCG, hits, ideal, self.n_hidden)
