"""What DHCD and CFGCN share: user and item vectors that also drive a review head."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from skcross._typing import BoolArray, IntArray, Table
from skcross.data import Interactions, as_table
from skcross.parameters import Count, NonNegative
from skcross.rating.corpus import Corpus
from skcross.rating.descriptors import describe_by_words
from skcross.rating.network import RatingNetwork
from skcross.rating.neural_rating import NeuralRating, Plan
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import as_targets, learn_vocabulary, read_words
from skcross.rating.writer import REVIEW_PARAMETERS, ReviewWriter
from skcross.text.vocabulary import take

_CONTEXT_DROPOUT = 0.2


class JointNetwork(RatingNetwork):
    """A rating network whose vectors are also the context of a review head."""

    reviews: ReviewHead
    review_weight: float

    def context(self, user: IntArray | Tensor, item: IntArray | Tensor) -> Tensor:
        """Put user and item vectors side by side; the code -1 has a vector of zeros."""
        halves = []
        for table, codes in ((self.users, user), (self.items, item)):
            codes = torch.as_tensor(codes, device=table.weight.device).long()
            halves.append(table(codes.clamp(min=0)) * (codes >= 0)[:, None])
        return torch.cat(halves, 1)

    def side_loss(
        self, author: Tensor, subject: Tensor, tokens: Tensor, lstm: int, scale: float, rows: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the cross-entropy per token of a batch of reviews."""
        context = nn.functional.dropout(self.context(author, subject), _CONTEXT_DROPOUT)
        review = scale * self.reviews.loss(tokens, context, lstm)
        return self.review_weight * review, {"review": review}


@dataclass(eq=False, repr=False, kw_only=True)
class JointRating(ReviewWriter, NeuralRating):
    """Base class of the models that learn ratings and reviews together. It needs `_rating_head`."""

    _details: ClassVar[tuple[str, ...]] = ("rating", "time", "review")
    _docstring_slots: ClassVar[dict[str, str]] = NeuralRating._docstring_slots | {
        "{review_parameters}": """rating_weight, review_weight : float
        The weights of the mean squared error per row, in standard deviations of the domain, and of
        the mean cross-entropy per token.
    monitor : {"both", "rating"}
        Which validation loss chooses the epoch: their weighted sum, or that of the ratings alone.
        The rating head overfits long before the review head has finished learning.
    """
        + REVIEW_PARAMETERS
    }

    rating_weight: NonNegative = 1.0
    review_weight: NonNegative = 1.0
    monitor: Literal["both", "rating"] = "both"
    embedding_size: Count = 64
    hidden_size: Count = 128
    vocabulary_size: Count | None = 10_000
    min_count: Count = 5
    max_length: Count = 100
    n_sampled: Count | None = 256
    max_batches: Count | None = 500

    module_: JointNetwork = field(init=False)

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        return super()._test_parameters(data) | {"embedding_size": 4, "hidden_size": 8}

    def _rating_head(self, n_domains: int) -> nn.Module:
        raise NotImplementedError

    def _lstm_of_domain(self) -> IntArray:
        """Tell which LSTM each domain uses."""
        return np.zeros(self.data_.n_domains, dtype=np.intp)

    def _plan(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Plan:
        if not (self.rating_weight or self.review_weight):
            raise ValueError(
                "rating_weight and review_weight are both 0: nothing would be learned."
            )
        head = self._rating_head(data.n_domains)
        network = JointNetwork(data.take(~held), self.n_factors, head, self.regularization)
        network.rating_weight, network.review_weight = self.rating_weight, self.review_weight
        if not self.review_weight or data.review is None:
            return Plan(network)
        words, ends = read_words(data.review, self.max_length)
        if not len(words.codes):
            return Plan(network)

        self.vocabulary_ = learn_vocabulary(words, self.min_count, self.vocabulary_size)
        lstms = self._lstm_of_domain()
        corpus = Corpus.of(as_targets(words, ends, self.vocabulary_), lstms[data.domain], held, rng)
        network.reviews = ReviewHead(
            corpus.counts(),
            2 * self.n_factors,
            self.embedding_size,
            self.hidden_size,
            self.n_sampled,
            n_lstms=lstms.max() + 1,
        )

        texts = take(corpus.targets, corpus.train)
        themes = describe_by_words(
            data.item[corpus.train], data.n_items, texts, self.n_factors, rng
        )

        def batches(n_steps: int) -> list[dict[str, Any]]:
            return [
                batch | {"author": data.user[batch["rows"]], "subject": data.item[batch["rows"]]}
                for batch in corpus.batches(self.batch_size, n_steps, rng)
            ]

        def validate() -> tuple[float, dict[str, float]]:
            contexts = network.context(data.user[corpus.valid], data.item[corpus.valid])
            loss = corpus.validation_loss(network.reviews, contexts)
            return self.review_weight * loss if self.monitor == "both" else 0.0, {"review": loss}

        validation = validate if len(corpus.valid) else None
        return Plan(network, batches, validation, themes, n_side_terms=len(texts.codes))

    def _head(self) -> ReviewHead:
        if not hasattr(self.module_, "reviews"):
            raise ValueError(
                f"This {type(self).__name__} has learned no reviews. Fit it with a review_weight "
                "above 0, on a table with text in a 'review' column."
            )
        return self.module_.reviews

    @torch.no_grad()
    def _contexts(self, X: Table) -> tuple[Tensor, IntArray]:
        table = as_table(X, allow_empty=True)
        items, domains = self.data_.catalogue.encode(table)
        users = self.data_.encode_users(table["user"])
        return self.module_.context(users, items), self._lstm_of_domain()[domains]
