"""The deep hybrid cross-domain model: ratings and reviews from the same embeddings.

A user has one embedding v_u for all domains, and an item has v_i. The layers of the item's domain
d give the rating, as in `CDN`, and an LSTM gives each token t_j of the review::

    r̂ = MLP_d([v_u; v_i])
    h_j = LSTM_d([v_u; v_i; e(t_{j-1})], h_{j-1})      p(t_j) = softmax(O h_j + c)
    L = λ_r mean (r - r̂)² - λ_s mean ln p(t_j) + λ ‖weights‖²
"""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from skcross._typing import BoolArray, IntArray
from skcross.data import Interactions
from skcross.neural.layers import Widths
from skcross.neural.loop import Update
from skcross.parameters import Fraction, NonNegative
from skcross.rating.baseline import BaselineKind
from skcross.rating.cdn import DomainLayers
from skcross.rating.corpus import Corpus
from skcross.rating.item_embeddings import embed_by_reviews
from skcross.rating.network import RatingNetwork, Training
from skcross.rating.neural_rating import NeuralRating
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import as_targets, learn_vocabulary, read_words
from skcross.rating.writer import REVIEW_PARAMETERS, ReviewWriter
from skcross.text.vocabulary import take

if TYPE_CHECKING:
    from skcross.rating.cfgcn import CFGCN

Monitor: TypeAlias = Literal["each", "both", "rating"]

JOINT_SLOTS = NeuralRating._docstring_slots | {
    "{review_parameters}": """rating_weight, review_weight : float
        λ_r and λ_s: the weights of the mean squared error per row, in standard deviations of the
        ratings, and of the mean cross-entropy per token.
    monitor : {"each", "both", "rating"}
        What chooses the epoch. The rating head overfits long before the review head has learned,
        so by default each stops on its own validation loss, and keeps the embeddings of its own
        best epoch. Otherwise their weighted sum, or the ratings' loss, stops the whole model.
    context_dropout : float
        The dropout on the embeddings as they enter the LSTM.
    """
    + REVIEW_PARAMETERS
}


class JointNetwork(RatingNetwork):
    """A rating network whose embeddings are also the context of a review head."""

    reviews: ReviewHead
    #: The same modules as ``users`` and ``items``, unless the heads stopped at different epochs.
    review_users: nn.Embedding
    review_items: nn.Embedding
    lstm_of_domain: IntArray
    review_weight: float
    context_dropout: float

    def context(self, user: IntArray | Tensor, item: IntArray | Tensor) -> Tensor:
        """Return ``[v_u; v_i]``; the code -1 has a vector of zeros."""
        halves = []
        for table, codes in ((self.review_users, user), (self.review_items, item)):
            codes = torch.as_tensor(codes, device=table.weight.device).long()
            halves.append(table(codes.clamp(min=0)) * (codes >= 0)[:, None])
        return torch.cat(halves, 1)

    def loss(self, user: Tensor, item: Tensor, **rows: Any) -> dict[str, Tensor]:
        """Return L, on a batch of ratings and, if there is one, a batch of reviews."""
        losses = {"loss": torch.zeros((), requires_grad=True)}
        if self.rating_weight:
            losses = super().loss(user, item, **rows)
        if "tokens" in rows:
            context = self.context(rows["author"], rows["subject"])
            context = nn.functional.dropout(context, self.context_dropout)
            review = rows["scale"] * self.reviews.loss(rows["tokens"], context, rows["lstm"])
            losses |= {"loss": losses["loss"] + self.review_weight * review, "review": review}
        return losses


class EarlyStopping:
    """Keeps a copy of one head's `parts` of a network, from the epoch of its lowest loss."""

    def __init__(self, parts: tuple[str, ...], patience: int | None) -> None:
        self.parts, self.patience = parts, patience or np.inf
        self.lowest, self.n_worse = np.inf, 0
        self.best: dict[str, nn.Module] = {}

    def goes_on(self, network: nn.Module, loss: float) -> bool:
        """Note an epoch's loss, and tell whether the head should still be trained."""
        self.n_worse += 1
        if loss < self.lowest and self.n_worse <= self.patience:
            self.lowest, self.n_worse = loss, 0
            self.best = {name: copy.deepcopy(getattr(network, name)).cpu() for name in self.parts}
        return self.n_worse < self.patience


class JointTraining(Training):
    """Feeds the review head, and stops the two heads as the model's `monitor` says."""

    network: JointNetwork

    def __init__(
        self,
        model: "DHCD | CFGCN",
        head: nn.Module,
        lstm_of_domain: IntArray,
        data: Interactions,
        held: BoolArray,
        rng: np.random.Generator,
    ) -> None:
        if not (model.rating_weight or model.review_weight):
            raise ValueError(
                "rating_weight and review_weight are both 0: nothing would be learned."
            )
        network = JointNetwork(data.take(~held), model.n_factors, head, model.regularization)
        network.rating_weight, network.review_weight = model.rating_weight, 0.0
        self.network, self.model, self.data, self.rng = network, model, data, rng
        self.stops = (
            EarlyStopping(("users", "items", "head"), model.patience),
            EarlyStopping(("review_users", "review_items", "reviews"), model.patience),
        )
        if not model.review_weight or data.review is None:
            return
        words, ends = read_words(data.review, model.max_length)
        vocabulary = learn_vocabulary(words, model.min_count, model.vocabulary_size, data.user)
        if vocabulary is None:
            return

        model.vocabulary_, targets = vocabulary, as_targets(words, ends, vocabulary)
        self.corpus = corpus = Corpus.of(targets, lstm_of_domain[data.domain], held, rng)
        texts = take(targets, corpus.train)
        self.n_tokens = len(texts.codes)
        network.reviews = model._new_head(texts, 2 * model.n_factors, lstm_of_domain.max() + 1, rng)
        network.review_users, network.review_items = network.users, network.items
        network.review_weight, network.context_dropout = model.review_weight, model.context_dropout
        network.lstm_of_domain = lstm_of_domain
        items = data.item[corpus.train]
        self.review_embeddings = embed_by_reviews(items, data.n_items, texts, model.n_factors, rng)

    def updates(self, learning_rate: float, n_rows: int) -> list[Update]:
        """Add those of the review head, whose loss is a mean over the tokens."""
        updates, network = super().updates(learning_rate, n_rows), self.network
        if network.review_weight:
            decay = 2 * network.regularization / self.n_tokens
            updates += network.reviews.updates(learning_rate, decay)
        return updates

    def side_batches(self, n_steps: int) -> list[dict[str, Any]]:
        """Draw an epoch's reviews, with their users and items."""
        if not self.network.review_weight:
            return []
        user, item = self.data.user, self.data.item
        return [
            batch | {"author": user[batch["rows"]], "subject": item[batch["rows"]]}
            for batch in self.corpus.batches(self.model.batch_size, n_steps, self.rng)
        ]

    def validate(self, rating_error: float) -> dict[str, float]:
        """Score an epoch, and take a head that has stopped out of the loss."""
        network, monitor = self.network, self.model.monitor
        if not hasattr(network, "reviews") or not len(rows := self.corpus.valid):
            return super().validate(rating_error)
        contexts = network.context(self.data.user[rows], self.data.item[rows])
        review = self.corpus.validation_loss(network.reviews, contexts)
        loss = rating_error
        if monitor == "both":
            loss = network.rating_weight * rating_error + network.review_weight * review
        elif monitor == "each":
            network.rating_weight *= self.stops[0].goes_on(network, rating_error)
            network.review_weight *= self.stops[1].goes_on(network, review)
            loss = sum(stop.lowest for stop in self.stops)
        return {"score": -loss, "review": review}

    def finish(self) -> None:
        """Give each head the weights of its best epoch, and its place in the loss back."""
        self.network.rating_weight = self.model.rating_weight
        self.network.review_weight = self.model.review_weight
        for stop in self.stops:
            for name, part in stop.best.items():
                setattr(self.network, name, part)


@dataclass(eq=False, repr=False, kw_only=True)
class DHCD(ReviewWriter, NeuralRating):
    """Predict ratings in every domain, and write the review that a user might give.

    A user has one vector for all domains. With an item's vector it goes through the layers of the
    item's domain, which give the rating, and into each step of an LSTM, which gives the review.
    Reviews are only targets: `predict` needs no text, and a row without one still teaches ratings.

    Choose it when you want the text. An epoch passes over all ratings and at most
    ``max_batches * batch_size`` reviews, and nearly all of its time goes to those. By default the
    network only corrects a `RatingBlend`, and `network_share_` tells by how much.
    ``DHCD(**DHCD.PAPER)`` is the published form.

    Parameters
    ----------
    n_factors : int, default=32
        The length of a user's vector, and of an item's.
    hidden_layers : sequence of int, default=(64, 32)
        The widths of each domain's ReLU layers.
    lstm_per_domain : bool, default=False
        Whether each domain has an LSTM of its own, as well as its own rating layers.
    {review_parameters}
    {rating_parameters}
    {training_parameters}

    Attributes
    ----------
    {rating_attributes}
    vocabulary_ : ndarray of str
        The tokens of the review head: ``<end>``, ``<unk>`` and then words, the commonest first.
    {training_attributes}

    References
    ----------
    Doan and Sahebi, "Review-Based Cross-Domain Collaborative Filtering: A Neural Framework",
    ComplexRec 2019.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(n_users=60, n_items=30, random_state=0).interactions
    >>> model = DHCD(hidden_size=16, max_epochs=1, random_state=0).fit(X)
    >>> [len(review.split()) for review in model.generate(X[:2], max_length=1)]
    [1, 1]
    >>> model.perplexity(X) < len(model.vocabulary_)
    True
    """

    #: The parameters of the published form.
    PAPER: ClassVar[dict[str, Any]] = NeuralRating.PAPER | {
        "lstm_per_domain": True,
        "monitor": "rating",
        "context_dropout": 0.0,
        "n_sampled": None,
    }

    _details: ClassVar[tuple[str, ...]] = ("rating", "time", "review")
    _docstring_slots: ClassVar[dict[str, str]] = JOINT_SLOTS

    hidden_layers: Widths = (64, 32)
    lstm_per_domain: bool = False
    rating_weight: NonNegative = 1.0
    review_weight: NonNegative = 1.0
    monitor: Monitor = "each"
    context_dropout: Fraction = 0.2
    regularization: NonNegative = 0.2
    baseline: BaselineKind = "blend"

    def _prepare(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Training:
        head = DomainLayers(data.n_domains, self.n_factors, self.hidden_layers)
        lstms = np.arange(data.n_domains) * bool(self.lstm_per_domain)
        return JointTraining(self, head, lstms, data, held, rng)
