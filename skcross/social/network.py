"""The trainable part that the social models share: feature vectors under a ranking loss."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from skcross.neural.layers import embedding
from skcross.neural.losses import RANKING_LOSSES


class Targets(NamedTuple):
    """What a batch is asked to rank. Users and items are positions within the batch.

    `negative` has a row for each positive or, with `log_chance`, is one list in domain order.
    """

    user: Tensor
    positive: Tensor
    negative: Tensor
    weight: Tensor
    log_chance: Tensor | None
    domain: Tensor
    negatives_per_domain: list[int]


class FeatureNetwork(nn.Module):
    """Matrix factorisation in which a user or an item is the sum of its features' vectors.

    `objective` is a key of `RANKING_LOSSES`, and `regularization` weighs the table's squared norm
    against the loss summed over an epoch. The vectors start with the deviation `std`. The biases
    of the first features start at `item_bias`; with None, the model has no biases.
    """

    def __init__(
        self,
        n_features: int,
        n_factors: int,
        objective: str,
        regularization: float,
        item_bias: Tensor | None,
        std: float,
    ) -> None:
        super().__init__()
        self.objective, self.regularization = objective, regularization
        self.table = embedding(n_features, n_factors, std)
        self.bias = embedding(n_features, 1, std=0).requires_grad_(item_bias is not None)
        if item_bias is not None:
            self.bias.weight.data[: len(item_bias), 0] = item_bias

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Score each user against a row of items of their own, or against one shared set."""
        return dot_products(users, items)

    def pool(self, bags: Tensor, vectors: Tensor, biases: Tensor) -> tuple[Tensor, Tensor]:
        """Return the vector and the bias of each row of `bags`, from those of its features."""
        return bags @ vectors, (bags @ biases)[:, 0]

    def loss(self, features: Tensor, bags: Tensor, penalty: Tensor, **batch: Any) -> Tensor:
        """Return the loss, per row, of a batch of `RankingBatches`."""
        targets = Targets(*map(batch.pop, Targets._fields))
        vectors, n_items = self.table(features), batch.pop("n_items")
        pooled, biases = self.pool(bags, vectors, self.bias(features))
        items, people = pooled.split([n_items, len(pooled) - n_items])
        total = self.batch_loss(people, items, biases[:n_items], targets, **batch)
        return (total + self.regularization * penalty @ vectors.square().sum(1)) / len(targets.user)

    def batch_loss(
        self, people: Tensor, items: Tensor, biases: Tensor, targets: Targets, /, **social: Any
    ) -> Tensor:
        """Return the summed loss without its penalty. Models add their social terms here."""
        return self.ranking_loss(people, items, biases, targets) @ targets.weight

    def ranking_loss(
        self, users: Tensor, items: Tensor, biases: Tensor, targets: Targets
    ) -> Tensor:
        """Return the loss of each row."""
        user, positive, negative = targets.user, targets.positive[:, None], targets.negative

        def own_scores(chosen: Tensor) -> Tensor:
            return self(_take(users, user), _take(items, chosen)) + _take(biases, chosen)

        if targets.log_chance is None:
            return RANKING_LOSSES[self.objective](own_scores(torch.hstack([positive, negative])))
        # Dividing each negative by its chance of being drawn estimates the whole softmax's sum.
        offsets = _take(biases, negative) - targets.log_chance
        shared = self(users, _take(items, negative)) + offsets
        by_domain = shared.split(targets.negatives_per_domain, dim=1)
        log_sums = torch.cat([scores.logsumexp(1) for scores in by_domain])
        log_sum = _take(log_sums, targets.domain * len(users) + user)
        return softplus(log_sum - own_scores(positive)[:, 0])


def dot_products(users: Tensor, items: Tensor) -> Tensor:
    """Multiply each user by a row of items of their own, or by one shared set."""
    return users @ items.T if items.dim() == 2 else (users[:, None] * items).sum(-1)


def pairwise_products(bags: Tensor, vectors: Tensor, total: Tensor) -> Tensor:
    """Sum the element-wise products of all pairs of each row's features, given their `total`."""
    return (total.square() - bags.square() @ vectors.square()) / 2


def _take(values: Tensor, rows: Tensor) -> Tensor:
    """Return ``values[rows]``, with a backward pass that is faster and repeats exactly."""
    return values.index_select(0, rows.flatten()).view(*rows.shape, *values.shape[1:])
