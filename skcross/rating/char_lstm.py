"""A language model that spells reviews out."""

from collections.abc import Sequence
from typing import Any

from skcross.parameters import Count, Fraction, Positive, Seed
from skcross.rating.reviews import spell
from skcross.rating.word_lstm import WordLSTM
from skcross.text.tokens import Tokens

_MOST_CHARACTERS_PER_WORD = 12  # on average over a written review, with the blank


class CharLSTM(WordLSTM):
    """An LSTM that predicts each character of a review from the characters before it.

    It reads the same lower-case words as `WordLSTM`, each followed by a blank, and `perplexity` is
    per word too. The two still differ in that this model must spell the rare words that the other
    calls ``<unk>``. A review has about five times as many characters as words.

    Parameters
    ----------
    {review_parameters}
    max_batches : int or None
        The most steps in an epoch. If there are more reviews, each epoch draws its own.
    {training_parameters}

    Attributes
    ----------
    module_ : torch.nn.Module
        The network.
    vocabulary_ : ndarray of str
        ``<end>``, ``<unk>`` and then the characters, the commonest first.
    {training_attributes}

    References
    ----------
    Graves, "Generating Sequences With Recurrent Neural Networks", 2013.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"review": ["So fun.", "So fun!"] * 50})
    >>> CharLSTM(hidden_size=16, batch_size=10, random_state=0).fit(X).generate(X[:1]).tolist()
    ['so fun']
    """

    _separator = ""

    def __init__(
        self,
        *,
        embedding_size: Count = 32,
        hidden_size: Count = 128,
        vocabulary_size: Count | None = 10_000,
        min_count: Count = 5,
        max_length: Count = 100,
        n_sampled: Count | None = 256,
        max_batches: Count | None = 200,
        max_epochs: Count = 10,
        batch_size: Count = 32,
        learning_rate: Positive = 0.01,
        validation_fraction: Fraction = 0.1,
        patience: Count | None = 2,
        callbacks: Sequence[Any] | None = None,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.embedding_size = embedding_size
        self.hidden_size = hidden_size
        self.vocabulary_size = vocabulary_size
        self.min_count = min_count
        self.max_length = max_length
        self.n_sampled = n_sampled
        self.max_batches = max_batches
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.callbacks = callbacks
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def _units(self, words: Tokens) -> Tokens:
        return spell(words)

    def _most_tokens(self, n_words: int) -> int:
        return _MOST_CHARACTERS_PER_WORD * n_words
