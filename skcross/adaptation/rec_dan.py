"""Rec-DAN: text encoders learned on the sources, and adapted to the target by adversaries."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.adaptation.alignment import DomainClassifier
from skcross.adaptation.documents import Documents, RecurrentReader
from skcross.adaptation.domains import check_target
from skcross.adaptation.embeddings import balanced_loss
from skcross.adaptation.reviews import read_reviews
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.neural.batches import Batches
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import infer
from skcross.neural.loop import Update
from skcross.neural.pairs import PairMLP, score_all_pairs
from skcross.neural.ranking import cut_for_validation
from skcross.parameters import Count, NonNegative, Seed
from skcross.text.vectors import SharedWordVectorsMixin


class RecDAN(SharedWordVectorsMixin, NeuralMixin, Recommender):
    """Score the target with a text model of the sources, after aligning their encoders.

    An LSTM for users, one for items and an MLP on both are fitted on the sources. Copies of the
    LSTMs then learn to make the target's documents pass for the sources'. The target's rows say
    whose reviews are whose, and never serve as labels, so it knows nothing even of popularity:
    choose it only as a baseline. Each step reads the documents of its distinct users and items.

    Parameters
    ----------
    target : hashable
        The domain without supervision. Every other domain is a source.
    n_factors : int, default=32
        The width of the LSTMs.
    word_vectors : gensim KeyedVectors or WordVectors, optional
        Pretrained vectors, which clones share. By default word2vec learns from the training rows.
    vector_size : int, default=64
        The width of the vectors that are trained here.
    min_count : int, default=2
        Words that occur less often are dropped.
    max_words : int, default=50
        The length of a document.
    hidden_layers : sequence of int, default=(64, 32)
        The ReLU layers of the scorer, and of each classifier.
    n_negatives : int, default=4
        The items drawn against each source row.
    alignment_rate : float, default=0.0001
        The rate of the target's LSTMs. The classifiers, like the sources, have `learning_rate`.
    {training_parameters}

    Attributes
    ----------
    source_, target_ : torch.nn.Module
        The encoded users and items of each side, with the scorer that both use.
    {training_attributes}

    References
    ----------
    Wang, Niepert and Li, "RecSys-DAN: Discriminative Adversarial Networks for Cross-Domain
    Recommender Systems", arXiv:1903.10794, reconstructed as a baseline of Yu et al., KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, overlap=0, random_state=0).interactions
    >>> RecDAN(target="music", max_epochs=1, random_state=0).fit(X).history_.stage.tolist()
    ['source', 'alignment']
    """

    _details: ClassVar[tuple[str, ...]] = ("review",)

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        n_factors: Count = 32,
        word_vectors: Any = None,
        vector_size: Count = 64,
        min_count: Count = 2,
        max_words: Count = 50,
        hidden_layers: Sequence[int] = (64, 32),
        n_negatives: Count = 4,
        alignment_rate: NonNegative = 0.0001,
        max_epochs: int = 5,
        batch_size: int = 256,
        learning_rate: float = 0.005,
        validation_fraction: float = 0.0,
        patience: int | None = 2,
        callbacks: Sequence[Any] | None = None,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.target = target
        self.n_factors = n_factors
        self.word_vectors = word_vectors
        self.vector_size = vector_size
        self.min_count = min_count
        self.max_words = max_words
        self.hidden_layers = hidden_layers
        self.n_negatives = n_negatives
        self.alignment_rate = alignment_rate
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.callbacks = callbacks
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        return {"n_factors": 4, "vector_size": 8, "max_words": 10, "hidden_layers": (8,)}

    def _fit(self, data: Interactions) -> None:
        check_target(data, self.target)
        in_target = data.domain == data.catalogue.find_domain(self.target)
        target, sources = data.take(in_target), data.take(~in_target)
        with self._training() as rng:
            train, cut = cut_for_validation(sources, self.validation_fraction, rng)
            reviews, vectors = read_reviews(
                [train.review, target.review],
                self.word_vectors,
                self.vector_size,
                self.min_count,
                rng,
            )
            vectors = vectors.whiten()
            source_documents, target_documents = (
                [
                    Documents(words, owners, n_owners, self.max_words, vectors, rng)
                    for owners, n_owners in ((rows.user, data.n_users), (rows.item, data.n_items))
                ]
                for rows, words in zip((train, target), reviews, strict=True)
            )
            size = vectors.vectors.shape[1]
            readers = nn.ModuleList(RecurrentReader(size, self.n_factors) for _ in range(2))
            scorer = PairMLP(self.n_factors, self.hidden_layers)

            source = _Encoders(source_documents, readers, scorer)
            supervised = self._train(
                source,
                cut.batches(self.batch_size, self.n_negatives, rng),
                validate=cut.validator(lambda: source.encode_all().score),
            )
            self.source_ = source.encode_all()
            copy = _Encoders(target_documents, deepcopy(readers), scorer)
            aligned = self._align(copy, target, train, rng)
            self.target_ = copy.encode_all()
        stages = supervised.assign(stage="source"), aligned.assign(stage="alignment")
        self.history_ = pd.concat(stages, ignore_index=True)

    def _align(
        self,
        copy: "_Encoders",
        target: Interactions,
        sources: Interactions,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        network = _Adversaries(copy, self.source_, sources, self.hidden_layers)
        updates = [
            Update(copy.readers.parameters(), self.alignment_rate),
            Update(network.classifiers.parameters(), self.learning_rate, loss="domain_loss"),
        ]
        batches = Batches({"user": target.user, "item": target.item}, self.batch_size, rng)
        return self._train(network, batches, updates)

    def _side(self, domain: int) -> "_Encoded":
        is_target = domain == self.data_.catalogue.find_domain(self.target)
        return self.target_ if is_target else self.source_

    def _knows(self, domain: int) -> BoolArray:
        return self.data_.activity[:, [domain]].toarray()[:, 0] > 0

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._side(domain).score(users, self.data_.span(domain))

    def _score_pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        return infer(self._side(self.data_.catalogue.item_domain[items[0]]), user=users, item=items)


class _Encoded(nn.Module):
    """The scorer, with the vectors of one side's users and items."""

    users: Tensor
    items: Tensor

    def __init__(self, users: Tensor, items: Tensor, scorer: PairMLP) -> None:
        super().__init__()
        self.register_buffer("users", users)
        self.register_buffer("items", items)
        self.scorer = scorer

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        return self.scorer(self.users[user], self.items[item])

    def score(self, users: IntArray, items: slice) -> FloatArray:
        return score_all_pairs(self, users, np.r_[items])


class _Encoders(nn.Module):
    """The user and item documents of one side, a reader for each, and the scorer."""

    def __init__(self, documents: list[Documents], readers: nn.ModuleList, scorer: PairMLP) -> None:
        super().__init__()
        self.users, self.items = documents
        self.readers = readers
        self.scorer = scorer

    def forward(self, user: Tensor, item: Tensor) -> tuple[Tensor, Tensor]:
        return self.readers[0](self.users, user), self.readers[1](self.items, item)

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        return balanced_loss(self.scorer(*self(user[:, None], item))).mean()

    @torch.no_grad()
    def encode_all(self) -> _Encoded:
        users, items = self(self.users.owners(), self.items.owners())
        return _Encoded(users, items, self.scorer)


class _Adversaries(nn.Module):
    """The target's encoders, against a user and an item classifier."""

    real: Tensor

    def __init__(
        self, target: _Encoders, source: _Encoded, rows: Interactions, hidden_layers: Sequence[int]
    ) -> None:
        super().__init__()
        self.target = target
        self.source = source
        self.register_buffer("real", torch.from_numpy(np.column_stack([rows.user, rows.item])))
        width = source.users.shape[1]
        self.classifiers = nn.ModuleList(DomainClassifier(width, hidden_layers) for _ in range(2))

    def loss(self, user: Tensor, item: Tensor) -> dict[str, Tensor]:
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
