"""Serve requests: a list costs a user's history and candidates, and other items only on demand."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.candidates import Retrieval
from skcross.compose.auto.query import Query
from skcross.compose.auto.stage import USERS_PER_BLOCK, Plan, Stage, cases_of
from skcross.compose.auto.tail import tail_scores
from skcross.data.rows import find_keys, pair_keys
from skcross.parallel import for_each_block, kernel
from skcross.ranking import BlockScorer, Eligible, Lists
from skcross.ranking.kernels import is_eligible, offer
from skcross.ranking.lists import Filter
from skcross.ranking.scorers import finite

_MOST_ITEMS_APART = 2**14  # `Scores.at` numbers a user's items in 16 bits.


class TwoStageScorer(BlockScorer):
    """Scores candidates by their share of the user's next choice, and other unseen items below 0.

    Parameters
    ----------
    stage : Stage
        The fitted components of the domain.
    plans : list of Plan
        One for each case.
    make_query : callable
        Turns user codes into a query.
    n_jobs : int or None
        The number of threads.
    """

    def __init__(
        self,
        stage: Stage,
        plans: list[Plan],
        make_query: Callable[[IntArray], Query],
        n_jobs: int | None,
    ) -> None:
        super().__init__(lambda users: self.scores(make_query(users)), len(stage.is_new), n_jobs)
        self.stage, self.plans, self.make_query = stage, plans, make_query
        self._block_size = min(self._block_size, USERS_PER_BLOCK)

    def scores(self, query: Query) -> FloatArray:
        """Score every item for the users of `query`."""
        scores = np.empty((len(query), self.n_items), dtype=np.float32)
        for users, retrieval in self._retrieve(query):
            scores[users] = _score_all(retrieval, _shares(retrieval))
        return scores

    def scores_at(self, query: Query, items: IntArray, without: Collection[str] = ()) -> FloatArray:
        """Score each user's row of distinct `items`, if need be `without` some retrievers."""
        scores = np.empty(items.shape, dtype=np.float32)
        for users, retrieval in self._retrieve(query, without):
            if (found := _score_some(retrieval, items[users])) is not None:
                scores[users] = found
            elif len(users) <= self._block_size:
                everything = _score_all(retrieval, _shares(retrieval))
                scores[users] = np.take_along_axis(everything, items[users], axis=1)
            else:
                for rows in np.array_split(users, -(-len(users) // self._block_size)):
                    scores[rows] = self.scores_at(query.take(rows), items[rows], without)
        return scores

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Return the score of each (user, item) pair."""
        keys, pair = np.unique(pair_keys(users, items), return_inverse=True)
        distinct, counts = np.unique(keys >> 32, return_counts=True)
        starts, scores = np.r_[0, counts.cumsum()], np.empty(len(keys))

        def score(block: slice) -> None:
            own = slice(starts[block.start], starts[min(block.stop, len(distinct))])
            is_asked = np.arange(counts[block].max()) < counts[block, None]
            asked = np.full(is_asked.shape, -1, np.int32)
            asked[is_asked] = keys[own] & 0xFFFFFFFF
            scores[own] = self.scores_at(self.make_query(distinct[block]), asked)[is_asked]

        size = self._block_size if counts.max(initial=0) > _MOST_ITEMS_APART else USERS_PER_BLOCK
        for_each_block(score, len(distinct), size, self.n_jobs)
        return finite(scores)[pair]

    def _retrieve(
        self, query: Query, without: Collection[str] = ()
    ) -> Iterator[tuple[IntArray, Retrieval]]:
        cases = cases_of(query, self.stage.span, self.plans)
        for case in set(cases.tolist()):
            users = np.flatnonzero(cases == case)
            own = query if len(users) == len(query) else query.take(users)
            yield users, Retrieval(self.stage, self.plans[case], own, without=without)

    def _select(self, users: IntArray, eligible: Eligible, lists: Lists) -> None:
        is_done = np.zeros(len(users), dtype=bool)

        def select(block: slice) -> None:
            rules = eligible.for_kernel(block)
            for rows, retrieval in self._retrieve(self.make_query(users[block])):
                # Without places among the candidates, a user's own items may come before them.
                seen = retrieval.query.seen_in(
                    self.stage.span if not retrieval.plan.n_seen else slice(0, 0)
                )
                found = retrieval.items, _shares(retrieval), *seen, rows, rules
                is_done[block][rows] = _fill(*found, lists.scores[block], lists.items[block])

        if lists.items.shape[1] <= max(p.n_unseen + p.n_new + p.n_seen for p in self.plans):
            for_each_block(select, len(users), USERS_PER_BLOCK, self.n_jobs)
        if len(rest := np.flatnonzero(~is_done)):
            longer = Lists.empty(len(rest), lists.items.shape[1])
            super()._select(users[rest], eligible.take(rest), longer)
            lists.items[rest], lists.scores[rest] = longer


def _shares(retrieval: Retrieval, users: IntArray | None = None) -> FloatArray:
    """Return the softmax of the logits that the plan's model gives the candidates of `users`."""
    plan, lists = retrieval.plan, retrieval.describe(users)
    logits = lists.order_of(plan.model) if plan.ranker is None else plan.ranker.logits(lists)
    logits = np.where(lists.is_filled, logits, np.float32(-1e4))
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.maximum(shares / shares.sum(axis=1, keepdims=True), np.float32(1e-30))


def _score_some(retrieval: Retrieval, items: IntArray) -> FloatArray | None:
    """Do as `_score_all` for each user's row of `items`, unless that takes the whole domain."""
    if items.shape[1] > _MOST_ITEMS_APART:
        return None
    plan, rows = retrieval.plan, np.arange(len(items))[:, None]
    users, places = np.nonzero(retrieval.items >= 0)
    order = np.argsort(listed := pair_keys(users, retrieval.items[users, places]))
    found = find_keys(listed[order], asked := pair_keys(rows, items))
    in_tail = (found < 0) & (items >= 0)
    if plan.tail is None:
        follows_blend = in_tail
    else:
        seen = pair_keys(*retrieval.query.seen_in(retrieval.stage.span))
        follows_blend = in_tail & (find_keys(seen, asked) >= 0) & (not plan.n_seen)
    if follows_blend.any():
        return None

    scores = np.zeros(items.shape, dtype=np.float32)
    if in_tail.any():
        scores[:] = tail_scores(retrieval, items)
    # The ranker, which costs the most, runs only for the users who have one of the items listed.
    owners, columns = np.nonzero(found >= 0)
    if len(owners):
        ranked, row = np.unique(owners, return_inverse=True)
        scores[owners, columns] = _shares(retrieval, ranked)[row, places[order[found[found >= 0]]]]
    return scores


def _score_all(retrieval: Retrieval, shares: FloatArray) -> FloatArray:
    """Score every item: the candidates by their `shares`, and the others by the tail model.

    Seen items that are no candidates, and without a tail model all others, follow the blend. It is
    shifted and scaled so that unseen items follow the candidates, and seen ones fall among them.
    """
    plan, is_unseen = retrieval.plan, retrieval.is_unseen()
    users, places = np.nonzero(retrieval.items >= 0)
    listed = users, retrieval.items[users, places]
    values = {name: retrieval.values(name, None) for name in retrieval.scales}
    blend = retrieval.blend(values, plan.weights)
    unlisted = blend * is_unseen
    top = unlisted.max(axis=1, keepdims=True).clip(min=0)
    unlisted[listed] = 0
    floor = unlisted.max(axis=1, keepdims=True).clip(min=0)
    scores = (blend - floor) * (shares.max(axis=1, keepdims=True) / (top - floor).clip(min=1e-3))
    if plan.tail is not None:
        scores = np.where(is_unseen | bool(plan.n_seen), tail_scores(retrieval, None), scores)
    elif plan.n_seen:
        scores[~is_unseen] = np.minimum(scores[~is_unseen], 0)
    scores[listed] = shares[users, places]
    return scores


@kernel()
def _fill(
    candidates: IntArray,
    shares: FloatArray,
    seen_users: IntArray,
    seen_items: IntArray,
    rows: IntArray,
    rules: Filter,
    scores: FloatArray,
    items: IntArray,
) -> BoolArray:
    """Fill the lists in `rows` from the candidates, and tell for which of them that is enough."""
    is_done = np.empty(len(rows), np.bool_)
    for user, row in enumerate(rows):
        for place, item in enumerate(candidates[user]):
            if item >= 0:
                offer(scores, items, rules, row, shares[user, place], item)
        is_done[user] = items[row, -1] >= 0
    for entry, user in enumerate(seen_users):
        is_done[user] &= not is_eligible(rules, rows[user], seen_items[entry])
    return is_done
