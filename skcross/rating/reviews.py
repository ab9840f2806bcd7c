"""Reviews as sequences of tokens to predict, and batches of them."""

from collections.abc import Iterator

import numpy as np

from skcross._typing import IntArray
from skcross.text.tokens import Tokens, tokenize
from skcross.text.vocabulary import build_vocabulary, encode, pad, take

#: The special tokens that open every vocabulary. ``<end>`` is also the input before the first word.
SPECIAL = np.array(["<end>", "<unk>"], dtype=object)
END, UNKNOWN = range(len(SPECIAL))
PADDING = -1

NO_TEXT = "Every 'review' of X is empty or missing, and this needs text."


def learn_vocabulary(
    tokens: Tokens, min_count: int, max_size: int | None, authors: IntArray
) -> np.ndarray | None:
    """List the special tokens and then the frequent ones, or return None if there are none.

    Unless `min_count` is 1, a token needs two `authors`: it is saved with the model.
    """
    # In a corpus so small that no word is frequent, there would be nothing to write with.
    least = min(min_count, np.bincount(tokens.codes).max(initial=0))
    words = build_vocabulary(tokens, least, max_size, authors if min_count > 1 else None)
    return np.r_[SPECIAL, words] if len(words) else None


def read_words(texts: np.ndarray, max_length: int) -> tuple[Tokens, np.ndarray]:
    """Return the first `max_length` words of each text, and whether the text ends there."""
    words = tokenize(texts)
    lengths = np.diff(words.offsets)
    return take(words, np.arange(len(words)), max_length), (lengths > 0) & (lengths <= max_length)


def as_targets(tokens: Tokens, ends: np.ndarray, vocabulary: np.ndarray) -> Tokens:
    """Code texts by a vocabulary, and put ``<end>`` after those that `ends` marks."""
    coded = encode(tokens, vocabulary, unknown=SPECIAL[UNKNOWN])
    codes = np.insert(coded.codes, coded.offsets[1:][ends], END)
    return Tokens(coded.words, codes, coded.offsets + np.r_[0, ends.cumsum()])


def length_batches(
    reviews: Tokens, rows: IntArray, batch_size: int
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield some of `rows` and their padded tokens, with reviews of similar length together."""
    rows = rows[np.argsort(np.diff(reviews.offsets)[rows], kind="stable")]
    for chosen in np.array_split(rows, -(-len(rows) // batch_size)):
        yield chosen, pad(take(reviews, chosen), PADDING)
