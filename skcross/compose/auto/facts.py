"""Plain facts about users and the target's items, by which a ranker weighs the experts."""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.blocks import damping
from skcross.data.interactions import take_rows


class Facts:
    """How active users are, and which kind of user each item of the target draws.

    Parameters
    ----------
    rows : scipy.sparse.csr_array
        All users by all items.
    degree : ndarray of shape (n_items,)
        Each item's number of users.
    sides : dict
        For the target and for its sources, how much each item counts.
    span : slice
        The target's items.
    ties : scipy.sparse.csr_array or None
        The friendships.

    Attributes
    ----------
    items : dict
        By name, a value for each item of the target.
    """

    def __init__(
        self,
        rows: sparse.csr_array,
        degree: IntArray,
        sides: dict[str, FloatArray],
        span: slice,
        ties: sparse.csr_array | None,
    ) -> None:
        self.sides, self.ties, self.log_degree = sides, ties, np.log1p(degree, dtype=np.float32)
        self.popularity = degree[span].astype(np.float32)
        choices = rows[:, span].sign()
        n_choices, votes = choices.sum(axis=1), choices.T.tocsr()
        self.is_voter = n_choices > 0
        users = self.users(rows, np.arange(rows.shape[0]))

        self.items = {
            "target popularity": np.log1p(self.popularity),
            "target rarity": 1 / (1 + self.popularity),
            "target share": np.log(0.02 + votes @ damping(n_choices, 1)),
        }
        if "sources" in sides:
            self.items["sources popularity"] = np.log1p(votes @ (1 - users["sources is empty"]))
        for name, values in users.items():
            if not name.endswith("empty"):
                typical = values[self.is_voter].mean() if self.is_voter.any() else 0
                total = votes @ values + typical
                self.items[f"{name} of its users"] = total / (self.popularity + 1)

    def users(self, rows: sparse.csr_array, codes: IntArray) -> dict[str, FloatArray]:
        """Return how long each history is, how popular its items are, and the user's friends."""
        facts, present = {}, rows.sign()
        for side, weights in self.sides.items():
            length = present @ weights
            facts[f"{side} length"] = np.log1p(length)
            facts[f"{side} is empty"] = (length == 0).astype(np.float32)
            facts[f"{side} taste"] = present @ (weights * self.log_degree) * damping(length, 1)
        if self.ties is not None:
            friends = take_rows(self.ties, codes).sign()
            n_friends = friends.sum(axis=1)
            facts["number of friends"] = np.log1p(n_friends)
            facts["voting friends"] = np.log1p(friends @ self.is_voter)
            facts["friends' reach"] = (
                friends @ np.log1p(np.diff(self.ties.indptr)) / (n_friends + 1)
            )
        return facts
