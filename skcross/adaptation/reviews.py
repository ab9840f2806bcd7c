"""From training reviews to coded words, and to one set of vectors for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcross._typing import IntArray
from skcross.text.tokens import Tokens, tokenize
from skcross.text.vectors import WordVectors, train_word_vectors
from skcross.text.vocabulary import build_vocabulary, encode, take

_MAX_VOCABULARY = 50_000


def read_reviews(
    groups: Sequence[np.ndarray | None],
    pretrained: Any,
    vector_size: int,
    min_count: int,
    rng: np.random.Generator,
    authors: IntArray | None = None,
) -> tuple[list[Tokens], WordVectors]:
    """Code groups of reviews by one vocabulary, and return them with its vectors.

    The vectors are trained on all the groups unless `pretrained` gives them. Words that are rare
    or have no vector are dropped. Unless `min_count` is 1, so are those that only one of the
    reviews' `authors` wrote: the words are saved with the model.
    """
    texts = [group for group in groups if group is not None]
    if not texts:
        raise ValueError("X has no 'review' column, and this model learns from the reviews' words.")
    tokens = tokenize(np.concatenate(texts))
    words = build_vocabulary(tokens, min_count, _MAX_VOCABULARY, authors if min_count > 1 else None)
    if not len(words):
        rare = f"none was written by two users and min_count={min_count} times"
        cause = rare if len(tokens.words) else "all are empty"
        raise ValueError(f"The training reviews have no usable word: {cause}.")

    if pretrained is None:
        tokens = encode(tokens, words)
        # The reviews come sorted, and word2vec remembers best what it reads last.
        shuffled = take(tokens, rng.permutation(len(tokens)))
        vectors = train_word_vectors(shuffled, vector_size, int(rng.integers(2**31)))
    else:
        vectors = WordVectors.of(pretrained).select(words)
        if not len(vectors.words):
            raise ValueError(
                "The training reviews have no usable word: word_vectors has none of them. Words "
                f"are looked up in lower case, such as {words[0]!r}."
            )
        tokens = encode(tokens, vectors.words)
    ends = np.cumsum([len(group) for group in texts])
    return [take(tokens, rows) for rows in np.split(np.arange(len(tokens)), ends[:-1])], vectors
