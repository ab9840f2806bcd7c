"""Rec-DAN: text encoders learned on the sources, and adapted to the target by adversaries."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity
from torch import nn

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.adaptation.documents import Documents, RecurrentReader
from skcross.adaptation.domains import check_target
from skcross.adaptation.encoders import Encoded, EncoderAdversaries, Encoders
from skcross.adaptation.reviews import read_reviews
from skcross.base import Recommender
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.neural.batches import BatchesByUser
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import Widths, infer, with_parts
from skcross.neural.loop import Update
from skcross.neural.pairs import PairMLP
from skcross.neural.ranking import cut_for_validation, log_popularity
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.text.vectors import SharedWordVectorsMixin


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
        Words that occur less often are dropped.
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
        batches = BatchesByUser({"user": target.user, "item": target.item}, self.batch_size, rng)
        return self._train(network, batches, updates)

    def _side(self, domain: int) -> Encoded:
        return self.target_ if domain == self._find_domain(None) else self.source_

    def _knows(self, domain: int) -> BoolArray:
        return self.data_.is_member(domain)

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._side(domain).score(users, self.data_.span(domain))

    def _score_pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        return infer(self._side(self.data_.catalogue.item_domain[items[0]]), user=users, item=items)

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        own = self._side(self.data_.catalogue.item_domain[items[0]]).items[items]
        return cosine_similarity(own, self._side(domain).items[self.data_.span(domain)])

    def _fold_in(self, users: IntArray) -> None:
        self.source_ = self._fold_side(self.source_, False, users)
        self.target_ = self._fold_side(self.target_, True, users)

    def _fold_side(self, side: Encoded, is_target: bool, users: IntArray) -> Encoded:
        def rows_of(data: Interactions) -> sparse.csr_array:
            return data.take((data.domain == self._find_domain(None)) == is_target).matrix

        folding = self._remember_for_items(
            ("folding", is_target),
            lambda: Folding(rows_of(self.data_.training), side.users.numpy(), side.items.numpy()),
        )
        # The document of a user who had no row on this side is empty, and says nothing.
        users = np.where(np.diff(folding.rows.indptr)[users] > 0, users, -1)
        return with_parts(side, users=torch.from_numpy(folding.vectors(users, rows_of(self.data_))))
