"""Whatever an estimator may hold comes back equal, and of the same type."""

import datetime as dt
from collections import Counter, OrderedDict
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.utils import Bunch

import skcross


@pytest.fixture(scope="module")
def reload(tmp_path_factory):
    path = tmp_path_factory.mktemp("values") / "value.skcross"

    def reload(value):
        skcross.save([value], path)
        return skcross.load(path)[0]

    return reload


hashables = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | st.binary()
    | st.uuids()
    | st.dates()
    | st.datetimes()
    | st.timedeltas(),
    lambda inner: st.tuples(inner, inner),
    max_leaves=4,
)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.recursive(hashables, lambda v: st.lists(v) | st.dictionaries(hashables, v), max_leaves=8))
def test_python_values(reload, value):
    assert repr(reload(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        {1, 2},
        frozenset({3}),
        range(1, 9, 2),
        slice(None, 4),
        Bunch(a=1),
        Counter("aab"),
        OrderedDict(b=1, a=2),
        Decimal("1.10"),
        np.float32(0.1),
        np.uint64(2**64 - 1),
        np.str_(""),
        np.datetime64("2024-01-31"),
        np.float32,
        np.log1p,
        pd.NA,
        pd.NaT,
        pd.Timestamp("2024-01-31", tz="Europe/Paris"),
        pd.Timedelta(1),
        np.ma.masked_array([1, "a", None], [False, True, False], dtype=object),
        np.array([b"a", b"bc"]),
        np.array(3.0),
        np.empty((0, 4), np.float16),
        np.asfortranarray(np.arange(6).reshape(2, 3)),
        pa.table({"user": [1]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_values(reload, value):
    loaded = reload(value)
    assert type(loaded) is type(value)
    assert repr(loaded) == repr(value)


ID_COLUMNS = {
    **{
        dtype: pd.Series([7, 0], dtype=dtype)
        for dtype in ["int8", "uint64", "float32", "Int64", "int32[pyarrow]", "category", "object"]
    },
    **{
        f"text {dtype!r}": pd.Series(["007", "NA"], dtype=dtype)
        for dtype in [
            "str",
            object,
            "string[python]",
            "string[pyarrow]",
            pd.ArrowDtype(pa.string()),
        ]
    },
    "ordered": pd.Series(pd.Categorical(["b", "a"], ["c", "b", "a"], ordered=True)),
    "huge": pd.Series([2**70, 1]),
    "mixed": pd.Series([7, "ann"]),
    "tuples": pd.Series([(1, "a"), (2, "b")]),
    "bytes": pd.Series([b"\xff", b"a"]),
    "uuids": pd.Series([UUID(int=1), UUID(int=2)]),
    "dates": pd.Series([dt.date(2024, 1, 1), dt.date(2024, 1, 2)]),
    "zoned": pd.Series(pd.date_range("2024", periods=2, tz="Asia/Tokyo")),
    "periods": pd.Series(pd.period_range("2024", periods=2, freq="M")),
    "intervals": pd.Series(pd.interval_range(0, 2)),
    "flags": pd.Series([True, False], dtype="boolean"),
}


@pytest.mark.parametrize("ids", ID_COLUMNS.values(), ids=ID_COLUMNS)
def test_ids_of_any_dtype(reload, ids):
    table = pd.DataFrame({"user": ids, "item": ids})
    pd.testing.assert_frame_equal(reload(table), table)
    model = skcross.Popularity().fit(table)
    pd.testing.assert_frame_equal(reload(model).recommend(), model.recommend())


def test_frames_with_odd_labels(reload):
    index = pd.MultiIndex.from_tuples([(1, "a"), (1, "a")], names=["x", None])
    frame = pd.DataFrame([[1, None], [3, "b"]], index=index, columns=[0, 0])
    for each in (frame, frame.iloc[:0], frame.iloc[:, :0]):
        pd.testing.assert_frame_equal(reload(each), each)


def test_a_polars_table(reload):
    table = pytest.importorskip("polars").DataFrame({"user": [1], "tag": ["jazz"]})
    assert reload(table).equals(table)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse(reload, kind):
    matrix = kind(np.triu(np.arange(12, dtype=np.float32).reshape(3, 4)))
    loaded = reload(matrix)
    assert type(loaded) is kind
    np.testing.assert_array_equal(loaded.toarray(), matrix.toarray(), strict=True)


def test_random_generators_go_on_where_they_were(reload):
    for generator in (np.random.RandomState(1), np.random.default_rng(1)):
        generator.normal()
        assert reload(generator).normal() == generator.normal()
    assert reload(stats.loguniform(1, 9)).mean() == stats.loguniform(1, 9).mean()


def test_what_was_shared_stays_shared(reload):
    model = skcross.Popularity()
    model.itself_, model.twice_ = model, [np.ones(3)] * 2
    loaded = reload(model)
    assert loaded.itself_ is loaded
    assert loaded.twice_[0] is loaded.twice_[1]


def test_torch_modules_and_tensors(reload):
    torch = pytest.importorskip("torch")
    nn = torch.nn
    modules = nn.ModuleList([nn.LSTM(3, 3), nn.Linear(3, 3), nn.Linear(3, 3), nn.Dropout()]).eval()
    modules[2].weight = modules[1].weight
    loaded, inputs = reload(modules), torch.rand(4, 3)
    assert torch.equal(loaded[0](inputs)[0], modules[0](inputs)[0])
    assert loaded[2].weight is loaded[1].weight
    assert not loaded[3].training
    for tensor in (inputs.bfloat16(), inputs.to_sparse(), inputs > 0.5):
        twin = reload(tensor)
        assert (twin.dtype, twin.layout) == (tensor.dtype, tensor.layout)
        assert torch.equal(twin.to_dense(), tensor.to_dense())
    assert reload(torch.device("cuda:1")) == torch.device("cpu")


def test_gensim_vectors_become_plain_ones(reload):
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(2)
    vectors.add_vectors(["jazz"], [[1, 2]])
    loaded = reload(vectors)
    assert (loaded.words.tolist(), loaded.vectors.tolist()) == (["jazz"], [[1, 2]])
