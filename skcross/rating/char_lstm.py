"""A language model that spells reviews out."""

from dataclasses import dataclass

import numpy as np

from skcross.parameters import Count
from skcross.rating.word_lstm import WordLSTM
from skcross.text.tokens import Tokens
from skcross.text.vocabulary import take

_MOST_CHARACTERS_PER_WORD = 12  # on average over a written review, with the blank


def spell(words: Tokens) -> Tokens:
    """Turn words into their characters, with a blank after each word."""
    spelled = words.words + " "
    points = np.frombuffer("".join(spelled).encode("utf-32-le"), "<U1")
    alphabet, codes = np.unique(points, return_inverse=True)
    offsets = np.cumsum([0, *map(len, spelled)])
    by_word = take(Tokens(alphabet.astype(object), codes.astype(np.int32), offsets), words.codes)
    return Tokens(by_word.words, by_word.codes, by_word.offsets[words.offsets])


@dataclass(eq=False, repr=False, kw_only=True)
class CharLSTM(WordLSTM):
    """An LSTM that predicts each character of a review from the characters before it.

    It reads the same lower-case words as `WordLSTM`, each followed by a blank, and `perplexity` is
    per word too. The two still differ in that this model must spell the rare words that the other
    calls ``<unk>``. A review has about five times as many characters as words.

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

    embedding_size: Count = 32

    def _units(self, words: Tokens) -> Tokens:
        return spell(words)

    def _most_tokens(self, n_words: int) -> int:
        return _MOST_CHARACTERS_PER_WORD * n_words
