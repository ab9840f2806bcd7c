"""Find the vectors of new users in a fitted rating network, without training it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse

from skcross._typing import FloatArray
from skcross.base.biases import relative_weight
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.rating.factorization import ridge_rows
from skcross.rating.network import RatingNetwork, group_rows


@dataclass(frozen=True)
class UserPrior:
    """What a user's vector is likely to be, given only which items they rated.

    Attributes
    ----------
    guess : Folding
        Maps a user's items to the user's vector.
    spread : ndarray of shape (width, width)
        The square root of the covariance of the fitted vectors around their guesses.
    """

    guess: Folding
    spread: FloatArray

    @classmethod
    def of(cls, network: RatingNetwork, trained: Interactions, settings: dict[str, Any]) -> Self:
        """Learn from the fitted users."""
        users, items = (table.weight.numpy(force=True) for table in (network.users, network.items))
        guess = Folding(trained.matrix, users, items, settings)
        errors = users - guess.vectors(np.full(trained.n_users, -1), trained.matrix)
        _, strengths, axes = np.linalg.svd(errors / len(errors) ** 0.5, full_matrices=False)
        return cls(guess, axes.T * strengths @ axes)

    def update(
        self, network: RatingNetwork, data: Interactions, baseline: FloatArray, errors: FloatArray
    ) -> FloatArray:
        """Return the likeliest vector of each user, given the `errors` that it should correct.

        The head is taken to be linear around the guess, as a dot product is.
        """
        start, errors = self.guess.vectors(np.full(data.n_users, -1), data.matrix), errors.copy()
        slopes = np.empty((len(data), start.shape[1]), np.float32)
        for rows in group_rows(data.domain, np.arange(len(data))):
            users = torch.tensor(start[data.user[rows]], requires_grad=True)
            items = network.items(torch.from_numpy(data.item[rows]))
            with torch.enable_grad():
                domain, expected = data.domain[rows[0]], torch.from_numpy(baseline[rows])
                found = network.head(users, items, domain, expected)
                slopes[rows] = torch.autograd.grad(found.sum(), users)[0].numpy()
            errors[rows] -= found.numpy(force=True)
        by_user = sparse.csr_array((errors, np.arange(len(data)), data.matrix.indptr))
        steps = ridge_rows(by_user, relative_weight(data), slopes @ self.spread, penalty=1.0)
        return (start + steps @ self.spread).astype(np.float32)
