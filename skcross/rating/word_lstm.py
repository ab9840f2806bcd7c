"""A language model of reviews, which knows neither their author nor their subject."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from torch import Tensor, nn

from skcross._typing import IntArray, Table
from skcross.data import as_table
from skcross.data.tables import read_weights
from skcross.neural.batches import EachEpoch
from skcross.neural.estimator import NeuralMixin
from skcross.parameters import Count, Fraction, Positive, check_parameters
from skcross.rating.corpus import Corpus
from skcross.rating.network import decaying
from skcross.rating.review_head import ReviewHead
from skcross.rating.reviews import NO_TEXT, as_targets, learn_vocabulary, read_words
from skcross.rating.writer import REVIEW_PARAMETERS, ReviewWriter, review_column
from skcross.text.vocabulary import take


class LanguageNetwork(nn.Module):
    """A review head with no context."""

    def __init__(self, reviews: ReviewHead) -> None:
        super().__init__()
        self.reviews = reviews

    def loss(self, tokens: Tensor, scale: float, **_: Any) -> Tensor:
        """Return the cross-entropy per token of a batch of reviews."""
        return scale * self.reviews.loss(tokens, torch.empty(len(tokens), 0, device=tokens.device))


@dataclass(eq=False, repr=False, kw_only=True)
class WordLSTM(ReviewWriter, NeuralMixin, BaseEstimator):
    """An LSTM that predicts each word of a review from the words before it.

    It is the review head of `DHCD` without the user and the item, with the same defaults and about
    the same cost, so the gap between their perplexities is what personalisation gains. It reads
    only the ``review`` column, and neither rates nor recommends.

    Parameters
    ----------
    {review_parameters}
    max_batches : int or None
        The most steps in an epoch. If there are more reviews, the epochs take turns at them.
    init : {"svd", "random"}
        Whether the tokens' embeddings start from an SVD of their bigram counts, or at random.
    {training_parameters}

    Attributes
    ----------
    module_ : torch.nn.Module
        The network.
    vocabulary_ : ndarray of str
        The tokens of the review head: ``<end>``, ``<unk>`` and then words, the commonest first.
    {training_attributes}

    References
    ----------
    Graves, "Generating Sequences With Recurrent Neural Networks", 2013.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"review": ["A fine game.", "A fine game!"] * 50})
    >>> WordLSTM(hidden_size=16, batch_size=10, random_state=0).fit(X).generate(X[:1]).tolist()
    ['a fine game']
    """

    #: The parameters of the form that DHCD was compared with.
    PAPER: ClassVar[dict[str, Any]] = {"init": "random", "n_sampled": None, "max_batches": None}

    _docstring_slots: ClassVar[dict[str, str]] = NeuralMixin._docstring_slots | {
        "{review_parameters}": REVIEW_PARAMETERS
    }

    max_epochs: Count = 10
    batch_size: Count = 32
    learning_rate: Positive = 0.01
    validation_fraction: Fraction = 0.1
    patience: Count | None = 2
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0

    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn from the reviews of `X`, afresh.

        Parameters
        ----------
        X : table
            Rows with a ``review`` column. Those without text or of weight 0 are left out.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        check_parameters(self)
        table = as_table(X, ())
        kept = read_weights(table) > 0
        texts = review_column(table)[kept]
        authors = pd.factorize(table["user"])[0][kept] if "user" in table else np.arange(len(texts))
        words, ends = read_words(texts, self.max_length)
        if not len(words.codes):
            raise ValueError(NO_TEXT)
        tokens = self._units(words)
        vocabulary = learn_vocabulary(tokens, self.min_count, self.vocabulary_size, authors)
        if vocabulary is None:
            raise ValueError("No word of the reviews was written by two users. Pass min_count=1.")
        with self._training() as rng:
            held = rng.random(len(texts)) < self.validation_fraction
            targets = as_targets(tokens, ends, vocabulary)
            corpus = Corpus.of(targets, np.zeros(len(texts), np.intp), held, rng)
            head = self._new_head(take(targets, corpus.train), 0, 1, rng)

            def validate() -> dict[str, float]:
                no_context = torch.empty(len(corpus.valid), 0, device=self.device)
                loss = corpus.validation_loss(head, no_context)
                return {"score": -loss, "review": loss}

            self.history_ = self._train(
                network := LanguageNetwork(head),
                EachEpoch(lambda _: iter(corpus.batches(self.batch_size, self.max_batches, rng))),
                head.updates(self.learning_rate),
                validate=validate if len(corpus.valid) else None,
                callbacks=decaying(self.callbacks, self.max_epochs),
            )
        self.module_, self.vocabulary_ = network, vocabulary
        return self

    def score(self, X: Table, y: Any = None) -> float:
        """Return the mean log-likelihood per word of the reviews of `X`; higher is better."""
        return -float(np.log(self.perplexity(X)))

    def _contexts(self, X: Table) -> tuple[Tensor, IntArray]:
        n_rows = len(as_table(X, (), allow_empty=True))
        return torch.empty(n_rows, 0), np.zeros(n_rows, np.intp)
