"""However a table was saved, it reads the same."""

import bz2
import gzip
import json
import lzma
import os
import threading
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from skcross.datasets import read_interactions, read_side_data

CSV = """\
user,item,rating,time,review
007,NA,4.5,2024-01-31,"Good, really"
12345678901234567890123,Nan,3,2024-02-01,
7,Ünï,,2024-12-25,"He said ""no"" twice"
"""
TABLE = pd.DataFrame(
    {
        "user": ["007", "12345678901234567890123", "7"],
        "item": ["NA", "Nan", "Ünï"],
        "domain": "books",
        "rating": [4.5, 3, None],
        "time": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-12-25"]).as_unit("us"),
        "review": ["Good, really", "", 'He said "no" twice'],
    }
)
HEADER, *ROWS = CSV.splitlines()


def with_separator(mark):
    return CSV.replace(", ", "\0").replace(",", mark).replace("\0", ", ")


def with_dates(*dates):
    text = CSV
    for old, new in zip(["2024-01-31", "2024-02-01", "2024-12-25"], dates, strict=True):
        text = text.replace(old, new)
    return text


def with_header(header):
    return CSV.replace(HEADER, header)


SPELLINGS = {
    "clean": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no final newline": CSV.rstrip(),
    "tabs": with_separator("\t"),
    "bars": with_separator("|"),
    "semicolons": with_separator(";"),
    "decimal comma": with_separator(";").replace("4.5", "4,5"),
    "quoted decimal comma": CSV.replace("4.5", '"4,5"'),
    "separator line": "sep=;\n" + with_separator(";"),
    "padding": with_separator(", "),
    "trailing spaces": CSV.replace("\n", "  \n").replace("007", "007 "),
    "header case": with_header(" User , ITEM,Rating ,Time,Review"),
    "camel case": with_header("userId,movieId,rating,timestamp,reviewText"),
    "snake case": with_header("customer_id,product_id,stars,date,text"),
    "title": '\ufeffSales of user item pairs, 2024\n\n# exported by "shop\n' + CSV,
    "empty rows": "\n".join([HEADER, "", ROWS[0], ",,,,", ROWS[1], "  ", ROWS[2], ",,", ""]),
    "joined files": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "bare separators": CSV + ",,,,\n,,,,\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in rows": "\n".join([HEADER, *(f"{row}," for row in ROWS)]),
    "index column": "\n".join([f",{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "wrapped heading": "\n".join([f'{HEADER},"our\nnotes"', *(f"{row},x" for row in ROWS)]),
    "missing rating": CSV.replace("Ünï,,", "Ünï,N/A,"),
    "day first": with_dates("31/01/2024", "01/02/2024", "25/12/2024"),
    "month first": with_dates("1/31/24", "2/1/24", "12/25/24"),
    "points": with_dates("31.01.2024", "01.02.2024", "25.12.2024 00:00"),
    "month names": with_dates("31 Jan 2024", '"February 1, 2024"', "25-Dec-24"),
    "offsets": with_dates("2024-01-31T00:00Z", "2024-02-01T05:30+05:30", "2024-12-24 19:00-0500"),
    "seconds": with_dates("1706659200", "1706745600", "1735084800"),
    "float seconds": with_dates("1706659200.0", "1706745600.0", "1735084800.0"),
    "milliseconds": with_dates("1706659200000", "1706745600000", "1735084800000"),
    "compact dates": with_dates("20240131", "20240201", "20241225"),
    "compact times": with_dates("20240131000000", "20240201000000", "20241225000000"),
    "compact minutes": with_dates("202401310000", "202402010000", "202412250000"),
    "compact iso": with_dates("20240131T000000Z", "20240201T0900+09", "20241225"),
    "named offsets": with_dates(
        "Wed Jan 31 2024 09:00:00 GMT+0900 (Japan Standard Time)",
        "2024-01-31 7:00 PM UTC-5",
        "Wed Dec 25 05:30:00 +0530 2024",
    ),
    "logs": with_dates("31/Jan/2024:01:00:00 +0100", "1st Sept 2024", "2024年12月25日").replace(
        "Sept", "Feb"
    ),
    "spreadsheet days": with_dates("45322", "45323", "45651"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_text_as_people_save_it(tmp_path, text):
    (path := tmp_path / "books.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(read_interactions(path), TABLE)


def write_workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def write(table, path):
    if path.suffix == ".xlsx":
        rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        write_workbook(path, {"Notes": [["Read me"]], "Data": [["Title"], [], list(table), *rows]})
    elif path.suffix == ".parquet":
        table.astype({"item": "category"}).to_parquet(path)
    elif path.suffix == ".csv":
        table.to_csv(path, index=False)
    else:
        table.to_json(path, orient="records", lines=path.suffix == ".jsonl", date_format="iso")


@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".zst", ".zip"])
@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl", ".json", ".xlsx"])
def test_every_format_compressed_or_not(tmp_path, suffix, packing):
    write(TABLE.drop(columns="domain"), plain := tmp_path / f"books{suffix}")
    data, path = plain.read_bytes(), tmp_path / f"books{suffix}{packing}"
    packers = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": pa.Codec("zstd")}
    if packing == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(plain.name, data)
            archive.writestr(f"__MACOSX/._{plain.name}", "")
    elif packing:
        path.write_bytes(packers[packing].compress(data))
    pd.testing.assert_frame_equal(read_interactions(path), TABLE)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ratings.csv", "userId,movieId,rating,timestamp\n{u},{i},4.0,978300760\n"),
        ("ratings.dat", "{u}::{i}::4::978300760\n"),
        ("u.data", "{u}\t{i}\t4\t978300760\n"),
        (
            "ml.inter",
            "user_id:token\titem_id:token\trating:float\ttimestamp:float\n{u}\t{i}\t4\t978300760\n",
        ),
    ],
)
def test_movielens_and_recbole(tmp_path, name, text):
    (path := tmp_path / name).write_text(text.format(u=1, i=1193))
    [row] = read_interactions(path).drop(columns="domain").to_numpy().tolist()
    assert row == ["1", "1193", 4.0, datetime(2000, 12, 31, 22, 12, 40)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2014.csv", "A2IBPI20UZIR0U,0439893577,4.0,1393545600"),
        ("2018.csv", "0439893577,A2IBPI20UZIR0U,4.0,1393545600"),
        (
            "2014.json",
            '{"reviewerID": "A2IBPI20UZIR0U", "asin": "0439893577", "helpful": [0, 0], '
            '"overall": 4.0, "unixReviewTime": 1393545600, "reviewTime": "02 28, 2014"}',
        ),
        (
            "2023.jsonl",
            '{"rating": 4.0, "title": "Hm", "asin": "B000000001", "parent_asin": "0439893577", '
            '"user_id": "A2IBPI20UZIR0U", "timestamp": 1393545600000}',
        ),
    ],
)
def test_amazon(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    [row] = read_interactions(path).drop(columns="domain").to_numpy().tolist()
    assert row == ["A2IBPI20UZIR0U", "0439893577", 4.0, datetime(2014, 2, 28)]


def test_one_user_across_formats_and_separate_calls(tmp_path):
    (tmp_path / "a.csv").write_text("user,item\n7,1\n8,1\n")
    (tmp_path / "b.csv").write_text("user,item\n7,1\nann,1\n")
    (tmp_path / "c.jsonl").write_text('{"user": 7, "item": 1}\n{"user": "bo", "item": 1.0}\n')
    pd.DataFrame({"user": [7.0], "item": [1]}).to_parquet(tmp_path / "d.parquet")
    write_workbook(tmp_path / "e.xlsx", {"Sheet": [["user", "item"], [7, 1]]})
    (tmp_path / "f.csv").write_text("user,item\n7.0,1.0\n8.0,1.0\n")
    table = pd.concat(map(read_interactions, sorted(tmp_path.iterdir())))
    assert table.loc[table["user"] == "7", "domain"].tolist() == list("abcdef")
    assert set(table["item"]) == {"1"}


@pytest.mark.parametrize("user", [2**70 + 1, 2**63 + 1, "2024-01-31"])
def test_json_ids_that_arrow_would_change(tmp_path, user):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"user": user, "item": 1}))
    assert read_interactions(path)["user"].tolist() == [str(user)]


def test_ids_that_only_look_like_floats(tmp_path):
    (path := tmp_path / "a.csv").write_text("user,item\n7.0,1.0\n7,1.00\n")
    assert read_interactions(path).to_numpy().tolist() == [["7.0", "1.0", "a"], ["7", "1.00", "a"]]


def test_files_with_different_columns(tmp_path):
    (books := tmp_path / "books.csv").write_text("Kunde,item,Note\n1,a,5\n")
    (music := tmp_path / "export.csv").write_text("Client,item,plays\n1,a,30\n")
    columns = {"user": ["Kunde", "Client"], "rating": ["Note", None]}
    table = read_interactions([books, ("music", music)], columns=columns)
    assert table.fillna(-1).to_numpy().tolist() == [
        ["1", "a", "books", 5, 1],
        ["1", "a", "music", -1, 30],
    ]


def test_a_file_with_no_header(tmp_path):
    (path := tmp_path / "a.txt").write_text("x 1 a\ny 2 b\n")
    table = read_interactions({"toys": path}, columns=[None, "user", "item"])
    assert table.to_numpy().tolist() == [["1", "a", "toys"], ["2", "b", "toys"]]


def test_a_header_is_not_taken_for_a_row_when_columns_are_listed(tmp_path):
    (path := tmp_path / "a.csv").write_text("userId,movieId\n1,2\n")
    assert read_interactions(path, columns=["user", "item"])["user"].tolist() == ["1"]


def test_bare_quotes_between_tabs(tmp_path):
    (path := tmp_path / "a.tsv").write_text('user\titem\n1\t"Weird Al" Yankovic\n2\t"12\n3\tx\n')
    assert read_interactions(path)["item"].tolist() == ['"Weird Al" Yankovic', '"12', "x"]


def test_what_comes_after_the_sample_counts_too(tmp_path):
    rows = "".join(f"{n},1,2,\n" for n in range(5000))
    (path := tmp_path / "a.csv").write_text(f'user,item,rating,review\n{rows}007,x,"2,5","a\nb"\n')
    table = read_interactions(path)
    assert len(table) == 5001
    assert table.iloc[-1].tolist() == ["007", "x", "a", 2.5, "a\nb"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "books")
    threading.Thread(target=path.write_bytes, args=[CSV.encode()], daemon=True).start()
    pd.testing.assert_frame_equal(read_interactions(path), TABLE)


def test_side_data(tmp_path):
    (path := tmp_path / "tags.csv").write_text("movieId;Tag;Count\n007;null;1.234,5\n")
    table = read_side_data(path, "item_tags")
    assert table.to_dict("records") == [{"item": "007", "tag": "null", "weight": 1234.5}]


def test_several_sheets_need_a_choice(tmp_path):
    sheets = {name: [["user", "item"], [1, name]] for name in ("books", "music")}
    write_workbook(path := tmp_path / "shop.xlsx", sheets)
    with pytest.raises(ValueError, match=r"sheets \['books', 'music'\]"):
        read_interactions(path)
    assert read_interactions(path, sheet="music")["item"].tolist() == ["music"]


def test_a_number_too_long_for_a_spreadsheet(tmp_path):
    write_workbook(path := tmp_path / "a.xlsx", {"Sheet": [["user", "item"], [2.0**60, 1]]})
    with pytest.raises(ValueError, match="lost digits"):
        read_interactions(path)


@pytest.mark.parametrize("heading", ["item", "Item ID", "Our stock, May\nitem"])
def test_one_column_is_never_split(tmp_path, heading):
    for items in (["Blue Train", "Blue"], ["AC|DC", "a;b"]):
        (path := tmp_path / "stock.csv").write_text("\n".join([heading, *items]))
        assert read_side_data(path, "items")["item"].tolist() == items


def test_ids_that_a_spreadsheet_showed_with_thousands(tmp_path):
    (path := tmp_path / "a.csv").write_text('user,item\n"1,193","1,193"\n661,1193\n')
    table = read_interactions(path)
    assert table[["user", "item"]].to_numpy().tolist() == [["1193", "1,193"], ["661", "1193"]]
