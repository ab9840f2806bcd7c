import numpy as np
import pytest
from gensim.models import KeyedVectors
from sklearn.base import BaseEstimator, clone

from skcross.text.tokens import tokenize
from skcross.text.vectors import SharedWordVectorsMixin, WordVectors, train_word_vectors


@pytest.fixture
def keyed():
    vectors = KeyedVectors(2)
    vectors.add_vectors(["a", "b"], np.array([[1, 2], [3, 4]]))
    return vectors


def test_training_repeats_and_puts_the_words_of_a_topic_together():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"t{row % 2}w{n}" for n in rng.integers(20, size=30)) for row in range(1500)]
    first, second = (train_word_vectors(tokenize(texts), width=8, seed=1) for _ in range(2))
    np.testing.assert_array_equal(first.vectors, second.vectors)
    side = np.array([word[1] for word in first.words])
    similarity = np.corrcoef(first.vectors - first.vectors.mean(axis=0))
    assert ((similarity > 0) == (side[:, None] == side)).all()


def test_pretrained_vectors_are_viewed_and_unknown_words_dropped(keyed):
    table = WordVectors.of(keyed)
    assert np.shares_memory(table.vectors, keyed.vectors)
    chosen = table.select(["b", "z", "a"])
    assert chosen.words.tolist() == ["b", "a"]
    assert chosen.vectors.tolist() == [[3, 4], [1, 2]]


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match=r"KeyedVectors.*not str"):
        WordVectors.of("vectors.bin")


def test_whitening_evens_out_the_directions():
    raw = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 2, 3] + [9, 0, 0]
    even = WordVectors(np.arange(2000).astype(str), raw).whiten().vectors
    np.testing.assert_allclose(even.T @ even / 2000, np.eye(3) / 3, atol=0.1)


def test_a_few_nearly_equal_vectors_are_pulled_apart():
    raw = np.array([[9, 9, 1.0], [9, 9, -1]])
    first, second = WordVectors(np.array(["a", "b"]), raw).whiten().vectors
    assert first @ second == pytest.approx(-1)


def test_clones_share_the_vectors(keyed):
    class Model(SharedWordVectorsMixin, BaseEstimator):
        def __init__(self, word_vectors=None):
            self.word_vectors = word_vectors

    model = Model(keyed)
    assert clone(model).word_vectors is model.word_vectors is keyed
