"""The ranking score of the rows that a network sets aside."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.metrics.accuracy import accuracy_of_lists
from skcross.metrics.names import parse_metrics
from skcross.ranking import BlockScorer, Eligible

#: More users would make validation slower and the training set smaller, and tell little more.
MAX_VALIDATION_USERS = 1000

(_NDCG,) = parse_metrics("ndcg@10")


def validation_ndcg(
    score: Callable[[np.ndarray, int], ArrayLike],
    truth: sparse.csr_array,
    seen: sparse.csr_array | None = None,
    domain_offsets: ArrayLike | None = None,
) -> float:
    """Return the mean NDCG@10 of each user's held-out items, ranked within their domains.

    Parameters
    ----------
    score : callable
        ``score(users, domain)`` returns those users' scores for the items of that domain.
    truth, seen : sparse matrix of shape (n_users, n_items)
        The held-out items, and the training items that are left out of the ranking.
    domain_offsets : array-like of int, optional
        As in `NegativeSampler`.
    """
    offsets = np.asarray([0, truth.shape[1]] if domain_offsets is None else domain_offsets)
    blocked = sparse.csr_array(truth.shape if seen is None else seen).sorted_indices()

    @torch.no_grad()
    def score_block(domain: int, users: IntArray) -> FloatArray:
        return torch.as_tensor(score(users, domain)).numpy(force=True)

    results = []
    for domain, (start, stop) in enumerate(pairwise(offsets.tolist())):
        wanted, items = truth[:, start:stop], np.arange(stop - start, dtype=np.int32)
        users = np.flatnonzero(np.diff(wanted.indptr))
        if len(users):
            eligible = Eligible(np.ones(len(items), dtype=bool), items, blocked, users, start)
            scorer = BlockScorer(partial(score_block, domain), len(items))
            results.append(_ndcg(scorer.top_k(users, eligible, _NDCG.k).items, wanted[users]))
    return float(np.concatenate(results).mean())


def _ndcg(lists: IntArray, wanted: sparse.csr_array) -> FloatArray:
    is_hit = (wanted[np.arange(len(lists))[:, None], lists].toarray() != 0) & (lists >= 0)
    return accuracy_of_lists(_NDCG, is_hit, np.diff(wanted.indptr))
