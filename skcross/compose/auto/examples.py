"""What a fold yields: candidate lists, with the places of the hidden rows in them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray
from skcross.compose.auto.candidates import Candidates, Retrieval
from skcross.compose.auto.tail import tail_examples
from skcross.linalg.pruning import smallest_columns
from skcross.metrics.accuracy import accuracy_of_lists
from skcross.metrics.names import Metric

_NDCG = Metric("ndcg@10", "ndcg", 10)
_LEAST_FUTURE_LISTS = 100
_NEXT_ITEM_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Examples:
    """The requests of one case, drawn up without some rows.

    A list that holds no hidden row teaches nothing and scores 0 in any order: it is only counted.

    Attributes
    ----------
    requests : dict
        For each request: its ``user`` and ``domain``, whether it ``is_future`` and
        ``in_session``, its ``n_hidden`` rows, the ``n_unseen`` of them that are no repeats, and
        whether its list ``has_hit``. In a domain with no rows, ``by_chance`` is the NDCG of a
        random list.
    lists : Candidates
        The lists that hold a hidden row.
    hits : ndarray, shaped like the lists
        Above 0 where a listed item was a hidden row of the user: how much that row counts.
    is_own : ndarray of bool, shaped like the lists
        Which listed items would have been listed without sources and side data.
    tail : ndarray
        What `fit_tail` learns from.
    """

    requests: dict[str, np.ndarray]
    lists: Candidates
    hits: FloatArray
    is_own: BoolArray
    tail: FloatArray

    @classmethod
    def of(
        cls,
        retrieval: Retrieval,
        of_target: set[str],
        truth: sparse.coo_array,
        is_offered: BoolArray,
        rng: np.random.Generator,
        **about: np.ndarray,
    ) -> Self:
        """Find the hidden rows, given as users by items, among the candidates of `retrieval`."""
        items, plan, stage = retrieval.items, retrieval.plan, retrieval.stage
        n_users, width = len(items), len(stage.is_new) + 1
        starts = np.arange(n_users) * width
        hidden, listed = starts[truth.row] + truth.col, starts[:, None] + items
        user, item = retrieval.query.seen_in(stage.span)
        is_repeat = np.isin(hidden, starts[user] + item)
        place = hidden.searchsorted(listed).clip(max=len(hidden) - 1)
        relevance = (truth.data[place] * (hidden[place] == listed)).astype(np.float32)
        is_missed = ~np.isin(hidden, listed) & ~is_repeat & is_offered[truth.col]

        is_own, has_hit = items >= 0, relevance.any(axis=1)
        alone = {name: weight for name, weight in plan.weights.items() if name in of_target}
        if 0 < len(alone) < len(plan.weights):
            picked = starts[:, None] + retrieval.pick(alone)
            is_own[:, : picked.shape[1]] &= np.isin(listed[:, : picked.shape[1]], picked)
        n_unseen = np.bincount(truth.row[~is_repeat], minlength=n_users)
        n_hidden = np.bincount(truth.row, minlength=n_users) if plan.n_seen else n_unseen
        by_chance = np.full(n_users, np.nan)
        if not stage.popularity.any():
            by_chance = n_hidden / is_offered.sum() * _ideal(is_offered.sum()) / _ideal(n_hidden)
        about |= {"n_hidden": n_hidden, "n_unseen": n_unseen, "by_chance": by_chance}
        return cls(
            about | {"has_hit": has_hit},
            retrieval.describe(np.flatnonzero(has_hit)),
            relevance[has_hit],
            is_own[has_hit],
            tail_examples(retrieval, (truth.row[is_missed], truth.col[is_missed]), is_offered, rng),
        )

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        """Join the examples of several blocks, whose lists may differ in length."""
        length = max(part.hits.shape[1] for part in parts)
        parts = [part._padded(length) for part in parts]
        requests = {k: np.concatenate([p.requests[k] for p in parts]) for k in parts[0].requests}
        arrays = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("hits", "is_own", "tail")
        )
        return cls(requests, Candidates.concat([part.lists for part in parts]), *arrays)

    def _padded(self, length: int) -> Self:
        if not (n_more := length - self.hits.shape[1]):
            return self

        def pad(values: np.ndarray) -> np.ndarray:
            return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, n_more)])

        lists = replace(
            self.lists, is_filled=pad(self.lists.is_filled), pairs=pad(self.lists.pairs)
        )
        return replace(self, lists=lists, hits=pad(self.hits), is_own=pad(self.is_own))

    def of_lists(self, name: str) -> np.ndarray:
        """Return a column of `requests` for those that have a list."""
        return self.requests[name][self.requests["has_hit"]]

    def alone(self, components: set[str]) -> Self:
        """Keep only the items that the target alone provides, and these components' features."""
        pairs, users = (
            {name: n for name, n in names.items() if name.partition(": ")[0] in components}
            for names in (self.lists.pair_names, self.lists.user_names)
        )
        lists = replace(self.lists, is_filled=self.is_own, pair_names=pairs, user_names=users)
        return replace(self, lists=lists, hits=self.hits * self.is_own)

    def gains(self) -> FloatArray:
        """Return what each listed item would add to its user's NDCG@10 in first place."""
        gains = (self.hits / _ideal(self.of_lists("n_hidden"))[:, None]).astype(np.float32)
        is_future = self.of_lists("is_future") & ~self.of_lists("in_session")
        # A request outside a session is for the future, but the papers' splits ask for the item
        # that came next long ago. Those lists keep a small part, if there are enough of the others.
        if is_future.sum() >= _LEAST_FUTURE_LISTS and not is_future.all():
            share = _NEXT_ITEM_WEIGHT * gains[is_future].sum() / gains[~is_future].sum()
            gains[~is_future] *= min(share, 1)
        return gains

    def ndcg(self, logits: FloatArray, *, unseen_only: bool = False) -> FloatArray:
        """Return the NDCG@10 of each request, with its list in the order of `logits`."""
        lists = self.lists
        is_ranked = lists.is_filled
        if unseen_only and "item: is seen" in lists.pair_names:
            is_ranked = is_ranked & (lists.pairs[:, lists.pair_names["item: is seen"]] == 0)
        priority, k = np.where(is_ranked, -logits, np.inf), min(_NDCG.k, logits.shape[1])
        top = smallest_columns(priority, k)
        order = np.take_along_axis(
            top, np.take_along_axis(priority, top, 1).argsort(kind="stable"), 1
        )
        found = np.take_along_axis((self.hits > 0) & is_ranked, order, axis=1)
        n_relevant = self.of_lists("n_unseen" if unseen_only else "n_hidden").clip(min=1)
        ndcg = np.zeros(len(self.requests["user"]))
        ndcg[self.requests["has_hit"]] = accuracy_of_lists(_NDCG, found, n_relevant)
        return ndcg


def _ideal(n_relevant: np.ndarray) -> FloatArray:
    """Return the DCG of a perfect list."""
    return np.cumsum(1 / np.log2(np.arange(_NDCG.k) + 2))[n_relevant.clip(1, _NDCG.k) - 1]
