"""Input that would give a wrong answer in silence, or a misleading error."""

from datetime import UTC, datetime
from typing import Annotated

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skcross import Popularity
from skcross.data import SideTables, as_table, encode
from skcross.data.muting import unmute
from skcross.data.tables import read_times
from skcross.exceptions import IdTypeError, ParameterError
from skcross.limits import _cgroup_limits
from skcross.parameters import Count, check_parameters
from skcross.preprocessing import MinRating

LARGE = 76561190000000001
X = pd.DataFrame({"user": LARGE + np.arange(3), "item": LARGE + np.arange(3)})


@pytest.mark.parametrize("column", ["user", "item"])
@pytest.mark.parametrize("dtype", [object, "category", "Float64", "float32"])
def test_ids_that_went_through_floats_are_refused(column, dtype):
    rounded = X.astype({column: float}).astype({column: dtype})
    model = Popularity().fit(X)
    for call in Popularity().fit, model.predict, lambda rows: model.recommend(exclude=rows):
        with pytest.raises(IdTypeError, match="too few digits"):
            call(rounded)


def test_large_ids_stay_whole_beside_a_domain_of_floats():
    rows = pd.DataFrame({"user": [1], "item": [LARGE], "domain": ["a"]})
    tags = pd.DataFrame({"item": [2.0], "domain": ["b"], "tag": ["x"]})
    assert encode(rows, SideTables(item_tags=tags)).to_frame()["item"].tolist() == [LARGE]


def test_the_blanks_of_a_melted_matrix_are_refused():
    matrix = pd.DataFrame(np.where(np.eye(20), 4, np.nan)).rename_axis("user").reset_index()
    melted = matrix.melt("user", var_name="item", value_name="rating")
    for rows in melted, melted.sample(frac=0.8, random_state=0):
        with pytest.raises(ValueError, match="melted"):
            encode(rows)
    assert len(encode(melted.dropna(subset="rating"))) == 20
    assert len(encode(melted.sample(frac=0.3, random_state=0))) == 120


def test_a_filter_is_undone_row_by_row():
    rows = pd.DataFrame({"user": 1, "item": range(4), "rating": [5, 1, 5, 1]})
    filtered = MinRating().fit(rows).transform(rows.assign(weight=[0, 1, 2, 3]))
    assert not filtered.attrs
    assert unmute(filtered[::-1])["weight"].tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("dtype", [str, "datetime64[s]"])
def test_the_last_day_of_the_calendar_is_a_time(dtype):
    times = pd.DataFrame({"time": ["9999-12-31", "1970-01-02"]}).astype(dtype)
    assert read_times(times).tolist() == [datetime(9999, 12, 31, tzinfo=UTC).timestamp(), 86400]


def test_another_spelling_of_a_domain_does_not_launch_a_new_one():
    rows = X.assign(domain="book")
    with pytest.raises(ValueError, match="'Book' and 'book' look like one"):
        encode(rows, SideTables(item_tags=rows[["item"]].assign(domain="Book", tag="x")))
    with pytest.raises(ValueError, match="'Book' and 'book' look like one"):
        Popularity().fit(rows).partial_fit(rows.assign(domain="Book"))


def test_a_warehouses_stream_has_whole_ids_and_says_when_it_is_spent():
    stream = pa.table(X).cast(pa.schema(dict.fromkeys(X, pa.decimal128(38)))).to_reader()
    pd.testing.assert_frame_equal(as_table(stream), X)
    with pytest.raises(ValueError, match="only once"):
        as_table(stream)
    with pytest.raises(TypeError, match="read_interactions"):
        as_table("orders/*.parquet")


def test_a_cell_may_list_its_tags():
    tags = pd.DataFrame({"item": X["item"], "tag": [["jazz", "folk"], ["jazz"], []]})
    for table in tags, pa.table(tags):
        coded = encode(X, SideTables(item_tags=table)).item_tags
        assert coded.names.values.tolist() == ["folk", "jazz"]
        assert coded.matrix.toarray().tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("friends", {"user": [1], "friend": [2]}),
        ("user_tags", {"user": [1], "tag": ["x"]}),
        ("item_tags", {"item": [1], "tag": ["x"]}),
        ("item_tags", {"user": [1], "item": [1], "tag": ["x"]}),
        ("user_features", {"user": [1, 2], "age": [20, 30]}),
        ("item_features", {"item": [1, 2], "price": [20, 30]}),
    ],
)
def test_a_side_table_that_matches_nothing_is_told(name, columns):
    with pytest.warns(UserWarning, match=f"No .* of {name}"):
        encode(X, SideTables(**{name: pd.DataFrame(columns)}))


def test_a_price_beside_a_tag_is_told():
    with pytest.warns(UserWarning, match=r"\['price'\] of item_tags .* item_features"):
        encode(X, SideTables(item_tags=X[["item"]].assign(tag="x", price=3)))


def test_lazy_tables_and_streams_are_read():
    for table in pl.from_pandas(X).lazy(), pa.table(X).to_reader():
        pd.testing.assert_frame_equal(as_table(table), X)


def test_foreign_annotations_are_left_alone():
    class Theirs:
        def __init__(self, a: "OnlyForTypeCheckers", b: Annotated[int, ["text"]], c: Count):  # noqa: F821
            self.a, self.b, self.c = a, b, c

    check_parameters(Theirs(None, None, 1))
    with pytest.raises(ParameterError, match="c of Theirs"):
        check_parameters(Theirs(None, None, 0))


def test_the_limits_of_control_groups_are_found(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/old\n0::/pod/box\n",
        "sys/fs/cgroup/memory/old/memory.limit_in_bytes": "300\n",
        "sys/fs/cgroup/pod/box/memory.max": "max\n",
        "sys/fs/cgroup/pod/memory.max": "200\n",
    }
    assert _cgroup_limits(tmp_path) == []
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _cgroup_limits(tmp_path) == [300, 200]
