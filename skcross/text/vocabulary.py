"""Choose the words that a model knows, and code texts by them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skcross.text.tokens import Tokens

Words = Sequence[str] | NDArray[np.object_]


def build_vocabulary(
    tokens: Tokens,
    min_count: int = 1,
    max_size: int | None = None,
    authors: NDArray[np.integer] | None = None,
) -> NDArray[np.object_]:
    """List the words that occur at least `min_count` times, the most frequent first.

    Ties are in alphabetical order, so the order of the texts does not matter. Given a code for
    the author of each text, words that only one author wrote are left out: they may be private.

    Examples
    --------
    >>> from skcross.text.tokens import tokenize
    >>> build_vocabulary(tokenize(["to be or not to be", "to sleep"]), min_count=2).tolist()
    ['to', 'be']
    """
    counts = np.bincount(tokens.codes, minlength=len(tokens.words))
    if authors is not None:
        writers, one_writer = np.repeat(authors, np.diff(tokens.offsets)), np.zeros_like(counts)
        one_writer[tokens.codes] = writers
        counts *= np.bincount(tokens.codes, writers != one_writer[tokens.codes], len(counts)) > 0
    frequent = np.flatnonzero(counts >= max(min_count, 1))
    words = tokens.words[frequent]
    return words[np.lexsort((words, -counts[frequent]))[:max_size]]


def encode(
    tokens: Tokens, vocabulary: Words, *, unknown: str | None = None, max_length: int | None = None
) -> Tokens:
    """Code texts by the position of each word in a vocabulary.

    Other words become the entry `unknown`, such as ``"<unk>"``, and by default are dropped. Each
    text keeps the first `max_length` of the words that remain.

    Examples
    --------
    >>> from skcross.text.tokens import tokenize
    >>> texts = tokenize(["to be or not", None])
    >>> encode(texts, ["be", "to"]).to_lists()
    [['to', 'be'], []]
    >>> encode(texts, ["<unk>", "be", "to"], unknown="<unk>", max_length=3).codes.tolist()
    [2, 1, 0]
    """
    index = pd.Index(vocabulary, dtype=object)
    positions = index.get_indexer(tokens.words).astype(np.int32)
    if unknown is not None:
        positions[positions < 0] = index.get_loc(unknown)
    codes = positions[tokens.codes]
    dropped = np.flatnonzero(codes < 0)
    offsets = tokens.offsets - np.searchsorted(dropped, tokens.offsets)
    coded = Tokens(index.to_numpy(), np.delete(codes, dropped), offsets)
    return coded if max_length is None else take(coded, np.arange(len(coded)), max_length)


def take(tokens: Tokens, rows: NDArray[np.integer], max_length: int | None = None) -> Tokens:
    """Select or reorder texts, and cut each to its first `max_length` words."""
    starts = tokens.offsets[rows]
    lengths = (tokens.offsets[rows + 1] - starts).clip(0, max_length)
    offsets = np.concatenate([[0], lengths.cumsum()])
    positions = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return Tokens(tokens.words, tokens.codes[positions], offsets)


def pad(tokens: Tokens, fill: int = 0) -> NDArray[np.int64]:
    """Lay texts out as the rows of a matrix as wide as the longest, with `fill` after each."""
    lengths = np.diff(tokens.offsets)
    is_word = np.arange(lengths.max(initial=0)) < lengths[:, None]
    matrix = np.full(is_word.shape, fill, np.int64)
    matrix[is_word] = tokens.codes
    return matrix
