"""Find how much popularity should count for a user who is new to a domain."""

from collections.abc import Callable

import numpy as np
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray
from skcross.data import Interactions
from skcross.ranking import Scorer

USUAL_PRIOR = 30.0

_PRIORS = np.array([USUAL_PRIOR, 0, 1, 3, 10, 100], dtype=np.float32)
_MIN_USERS, _MAX_USERS, _HIDDEN_SHARE = 10, 500, 0.25
_LIST_LENGTH = 20
_STANDARD_ERRORS = 1.5
_SCORES_PER_BLOCK = 2**21


def hide_domains(data: Interactions) -> BoolArray:
    """Mark the rows of one domain each, for some users of whom something else is known."""
    is_known = np.diff(data.activity.indptr) > 1
    for block in data.user_features.values():
        is_known |= abs(block.matrix).sum(axis=1) > 0
    rng = np.random.default_rng(0)
    users = np.flatnonzero(is_known & (np.diff(data.activity.indptr) > 0))
    users = rng.permutation(users)[: min(int(_HIDDEN_SHARE * len(users)), _MAX_USERS)]
    hidden = np.full(data.n_users, -1)
    if len(users) >= _MIN_USERS:
        starts = data.activity.indptr
        hidden[users] = data.activity.indices[rng.integers(starts[users], starts[users + 1])]
    return hidden[data.user] == data.domain


def best_prior(hidden: Interactions, scorer: Callable[[int], Scorer], share: FloatArray) -> float:
    """Return the multiple of `share` which, added to the scores, gives the best NDCG."""
    ndcg = np.zeros((hidden.n_users, len(_PRIORS)))
    for domain in np.unique(hidden.domain).tolist():
        users, span = np.flatnonzero(hidden.is_member(domain)), hidden.span(domain)
        ranker = scorer(domain)
        k = min(_LIST_LENGTH, ranker.n_items)
        gains = 1 / np.log2(2 + np.arange(k))
        for batch in gen_batches(len(users), 1 + _SCORES_PER_BLOCK // ranker.n_items):
            scores, truth = ranker.block(users[batch]), hidden.matrix[users[batch]][:, span]
            ideal = gains.cumsum()[np.diff(truth.indptr).clip(max=k) - 1]
            rows = np.arange(len(scores))[:, None]
            for place, prior in enumerate(_PRIORS):
                total = scores + prior * share[span]
                best = np.argpartition(total, -k, axis=1)[:, -k:]
                best = best[rows, np.argsort(-total[rows, best], axis=1)]
                ndcg[users[batch], place] = (truth[rows, best].toarray() > 0) @ gains / ideal
    # Few users say little, so another prior must beat the usual one by more than chance.
    leads = (ndcg - ndcg[:, :1])[np.unique(hidden.user)]
    margins = _STANDARD_ERRORS * leads.std(axis=0) / np.sqrt(len(leads))
    return float(_PRIORS[np.argmax(leads.mean(axis=0) * (leads.mean(axis=0) > margins))])
