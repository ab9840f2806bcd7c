"""User and item vectors under a rating head, and the batches that train them."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from skcross._typing import FloatArray, IntArray
from skcross.base.biases import relative_weight
from skcross.data import Interactions
from skcross.neural.layers import embedding
from skcross.rating.descriptors import describe_by_users

#: Given the number of steps in an epoch, returns at most that many batches for a second loss.
SideBatches = Callable[[int], Iterable[dict[str, Any]]]

#: The length of a vector that starts at a description, rather than at random.
START_NORM = 2.0


class Product(nn.Module):
    """The rating head of matrix factorisation: a dot product."""

    #: For each equal part of the vectors, whether it goes through layers rather than a product.
    layered = (False,)

    def forward(self, user: Tensor, item: Tensor, domain: int) -> Tensor:
        """Rate paired vectors."""
        return (user * item).sum(-1)

    def cross(self, users: Tensor, items: Tensor, domain: int) -> Tensor:
        """Rate every item for every user."""
        return users @ items.T


class RatingNetwork(nn.Module):
    """One vector for each user, whatever the domain, and one for each item.

    Parameters
    ----------
    data : Interactions
        The training rows. Whoever has none gets a vector of zeros rather than a random one.
    width : int
        The length of a vector.
    head : torch.nn.Module
        ``head(user_vectors, item_vectors, domain)`` corrects the baseline, as does its ``cross``.
    regularization : float
        The penalty on the vectors' squared norms, against the summed squared error.
    """

    rating_weight = 1.0

    def __init__(
        self, data: Interactions, width: int, head: nn.Module, regularization: float
    ) -> None:
        super().__init__()
        self.users, self.items = embedding(data.n_users, width), embedding(data.n_items, width)
        for table, codes in ((self.users, data.user), (self.items, data.item)):
            table.weight.data[np.bincount(codes, minlength=len(table.weight)) == 0] = 0
        self.head: Any = head
        self.domain_offsets = data.catalogue.offsets.tolist()
        self.regularization = regularization

    def start_at_tastes(
        self, data: Interactions, themes: FloatArray | None, rng: np.random.Generator
    ) -> None:
        """Start items at their `themes`, or else at who rated them, and users at their items.

        What a baseline leaves over has no main effects. From random vectors, layers then find no
        gradient to follow, and a product finds mostly noise.
        """
        users, items = self.users.weight.data.mul_(0.1), self.items.weight.data.mul_(0.1)
        layered = self.head.layered
        described = describe_by_users(data, items.shape[1] // len(layered), rng)
        if themes is not None:
            has_theme = np.linalg.norm(themes, axis=1, keepdims=True) > 0.5
            described = np.where(has_theme, themes, described)
        items += START_NORM * torch.from_numpy(np.tile(described, len(layered)))
        # The users' side of a product stays small, so that the first corrections are.
        tastes = normalize(data.matrix @ described)
        users += START_NORM * torch.from_numpy(np.kron(layered, tastes))

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        """Return the corrections for paired codes, with items of one domain."""
        return self.head(self.users(user), self.items(item), self._domain(item))

    @torch.no_grad()
    def block(self, users: IntArray, domain: int) -> FloatArray:
        """Return the corrections of some users for all the items of a domain."""
        items = self.items.weight[self.domain_offsets[domain] : self.domain_offsets[domain + 1]]
        return self.head.cross(self.users(torch.tensor(users)), items, domain).numpy()

    def loss(
        self,
        user: Tensor,
        item: Tensor,
        error: Tensor,
        weight: Tensor,
        shares: Tensor,
        **side: Any,
    ) -> dict[str, Tensor]:
        """Return a batch's part of each loss; see `RatingBatches`."""
        users, items = self.users(user), self.items(item)
        rating = weight @ (self.head(users, items, self._domain(item)) - error) ** 2
        penalty = self.penalty(users, items, shares)
        total = self.rating_weight * rating + self.regularization * penalty
        if not side:
            return {"loss": total, "rating": rating}
        weighted, logged = self.side_loss(**side)
        return {"loss": total + weighted, "rating": rating, **logged}

    def penalty(self, users: Tensor, items: Tensor, shares: Tensor) -> Tensor:
        """Return a batch's share of the vectors' squared norms."""
        return shares[:, 0] @ users.square().sum(1) + shares[:, 1] @ items.square().sum(1)

    def side_loss(self, *args: Any, **batch: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """Return what a side batch adds to the loss, and the values to log."""
        raise NotImplementedError

    def _domain(self, item: Tensor) -> int:
        return bisect_right(self.domain_offsets, int(item.flatten()[0])) - 1


@dataclass
class RatingBatches:
    """Every row once an epoch, in shuffled batches of one domain each.

    A batch's ``weight`` and ``shares`` (of its users' and items' penalties) are scaled so that the
    mean loss over an epoch's batches is the whole loss divided by the number of rows.
    """

    data: Interactions
    errors: np.ndarray
    batch_size: int
    rng: np.random.Generator
    side_batches: SideBatches | None

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        data = self.data
        batches = [
            rows
            for group in group_rows(data.domain, self.rng.permutation(len(data)))
            for rows in np.array_split(group, -(-len(group) // self.batch_size))
        ]
        scale = len(batches) / len(data)
        weight = scale * relative_weight(data)
        shares = scale / np.c_[np.bincount(data.user)[data.user], data.item_degree[data.item]]
        sides = iter(self.side_batches(len(batches)) if self.side_batches else [])
        for step in self.rng.permutation(len(batches)):
            rows = batches[step]
            yield {
                "user": data.user[rows],
                "item": data.item[rows],
                "error": self.errors[rows],
                "weight": weight[rows],
                "shares": shares[rows],
                **next(sides, {}),
            }


def group_rows(labels: IntArray, rows: IntArray) -> list[IntArray]:
    """Split `rows` by their label, keeping their order."""
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1) if len(rows) else []
