"""Collaborative deep learning: item factors tied to an autoencoder of their reviews.

With x_i an item's bag of words, and x̃_i the same with some words hidden::

    r̂ = v_u · v_i
    L = Σ (r - r̂)² + λ ‖v_u‖² + λ_v ‖v_i - enc(x̃_i)‖² + λ_n ‖dec(enc(x̃_i)) - x_i‖²
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from skcross._typing import BoolArray, FloatArray
from skcross.data import Interactions
from skcross.data.features import sum_by_owner
from skcross.neural.losses import weighted_squares
from skcross.parameters import Count, Fraction, NonNegative
from skcross.rating.network import Product, RatingNetwork, Training
from skcross.rating.neural_rating import NeuralRating
from skcross.rating.reviews import NO_TEXT
from skcross.text.tokens import tokenize
from skcross.text.vocabulary import build_vocabulary, encode

_STEPS_JOINED = 4  # updating the autoencoder's weights costs more than reading a batch of items


class ContentNetwork(RatingNetwork):
    """Matrix factorisation whose item vectors are drawn to the code of a denoising autoencoder."""

    def __init__(self, data: Interactions, n_words: int, model: "CDL") -> None:
        super().__init__(data, model.n_factors, Product(), model.regularization)
        hidden, width = model.hidden_size, model.n_factors
        self.encoder = nn.Sequential(
            nn.Linear(n_words, hidden), nn.Tanh(), nn.Linear(hidden, width)
        )
        self.decoder = nn.Sequential(
            nn.Linear(width, hidden), nn.Tanh(), nn.Linear(hidden, n_words)
        )
        self.corruption = model.corruption
        self.content_weight = model.content_weight
        self.reconstruction_weight = model.reconstruction_weight

    def init_embeddings(
        self, data: Interactions, by_reviews: FloatArray | None, rng: np.random.Generator
    ) -> None:
        """Do nothing: items far from their codes would teach the encoder to ignore the words."""

    def penalty(self, users: Tensor, items: Tensor, shares: Tensor) -> Tensor:
        """Penalise only the users: items are drawn to their content, not to 0."""
        return self.regularization * weighted_squares(users, shares[:, 0])

    def loss(self, user: Tensor, item: Tensor, **rows: Any) -> dict[str, Tensor]:
        """Add how far some items are from their codes, and their words from the decoding."""
        losses = super().loss(user, item, **rows)
        if "bags" not in rows:
            return losses
        drawn, bags, scale = rows["drawn"], rows["bags"], rows["scale"]
        codes = self.encoder(bags * (torch.rand_like(bags) >= self.corruption))
        content = scale * (self.items(drawn) - codes).square().sum()
        reconstruction = scale * (self.decoder(codes) - bags).square().sum()
        text = self.content_weight * content + self.reconstruction_weight * reconstruction
        logged = {"content": content, "reconstruction": reconstruction}
        return losses | logged | {"loss": losses["loss"] + text}


class ContentTraining(Training):
    """Feeds the autoencoder with the bags of words of items drawn at random."""

    def __init__(self, model: "CDL", train: Interactions, rng: np.random.Generator) -> None:
        if train.review is None:
            raise ValueError("CDL needs a 'review' column; without text, use MatrixFactorization.")
        words = tokenize(train.review)
        if not len(words.codes):
            raise ValueError(NO_TEXT)
        words = encode(words, build_vocabulary(words, max_size=model.vocabulary_size))
        super().__init__(ContentNetwork(train, len(words.words), model))
        # Unit length keeps the entries in [0, 1], and the much-reviewed items from dominating.
        self.bags = normalize(sum_by_owner(words.counts().sign(), train.item, train.n_items))
        self.n_drawn, self.rng = min(_STEPS_JOINED * model.batch_size, train.n_items), rng
        self.scale = _STEPS_JOINED * train.n_items / self.n_drawn / len(train)

    def side_batches(self, n_steps: int) -> Iterator[dict[str, Any]]:
        """Draw the items of every few steps at once."""
        for _ in range(0, n_steps, _STEPS_JOINED):
            items = self.rng.choice(self.bags.shape[0], self.n_drawn, replace=False)
            yield {"drawn": items, "bags": self.bags[items].toarray(), "scale": self.scale}
            yield from [{}] * (_STEPS_JOINED - 1)


@dataclass(eq=False, repr=False, kw_only=True)
class CDL(NeuralRating):
    """Factorise ratings, with each item's factors drawn to an encoding of its reviews' words.

    A baseline that reads reviews as bags of words, and writes none. It can help where items have
    few ratings and telling text. It also encodes `batch_size` items a step, each at a cost
    proportional to ``vocabulary_size * hidden_size``.

    Parameters
    ----------
    n_factors : int, default=32
        The length of a user's vector, and of an item's.
    hidden_size : int, default=200
        The width of the encoder's hidden layer, and of the decoder's.
    vocabulary_size : int, default=2000
        How many of the commonest words to read.
    corruption : float, default=0.3
        The share of an item's words that are hidden from the encoder in each step.
    content_weight : float, default=10
        The penalty on the squared distance from an item's factors to their encoding.
    reconstruction_weight : float, default=1
        The penalty on the squared error of the decoded words.
    {rating_parameters}
    {training_parameters}

    Attributes
    ----------
    {rating_attributes}
    {training_attributes}

    References
    ----------
    Wang, Wang and Yeung, "Collaborative Deep Learning for Recommender Systems", KDD 2015.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(n_users=60, n_items=30, random_state=0).interactions
    >>> CDL(max_epochs=1, random_state=0).fit(X).predict(X[:3]).shape
    (3,)
    """

    _details: ClassVar[tuple[str, ...]] = ("rating", "time", "review")

    hidden_size: Count = 200
    vocabulary_size: Count = 2000
    corruption: Fraction = 0.3
    content_weight: NonNegative = 10.0
    reconstruction_weight: NonNegative = 1.0
    max_batches: Count | None = 200

    def _prepare(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Training:
        return ContentTraining(self, data.take(~held), rng)
