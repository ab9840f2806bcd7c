"""Any table, with ids of any type, against a reference written in plain Python."""

import uuid
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross import ALS, BPR, Bias, Popularity, Random, SingleDomain
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import evaluate
from skcross.model_selection import WarmSplit, compare
from skcross.preprocessing import MinInteractions, MinRating

pytestmark = pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")


def objects(rename):
    return lambda ids: pd.Series([rename(value) for value in ids], dtype=object)


ID_TYPES = {
    "int8": lambda ids: ids.astype("int8"),
    "uint64": lambda ids: ids.astype("uint64") + np.uint64(2**63),
    "float": lambda ids: ids / 2,
    "nullable": lambda ids: ids.astype("Int64") + 2**60,
    "str": lambda ids: ids.astype(str),
    "object": objects(str),
    "bytes": objects(lambda value: b"%d" % value),
    "huge": objects(lambda value: value + 2**70),
    "arrow int": lambda ids: ids.astype("int32[pyarrow]"),
    "arrow text": lambda ids: ids.astype(str).astype(pd.ArrowDtype(pa.string())),
    "category": lambda ids: ids.astype(str).astype(pd.CategoricalDtype(list("9876543210"))),
    "date": lambda ids: pd.Timestamp("2020") + pd.to_timedelta(ids, "D"),
    "mixed": objects(lambda value: str(value) if value % 2 else value),
    "tuple": objects(lambda value: ("shop", value)),
    "uuid": objects(lambda value: uuid.UUID(int=value)),
}

rows = st.tuples(
    st.integers(0, 5), st.integers(0, 5), st.sampled_from("aaab"), st.sampled_from([0, 1, 1, 2.5])
)


@st.composite
def tables(draw):
    drawn = [(0, 0, "a", 1), *draw(st.lists(rows, max_size=25))]
    X = pd.DataFrame(drawn, columns=["user", "item", "domain", "weight"])
    for column in ("user", "item"):
        X[column] = ID_TYPES[draw(st.sampled_from(list(ID_TYPES)))](X[column])
    X["domain"] = X["domain"].astype(draw(st.sampled_from([str, object, "category"])))
    return X.assign(rating=np.arange(len(X)) % 3).set_index(np.arange(len(X))[::-1] // 2)


def pairs(table):
    return list(zip(table["user"].tolist(), table["item"].tolist(), strict=True))


@settings(max_examples=150)
@given(tables())
def test_popularity_equals_counting_by_hand(X):
    own = X[X["domain"] == "a"]
    counts = Counter(item for _, item in set(pairs(own[own["weight"] > 0])))
    expected = {
        (user, item): count
        for user in X["user"].tolist()
        for item, count in counts.items()
        if (user, item) not in pairs(own)
    }
    lists = Popularity().fit(X).recommend(domain="a")
    assert dict(zip(pairs(lists), lists["score"], strict=True)) == expected
    assert lists.dtypes[:3].equals(X.dtypes[:3])
    pd.testing.assert_frame_equal(Popularity().fit(X[::-1]).recommend(domain="a"), lists)


@pytest.mark.parametrize(
    "model",
    [ALS(4, max_epochs=2), BPR(4, max_epochs=2), Random(), Bias(), SingleDomain(Popularity())],
    ids=lambda model: type(model).__name__,
)
@settings(max_examples=30)
@given(X=tables())
def test_every_call_agrees_on_odd_tables(model, X):
    lists = model.fit(X).recommend(domain="a")
    assert np.isfinite(lists["score"]).all()
    np.testing.assert_allclose(model.predict(lists), lists["score"], atol=1e-6)
    if len(lists):
        user = lists["user"].iloc[0]
        alone = model.recommend(user, domain="a", candidates=lists)
        assert pairs(alone) == [pair for pair in pairs(lists) if pair[0] == user]
        assert evaluate(lists, lists, "recall@10").item() == 1
        assert model.recommend(domain="a", exclude=lists).empty


@pytest.mark.parametrize("kind", ID_TYPES)
def test_ids_of_every_type_pass_through_filters_history_and_compare(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(8, size=(40, 2)), columns=["user", "item"])
    X = X.apply(ID_TYPES[kind]).assign(rating=rng.integers(1, 6, 40))
    filtered = MinRating(2).fit_transform(MinInteractions(2, 2).fit_transform(X))
    newcomer = X.head(2).assign(user=ID_TYPES[kind](pd.Series([9, 9])))
    lists = ALS(2).fit(filtered).recommend(k=1, history=newcomer)
    assert lists["user"].iloc[-1] == newcomer["user"].iloc[0]
    assert lists["user"].dtype == X["user"].dtype
    report = compare([ALS(2)], X, cv=WarmSplit(random_state=0), metrics=["auc", "novelty@2"])
    assert not report.errors
    assert "held-out users" in str(report)


def test_polars_arrow_and_arrays_equal_pandas(interactions):
    X = interactions[["user", "item", "domain"]]
    expected = Popularity().fit(X).recommend(domain="book")
    read_only = X.to_numpy()
    read_only.flags.writeable = False
    for table in (pl.from_pandas(X), pa.table(X), read_only, read_only.tolist()):
        model = Popularity().fit(table)
        pd.testing.assert_frame_equal(model.recommend(domain="book"), expected)
    for users in (pl.Series([0, 1]), pa.array([0, 1]), {0, 1}, iter([0, 1]), np.arange(2.0)):
        pd.testing.assert_frame_equal(model.recommend(users, domain="book"), expected.head(20))


def test_an_unknown_user_keeps_an_id_that_the_fitted_dtype_cannot_hold():
    X = pd.DataFrame({"user": np.int8([1, 2]), "item": ["a", "b"]})
    with pytest.warns(UnknownUserWarning, match="1 user"):
        assert Popularity().fit(X).recommend([1, 257], k=1)["user"].tolist() == [1, 257]
