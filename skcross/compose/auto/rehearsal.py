"""Imitate, inside the training rows, the requests that the model will have to answer."""

from dataclasses import dataclass
from time import perf_counter
from typing import Self

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.cases import Roster, blocks_by_case, case_of
from skcross.compose.auto.panel import Panel, Query
from skcross.compose.auto.shortlist import Draft, Shortlists
from skcross.data import Interactions
from skcross.metrics.accuracy import Hits, accuracy
from skcross.metrics.names import Metric
from skcross.parallel import for_each_block

_N_GROUPS = 8
_LEAST_BLOCKS = 8
_HIDDEN_SHARE = 0.2
_NDCG = Metric("ndcg@10", "ndcg", 10)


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
        # A warm user loses at least one target row, and keeps at least one.
        draws = pd.Series(self.rng.random(len(user))).where(self.in_target)
        of_user = draws.groupby(user)
        is_drawn = (draws < _HIDDEN_SHARE) | (draws == of_user.transform("min"))
        is_drawn = (is_drawn & (draws < of_user.transform("max"))).to_numpy()
        return (warm[user] & is_drawn) | (cold[user] & self.in_target) | bare[user]

    def _pick(self, users: IntArray) -> BoolArray:
        picked = np.zeros(self.data.n_users, dtype=bool)
        picked[self.rng.permutation(users)[: self.quota]] = True
        return picked


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The shortlists of one case, drawn up without some rows, and where those rows were in them.

    A list that holds no hidden row teaches nothing and scores 0 in any order: it is only counted.

    Attributes
    ----------
    lists : Shortlists
        The lists that hold a hidden row.
    hits : ndarray of bool, shaped like the lists
        Which listed items were hidden rows of the user.
    user, n_hidden : ndarray of shape (n_lists,)
        Each list's user, and their number of hidden target rows.
    n_requests : int
        How many lists were drawn up.
    """

    lists: Shortlists
    hits: BoolArray
    user: IntArray
    n_hidden: IntArray
    n_requests: int

    @classmethod
    def play(
        cls,
        panel: Panel,
        hidden: Interactions,
        rosters: tuple[Roster, ...],
        deadline: float,
        n_jobs: int | None,
    ) -> list[tuple[int, Self]]:
        """Ask the experts about the users of the `hidden` rows. Return parts, with their cases.

        After the `deadline`, by ``perf_counter``, only the first few blocks of users are asked.
        """
        truth = hidden.matrix[:, panel.span]
        n_hidden = np.diff(truth.indptr)
        blocks = blocks_by_case(np.where(n_hidden, case_of(panel.rows, panel.span), -1))

        def ask(one: slice) -> tuple[int, Self] | None:
            if one.start >= _LEAST_BLOCKS and perf_counter() > deadline:
                return None
            case, users = blocks[one.start]
            draft = Draft(panel, Query(panel.rows[users], users, case), rosters[case])
            hits = np.take_along_axis(truth[users].toarray(), draft.items, axis=1) > 0
            found = np.flatnonzero(hits.any(axis=1))
            lists = draft.describe(found)
            return case, cls(lists, hits[found], users[found], n_hidden[users[found]], len(users))

        return list(filter(None, for_each_block(ask, len(blocks), 1, n_jobs)))

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        """Join the requests of several blocks."""
        hits, user, n_hidden = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("hits", "user", "n_hidden")
        )
        lists = Shortlists.concat([part.lists for part in parts])
        return cls(lists, hits, user, n_hidden, sum(part.n_requests for part in parts))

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
        return np.pad(
            accuracy(_NDCG, hits, ideal, self.n_hidden), (0, self.n_requests - len(found))
        )
