"""Recommend what a user's friends have."""

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, IntArray, Table
from skcross.base import Recommender
from skcross.data import Growth, Interactions
from skcross.parameters import Count, Positive
from skcross.ranking import Scorer
from skcross.social.ties import row_shares, symmetric_ties


class FriendVote(Recommender):
    """Score an item by the number of a user's friends who have it.

    It learns nothing, needs no torch, and is the baseline that a social model has to beat. Equal
    votes are ordered by popularity. Serving a user takes time linear in the rows of the people
    within `n_hops` of them.

    Parameters
    ----------
    friends : table
        ``user, friend[, weight]``. A tie is mutual, with the larger weight of its two directions;
        a tie to oneself is ignored. A friend's vote counts the weight of the tie.
    n_hops : int
        1 asks the friends, 2 their friends as well, and so on. Each voter shares the next hop's
        vote among their own friends, so that a hub does not drown the rest. Nobody votes for
        themselves.
    decay : float
        What each further hop counts, relative to the one before.

    Attributes
    ----------
    ties_ : scipy.sparse.csr_array
        The mutual ties, as users by users.

    Examples
    --------
    >>> X = pd.DataFrame({"user": ["ann", "ann", "bo"], "item": [1, 2, 2]})
    >>> friends = pd.DataFrame({"user": ["cy", "cy"], "friend": ["ann", "bo"]})
    >>> FriendVote(friends).fit(X).recommend("cy")[["item", "score"]]
       item  score
    0     2    2.0
    1     1    1.0
    """

    def __init__(self, friends: Table = None, *, n_hops: Count = 1, decay: Positive = 1.0) -> None:
        self.friends = friends
        self.n_hops = n_hops
        self.decay = decay

    def _fit(self, data: Interactions) -> None:
        self.ties_ = symmetric_ties(data.friends)

    def _update(self, growth: Growth, before: Interactions) -> None:
        self._fit(self.data_)

    def _voters(self, users: IntArray) -> sparse.csr_array:
        """Return the weight of everybody's vote for each of `users`."""
        voters = hop = self.ties_[users]
        for _ in range(self.n_hops - 1):
            hop = self.decay * hop @ self._remember("shares", lambda: row_shares(self.ties_))
            voters = voters + hop
        voters.data[users[voters.tocoo().row] == voters.indices] = 0
        return voters

    def _user_state(self, rows: Interactions, domain: int) -> sparse.csr_array:
        if rows is not self.data_:
            return super()._user_state(rows, domain)  # refuses: a user's own rows play no part
        return rows.matrix[:, rows.span(domain)].sign()

    def _user_scorer(self, state: sparse.csr_array, domain: int) -> Scorer:
        return self._block_scorer(domain, lambda users: (self._voters(users) @ state).toarray())

    def _serves(self, rows: Interactions, state: sparse.csr_array, domain: int) -> BoolArray:
        reached = self.ties_ @ (state.sum(axis=1) > 0) > 0
        for _ in range(self.n_hops - 1):
            reached |= self.ties_ @ reached > 0
        return reached

    def _tie_rank(self, domain: int) -> IntArray:
        popularity = self.data_.item_degree[self.data_.span(domain)]
        return np.argsort(np.argsort(-popularity, kind="stable"))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        owners = self.data_.user[self.data_.item == item]
        votes = self._voters(np.array([user])).toarray()[0, owners].astype(np.float64)
        names = self.data_.users.decode(owners)
        return pd.DataFrame(
            {"kind": "friend", "name": names, "domain": None, "contribution": votes}
        )
