"""Random lists: the floor of every comparison."""

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.parameters import Seed, draw_seed
from skcross.ranking import Scorer

_PAIRS_IN_CACHE = 2**15  # the hash makes several passes


class Random(Recommender):
    """Score each (user, item) pair by an independent uniform number from 0 to 1.

    A score is a hash of the seed and the pair, so it is the same in every call and takes no memory.
    A list costs one hash for every item.

    Parameters
    ----------
    random_state : int, RandomState or None
        Fixes the scores.

    Attributes
    ----------
    seed_ : int
        The seed of the hash.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> scores = Random(random_state=0).fit(X).predict(X)
    >>> round(float(scores.mean()), 1)
    0.5
    """

    def __init__(self, *, random_state: Seed = None) -> None:
        self.random_state = random_state

    def _fit(self, data: Interactions) -> None:
        self.seed_ = draw_seed(self.random_state)

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Do nothing: the seed serves new users and items too."""

    def _user_state(self, rows: Interactions, domain: int) -> IntArray:
        # Keys come from ids, not codes, so that a user keeps their scores under history=.
        return _hash(_hash(rows.users.values.astype(str).to_numpy()) + np.uint64(self.seed_))

    def _user_scorer(self, state: IntArray, domain: int) -> Scorer:
        def score_pairs(users: IntArray, items: IntArray) -> FloatArray:
            return (_hash(state[users] + items.astype(np.uint64)) >> np.uint64(11)) * 2.0**-53

        def score(users: IntArray) -> FloatArray:
            items = np.r_[self.data_.span(domain)]
            scores = np.empty((len(users), len(items)))
            for rows in gen_batches(len(users), 1 + _PAIRS_IN_CACHE // max(len(items), 1)):
                scores[rows] = score_pairs(users[rows, None], items)
            return scores

        return self._block_scorer(domain, score, score_pairs)

    def _serves(self, rows: Interactions, state: IntArray, domain: int) -> BoolArray:
        return np.ones(rows.n_users, dtype=bool)


def _hash(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(values.ravel(), categorize=False).reshape(values.shape)
