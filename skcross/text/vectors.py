"""Word vectors: trained by gensim on a model's own texts, or taken from a pretrained set."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from skcross.text.tokens import Tokens
from skcross.text.vocabulary import Words

# Small corpora get more passes than large ones, up to about this many tokens in all.
_TOKEN_BUDGET = 20_000_000
_MAX_EPOCHS = 10


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    """A read-only table of word vectors that holds nothing but arrays, so it can be saved.

    `words` are distinct, and `vectors` has a row for each.
    """

    words: NDArray[np.object_]
    vectors: NDArray[np.float32]

    @classmethod
    def of(cls, pretrained: Any) -> "WordVectors":
        """View gensim's ``KeyedVectors``, or a model that has them, without copying the vectors."""
        if isinstance(pretrained, cls):
            return pretrained
        keyed = getattr(pretrained, "wv", pretrained)
        if not hasattr(keyed, "index_to_key"):
            raise TypeError(
                "word_vectors must be gensim KeyedVectors, a gensim model that has them, or "
                f"WordVectors, not {type(pretrained).__name__}."
            )
        words = np.array(keyed.index_to_key, dtype=object)
        return cls(words, keyed.vectors[: len(words)])

    def select(self, words: Words) -> "WordVectors":
        """Keep those of `words` that have a vector, in the order given."""
        rows = pd.Index(self.words, dtype=object).get_indexer(pd.Index(words, dtype=object))
        rows = rows[rows >= 0]
        return WordVectors(self.words[rows], self.vectors[rows].astype(np.float32))

    def whiten(self) -> "WordVectors":
        """Spread the vectors evenly over the unit sphere.

        A few directions, mostly of frequency, dominate raw vectors and make all means look alike.
        """
        vectors = normalize(self.vectors.astype(np.float64))
        vectors -= vectors.mean(axis=0)
        # With too few words, whitening would put all at the same distance from each other.
        if len(vectors) > 2 * vectors.shape[1]:
            variances, axes = np.linalg.eigh(vectors.T @ vectors)
            vectors = vectors @ (axes / np.sqrt(variances + 1e-6 * variances.mean() + 1e-12))
        return WordVectors(self.words, normalize(vectors).astype(np.float32))

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"WordVectors({len(self.words)} words, width {self.vectors.shape[1]})"


def train_word_vectors(tokens: Tokens, width: int = 100, seed: int = 0) -> WordVectors:
    """Train word2vec on texts, and return a vector for each of ``tokens.words``.

    Examples
    --------
    >>> from skcross.text.tokens import tokenize
    >>> train_word_vectors(tokenize(["a dark dungeon", "a dark cave"]), width=8)
    WordVectors(4 words, width 8)
    """
    try:
        from gensim.models import Word2Vec
    except ModuleNotFoundError as error:
        raise ImportError(
            'Training word vectors needs gensim, which pip install "skcross[neural]" brings where '
            "gensim supports your Python. Or pass word_vectors=WordVectors(words, vectors)."
        ) from error

    counts = np.bincount(tokens.codes, minlength=len(tokens.words))
    epochs = int(np.clip(_TOKEN_BUDGET // len(tokens.codes), 1, _MAX_EPOCHS))
    # gensim repeats itself only with one worker.
    model = Word2Vec(vector_size=width, min_count=0, sample=1e-4, workers=1, seed=seed)
    model.build_vocab_from_freq(dict(zip(tokens.words, counts.clip(1).tolist(), strict=True)))
    model.train(tokens.to_lists(), total_words=len(tokens.codes), epochs=epochs)
    return WordVectors.of(model).select(tokens.words)


class SharedWordVectorsMixin:
    """Lets the clones of an estimator share its `word_vectors`, which `clone` would copy."""

    _shared_parameters: ClassVar[tuple[str, ...]] = ("word_vectors",)

    word_vectors: Any

    def __sklearn_clone__(self) -> Self:
        bare = copy(self)
        vars(bare).update(dict.fromkeys(self._shared_parameters))
        twin = super(SharedWordVectorsMixin, bare).__sklearn_clone__()  # type: ignore[misc]
        vars(twin).update({name: getattr(self, name) for name in self._shared_parameters})
        return twin
