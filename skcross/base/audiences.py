"""Rank users for items. Only users with scores of their own take part."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from skcross._typing import IntArray
from skcross.base.routes import Users
from skcross.base.serving import require_room
from skcross.data import Interactions
from skcross.ranking import BlockScorer, Eligible, FactorScorer, ItemIndex, Lists

if TYPE_CHECKING:
    from skcross.base.recommender import Recommender

_PAIRS_PER_BLOCK = 2**21


def best_users(
    model: "Recommender", items: IntArray, domain: int, k: int, exclude_seen: bool
) -> Lists:
    """Return the `k` users with the highest scores for each of `items`, given by catalogue code."""
    data, users = model.data_, Users(model, domain)
    known = model._remember(("audience", domain), lambda: np.flatnonzero(users.known))
    owners = model._remember(("owners", domain), lambda: _owners(data, known, domain))
    items, each, scorer = items - data.span(domain).start, np.arange(len(items)), users.scorer
    k = min(k, len(known))
    require_room(len(items), k)
    rows = items if exclude_seen else np.full(len(items), -1)

    def eligible(start: int, n_users: int) -> Eligible:
        order = np.arange(n_users, dtype=np.int32)
        return Eligible(np.ones(n_users, dtype=bool), order, owners, rows, start)

    if isinstance(scorer, FactorScorer):
        index = model._remember(
            ("user factors", domain), lambda: ItemIndex(scorer.user_factors[known])
        )
        transposed = index.scorer(scorer.index.factors(items), scorer.n_jobs)
        lists = transposed.top_k(each, eligible(0, len(known)), k)
    else:
        lists, size = Lists.empty(len(items), 0), max(k, _PAIRS_PER_BLOCK // max(len(items), 1))
        is_owned = owners[rows].T.tocsr()
        for start in range(0, len(known), size):
            is_open = ~is_owned[start : start + size].toarray()
            places, columns = is_open.nonzero()
            scores = np.zeros(is_open.shape)
            scores[is_open] = scorer.pairs(known[start + places], items[columns])
            block = BlockScorer(scores.T.__getitem__, len(scores), scorer.n_jobs)
            best = block.top_k(each, eligible(start, len(scores)), k)
            lists = Lists.merge([lists, best], [0, start], k)
    codes = np.where(lists.items < 0, -1, known[lists.items])
    return Lists(codes, model._to_scale(lists.scores, domain))


def _owners(data: Interactions, users: IntArray, domain: int) -> sparse.csr_array:
    """Return which of `users` have each item of a domain. A last, empty row serves the code -1."""
    rows = data.everyone.find(data.users.values)[users] if data.muted else users
    owners = data.seen[rows][:, data.span(domain)].T.tocsr()
    owners.resize((owners.shape[0] + 1, len(users)))
    return owners
