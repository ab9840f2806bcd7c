"""The rows of a ranking network: batches to train on, and a validation cut to stop by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.data import Interactions
from skcross.linalg.holdout import hold_out
from skcross.neural.batches import Batches, BatchesByUser, NegativeSampler, PooledSampler
from skcross.neural.validation import MAX_VALIDATION_USERS, validation_ndcg

#: Scores some users against a range of item codes.
ScoreBlock = Callable[[IntArray, slice], ArrayLike]


@dataclass(frozen=True, eq=False)
class RankingRows:
    """Positives to train on, and others to validate on.

    Attributes
    ----------
    matrix, held_out : sparse matrix of shape (n_users, n_items)
        The training rows and the validation rows.
    offsets : ndarray
        The first item of each domain, and then the number of items.
    """

    matrix: sparse.csr_array
    held_out: sparse.csr_array
    offsets: IntArray

    def batches(self, batch_size: int, n_negatives: int, rng: np.random.Generator) -> Batches:
        """Return passes over the training rows; ``item`` has the positive in its first column."""
        user, item = self.matrix.nonzero()
        negatives = NegativeSampler(self.matrix, self.offsets)
        return Batches({"user": user, "item": item}, batch_size, rng, negatives, n_negatives)

    def reading_batches(
        self, batch_size: int, n_negatives: int, rng: np.random.Generator
    ) -> Batches:
        """Do as `batches`, with few distinct users and negatives in each batch."""
        user, item = self.matrix.nonzero()
        negatives = PooledSampler(self.matrix, self.offsets)
        return BatchesByUser({"user": user, "item": item}, batch_size, rng, negatives, n_negatives)

    def validator(self, make_scorer: Callable[[], ScoreBlock]) -> Callable[[], float] | None:
        """Return what gives the NDCG@10 on the validation rows, if there are any.

        `make_scorer` runs once an epoch, so it can prepare what all blocks of users need.
        """

        def validate() -> float:
            score = make_scorer()
            return validation_ndcg(
                lambda users, domain: score(users, slice(*self.offsets[domain : domain + 2])),
                self.held_out,
                self.matrix,
                self.offsets,
            )

        return validate if self.held_out.nnz else None


def log_popularity(matrix: sparse.csr_array, offsets: IntArray) -> FloatArray:
    """Return each item's log-odds of being a positive against being drawn from its domain."""
    degree = np.bincount(matrix.indices, minlength=matrix.shape[1]).clip(1)
    ratios = [part / part.mean() for part in np.split(degree, offsets[1:-1]) if len(part)]
    return np.log(np.concatenate(ratios), dtype=np.float32)


def cut_for_validation(
    data: Interactions, fraction: float, rng: np.random.Generator
) -> tuple[Interactions, RankingRows]:
    """Set some rows aside, and return the others together with the whole cut."""
    held = hold_out(data.user, fraction, rng, MAX_VALIDATION_USERS)
    train = data.take(~held)
    return train, RankingRows(train.matrix, data.take(held).matrix, data.catalogue.offsets)
