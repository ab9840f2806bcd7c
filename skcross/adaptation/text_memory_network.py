"""TMN: users and items as attention-weighted sums of the words of their reviews.

S_w is the fixed vector of a word, and R_u holds the words of a user. Queries P and keys T are
trained, and each item likewise has a query, and a vector F_i::

    a_uw = softmax over w in R_u of τ P_u · T_w        E_u = Σ a_uw S_w
    L = Σ cross-entropy(E_u · F_i, y) + λ/2 ‖queries and keys‖²
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from skcross._typing import FloatArray
from skcross.adaptation.attention import Memory, small_embedding, top_words
from skcross.adaptation.base import PAPER_TRAINING, Learned, ReviewRecommender
from skcross.adaptation.domains import Domain
from skcross.adaptation.embeddings import Embeddings
from skcross.adaptation.features import TextFeatures
from skcross.adaptation.reviews import read_reviews
from skcross.neural.loop import Update
from skcross.neural.losses import logistic_loss
from skcross.parameters import Count, Fraction, NonNegative, Seed, Whole
from skcross.text.tokens import Tokens
from skcross.text.vectors import WordVectors


class MemoryNetwork(nn.Module):
    """Trains P, Q and T so that ``scale * E·F + bias`` tells positives from negatives."""

    word_vectors: Tensor
    item_bias: Tensor

    def __init__(
        self,
        priors: tuple[sparse.csr_array, sparse.csr_array],
        word_vectors: FloatArray,
        item_bias: FloatArray,
        *,
        n_factors: int,
        temperature: float,
        scale: float,
        unit_length: bool,
    ) -> None:
        super().__init__()
        keys = small_embedding(len(word_vectors), n_factors)
        self.users, self.items = (Memory(prior, keys, temperature) for prior in priors)
        self.scale = scale
        self.unit_length = unit_length
        self.register_buffer("word_vectors", torch.tensor(word_vectors))
        self.register_buffer("item_bias", torch.tensor(item_bias))

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        """Return the summed cross-entropy of a batch."""
        text = (self._embed(self.users, user)[:, None] * self._embed(self.items, item)).sum(-1)
        return logistic_loss(self.scale * text + self.item_bias[item]).sum()

    def _embed(self, memory: Memory, owners: Tensor) -> Tensor:
        distinct, places = owners.unique(return_inverse=True)
        words, attention, offsets = memory(distinct)
        features = functional.embedding_bag(
            words, self.word_vectors, offsets, mode="sum", per_sample_weights=attention
        )
        if self.unit_length:
            features = functional.normalize(features)
        return functional.embedding(places, features)


@dataclass(eq=False, repr=False)
class TextMemoryNetwork(ReviewRecommender):
    """Match the words of a user's reviews with those of an item's reviews.

    Each user and item attends to its own words, and becomes the weighted sum of their vectors. The
    domains share the word vectors and nothing else. Choose it when interactions are too few to
    factorise; `TextCF` adds factors to it. Fitting is linear in the words of the reviews, and the
    size of a weight plays no part.

    ``TextMemoryNetwork(**TextMemoryNetwork.PAPER)`` is the published form.

    Parameters
    ----------
    n_factors : int, default=8
        The width of the attention's queries and keys.
    word_vectors : gensim KeyedVectors or WordVectors, optional
        Pretrained vectors, which clones share; words without one are dropped. By default word2vec
        is trained on the training reviews of all domains.
    vector_size : int, default=100
        The width of the vectors that are trained here.
    min_count : int, default=2
        Words that occur less often are dropped. Above 1, so are those that only one user wrote.
    max_words : int, default=300
        The words that a user or item remembers: those of the highest tf-idf.
    temperature : float, default=30
        Multiplies the attention's logits.
    word_prior : bool, default=True
        Start the attention at the words' tf-idf, and not evenly.
    normalize : bool, default=True
        Scale sums of word vectors to length 1, and whiten pretrained vectors like trained ones.
    n_topics : int, default=256
        Lengthen each word's vector by this many axes of a latent semantic analysis of the domain.
    topic_weight : float, default=5
        The scale of those axes against the word vectors.
    history_weight : float, default=0.75
        How much of a user's vector comes from what everyone wrote about the user's items; the rest
        comes from the user's own words.
    text_weight : float, default=14
        The scale of the text's score.
    popularity_weight : float, default=1
        The scale of a bias, the logarithm of an item's number of users.
    regularization : float, default=0.02
        The L2 penalty on a query or key, each time that it is used.
    {training_parameters}

    Attributes
    ----------
    embeddings_ : dict of Embeddings
        The vectors of each domain, with the attention and the word vectors behind them.
    {training_attributes}

    References
    ----------
    Yu, Lin, Ge, Ou and Qin, "Semi-supervised Collaborative Filtering by Text-enhanced Domain
    Adaptation", KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, overlap=1, random_state=0).interactions
    >>> model = TextMemoryNetwork(max_epochs=1, random_state=0).fit(X)
    >>> model.explain(user=0, item=3, domain="book", k=2).kind.tolist()
    ['word', 'word']
    """

    #: The parameters of the published form.
    PAPER: ClassVar[dict[str, Any]] = {
        "n_factors": 128,
        "max_words": 200,
        "temperature": 1.0,
        "word_prior": False,
        "normalize": False,
        "n_topics": 0,
        "history_weight": 0.0,
        "text_weight": 1.0,
        "popularity_weight": 0.0,
        **PAPER_TRAINING,
    }

    n_factors: Count = 8
    _: KW_ONLY
    word_vectors: Any = None
    vector_size: Count = 100
    min_count: Count = 2
    max_words: Count = 300
    temperature: NonNegative = 30.0
    word_prior: bool = True
    normalize: bool = True
    n_topics: Whole = 256
    topic_weight: NonNegative = 5.0
    history_weight: Fraction = 0.75
    text_weight: NonNegative = 14.0
    popularity_weight: NonNegative = 1.0
    regularization: NonNegative = 0.02
    max_epochs: Count = 2
    batch_size: Count = 2048
    learning_rate: NonNegative = 0.004
    validation_fraction: Fraction = 0.0
    patience: Count | None = 3
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _learn(self, domains: Sequence[Domain]) -> Learned:
        with self._training() as rng:
            texts = [domain.reviews for domain in domains]
            authors = np.concatenate([each.members[each.matrix.nonzero()[0]] for each in domains])
            coded, vectors = read_reviews(
                texts, self.word_vectors, self.vector_size, self.min_count, rng, authors
            )
        if self.normalize or self.word_vectors is None:
            vectors = vectors.whiten()
        most_items = max(domain.matrix.shape[1] for domain in domains)
        n_topics = min(self.n_topics, most_items, len(vectors.words))
        learned = [
            self._learn_domain(domain, reviews, vectors, n_topics)
            for domain, reviews in zip(domains, coded, strict=True)
        ]
        return self._join(domains, learned)

    def _learn_domain(
        self, domain: Domain, reviews: Tokens, vectors: WordVectors, n_topics: int
    ) -> tuple[Embeddings, pd.DataFrame]:
        start = replace(
            Embeddings.of_popularity(domain, self.popularity_weight),
            own_word_weight=self.text_weight * (1 - self.history_weight),
        )
        users, items = top_words(reviews, domain.matrix, self.max_words)

        def embeddings() -> Embeddings:
            text = TextFeatures.with_topics(
                vectors,
                network.users.attention(),
                network.items.attention(),
                n_topics=n_topics,
                topic_weight=self.topic_weight,
                unit_length=self.normalize,
            )
            return self._with_text(start, text, domain)

        with self._training() as rng:
            network = MemoryNetwork(
                (users, items) if self.word_prior else (users.sign(), items.sign()),
                vectors.vectors,
                start.item_bias,
                n_factors=self.n_factors,
                temperature=self.temperature,
                scale=start.own_word_weight,
                unit_length=self.normalize,
            )
            history = self._train(
                network,
                domain.batches(self.batch_size, 1, rng),
                [Update(network.parameters(), self.learning_rate, "adam", self.regularization)],
                validate=domain.validator(lambda: embeddings().score),
            )
        return embeddings(), history

    def _with_text(self, start: Embeddings, text: TextFeatures, domain: Domain) -> Embeddings:
        own, items = text.embed(text.user_attention), text.embed(text.item_attention)
        n_rows = np.diff(domain.matrix.indptr).astype(np.float32)
        history = domain.matrix @ items / np.sqrt(n_rows)[:, None]
        users = start.own_word_weight * own + self.text_weight * self.history_weight * history
        return replace(start, user_text=users.astype(np.float32), item_text=items, text=text)
