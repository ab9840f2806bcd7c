"""Rec-DAN: text encoders learned on the sources, and adapted to the target by adversaries.

``x_ui = MLP([LSTM_U(u's reviews); LSTM_V(i's reviews)])`` is trained on the sources by
cross-entropy. Copies of the LSTMs for the target then descend the loss of two domain classifiers
with its labels swapped.
"""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.adaptation.documents import Documents, Reader, standardize
from skcross.adaptation.domains import check_target
from skcross.adaptation.reviews import read_reviews
from skcross.adaptation.tdar import DomainClassifier
from skcross.base import Recommender
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.neural.batches import BatchesByUser, EachEpoch
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import Widths, infer, with_parts
from skcross.neural.loop import Update
from skcross.neural.losses import balanced_loss
from skcross.neural.pairs import PairMLP
from skcross.neural.ranking import cut_for_validation, log_popularity
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.ranking import Scorer
from skcross.text.vectors import SharedWordVectorsMixin


class RecurrentReader(Reader):
    """The mean of an LSTM's states over the words."""

    def __init__(self, vector_size: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(vector_size, width, batch_first=True)

    def _read(self, codes: Tensor, vectors: Tensor) -> Tensor:
        states, _ = self.lstm(functional.embedding(codes, vectors))
        is_word = (codes > 0)[..., None]
        return standardize((states * is_word).sum(1) / is_word.sum(1).clamp(min=1))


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
        by_user = self.classifiers[0](users, self.source.users[real_user])
        by_item = self.classifiers[1](items, self.source.items[real_item])
        loss, swapped, _ = by_user + by_item
        accuracy = {"user_accuracy": by_user[2], "item_accuracy": by_item[2]}
        return {"loss": swapped, "domain_loss": loss, **accuracy}


def _owner_batches(rows: Interactions, batch_size: int, rng: np.random.Generator) -> EachEpoch:
    """Pass over the rows' users and their items, with few distinct documents in a batch.

    No loss of the alignment pairs a user with an item, so each side is grouped on its own.
    """
    users, items = (BatchesByUser({"user": x}, batch_size, rng) for x in (rows.user, rows.item))
    return EachEpoch(
        lambda _: (each | {"item": other["user"]} for each, other in zip(users, items, strict=True))
    )


@dataclass(eq=False, repr=False)
class RecDAN(SharedWordVectorsMixin, NeuralMixin, Recommender):
    """Score the target with a text model of the sources, after aligning their encoders.

    An LSTM for users, one for items and an MLP on both are fitted on the sources. Copies of the
    LSTMs then learn to make the target's documents pass for the sources'. The target's rows say
    whose reviews are whose and how popular an item is, and never serve as labels: choose it only
    as a baseline. An epoch is linear in the rows times `max_words`; a list costs one pass of the
    MLP for every item.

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
        Words that occur less often are dropped. Above 1, so are those that only one user wrote.
    max_words : int, default=50
        The length of a document.
    hidden_layers : sequence of int, default=(64, 32)
        The ReLU layers of the scorer, and of each classifier.
    n_negatives : int, default=4
        The items drawn against each source row.
    popularity_weight : float, default=1
        The scale of a bias, the logarithm of an item's number of users. The paper has none.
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

    #: The parameters of the form that TDAR was compared with.
    PAPER: ClassVar[dict[str, Any]] = {"popularity_weight": 0.0, "n_negatives": 1}

    _details: ClassVar[tuple[str, ...]] = ("review",)

    target: Hashable | None = None
    _: KW_ONLY
    n_factors: Count = 32
    word_vectors: Any = None
    vector_size: Count = 64
    min_count: Count = 2
    max_words: Count = 50
    hidden_layers: Widths = (64, 32)
    n_negatives: Count = 4
    popularity_weight: NonNegative = 1.0
    alignment_rate: NonNegative = 0.0001
    max_epochs: Count = 5
    batch_size: Count = 256
    learning_rate: NonNegative = 0.005
    validation_fraction: Fraction = 0.0
    patience: Count | None = 2
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _fit(self, data: Interactions) -> None:
        check_target(data.catalogue.domains.values[np.unique(data.domain)].tolist(), self.target)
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
                np.r_[train.user, target.user],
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

            popularity = log_popularity(train.matrix + target.matrix, cut.offsets)
            bias = torch.from_numpy(self.popularity_weight * popularity).float()

            source = Encoders(source_documents, readers, scorer, bias)
            supervised = self._train(
                source,
                cut.reading_batches(self.batch_size, self.n_negatives, rng),
                validate=cut.validator(lambda: source.encode_all().score),
            )
            self.source_ = source.encode_all()
            copy = Encoders(target_documents, deepcopy(readers), scorer, bias)
            aligned = self._align(copy, target, train, rng)
            self.target_ = copy.encode_all()
        stages = supervised.assign(stage="source"), aligned.assign(stage="alignment")
        self.history_ = pd.concat(stages, ignore_index=True)

    def _align(
        self,
        copy: Encoders,
        target: Interactions,
        sources: Interactions,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        network = EncoderAdversaries(copy, self.source_, sources, self.hidden_layers)
        updates = [
            Update(copy.readers.parameters(), self.alignment_rate),
            Update(network.classifiers.parameters(), self.learning_rate, loss="domain_loss"),
        ]
        return self._train(network, _owner_batches(target, self.batch_size, rng), updates)

    def _side(self, domain: int) -> Encoded:
        return self.target_ if domain == self._find_domain(None) else self.source_

    def _user_state(self, rows: Interactions, domain: int) -> Encoded:
        side, target = self._side(domain), self._find_domain(None)
        if rows is self.data_:
            return side

        def on_side(data: Interactions) -> sparse.csr_array:
            return data.take((data.domain == target) == (domain == target)).matrix

        folding = self._remember(
            ("folding", domain == target),
            lambda: Folding(
                on_side(self.data_), side.users.numpy(), side.items.numpy(), self.settings_
            ),
        )
        # The document of a user who had no row on this side is empty, and says nothing.
        users = self._trained_codes(rows)
        users = np.where(np.diff(folding.rows.indptr)[users] > 0, users, -1)
        return with_parts(side, users=torch.from_numpy(folding.vectors(users, on_side(rows))))

    def _user_scorer(self, state: Encoded, domain: int) -> Scorer:
        return self._block_scorer(
            domain,
            lambda users: state.score(users, self.data_.span(domain)),
            lambda users, items: infer(state, user=users, item=items),
        )

    def _serves(self, rows: Interactions, state: Encoded, domain: int) -> BoolArray:
        return rows.is_member(domain)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        in_target = self.data_.catalogue.item_domain[:, None] == self._find_domain(None)
        target, sources = self.target_.items, self.source_.items
        return self._cosine_scorer(lambda: np.where(in_target, target, sources), source, domain)
