"""The networks of Rec-DAN: text encoders with a scorer, and their adversaries."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from skcross._typing import FloatArray, IntArray
from skcross.adaptation.alignment import DomainClassifier
from skcross.adaptation.documents import Documents
from skcross.data import Interactions
from skcross.neural.losses import balanced_loss
from skcross.neural.pairs import PairMLP


class Encoded(nn.Module):
    """The scorer, with the vectors of one side's users and items."""

    users: Tensor
    items: Tensor
    item_bias: Tensor

    def __init__(self, users: Tensor, items: Tensor, scorer: PairMLP, item_bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("users", users)
        self.register_buffer("items", items)
        self.register_buffer("item_bias", item_bias)
        self.scorer = scorer

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        """Score codes whose shapes broadcast."""
        return self.scorer(self.users[user], self.items[item]) + self.item_bias[item]

    def score(self, users: IntArray, items: slice) -> FloatArray:
        """Score some users against a range of items."""
        scores = self.scorer.cross(self.users[users], self.items[items])
        return scores.add_(self.item_bias[items]).numpy(force=True)


class Encoders(nn.Module):
    """The user and item documents of one side, a reader for each, and the scorer."""

    item_bias: Tensor

    def __init__(
        self, documents: list[Documents], readers: nn.ModuleList, scorer: PairMLP, item_bias: Tensor
    ) -> None:
        super().__init__()
        self.register_buffer("item_bias", item_bias)
        self.users, self.items = documents
        self.readers = readers
        self.scorer = scorer

    def forward(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        """Read the documents of some users and items."""
        return self.readers[0](self.users, user), self.readers[1](self.items, item)

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        """Return the mean cross-entropy of a batch."""
        return balanced_loss(self.scorer(*self(user[:, None], item)) + self.item_bias[item]).mean()

    @torch.no_grad()
    def encode_all(self) -> Encoded:
        """Read every document once, for scoring."""
        users, items = self(self.users.owners(), self.items.owners())
        return Encoded(users, items, self.scorer, self.item_bias)


class EncoderAdversaries(nn.Module):
    """The target's encoders, against a user and an item classifier."""

    real: Tensor

    def __init__(
        self, target: Encoders, source: Encoded, rows: Interactions, hidden_layers: Sequence[int]
    ) -> None:
        super().__init__()
        self.target = target
        self.source = source
        self.register_buffer("real", torch.from_numpy(np.column_stack([rows.user, rows.item])))
        width = source.users.shape[1]
        self.classifiers = nn.ModuleList(DomainClassifier(width, hidden_layers) for _ in range(2))

    def loss(self, user: Tensor, item: Tensor) -> dict[str, Tensor]:
        """Return what the encoders lower as ``loss``, and the classifiers as ``domain_loss``."""
        users, items = self.target(user, item)
        real_user, real_item = self.real[torch.randint(len(self.real), user.shape)].T
        user_loss, user_accuracy, user_logits = self.classifiers[0](
            users, self.source.users[real_user]
        )
        item_loss, item_accuracy, item_logits = self.classifiers[1](
            items, self.source.items[real_item]
        )
        return {
            "loss": (softplus(user_logits) + softplus(item_logits)).mean(),
            "domain_loss": user_loss + item_loss,
            "user_accuracy": user_accuracy,
            "item_accuracy": item_accuracy,
        }
