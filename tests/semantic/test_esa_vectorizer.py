import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from skcross import Encyclopedia, ESAVectorizer
from skcross.linalg.pruning import keep_largest
from skcross.semantic import esa_vectorizer

WORDS = ["w1", "w2", "w3", "w4", "w5"]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8)


def encyclopedia(*texts, links=()):
    ends = dict(zip(["source", "target"], zip(*links, strict=True), strict=False))
    return Encyclopedia.from_frame({"title": range(len(texts)), "text": texts}, ends or None)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(texts, min_size=4, max_size=4),
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3))),
    texts,
    st.sampled_from([0, 0.5]),
)
def test_equals_the_formula(articles, links, query, beta):
    counts = np.array([[article.count(word) for article in articles] for word in WORDS])
    idf = np.log(4 / (counts > 0).sum(axis=1, keepdims=True).clip(1))
    weights = normalize((counts > 0) * (1 + np.log(counts.clip(1))) * idf, axis=0)
    linked = np.zeros((4, 4))
    for source, target in links:
        linked[source, target] = source != target
    concepts = np.array([[query.count(word) for word in WORDS]]) @ weights
    expected = normalize(concepts + beta * concepts @ normalize(linked, "l1"))

    esa = ESAVectorizer(encyclopedia(*map(" ".join, articles), links=links), link_weight=beta)
    assert_allclose(esa.transform([" ".join(query)]).toarray(), expected, atol=1e-6)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(-2, 3), min_size=1, max_size=9), st.integers(1, 9))
def test_pruning_keeps_the_largest_and_then_the_leftmost(values, k):
    values, expected = np.array(values, dtype=np.float32), np.zeros(len(values))
    largest = np.argsort(-values, kind="stable")[:k]
    expected[largest] = values[largest].clip(0)
    columns = np.arange(len(values), dtype=np.int32)[::-1].copy()
    unsorted = sparse.csr_array((values[columns], columns, np.int32([0, len(values)])))
    assert_array_equal(keep_largest(unsorted, k).toarray()[0], expected)


def test_links_relate_tags_that_share_no_article():
    wiki = encyclopedia("jazz", "piano", "goal", links=[(0, 1)])
    for beta, expected in [(0, 0), (0.5, 0.5 / np.sqrt(1.25))]:
        jazz, piano = ESAVectorizer(wiki, link_weight=beta).transform(["jazz", "piano"]).toarray()
        assert jazz @ piano == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tag", "article"),
    [
        ("80s", 0), ("80's", 0), ("90s", 1), ("U2", 2), ("hip-hop", 3), ("Hip Hop", 3),
        ("type 1", 4), ("type 2", 5), ("電影", 6), ("电影", 6), ("科幻", 7), ("音乐", 8),
    ],
)  # fmt: skip
def test_tags_keep_their_meaning(tag, article):
    wiki = encyclopedia(
        "the 1980s", "the 90s", "U2 played", "hip hop", "type 1 diabetes", "type 2 diabetes",
        "这部电影很长", "他写科幻小说", "她喜歡音樂",
    )  # fmt: skip
    vector = ESAVectorizer(wiki).transform([tag]).toarray()[0]
    assert np.flatnonzero(vector == vector.max()).tolist() == [article]


def test_is_a_plain_transformer(wiki):
    pipeline = make_pipeline(ESAVectorizer(wiki), LinearSVC())
    pipeline.fit(["bebop", "goal"], ["music", "sport"])
    assert pipeline.predict(["referees", "a trumpet"]).tolist() == ["sport", "music"]
    assert pipeline[:1].get_feature_names_out()[:2].tolist() == ["Jazz", "Football"]


def test_unknown_and_missing_texts_are_zero(wiki):
    assert ESAVectorizer(wiki).transform(["zzz", "", None]).nnz == 0
    assert ESAVectorizer(wiki).transform([]).shape == (0, len(wiki))


def test_blocks_do_not_matter_and_rows_are_pruned(planted, monkeypatch):
    esa, tags = ESAVectorizer(planted.wiki, n_concepts=3), planted.item_tags["tag"][:20]
    whole = esa.transform(tags)
    monkeypatch.setattr(esa_vectorizer, "_BLOCK_ENTRIES", 10)
    assert_array_equal(esa.transform(tags).toarray(), whole.toarray())
    assert whole.count_nonzero(axis=1).max() == 3


def test_bad_input_is_named(wiki):
    with pytest.raises(ValueError, match="must be an Encyclopedia"):
        ESAVectorizer("dump.bz2").fit()
    with pytest.raises(ValueError, match="n_concepts"):
        ESAVectorizer(wiki, n_concepts=0).fit()
    with pytest.raises(ValueError, match="one column"):
        ESAVectorizer(wiki).transform(np.array([["a", "b"]]))
