"""Imitate, inside the training rows, the requests that the model will have to answer."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Self

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.cases import WARM, Roster, blocks_by_case, case_of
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
        self.data, self.quota, self.seed = data, quota, int(rng.integers(2**32))
        self.in_target = data.domain == domain
        n_own = np.bincount(data.user[self.in_target], minlength=data.n_users)
        has_sources = np.bincount(data.user[~self.in_target], minlength=data.n_users) > 0
        self.order = rng.permutation(np.flatnonzero(n_own))
        self.can_play = n_own > 1, has_sources, has_side_data

    def hide(self, number: int) -> BoolArray:
        """Return the rows that round `number` hides. Few are, so the rest is like the whole."""
        rng = np.random.default_rng([self.seed, number])  # rounds may run in any order
        group = (np.arange(len(self.order)) - number) % _N_GROUPS
        warm, cold, bare = (
            self._pick(self.order[np.isin(group, groups) & able[self.order]], rng)
            for groups, able in zip([(2, 3, 4), (0,), (1,)], self.can_play, strict=True)
        )
        user = self.data.user
        # A warm user loses at least one target row, and keeps at least one.
        draws = pd.Series(rng.random(len(user))).where(self.in_target)
        of_user = draws.groupby(user)
        is_drawn = (draws < _HIDDEN_SHARE) | (draws == of_user.transform("min"))
        is_drawn = (is_drawn & (draws < of_user.transform("max"))).to_numpy()
        return (warm[user] & is_drawn) | (cold[user] & self.in_target) | bare[user]

    def _pick(self, users: IntArray, rng: np.random.Generator) -> BoolArray:
        picked = np.zeros(self.data.n_users, dtype=bool)
        picked[rng.permutation(users)[: self.quota]] = True
        return picked


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The shortlists of one case, drawn up without some rows, and where those rows were in them.

    A list that holds no hidden row teaches nothing and scores 0 in any order: it is only counted.

    Attributes
    ----------
    case : int
        A position in `CASES`.
    n_requests : int
        How many lists were drawn up.
    lists : Shortlists
        The lists that hold a hidden row.
    hits : ndarray of bool, shaped like the lists
        Which listed items were hidden rows of the user.
    is_own : ndarray of bool, shaped like the lists
        Which listed items would have been listed without sources and side data, for a warm user.
    user, n_hidden : ndarray of shape (n_lists,)
        Each list's user, and their number of hidden target rows.
    """

    case: int
    n_requests: int
    lists: Shortlists
    hits: BoolArray
    is_own: BoolArray
    user: IntArray
    n_hidden: IntArray

    @classmethod
    def play(
        cls,
        panel: Panel,
        hidden: Interactions,
        rosters: list[Roster],
        deadline: float,
        n_jobs: int | None,
    ) -> list["Rehearsal"]:
        """Ask the experts about the users of the `hidden` rows. Return a part for each block.

        After the `deadline`, by ``perf_counter``, only the first few blocks of users are asked.
        """
        truth = hidden.matrix[:, panel.span]
        n_hidden = np.diff(truth.indptr)
        blocks = blocks_by_case(np.where(n_hidden, case_of(panel.rows, panel.span), -1))

        def ask(one: slice) -> "Rehearsal | None":
            if one.start >= _LEAST_BLOCKS and perf_counter() > deadline:
                return None
            case, users = blocks[one.start]
            draft = Draft(panel, Query(panel.rows[users], users, case), rosters[case])
            hits = np.take_along_axis(truth[users].toarray(), draft.items, axis=1) > 0
            found = np.flatnonzero(hits.any(axis=1))
            is_own = draft.by_target_alone() if case == WARM else hits
            lists, asked = draft.describe(found), users[found]
            return cls(case, len(users), lists, hits[found], is_own[found], asked, n_hidden[asked])

        parts = for_each_block(ask, len(blocks), 1, n_jobs)
        return [part for part in parts if part is not None]

    @classmethod
    def by_case(cls, parts: list["Rehearsal"]) -> list["Rehearsal"]:
        """Join the parts of each case."""

        def join(case: int) -> "Rehearsal":
            own = [part for part in parts if part.case == case]
            names = "hits", "is_own", "user", "n_hidden"
            arrays = (np.concatenate([getattr(part, name) for part in own]) for name in names)
            lists = Shortlists.concat([part.lists for part in own])
            return cls(case, sum(part.n_requests for part in own), lists, *arrays)

        return [join(case) for case in sorted({part.case for part in parts})]

    def alone(self) -> Self:
        """Keep only the items and the features that the target alone provides."""
        lists = self.lists
        pairs, users = (
            {name: values for name, values in features.items() if name.startswith("target")}
            for features in (lists.pair_features, lists.user_features)
        )
        lists = Shortlists(lists.items, lists.unseen & self.is_own, pairs, users)
        return replace(self, lists=lists, hits=self.hits & self.is_own)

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
