"""The text features E and F of one domain: attention-weighted sums of word vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from skcross._typing import FloatArray, IntArray
from skcross.linalg.scaling import scaled
from skcross.text.tokens import tokenize
from skcross.text.vectors import WordVectors
from skcross.text.vocabulary import encode


@dataclass(frozen=True, eq=False)
class TextFeatures:
    """What the reviews of one domain say about its users and items.

    A word's vector is the one that all domains share, followed by its place among this domain's
    topics: the main axes of the items' attention. Rare words, such as titles, tell items apart
    best, and the topics keep them distinct where word2vec blurs them.

    Attributes
    ----------
    word_vectors : WordVectors
        The shared vectors.
    user_attention, item_attention : sparse matrix of shape (n_users or n_items, n_words)
        The weight of each remembered word. A row sums to 1, or is empty.
    topics : ndarray of shape (n_items, n_topics)
        Each topic as a mixture of the items' attention, which is smaller than a row per word.
    unit_length : bool
        Whether a sum of word vectors is scaled to length 1.
    """

    word_vectors: WordVectors
    user_attention: sparse.csr_array
    item_attention: sparse.csr_array
    topics: FloatArray
    unit_length: bool

    @classmethod
    def with_topics(
        cls,
        word_vectors: WordVectors,
        user_attention: sparse.csr_array,
        item_attention: sparse.csr_array,
        *,
        n_topics: int,
        topic_weight: float,
        unit_length: bool,
    ) -> Self:
        """Find the topics by latent semantic analysis; those beyond the rank are zero."""
        topics = np.zeros((item_attention.shape[0], n_topics), np.float32)
        if n_topics and item_attention.nnz:
            lengths = sparse.linalg.norm(item_attention, axis=1).clip(1e-9)[:, None]
            used = (item_attention / lengths).tocsr()[:, np.unique(item_attention.indices)]
            items, strengths, _ = randomized_svd(used, n_topics, n_iter=2, random_state=0)
            rank = np.count_nonzero(strengths > 1e-3 * strengths[0])
            topics[:, :rank] = topic_weight * items[:, :rank] / strengths[:rank] / lengths
        return cls(word_vectors, user_attention, item_attention, topics, unit_length)

    def embed(self, attention: sparse.csr_array) -> FloatArray:
        """Return a feature vector for each row of weights on words."""
        words = np.unique(attention.indices)
        features = attention[:, words] @ self._vectors_of(words)
        return normalize(features) if self.unit_length and len(features) else features

    def salience(self) -> FloatArray:
        """Return the attention that each word draws from those who use it, against their mean."""
        attention = self.user_attention
        relative = scaled(attention, np.diff(attention.indptr))
        return relative.sum(axis=0) / attention.sign().sum(axis=0).clip(1)

    def attend(self, reviews: np.ndarray, salience: FloatArray) -> sparse.csr_array:
        """Return attention over the words of each review, for an author who has no query."""
        uses = encode(tokenize(reviews), self.word_vectors.words).counts().sign()
        return normalize(scaled(uses, columns=salience), "l1")

    def split_by_word(self, user: FloatArray, item: int) -> tuple[np.ndarray, FloatArray]:
        """Return an item's words, and the part of each in its product with a user's features."""
        attention = self.item_attention[[item]]
        parts = attention.data[:, None] * self._vectors_of(attention.indices)
        length = np.linalg.norm(parts.sum(axis=0)) if self.unit_length else 1
        return self.word_vectors.words[attention.indices], parts @ user / (length or 1)

    def _vectors_of(self, words: IntArray) -> FloatArray:
        among_topics = self.item_attention[:, words].T @ self.topics
        return np.hstack([self.word_vectors.vectors[words], among_topics])
