import sys

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from skcross import (
    EmbeddingMatcher,
    Encyclopedia,
    ESAMatcher,
    ESAVectorizer,
    GoogleDistanceMatcher,
    GraphPropagation,
    LexicalMatcher,
)
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import evaluate
from skcross.testing.parameters import quick_parameters


def all_scores(model):
    return model.fit().recommend(k=1000).pivot(index="user", columns="item", values="score")


def crosstabs(planted):
    users, items = planted.user_tags, planted.item_tags
    return pd.crosstab(users["user"], users["tag"]), pd.crosstab(items["item"], items["tag"])


def test_literal_esa_is_the_cosine_of_summed_vectors(planted):
    esa = ESAVectorizer(planted.wiki)
    sums = [table.to_numpy() @ esa.transform(table.columns) for table in crosstabs(planted)]
    model = ESAMatcher(planted.user_tags, planted.item_tags, planted.wiki, literal=True)
    assert_allclose(all_scores(model), cosine_similarity(*sums), atol=1e-6)


def test_literal_google_distance_is_the_mean_similarity(planted):
    model = GoogleDistanceMatcher(planted.user_tags, planted.item_tags, planted.wiki, literal=True)
    A, B = (table.div(table.sum(axis=1), axis=0) for table in crosstabs(planted))
    expected = A.to_numpy() @ model.similarity(A.columns, B.columns) @ B.to_numpy().T
    assert_allclose(all_scores(model), expected, atol=1e-6)


def test_google_distance_has_the_closed_form():
    texts = ["all s t"] * 10 + ["all s"] * 90 + ["all u"] * 9900
    wiki = Encyclopedia.from_frame({"title": range(len(texts)), "text": texts})
    similar = GoogleDistanceMatcher(encyclopedia=wiki).similarity
    assert_allclose(similar(["s"], ["t", "t all", "u", "t zzz"]), [[2 / 3, 2 / 3, 0, 0]], atol=1e-6)
    assert_allclose(similar(["t"], ["s", "t s"]), [[2 / 3, 1]], atol=1e-6)
    assert similar(["all"], ["all all"]) == 0


def test_lexical_is_the_cosine_of_normalised_tags(tags):
    users = tags("user", ann="Hip Hop, hip-hop, 電影", bob="type 2, :)")
    items = tags("item", a="ＨＩＰ ＨＯＰ", b="电影, type 1", c=":)", d=":(")
    model = LexicalMatcher(users, items, literal=True)
    expected = [[2 / 5**0.5, 1 / 10**0.5, 0, 0], [0, 0, 1 / 2**0.5, 0]]
    assert_allclose(all_scores(model), expected)
    assert model.coverage_ == 3 / 6


@pytest.mark.parametrize("kind", [LexicalMatcher, ESAMatcher, GoogleDistanceMatcher])
@pytest.mark.parametrize(
    "pair", [("price<5", "price>5"), ("lat=-36", "lat=36"), ("kids=3+", "kids=3")], ids=str
)
def test_tags_that_differ_by_a_symbol_get_their_own_items(kind, pair):
    wiki = Encyclopedia.from_frame({"title": [1, 2], "text": ["price 5 lat 36 kids 3", "other"]})
    users, items = (pd.DataFrame({owner: [0, 1], "tag": pair}) for owner in ("user", "item"))
    matcher = kind(users, items) if kind is LexicalMatcher else kind(users, items, wiki)
    for model in matcher, GraphPropagation(matcher):
        scores = all_scores(model).to_numpy()
        assert scores[0, 0] > 1.5 * scores[0, 1]
        assert scores[1, 1] > 1.5 * scores[1, 0]


def test_tags_that_link_nothing_are_told(tags):
    model = LexicalMatcher(tags("user", ann="jazz"), tags("item", a="jazz|folk"))
    for each in model, GraphPropagation(model):
        with pytest.warns(UserWarning, match=r"\['jazz'\].*\['jazz\|folk'\].*row of its own"):
            each.fit()


@pytest.mark.filterwarnings("ignore:No tag of a user")
def test_lexical_has_nothing_to_say_across_vocabularies(planted):
    model = LexicalMatcher(planted.user_tags, planted.item_tags, literal=True)
    assert not all_scores(model).to_numpy().any()
    assert model.recommend(0)["item"].max() > 50  # the catalogue's order does not break the ties
    with pytest.warns(UnknownUserWarning):
        lists = model.set_params(literal=False).fit().recommend(0)
    n_tags = planted.item_tags["item"].value_counts()
    assert (n_tags[lists["item"]] == n_tags.max()).all()


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("kind", [ESAMatcher, GoogleDistanceMatcher, EmbeddingMatcher])
def test_recovers_planted_topics(planted, kind, literal):
    parameters = quick_parameters(kind, planted)
    model = kind(planted.user_tags, planted.item_tags, **parameters, literal=literal).fit()
    assert evaluate(model.recommend(), planted.truth, ["precision@10"]).item() > 0.85


def test_usage_corrects_noisy_meanings(planted):
    clean = ESAVectorizer(planted.wiki)

    def noisy(tags):
        seeds = [list(tag.encode()) for tag in tags]
        noise = [np.random.default_rng(seed).normal(size=len(planted.wiki)) for seed in seeds]
        return clean.transform(tags).toarray() + 0.3 * np.array(noise)

    def precision(literal):
        model = EmbeddingMatcher(planted.user_tags, planted.item_tags, encoder=noisy)
        lists = model.set_params(literal=literal).fit().recommend()
        return evaluate(lists, planted.truth, ["precision@10"]).item()

    assert precision(literal=False) > precision(literal=True) + 0.2


@pytest.fixture
def word_vectors():
    vectors = KeyedVectors(2)
    vectors.add_vectors(["hip", "hop", "U2", "rap"], np.float32([[2, 0], [0, 2], [0, 1], [3, 4]]))
    return vectors


def test_word_vectors_are_averaged_and_shared(word_vectors):
    model = EmbeddingMatcher(word_vectors=word_vectors)
    similar = model.similarity(["Hip-Hop", "U2", "zzz"], ["rap"])
    assert_allclose(similar.ravel(), [1.4 / 2**0.5, 0.8, 0], atol=1e-6)
    assert clone(model).word_vectors is word_vectors


@pytest.mark.parametrize(
    ("stored", "tag"),
    [
        ("hip_hop", "Hip Hop"),
        ("New_York", "new-york"),
        ("U2", "u2"),
        ("Bono", "bono fans"),
        ("電影", "电影"),
        ("电影", "電影"),
    ],
)
def test_word_vectors_are_found_in_another_spelling(stored, tag):
    vectors = KeyedVectors(2)
    vectors.add_vectors([stored, "hip", "other"], np.float32([[3, 4], [0, 1], [1, 0]]))
    assert_allclose(EmbeddingMatcher(word_vectors=vectors).similarity([tag], ["other"]), 0.6)


def test_a_fitted_transformer_is_an_encoder_even_in_clones():
    encoder = TfidfVectorizer(analyzer="char", ngram_range=(3, 3)).fit(["jazzy", "goal"])
    similar = clone(EmbeddingMatcher(encoder=encoder)).similarity(["jazz"], ["jazzy", "goal"])
    assert_allclose(similar, [[(2 / 3) ** 0.5, 0]], atol=1e-6)


def test_bad_encoders_are_named(word_vectors, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    for parameters, error, cause in [
        ({}, ImportError, r"skcross\[embeddings\]"),
        ({"encoder": lambda tags: [1.0]}, ValueError, "a row for each"),
        ({"encoder": 7}, TypeError, "encoder must be"),
        ({"encoder": len, "word_vectors": word_vectors}, ValueError, "not both"),
    ]:
        with pytest.raises(error, match=cause):
            EmbeddingMatcher(**parameters).similarity(["a"], ["b"])
