"""The vectors of one domain's users and items."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.adaptation.domains import Domain
from skcross.adaptation.features import TextFeatures
from skcross.neural.ranking import log_popularity


@dataclass(frozen=True, eq=False)
class Embeddings:
    """The parts of the score ``U·V + E·F + bias`` in one domain. Any may have no columns.

    Attributes
    ----------
    members : ndarray of shape (n_users,)
        The code that each of the domain's users has in the whole table.
    user_factors, item_factors : ndarray
        U and V, which are trained on the interactions.
    user_text, item_text : ndarray
        E and F, which come from the reviews.
    item_bias : ndarray of shape (n_items,)
        The logarithm of popularity, and what a change of basis adds to it.
    text : TextFeatures or None
        The words behind E and F.
    own_word_weight : float
        The scale that a user's own words have in E.
    """

    members: IntArray
    user_factors: FloatArray
    item_factors: FloatArray
    user_text: FloatArray
    item_text: FloatArray
    item_bias: FloatArray
    text: TextFeatures | None = None
    own_word_weight: float = 0.0

    @classmethod
    def of_popularity(cls, domain: Domain, weight: float) -> Self:
        """Return no vectors yet, and as bias the log-odds of a positive against a random item."""
        users, items = (np.empty((size, 0), np.float32) for size in domain.matrix.shape)
        bias = weight * log_popularity(domain.matrix, domain.offsets)
        return cls(domain.members, users, items, users, items, bias.astype(np.float32))

    @property
    def n_shared(self) -> int:
        """How many leading columns of E and F mean the same in every domain."""
        return 0 if self.text is None else self.text.word_vectors.vectors.shape[1]

    def restarted(self, n_factors: int, rng: np.random.Generator) -> Self:
        """Return a copy whose U and V are small random values, as in the authors' code."""
        users, items = (
            rng.normal(0.01, 0.02, (len(side), n_factors)).astype(np.float32)
            for side in (self.members, self.item_bias)
        )
        return replace(self, user_factors=users, item_factors=items)

    def users(self) -> FloatArray:
        """Return ``[1, U, E]``."""
        ones = np.ones((len(self.members), 1), np.float32)
        return np.hstack([ones, self.user_factors, self.user_text])

    def own_words(self) -> FloatArray:
        """Return the part of `users` that comes from what they wrote themselves."""
        own = np.zeros((len(self.members), 1 + self.user_factors.shape[1]), np.float32)
        if self.text is None:
            return own
        return np.hstack([own, self.own_word_weight * self.text.embed(self.text.user_attention)])

    def places(self, users: IntArray) -> IntArray:
        """Return the place of each of the table's `users` among the members, or -1."""
        places = np.searchsorted(self.members, users).clip(max=len(self.members) - 1)
        return np.where(self.members[places] == users, places, -1)

    def items(self) -> FloatArray:
        """Return ``[bias, V, F]``."""
        return np.hstack([self.item_bias[:, None], self.item_factors, self.item_text])

    def score(self, users: IntArray, items: slice) -> FloatArray:
        """Return the scores of some users for a range of items."""
        factors = self.user_factors[users] @ self.item_factors[items].T
        return factors + self.user_text[users] @ self.item_text[items].T + self.item_bias[items]
