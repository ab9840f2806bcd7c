"""Choose the words that a model knows, and code texts by them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .tokens import Tokens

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
        counts *= is_shared(tokens, authors)
    frequent = np.flatnonzero(counts >= max(min_count, 1))
    words = tokens.words[frequent]
    return words[np.lexsort((words, -counts[frequent]))[:max_size]]


def is_shared(tokens: Tokens, authors: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Tell which of ``tokens.words`` two authors wrote, given a code for each text's author."""
    writers = np.repeat(authors, np.diff(tokens.offsets))
    one_writer = np.zeros(len(tokens.words), writers.dtype)
    one_writer[tokens.codes] = writers
    by_others = tokens.codes[writers != one_writer[tokens.codes]]
    return np.bincount(by_others, minlength=len(tokens.words)) > 0


def encode(
    tokens: Tokens, vocabulary: Words, *, unknown: str | None = None, max_length: int | None = None
) -> Tokens:
    """Code texts by the position of each word in a vocabulary.

    Parameters
    ----------
    tokens : Tokens
        The texts.
    vocabulary : sequence of str
        Distinct words. Special tokens, such as ``"<unk>"``, can be put in front.
    unknown : str, optional
        The entry of `vocabulary` that stands for all other words. By default they are dropped.
    max_length : int, optional
        Keep only the first so many of each text's remaining words.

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
