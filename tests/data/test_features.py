"""Tables of features, read column by column."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcross.data import SideTables, encode
from skcross.features import FeatureEncoder

X = pd.DataFrame({"user": [1, 1, 2], "item": [0, 1, 1], "domain": "old"})


@pytest.fixture
def products():
    rng = np.random.default_rng(0)
    words = ["red", "green", "tea", "mug", "large", "steel"]
    table = pd.DataFrame(
        {
            "item": range(40),
            "domain": ["old", "old", "new", "old"] * 10,
            "title": [" ".join(rng.choice(words, 4, replace=False)) for _ in range(40)],
            "brand": rng.choice(["Acme", "Bolt", "Core"], 40),
            "colours": [list(rng.choice(words, n % 3).tolist()) for n in range(40)],
            "price": rng.lognormal(size=40),
            "added": pd.date_range("2020", periods=40),
            "photo": list(rng.normal(size=(40, 5))),
            "organic": rng.random(40) < 0.5,
        }
    )
    for place, column in enumerate(table.columns[2:-1]):
        table.loc[10 + place, column] = None
    return table


def blocks_of(table, **options):
    data = encode(X, SideTables(item_features=table, **options))
    return {name: dense(block.matrix) for name, block in data.item_features.items()}


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def read_as(table, text_encoder=None):
    return FeatureEncoder.of(table, text_encoder)[0].summary()["read_as"].tolist()


def test_each_kind_of_column_is_recognised(products):
    data = encode(X, SideTables(item_features=products))
    assert data.n_items == 40
    assert data.catalogue.domains.values.tolist() == ["new", "old"]
    kinds = "words,word pairs,first word,categories,categories,numbers,dates,vectors,categories"
    assert data.encoders["item"].summary()["read_as"].tolist() == kinds.split(",")
    for block in data.item_features.values():
        assert set(np.linalg.norm(dense(block.matrix), axis=1).astype(float).round(4)) <= {0, 1}


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table.astype({"brand": "category", "title": object}),
        lambda table: table.astype({"price": "string", "added": "string"}),
        lambda table: table.assign(photo=table.photo.dropna().map(lambda v: str(v.tolist()))),
        lambda table: table.assign(price=table.price * 1000),
        lambda table: pl.from_pandas(table).lazy(),
        lambda table: pl.from_pandas(table).to_pandas(use_pyarrow_extension_array=True),
    ],
)
def test_the_form_of_a_table_does_not_matter(products, change):
    plain, changed = blocks_of(products), blocks_of(change(products))
    assert plain.keys() == changed.keys()
    for name in plain:
        np.testing.assert_allclose(plain[name], changed[name], atol=1e-5)


def test_words_equal_scikit_learns_tf_idf(products):
    titles = products["title"].dropna()
    ours = FeatureEncoder.of(titles.to_frame())[1]["title"]
    theirs = TfidfVectorizer(vocabulary=ours.names.tolist()).fit_transform(titles)
    np.testing.assert_allclose(ours.matrix.toarray(), theirs.toarray(), atol=1e-6)


def test_codes_and_numbered_columns():
    rng = np.random.default_rng(0)
    assert read_as(pd.DataFrame({"maker": [1, 2, 3, None] * 3})) == ["numbers", "categories"]
    assert read_as(pd.DataFrame(rng.random((30, 16))).add_prefix("e")) == ["vectors"]
    assert read_as(pd.DataFrame({"sale": [1.0, None, 1.0]})) == ["categories"]


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize(
    "values", [np.arange(40) / 8, pd.date_range("2024", periods=40).astype(str)]
)
def test_a_stray_word_among_numbers_or_dates_is_a_missing_cell(values, dtype):
    clean, dirty = (pd.DataFrame({"a": [*values, x]}, dtype=dtype) for x in (None, "on request"))
    with pytest.warns(UserWarning, match="'a' .* 1 of its cells, such as 'on request'"):
        encoder, fitted = FeatureEncoder.of(dirty)
    with pytest.warns(UserWarning, match="on request"):
        later = encoder.transform(dirty)
    expected = FeatureEncoder.of(clean)[1]["a"].matrix.toarray()
    for blocks in fitted, later:
        np.testing.assert_array_equal(blocks["a"].matrix.toarray(), expected)


def test_a_column_that_cannot_be_used_is_named():
    with pytest.warns(UserWarning, match="'email' .* no two rows share"):
        encoder = FeatureEncoder.of(pd.DataFrame({"email": ["a@x.org", "b@x.org"], "n": None}))[0]
    assert encoder.columns == []
    for cells in [[0.5], [0.5, 1.5]], [{"a": 1}, {"a": 2}]:
        with pytest.raises(ValueError, match="The column 'odd'"):
            FeatureEncoder.of(pd.DataFrame({"odd": cells}))
    with pytest.raises(ValueError, match="several for 1"):
        blocks_of(pd.DataFrame({"item": [1, 1], "brand": ["a", "b"]}))


def test_arrivals_are_read_as_the_first_table_was(products):
    data = encode(X, SideTables(item_features=products))
    arrivals = products[:2].assign(item=[-1, 0], brand=["Unseen", "Bolt"]).drop(columns="price")
    grown, growth = data.extended(None, SideTables(item_features=arrivals))
    old, new = data.span(1).start, grown.span(1).start
    for name, block in grown.item_features.items():
        before, after = dense(data.item_features[name].matrix), dense(block.matrix)
        np.testing.assert_array_equal(after[growth.items[old + 1 :]], before[old + 1 :])
        if name == "price":
            np.testing.assert_array_equal(after[new : new + 2], [0 * before[old], before[old]])
        elif name == "brand":
            assert not after[new].any()
            assert block.names.decode(after[new + 1].nonzero()[0]).tolist() == ["bolt"]
        else:
            np.testing.assert_allclose(after[new : new + 2], before[old : old + 2], atol=1e-6)


def test_a_text_encoder_sees_each_distinct_text_once():
    seen = []

    def note(texts):
        seen.extend(texts)
        return texts

    table = pd.DataFrame({"title": ["red mug", "red tea", "red mug", None, "big tea pot"]})
    encoder = make_pipeline(FunctionTransformer(note), CountVectorizer(), TruncatedSVD(2))
    matrix = FeatureEncoder.of(table, encoder)[1]["title"].matrix
    assert sorted(seen) == ["big tea pot", "red mug", "red tea"]
    assert (matrix[0] == matrix[2]).all()
    assert np.linalg.norm(matrix, axis=1) == pytest.approx([1, 1, 1, 0, 1])
    assert "pot" in FeatureEncoder.of(table, CountVectorizer())[1]["title"].names
