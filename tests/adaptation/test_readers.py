import numpy as np
import pytest
import torch

from skcross import DeepCoNN, Popularity, Random, RecDAN
from skcross.adaptation.deep_conn import ConvolutionReader, _Network
from skcross.adaptation.documents import Documents
from skcross.adaptation.rec_dan import RecurrentReader
from skcross.text.tokens import tokenize
from skcross.text.vectors import WordVectors


def documents(length):
    reviews = tokenize(["a b", "c", "d e f g"])
    vectors = WordVectors(reviews.words, np.random.default_rng(0).random((7, 4), np.float32))
    return Documents(reviews, np.array([0, 0, 2]), 3, length, vectors, np.random.default_rng(0))


def test_documents_join_cut_and_pad_reviews():
    first, *others = documents(length=3).codes.tolist()
    assert first in ([1, 2, 3], [3, 1, 2])
    assert others == [[0, 0, 0], [4, 5, 6]]


def test_padding_changes_no_reading():
    for reader in ConvolutionReader(4, 5, 3, 2), RecurrentReader(4, 2):
        owners = torch.tensor([2, 0, 1, 2])
        torch.testing.assert_close(reader(documents(5), owners), reader(documents(9), owners))


@pytest.mark.parametrize("window", [1, 3])
def test_peaks_are_those_of_the_convolution_in_value_and_gradient(window):
    reader, read = ConvolutionReader(4, 5, window, 2), documents(5)
    plain = reader.filters(read.vectors[read.codes].mT).amax(2)
    results = [
        [peaks, *torch.autograd.grad(peaks.exp().sum(), list(reader.filters.parameters()))]
        for peaks in (reader.peaks(read.codes, read.vectors), plain)
    ]
    torch.testing.assert_close(*results)


def test_deep_conns_product_is_a_factorisation_machine():
    model = DeepCoNN(n_factors=3, n_filters=4, width=2, dropout=0)
    towers = model._tower(documents(5)), model._tower(documents(5))
    owner = torch.tensor([0])
    z = torch.cat([tower.reader(tower.documents, owner)[0] for tower in towers])
    V = torch.cat([tower.interactions for tower in towers])
    w = torch.cat([tower.linear.weight[0] for tower in towers])
    expected = sum(tower.linear.bias[0] for tower in towers) + w @ z
    expected += sum(V[i] @ V[j] * z[i] * z[j] for i in range(4) for j in range(i))
    user, item = _Network(*towers, torch.zeros(3))(owner, owner)
    torch.testing.assert_close((user * item).sum(), expected)


def test_deep_conn_learns_the_topics(split, vectors):
    train, test = split
    model = DeepCoNN(word_vectors=vectors, max_words=30, n_filters=32, window=1, random_state=0)
    model.set_params(batch_size=128, validation_fraction=0).fit(train)
    assert model.score(test) > 1.2 * Popularity().fit(train).score(test)


def test_rec_dan_carries_the_topics_to_a_target_without_labels(split, vectors):
    train, test = split
    model = RecDAN("music", word_vectors=vectors, max_words=30, max_epochs=15, batch_size=128)
    score = model.set_params(popularity_weight=0, random_state=0).fit(train).score(test)
    assert score > 1.5 * Random(random_state=0).fit(train).score(test)


def test_rec_dans_alignment_moves_the_target_alone(X, vectors):
    model = RecDAN("music", word_vectors=vectors, max_words=10, max_epochs=1, random_state=0)
    still, moved = (
        model.set_params(alignment_rate=rate, validation_fraction=0.1).fit(X).predict(X)
        for rate in (0, 0.01)
    )
    assert ((still == moved) == (X.domain == "book")).all()
