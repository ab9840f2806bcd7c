"""How much a source domain knows about tastes in the target, beyond what is popular."""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from skcross._typing import FloatArray
from skcross.collaborative.blocks import as_block, damping, times
from skcross.data import Interactions
from skcross.data.scaling import scaled

_SAMPLED_USERS = 1024
_USERS_PER_BLOCK = 128
_SHARES = np.linspace(0, 0.99, 100)


def source_trust(data: Interactions, target: int, rng: np.random.Generator) -> FloatArray:
    """Return, for each domain, the share of the target's rows that a walk through it explains.

    A shared user's target items are modelled as a mixture of what their neighbours in the source
    chose and what all shared users chose, always leaving the user out. The trust is the most likely
    weight of the neighbours: near 0 for a source of noise. The target's own entry is 0.
    """
    rows = data.matrix.sign()
    own, trust = rows[:, data.span(target)], np.zeros(data.n_domains)
    is_active = np.diff(own.indptr) > 0
    rows, own = rows[is_active], own[is_active]
    for source in np.delete(np.arange(data.n_domains), target).tolist():
        other = rows[:, data.span(source)]
        shared = np.flatnonzero(np.diff(other.indptr))
        if len(shared) > 1:
            shared = rng.permutation(shared)
            trust[source] = _weight_of_neighbours(other[shared], own[shared])
    return trust


def _weight_of_neighbours(source: sparse.csr_array, target: sparse.csr_array) -> float:
    shares = scaled(target, damping(target.sum(axis=1), 1))
    by_item, popularity, n_users = shares.T.tocsr(), shares.sum(axis=0), source.shape[0]
    paths = scaled(source, damping(source.sum(axis=1), 0.5), damping(source.sum(axis=0), 0.5))
    likelihood = np.zeros(len(_SHARES))
    for users in gen_batches(min(n_users, _SAMPLED_USERS), _USERS_PER_BLOCK):
        neighbours = times(paths, as_block(source[users]))
        np.fill_diagonal(neighbours[users], 0)
        totals, picks = neighbours.sum(axis=0), shares[users].tocoo()
        by_crowd = (popularity[picks.col] - picks.data) / (n_users - 1)
        telling = (totals[picks.row] > 0) & (by_crowd > 1e-6 / n_users)
        user, item = picks.row[telling], picks.col[telling]
        lift = times(by_item, neighbours)[item, user] / totals[user] / by_crowd[telling]
        likelihood += np.log1p(np.outer(_SHARES, lift - 1)) @ picks.data[telling]
    return float(_SHARES[likelihood.argmax()])
