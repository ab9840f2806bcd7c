"""What another library wrote comes back unchanged, and no file causes a crash."""

import csv

import pandas as pd
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from skcross.data.files.writing import guard_formulas, write_table
from skcross.datasets import read_interactions, read_side_data

quick = settings(max_examples=60, phases=[Phase.generate])

any_ids = st.one_of(
    st.text("07NAe.-+=@,;\"'|\t\r\n é漢", min_size=1, max_size=6).filter(
        lambda id: id == id.strip()
    ),
    st.integers(-10, 10**30).map(str),
)
ids = any_ids.filter(lambda id: not id.startswith("'"))  # That may be the guard of a formula.
rows = st.lists(st.tuples(ids, ids, st.integers(0, 500).map(lambda n: n / 4)), min_size=1)


@quick
@given(rows, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_ids_survive_any_dialect(tmp_path_factory, rows, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=separator, quoting=quoting)
        writer.writerows([("user", "item", "rating"), *rows])
    table = read_interactions(path).drop(columns="domain")
    assert list(table.itertuples(index=False, name=None)) == rows


@settings(quick, max_examples=120)
@given(
    st.lists(st.tuples(any_ids, any_ids, any_ids), min_size=1),
    st.sampled_from(["csv", "jsonl", "parquet"]),
)
def test_the_lists_that_we_write_come_back_the_same(tmp_path_factory, rows, form):
    table = pd.DataFrame(rows, columns=["user", "item", "domain"])
    lists = table.assign(score=-0.5, rank=1)
    path = tmp_path_factory.getbasetemp() / f"lists.{form}"
    with path.open("wb") as stream:
        write_table(guard_formulas(lists)[0] if form == "csv" else lists, stream, form)
    assert read_side_data(path, "items").to_numpy().tolist() == table.to_numpy().tolist()


@quick
@given(
    st.lists(st.datetimes(pd.Timestamp("1975"), pd.Timestamp("2060")), max_size=5),
    st.sampled_from(
        ["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%Y/%m/%d %H:%M:%S", "%d %B %Y %H:%M:%S"]
    ),
)
def test_times_survive_any_spelling(tmp_path_factory, times, spelling):
    # The last date shows the order of day and month.
    times = pd.Series([*times, pd.Timestamp("2024-01-31")]).dt.floor("s")
    path = tmp_path_factory.getbasetemp() / "times.csv"
    pd.DataFrame({"user": 1, "item": 1, "time": times}).to_csv(path, date_format=spelling)
    assert read_interactions(path)["time"].tolist() == times.tolist()


@settings(quick, max_examples=200)
@given(st.text('12,;"\n\r .-/:e', max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"user,item,weight,time\n{text}".encode())
    try:
        table = read_interactions(path)
    except ValueError as error:
        message = str(error)
    else:
        assert table[["user", "item", "weight"]].notna().all(axis=None)
        return
    assert any(place in message for place in ("line ", "data row ", "no rows"))
