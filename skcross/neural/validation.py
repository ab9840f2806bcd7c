"""A validation cut of the training rows, and its ranking score."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse

_SCORES_PER_BLOCK = 1 << 22
_CUTOFF = 10


def hold_out(
    users: np.ndarray, fraction: float, rng: np.random.Generator, max_users: int | None = None
) -> np.ndarray:
    """Mark about `fraction` of the rows at random, leaving every user at least one.

    With `max_users`, only so many users lose rows: more would make validation slower and the
    training set smaller, and tell little more.
    """
    draws = rng.random(len(users))
    largest = np.zeros(users.max(initial=0) + 1)
    np.maximum.at(largest, users, draws)
    held = (draws < fraction) & (draws < largest[users])
    if max_users is not None:
        held &= np.isin(users, rng.permutation(np.unique(users[held]))[:max_users])
    return held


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
    discounts = 1 / np.log2(np.arange(_CUTOFF) + 2)
    results = []
    for domain, (start, stop) in enumerate(pairwise(offsets)):
        wanted = truth[:, start:stop]
        users = np.flatnonzero(np.diff(wanted.indptr))
        step = max(1, _SCORES_PER_BLOCK // max(1, stop - start))
        for first in range(0, len(users), step):
            block = users[first : first + step]
            scores = torch.as_tensor(score(block, domain)).cpu()
            if seen is not None:
                scores.numpy()[seen[block][:, start:stop].tocoo().coords] = -np.inf
            top = scores.topk(min(_CUTOFF, stop - start)).indices.numpy().copy()
            hits = wanted[block[:, None], top].toarray() != 0
            n_wanted = np.diff(wanted.indptr)[block].clip(max=_CUTOFF)
            results.append(hits @ discounts[: top.shape[1]] / discounts.cumsum()[n_wanted - 1])
    return float(np.concatenate(results).mean())
