"""How much users' rows in other domains say about their tastes in one, beyond what is popular."""

import numpy as np
from scipy import sparse, special
from sklearn.utils import gen_batches

from skcross.collaborative.blocks import as_block, damping, times
from skcross.data.scaling import scaled

_SAMPLED_USERS = 512
_USERS_PER_BLOCK = 128
_TRUSTS = np.linspace(0.005, 0.995, 100)


def estimate_trust(source: sparse.csr_array, target: sparse.csr_array) -> float:
    """Return the share of the rows of `target` that neighbours in `source` explain.

    Both have a row for each user. A shared user's target items are modelled as a mixture of what
    their neighbours chose and what all shared users chose, always leaving the user out. The trust
    is the posterior mean of the neighbours' weight: near 0 for noise, and ½ without evidence.
    """
    shared = np.flatnonzero((source.sum(axis=1) > 0) & (target.sum(axis=1) > 0))
    if len(shared) < 2:
        return 0.5
    source, target = source[shared], target[shared]
    shares = scaled(target, damping(target.sum(axis=1), 1))
    by_item, popularity = shares.T.tocsr(), shares.sum(axis=0)
    paths = scaled(source, damping(source.sum(axis=1), 0.5), damping(source.sum(axis=0), 0.5))
    sample = np.random.default_rng(0).permutation(len(shared))[:_SAMPLED_USERS]
    log_likelihood = np.zeros(len(_TRUSTS))
    for batch in gen_batches(len(sample), _USERS_PER_BLOCK):
        users = sample[batch]
        neighbours = times(paths, as_block(source[users]))
        neighbours[users, np.arange(len(users))] = 0
        totals, picks = neighbours.sum(axis=0), shares[users].tocoo()
        by_crowd = (popularity[picks.col] - picks.data) / (len(shared) - 1)
        telling = (totals[picks.row] > 0) & (by_crowd > 1e-6 / len(shared))
        user, item = picks.row[telling], picks.col[telling]
        lift = times(by_item, neighbours)[item, user] / totals[user] / by_crowd[telling]
        log_likelihood += np.log1p(np.outer(_TRUSTS, lift - 1)) @ picks.data[telling]
    return float(special.softmax(log_likelihood) @ _TRUSTS)
