"""DeepCoNN: a convolutional network each for the user's and for the item's reviews.

Each tower turns a document into a vector, and a factorisation machine scores z, the two joined::

    x_ui = w · z + Σ_{j<k} (v_j · v_k) z_j z_k        L = mean cross-entropy(x_ui, y)
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from skcross._typing import BoolArray, FloatArray
from skcross.adaptation.documents import Documents, Reader, standardize
from skcross.adaptation.reviews import read_reviews
from skcross.base import FactorRecommender
from skcross.data import Interactions
from skcross.neural.estimator import NeuralMixin
from skcross.neural.losses import balanced_loss
from skcross.neural.ranking import ScoreBlock, cut_for_validation, log_popularity
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.text.vectors import SharedWordVectorsMixin


class ConvolutionReader(Reader):
    """A convolution, ReLU, the maximum over positions, and a dense layer."""

    def __init__(self, vector_size: int, n_filters: int, window: int, width: int) -> None:
        super().__init__()
        self.filters = nn.Conv1d(vector_size, n_filters, window, padding=window - 1)
        self.dense = nn.Linear(n_filters, width)

    def _read(self, codes: Tensor, vectors: Tensor) -> Tensor:
        return self.dense(standardize(self.peaks(codes, vectors).relu()))

    def peaks(self, codes: Tensor, vectors: Tensor) -> Tensor:
        """Return each filter's largest response to each document.

        A response is a sum of one term for each word of a window. Words repeat, so their terms are
        computed once, and only the window that wins needs a gradient.
        """
        assert self.filters.bias is not None
        n_filters, _, window = self.filters.weight.shape
        words, places = functional.pad(codes, (window - 1, window - 1)).unique(return_inverse=True)
        # A row for each word at each place of a window.
        terms = (vectors[words] @ self.filters.weight.permute(1, 2, 0).flatten(1)).view(
            -1, n_filters
        )
        windows = window * places.unfold(1, window, 1) + torch.arange(window, device=codes.device)

        responses = functional.embedding_bag(windows.flatten(0, 1), terms.detach(), mode="sum")
        # Images one pixel high, with the channels last in memory, get torch's fastest maximum.
        images = responses.view(len(codes), 1, -1, n_filters).permute(0, 3, 1, 2)
        _, best = functional.max_pool2d(images, images.shape[2:], return_indices=True)

        winners = windows.mT.gather(2, best.flatten(1)[:, None].expand(-1, window, -1))
        return terms.gather(0, winners.flatten(0, 1)).view_as(winners).sum(1) + self.filters.bias


class _Tower(nn.Module):
    """One side's network, with that side's rows of the factorisation machine."""

    def __init__(
        self, documents: Documents, reader: ConvolutionReader, n_factors: int, dropout: float
    ) -> None:
        super().__init__()
        width = reader.dense.out_features
        self.documents = documents
        self.reader = reader
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(width, 1)
        self.interactions = nn.Parameter(0.03 * torch.randn(width, n_factors))

    def forward(self, owners: Tensor) -> tuple[Tensor, Tensor]:
        """Return what meets the other side, and the terms that involve this side alone."""
        features = self.dropout(self.reader(self.documents, owners))
        factors = features @ self.interactions
        pairs = factors.square() - features.square() @ self.interactions.square()
        return factors, self.linear(features) + pairs.sum(-1, keepdim=True) / 2


class _Network(nn.Module):
    popularity: Tensor

    def __init__(self, users: _Tower, items: _Tower, popularity: Tensor) -> None:
        super().__init__()
        self.users = users
        self.items = items
        self.register_buffer("popularity", popularity)

    def forward(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        """Return user and item vectors whose product is the factorisation machine's score."""
        (users, user_bias), (items, item_bias) = self.users(user), self.items(item)
        item_bias = item_bias + self.popularity[item, None]
        return (
            torch.cat([users, user_bias, torch.ones_like(user_bias)], dim=-1),
            torch.cat([items, torch.ones_like(item_bias), item_bias], dim=-1),
        )

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        users, items = self(user[:, None], item)
        return balanced_loss((users * items).sum(-1)).mean()

    @torch.no_grad()
    def factors(self) -> tuple[FloatArray, FloatArray]:
        users, items = self(self.users.documents.owners(), self.items.documents.owners())
        return users.cpu().numpy(), items.cpu().numpy()

    def scorer(self) -> ScoreBlock:
        U, V = self.factors()
        return lambda users, items: U[users] @ V[items].T


@dataclass(eq=False, repr=False)
class DeepCoNN(SharedWordVectorsMixin, NeuralMixin, FactorRecommender):
    """Read the joined reviews of the user and of the item, and score them with a factor machine.

    Choose it as a baseline that has text and no ids; `TextMemoryNetwork` is faster and more
    accurate. An epoch is linear in the rows times `max_words`. All domains share the two networks
    and their users, and the size of a weight plays no part.

    Parameters
    ----------
    n_factors : int, default=32
        The rank of the factorisation machine.
    word_vectors : gensim KeyedVectors or WordVectors, optional
        Pretrained vectors, which clones share. By default word2vec learns from the training rows.
    vector_size : int, default=64
        The width of the vectors that are trained here.
    min_count : int, default=2
        Words that occur less often are dropped. Above 1, so are those that only one user wrote.
    max_words : int, default=100
        The length of a document.
    n_filters, window : int, default=100 and 3
        The number of filters, and the words that each sees at a time.
    width : int, default=50
        The width of each network's output.
    dropout : float, default=0.1
        The share of that output that training drops.
    n_negatives : int, default=4
        The items drawn against each row, from its domain.
    popularity_weight : float, default=1
        The scale of a bias, the logarithm of an item's number of users. The paper has none.
    {training_parameters}

    Attributes
    ----------
    user_factors_, item_factors_ : ndarray
        Vectors whose product is the network's score.
    {training_attributes}

    References
    ----------
    Zheng, Noroozi and Yu, "Joint Deep Modeling of Users and Items Using Reviews for
    Recommendation", WSDM 2017, trained with cross-entropy as by Yu et al., KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, random_state=0).interactions
    >>> DeepCoNN(max_epochs=1, random_state=0).fit(X).recommend(0, k=3, domain="book").shape
    (3, 5)
    """

    #: The parameters of the form that TDAR was compared with.
    PAPER: ClassVar[dict[str, Any]] = {"popularity_weight": 0.0, "n_negatives": 1}

    _details: ClassVar[tuple[str, ...]] = ("review",)

    n_factors: Count = 32
    _: KW_ONLY
    word_vectors: Any = None
    vector_size: Count = 64
    min_count: Count = 2
    max_words: Count = 100
    n_filters: Count = 100
    window: Count = 3
    width: Count = 50
    dropout: Fraction = 0.1
    n_negatives: Count = 4
    popularity_weight: NonNegative = 1.0
    max_epochs: Count = 20
    batch_size: Count = 256
    learning_rate: NonNegative = 0.002
    validation_fraction: Fraction = 0.0
    patience: Count | None = 5
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _fit(self, data: Interactions) -> None:
        with self._training() as rng:
            train, rows = cut_for_validation(data, self.validation_fraction, rng)
            (reviews,), vectors = read_reviews(
                [train.review], self.word_vectors, self.vector_size, self.min_count, rng, train.user
            )
            vectors = vectors.whiten()
            users, items = (
                self._tower(Documents(reviews, owners, n_owners, self.max_words, vectors, rng))
                for owners, n_owners in ((train.user, data.n_users), (train.item, data.n_items))
            )
            bias = self.popularity_weight * log_popularity(rows.matrix, rows.offsets)
            network = _Network(users, items, torch.from_numpy(bias).float())
            batches = rows.reading_batches(self.batch_size, self.n_negatives, rng)
            self.history_ = self._train(network, batches, validate=rows.validator(network.scorer))
        self.user_factors_, self.item_factors_ = network.factors()

    def _tower(self, documents: Documents) -> _Tower:
        vector_size = documents.vectors.shape[1]
        reader = ConvolutionReader(vector_size, self.n_filters, self.window, self.width)
        return _Tower(documents, reader, self.n_factors, self.dropout)

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return np.ones(rows.n_users, dtype=bool)

    def _item_vectors(self) -> FloatArray:
        return self.item_factors_[:, :-2]
