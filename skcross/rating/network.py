"""User and item embeddings under a rating head, and how they are trained."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from skorch.callbacks import LRScheduler
from torch import Tensor, nn

from skcross._typing import FloatArray, IntArray
from skcross.base.biases import relative_weight
from skcross.data import Interactions
from skcross.data.tables import rows_by_code
from skcross.linalg.scaling import reciprocal
from skcross.neural.layers import embedding
from skcross.neural.loop import Update
from skcross.neural.losses import weighted_squares
from skcross.rating.item_embeddings import embed_by_raters
from skcross.rating.review_head import ReviewHead

_INITIAL_NORM = 2.0  # of an embedding that starts from an SVD


class Product(nn.Module):
    """The rating head of matrix factorisation: a dot product."""

    #: For each equal part of the vectors, whether it goes through layers rather than a product.
    layered = (False,)

    def forward(self, user: Tensor, item: Tensor, *_: object) -> Tensor:
        """Rate paired vectors."""
        return (user * item).sum(-1)

    def cross(self, users: Tensor, items: Tensor, *_: object) -> Tensor:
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
        ``head(users, items, domain, baseline)`` corrects the baseline, as does its ``cross``.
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

    def init_embeddings(
        self, data: Interactions, by_reviews: FloatArray | None, rng: np.random.Generator
    ) -> None:
        """Start items from their reviews, or else from who rated them, and users from their items.

        What a baseline leaves over has no main effects. From random vectors, layers then find no
        gradient to follow, and a product finds mostly noise.
        """
        users, items = self.users.weight.data.mul_(0.1), self.items.weight.data.mul_(0.1)
        layered = self.head.layered
        start = embed_by_raters(data, items.shape[1] // len(layered), rng)
        if by_reviews is not None:
            has_words = np.linalg.norm(by_reviews, axis=1, keepdims=True) > 0.5
            start = np.where(has_words, by_reviews, start)
        items += _INITIAL_NORM * torch.from_numpy(np.tile(start, len(layered)))
        # The users' side of a product stays small, so that the first corrections are.
        profiles = normalize(data.matrix @ start)
        users += _INITIAL_NORM * torch.from_numpy(np.kron(layered, profiles))

    def forward(self, user: Tensor, item: Tensor, baseline: Tensor) -> Tensor:
        """Return the corrections for paired codes, with items of one domain."""
        return self.head(self.users(user), self.items(item), self._domain(item), baseline)

    @torch.no_grad()
    def block(self, users: IntArray, domain: int, baseline: FloatArray) -> FloatArray:
        """Return the corrections of some users for all the items of a domain."""
        items = self.items.weight[self.domain_offsets[domain] : self.domain_offsets[domain + 1]]
        vectors = self.users(torch.tensor(users))
        return self.head.cross(vectors, items, domain, torch.from_numpy(baseline)).numpy()

    def loss(self, user: Tensor, item: Tensor, **rows: Any) -> dict[str, Tensor]:
        """Return a batch's part of the mean squared error and the penalty; see `RatingBatches`."""
        with torch.no_grad() if rows["is_frozen"] else nullcontext():
            users, items = self.users(user), self.items(item)
            penalty = self.penalty(users, items, rows["shares"])
        correction = self.head(users, items, self._domain(item), rows["baseline"])
        rating = rows["weight"] @ (correction - rows["error"]) ** 2
        return {"loss": self.rating_weight * rating + penalty, "rating": rating}

    def penalty(self, users: Tensor, items: Tensor, shares: Tensor) -> Tensor:
        """Return a batch's share of the penalty on the embeddings."""
        norms = weighted_squares(users, shares[:, 0]) + weighted_squares(items, shares[:, 1])
        return self.regularization * norms

    def _domain(self, item: Tensor) -> int:
        return bisect_right(self.domain_offsets, int(item.flatten()[0])) - 1


class Training:
    """A network while it is trained. A subclass adds a second loss, beside the ratings."""

    #: A unit vector for each item, from its reviews.
    review_embeddings: FloatArray | None = None

    def __init__(self, network: RatingNetwork) -> None:
        self.network = network

    def side_batches(self, n_steps: int) -> Iterable[dict[str, Any]]:
        """Return the further arguments of the network's loss, for up to `n_steps` of an epoch."""
        return ()

    def validate(self, rating_error: float) -> dict[str, float]:
        """Return an epoch's ``score``, and other values to log."""
        return {"score": -rating_error}

    def finish(self) -> None:
        """Leave the network as it is to be kept."""

    def updates(self, learning_rate: float, n_rows: int) -> list[Update]:
        """Leave the embeddings to the network's own penalty, and let the layers decay."""
        network, decay = self.network, 2 * self.network.regularization / n_rows
        layers = [
            part for part in network.children() if not isinstance(part, nn.Embedding | ReviewHead)
        ]
        return [
            Update([network.users.weight, network.items.weight], learning_rate),
            Update(nn.ModuleList(layers).parameters(), learning_rate, weight_decay=decay),
        ]


@dataclass
class RatingBatches:
    """Every row once an epoch, in shuffled batches of one domain each.

    A batch's ``weight`` and ``shares`` (of its users' and items' penalties) are scaled so that the
    mean loss over an epoch's batches is the whole loss divided by the number of rows. In the first
    `n_frozen_epochs`, the ratings train only the layers.
    """

    data: Interactions
    baseline: FloatArray
    errors: FloatArray
    batch_size: int
    rng: np.random.Generator
    training: Training
    n_frozen_epochs: int = 0

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        data, is_frozen = self.data, self.n_frozen_epochs > 0
        self.n_frozen_epochs -= 1
        batches = [
            rows
            for group in group_rows(data.domain, self.rng.permutation(len(data)))
            for rows in np.array_split(group, -(-len(group) // self.batch_size))
        ]
        scale = len(batches) / len(data)
        weight = scale * relative_weight(data)
        degrees = np.bincount(data.user), data.item_degree
        user_share, item_share = (scale * reciprocal(each).astype(np.float32) for each in degrees)
        sides = iter(self.training.side_batches(len(batches)))
        for step in self.rng.permutation(len(batches)):
            rows = batches[step]
            user, item = data.user[rows], data.item[rows]
            yield {
                "user": user,
                "item": item,
                "baseline": self.baseline[rows],
                "error": self.errors[rows],
                "weight": weight[rows],
                "shares": np.column_stack([user_share[user], item_share[item]]),
                "is_frozen": is_frozen,
                **next(sides, {}),
            }


def group_rows(labels: IntArray, rows: IntArray) -> list[IntArray]:
    """Split `rows` by their label, keeping their order."""
    groups = rows_by_code(labels[rows], labels.max(initial=-1) + 1)
    return [rows[group] for group in groups if len(group)]


def decaying(callbacks: Sequence[Any] | None, max_epochs: int) -> list[Any]:
    """Add a learning rate that falls linearly towards 0, unless `callbacks` has a schedule."""
    callbacks = list(callbacks or [])
    if any(isinstance(callback, LRScheduler) for callback in callbacks):
        return callbacks
    line = {"start_factor": 1, "end_factor": 0, "total_iters": max_epochs}
    return [*callbacks, LRScheduler(torch.optim.lr_scheduler.LinearLR, event_name=None, **line)]
