"""Imitate, inside the training rows, the requests that the model will have to answer."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.cases import WARM, Roster, blocks_by_case, case_of, is_of_target
from skcross.compose.auto.panel import Panel, Query
from skcross.compose.auto.shortlist import Draft, Shortlists
from skcross.data import Interactions
from skcross.metrics.accuracy import accuracy_of_lists
from skcross.metrics.names import Metric
from skcross.parallel import for_each_block

_LEAST_BLOCKS = 8
_NDCG = Metric("ndcg@10", "ndcg", 10)


class Scene(NamedTuple):
    """A round: experts who know the kept rows, the hidden rows, and the items that are on offer."""

    panel: Panel
    hidden: Interactions
    is_offered: BoolArray


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """The shortlists of one case, drawn up without some rows, and where those rows were in them.

    A list that holds no hidden row teaches nothing and scores 0 in any order: it is only counted.

    Attributes
    ----------
    case : int
        A position in `CASES`.
    lists : Shortlists
        The lists that hold a hidden row.
    hits : ndarray of bool, shaped like the lists
        Which listed items were hidden rows of the user.
    is_own : ndarray of bool, shaped like the lists
        Which listed items would have been listed without sources and side data.
    user, n_hidden : ndarray of shape (n_lists,)
        Each list's user, and their number of hidden target rows.
    missed : ndarray
        The user of each of the other lists.
    """

    case: int
    lists: Shortlists
    hits: BoolArray
    is_own: BoolArray
    user: IntArray
    n_hidden: IntArray
    missed: IntArray

    @classmethod
    def play(
        cls,
        scene: Scene,
        rosters: list[Roster],
        deadline: float,
        n_jobs: int | None,
    ) -> list["Rehearsal"]:
        """Ask the experts about the users of the hidden rows. Return a part for each block.

        After the `deadline`, by ``perf_counter``, only the first few blocks of users are asked.
        """
        panel = scene.panel
        truth = scene.hidden.matrix[:, panel.span]
        n_hidden = np.diff(truth.indptr)
        blocks = blocks_by_case(np.where(n_hidden, case_of(panel.rows, panel.span), -1))

        def ask(one: slice) -> "Rehearsal | None":
            if one.start >= _LEAST_BLOCKS and perf_counter() > deadline:
                return None
            case, users = blocks[one.start]
            draft = Draft(
                panel, Query(panel.rows[users], users, users, case), rosters[case], scene.is_offered
            )
            wanted = truth[users].toarray() * scene.is_offered > 0
            hits = np.take_along_axis(wanted, draft.items, axis=1)
            found = hits.any(axis=1)
            is_own = draft.by_target_alone() if case == WARM else np.zeros_like(hits)
            lists, asked = draft.describe(np.flatnonzero(found)), users[found]
            return cls(
                case, lists, hits[found], is_own[found], asked, n_hidden[asked], users[~found]
            )

        parts = for_each_block(ask, len(blocks), 1, n_jobs)
        return [part for part in parts if part is not None]

    @classmethod
    def by_case(cls, parts: list["Rehearsal"]) -> list["Rehearsal"]:
        """Join the parts of each case."""

        def join(case: int) -> "Rehearsal":
            own = [part for part in parts if part.case == case]
            names = "hits", "is_own", "user", "n_hidden", "missed"
            arrays = (np.concatenate([getattr(part, name) for part in own]) for name in names)
            lists = Shortlists.concat([part.lists for part in own])
            return cls(case, lists, *arrays)

        return [join(case) for case in sorted({part.case for part in parts})]

    def alone(self) -> Self:
        """Keep only the items and the features that the target alone provides."""
        lists = self.lists
        pairs, users = (
            {name: values for name, values in features.items() if is_of_target(name)}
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
        return np.pad(accuracy_of_lists(_NDCG, found, self.n_hidden), (0, len(self.missed)))

    def lead(self, first: FloatArray, second: FloatArray) -> tuple[float, float]:
        """Return the mean difference of two results of `ndcg`, and its standard error.

        A user's requests in several rounds are one piece of evidence.
        """
        difference = first - second
        by_user = np.bincount(np.r_[self.user, self.missed], difference - difference.mean())
        return difference.mean(), float(np.linalg.norm(by_user)) / len(difference)
