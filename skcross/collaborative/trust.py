"""How much users' rows in other domains say about their tastes in one, beyond what is popular."""

import numpy as np
from scipy import sparse, special
from sklearn.utils import gen_batches

from skcross.linalg.blocks import as_block, times
from skcross.linalg.scaling import damping, scaled

_SAMPLED_USERS = 512
_USERS_PER_BLOCK = 128
_ROUNDING = 1e-3
_TRUSTS = np.linspace(0.005, 0.995, 100)


def relative_trust(source: sparse.csr_array, target: sparse.csr_array) -> float:
    """Return the trust in `source` as a share, of at most 1, of that in `target`'s own rows.

    A source that explains few rows is still worth its full weight if the target explains no more.
    """
    return min(1.0, estimate_trust(source, target) / estimate_trust(target, target))


def estimate_trust(source: sparse.csr_array, target: sparse.csr_array) -> float:
    """Return the share of the rows of `target` that neighbours in `source` explain.

    Both have a row for each user. A shared user's target items are modelled as a mixture of what
    their neighbours chose and what all shared users chose, always leaving the user out. The trust
    is the posterior mean of the neighbours' weight: near 0 for noise, and ½ without evidence. If
    `source` is `target`, an item is also left out of the history that is to explain it.
    """
    shared = np.flatnonzero((source.sum(axis=1) > 0) & (target.sum(axis=1) > 0))
    if len(shared) < 2:
        return 0.5
    is_same, source, target = source is target, source[shared], target[shared]
    shares = scaled(target, damping(target.sum(axis=1), 1))
    by_item, popularity = shares.T.tocsr(), shares.sum(axis=0)
    paths = scaled(source, damping(source.sum(axis=1), 0.5), damping(source.sum(axis=0), 0.5))
    if is_same:  # what the paths through each item add to its own votes, and to the totals
        loops, audiences = paths.multiply(shares).sum(axis=0), paths.sum(axis=0)
    sample = np.random.default_rng(0).permutation(len(shared))[:_SAMPLED_USERS]
    log_likelihood = np.zeros(len(_TRUSTS))
    for batch in gen_batches(len(sample), _USERS_PER_BLOCK):
        users = sample[batch]
        neighbours = times(paths, as_block(source[users]))
        neighbours[users, np.arange(len(users))] = 0
        picks = shares[users].tocoo()
        user, item = picks.coords
        votes, totals = times(by_item, neighbours)[item, user], neighbours.sum(axis=0)[user]
        if is_same:
            own, path = source[users[user], item], paths[users[user], item]
            votes = (votes - own * (loops[item] - path * picks.data)).clip(min=0)
            rest = totals - own * (audiences[item] - path)
            totals = np.where(rest > _ROUNDING * own * audiences[item], rest, 0)
        by_crowd = (popularity[item] - picks.data) / (len(shared) - 1)
        telling = (totals > 0) & (by_crowd > 1e-6 / len(shared))
        lift = votes[telling] / totals[telling] / by_crowd[telling]
        log_likelihood += np.log1p(np.outer(_TRUSTS, lift - 1)) @ picks.data[telling]
    return float(special.softmax(log_likelihood) @ _TRUSTS)
