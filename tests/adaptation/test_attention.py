import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skcross.adaptation.attention import Memory, top_words
from skcross.adaptation.features import TextFeatures
from skcross.text.tokens import tokenize
from skcross.text.vectors import WordVectors

quick = settings(max_examples=20, deadline=None, derandomize=True)


def random_weights(rng, n_owners, n_words):
    weights = rng.random((n_owners, n_words)) * (rng.random((n_owners, n_words)) < 0.5)
    return weights.astype(np.float32)


@quick
@given(st.integers(0, 1000), st.sampled_from([0, 1, 100, 2000]))
def test_attention_is_a_softmax_over_each_owners_words(seed, temperature):
    prior = random_weights(np.random.default_rng(seed), 6, 4)
    torch.manual_seed(seed)
    memory = Memory(sparse.csr_array(prior), torch.nn.Embedding(4, 3), temperature)
    logits = temperature * (memory.queries.weight @ memory.keys.weight.T).detach().double()
    expected = (logits + torch.tensor(prior).log()).softmax(1).nan_to_num()
    np.testing.assert_allclose(memory.attention().toarray(), expected, atol=1e-4)


def test_the_most_telling_words_are_remembered():
    reviews = tokenize(["the the the axe", "the bow", "the axe bow sling"])
    matrix = sparse.csr_array([[1, 1], [1, 0]])
    users, items = top_words(reviews, matrix, max_words=2)
    assert set(reviews.words[items.toarray()[0] > 0]) == {"axe", "sling"}
    np.testing.assert_allclose(items[0, 1], np.log(1 + 2) * np.log(3 / 1), rtol=1e-6)
    assert np.diff(users.indptr).tolist() == [2, 2]


@quick
@given(st.integers(0, 1000))
def test_enough_topics_keep_the_exact_overlap_of_words(seed):
    rng = np.random.default_rng(seed)
    users, items = random_weights(rng, 4, 12), random_weights(rng, 5, 12)
    silent = WordVectors(np.arange(12).astype(str), np.zeros((12, 1), np.float32))
    attention = sparse.csr_array(users), sparse.csr_array(items)
    text = TextFeatures.with_topics(
        silent, *attention, n_topics=8, topic_weight=1, unit_length=False
    )
    E, F = map(text.embed, attention)
    np.testing.assert_allclose(E @ F.T, users @ items.T, atol=1e-3)
