"""A penalty, and losses of scores of shape (rows, 1 + n_negatives) with the positive first."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn.functional import softplus


def bpr_loss(scores: Tensor) -> Tensor:
    """Return each row's mean of -ln σ(positive - negative)."""
    return softplus(scores[:, 1:] - scores[:, :1]).mean(1)


def regression_loss(scores: Tensor) -> Tensor:
    """Return each row's mean of (positive - negative - 1)²."""
    return (scores[:, :1] - scores[:, 1:] - 1).square().mean(1)


def logistic_loss(scores: Tensor) -> Tensor:
    """Return each row's summed cross-entropy, with the label 1 first and 0 for the rest."""
    return softplus(-scores[:, 0]) + softplus(scores[:, 1:]).sum(1)


def balanced_loss(scores: Tensor) -> Tensor:
    """Return `logistic_loss`, offset so that 0 is an average score for any number of negatives."""
    return logistic_loss(scores - math.log(max(1, scores.shape[1] - 1)))


def softmax_loss(scores: Tensor) -> Tensor:
    """Return each row's -ln of the positive's share of the softmax."""
    return -scores.log_softmax(1)[:, 0]


def weighted_squares(vectors: Tensor, weights: Tensor) -> Tensor:
    """Return ``weights @ vectors.square().sum(1)``, in a third of the passes over the vectors."""
    # Only one factor of each square is traced, so the gradient is doubled and the value is not.
    total = (vectors.detach() * weights[:, None]).flatten() @ vectors.flatten()
    return 2 * total - total.detach()


RANKING_LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "bpr": bpr_loss,
    "logistic": logistic_loss,
    "regression": regression_loss,
    "softmax": softmax_loss,
}
