"""Match users to items by pretrained vectors of their tags."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray
from skcross.semantic.matcher import Matcher
from skcross.semantic.tags import Names
from skcross.text.tokens import tokenize, traditional
from skcross.text.vectors import SharedWordVectorsMixin, WordVectors

_DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(eq=False, repr=False)
class EmbeddingMatcher(SharedWordVectorsMixin, Matcher):
    """Relate tags by the cosine of their word vectors, or of any text encoder's vectors.

    Choose it when there is no encyclopedia, or when tags are slang and names that one would miss.
    Given neither `word_vectors` nor `encoder`, it downloads a small English sentence model (about
    90 MB), which needs ``pip install "skcross[embeddings]"``. The fit encodes each distinct tag
    once and compares every user tag with every item tag.

    Parameters
    ----------
    {tag_parameters}
    word_vectors : gensim KeyedVectors or model, optional
        A tag is its own vector ("Hip Hop" finds ``hip_hop``), or else the mean of its words'
        vectors. Clones share them.
    encoder : str, path, callable or object with ``encode`` or ``transform``, optional
        The name or folder of a sentence-transformers model, or anything fitted that maps a list
        of texts to a row of numbers each. Clones share it. Only a name or folder can be saved.
    {scoring_parameters}

    Attributes
    ----------
    {tag_attributes}

    Examples
    --------
    >>> places = {"bebop": [1, 0], "saxophone": [4, 3], "striker": [0, 1]}
    >>> matcher = EmbeddingMatcher(encoder=lambda tags: [places[tag] for tag in tags])
    >>> matcher.similarity(["bebop"], ["saxophone", "striker"])
    array([[0.8, 0. ]], dtype=float32)
    """

    _source = "The embedding"
    _shared_parameters = ("word_vectors", "encoder")

    _: KW_ONLY
    word_vectors: Any = None
    encoder: Any = None

    def _vectors(self, tags: Names) -> Any:
        if self.word_vectors is not None and self.encoder is not None:
            raise ValueError("Give EmbeddingMatcher word_vectors or an encoder, not both.")
        if self.word_vectors is not None:
            return normalize(_mean_word_vectors(WordVectors.of(self.word_vectors), tags))
        vectors = _encode(_DEFAULT_MODEL if self.encoder is None else self.encoder, tags.tolist())
        vectors = sparse.csr_array(vectors) if sparse.issparse(vectors) else np.asarray(vectors)
        if vectors.ndim != 2 or vectors.shape[0] != len(tags):
            raise ValueError(
                f"The encoder must return a row for each of {len(tags)} tags, but its result has "
                f"shape {vectors.shape}."
            )
        return normalize(vectors.astype(np.float32))


def _mean_word_vectors(table: WordVectors, tags: Names) -> FloatArray:
    tokens = tokenize(tags)
    spellings = [*map(_spellings, tags, tokens.to_lists())]
    spellings += [_spellings(word, [word]) for word in tokens.words]
    found = pd.Index(table.words, dtype=object).get_indexer(np.ravel(np.array(spellings, object)))
    found = found.reshape(len(spellings), -1)
    rows = found[np.arange(len(found)), (found >= 0).argmax(axis=1)]
    vectors = np.where(rows[:, None] >= 0, table.vectors[rows], 0).astype(np.float32)
    whole, words = np.split(vectors, [len(tags)])
    return np.where(whole.any(axis=1, keepdims=True), whole, tokens.counts() @ words)


def _spellings(text: str, words: list[str]) -> list[str]:
    """List the ways in which a table of vectors may spell `text`, the likeliest first."""
    joined = [joint.join(words) for joint in ("_", "-", " ", "")]
    styles: list[Callable[[str], str]] = [str.lower, str.title, str.upper, traditional]
    return [text, *(style(phrase) for style in styles for phrase in joined)]


def _encode(encoder: Any, tags: list[str]) -> Any:
    if isinstance(encoder, str | os.PathLike):
        return _encode_pretrained(os.fspath(encoder), tuple(tags))
    function = getattr(encoder, "encode", getattr(encoder, "transform", encoder))
    if not callable(function):
        raise TypeError(
            "encoder must be a model's name, a function, or an object with encode or transform, "
            f"not {type(encoder).__name__}. Pass gensim vectors as word_vectors."
        )
    return function(tags)


@lru_cache(maxsize=8)  # a parameter search encodes the same tags again and again
def _encode_pretrained(name: str, tags: tuple[str, ...]) -> FloatArray:
    return _sentence_model(name).encode(list(tags), batch_size=256, show_progress_bar=False)


@lru_cache(maxsize=1)
def _sentence_model(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ModuleNotFoundError as error:
        raise ImportError(
            'A pretrained sentence model needs pip install "skcross[embeddings]". Without it, '
            "give EmbeddingMatcher word_vectors or an encoder of your own."
        ) from error
    return SentenceTransformer(name)
