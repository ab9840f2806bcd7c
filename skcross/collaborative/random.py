"""Random lists: the floor of every comparison."""

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.parameters import Seed, draw_seed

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

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        span = self.data_.span(domain)
        items = np.arange(span.start, span.stop)
        scores = np.empty((len(users), len(items)))
        for rows in gen_batches(len(users), 1 + _PAIRS_IN_CACHE // max(len(items), 1)):
            scores[rows] = self._score_pairs(users[rows, None], items)
        return scores

    def _score_pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        # Keys come from ids, not codes, so that a user keeps their scores under history=.
        keys = self._remember("keys", lambda: _hash(self.data_.users.values.astype(str).to_numpy()))
        pairs = _hash(keys[users] + np.uint64(self.seed_)) + items.astype(np.uint64)
        return (_hash(pairs) >> np.uint64(11)) * 2.0**-53

    def _knows(self, domain: int) -> BoolArray:
        return np.ones(self.data_.n_users, dtype=bool)

    def _fold_in(self, users: IntArray) -> None:
        """History only adds to the items that a user has seen."""


def _hash(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(values.ravel(), categorize=False).reshape(values.shape)
