"""What is ambiguous or broken gets a message that names the cause."""

import gzip

import pandas as pd
import pytest

from skcross.datasets import read_interactions

FAULTS = {
    "": "the file is empty",
    "user,item\n": "no rows",
    "Report\nuser,title\n1,2\n": "no column 'item' among 'user', 'title'",
    "1,2\n3,4\n": "If the file has no header",
    "user,book_id,movie_id\n1,2,3\n": "'book_id', 'movie_id' could be the item",
    "user,item,rating\n1,2,3\nTotal,,3\n": "1 with a total (first in data row 2)",
    "user_id,user,item_id,item\n1,Ann,2,Jam\n": "'user_id', 'user' could be the user",
    "customer_id,product_id,user\n1,2,admin\n": "'customer_id', 'user' could be the user",
    "user,item,date,time\n1,2,2024-01-31,35\n": "'date', 'time' could be the time",
    "user,item,quantity,weight\n1,2,3,0.4\n": "could be the weight",
    "user,item,item\n1,2,3\n": "different headings",
    "user-id,game-title,value,\n11,Alpha,27,1\n": "no column 'item' among 'user-id', 'game-title'",
    "Kunde,Artikel,Typ\nu1,a2,book\n": "no column 'user' or 'item' among 'Kunde'",
    "Artikel,Genres\n1,a|b|c|d\n": "among 'Artikel', 'Genres'",
    "user," + "x," * 30 + "Lineitem sku\n": "'Lineitem sku'",
    "user,item\n1,5\n2,6\n4,7\n7,18\n": "1 with a total",
    "user,item\n1,5\n2,6\n4,7\nSumme,18\n": "1 with a total",
    "user,item,rating\n1,a,4\n2,b,5\n3,c,3\n6,abc,12\n": "1 with a total",
    "Kunde,Artikel,Rolle,Typ\n7,42,member,book\n": "among 'Kunde'",
    ",0,1,2\n0,5,6,3\n": "--columns ,user,item,",
    "user,item,time\n1,2,45322\n1,3,1706659200\n": "unit is unclear",
    "user,item\nNULL,1\n2,1\nNULL,2\n": "2 with no user ('NULL' in data row 1)",
    "user,item\n1,\\N\n": "1 with no item",
    "user,item,domain\n1,2,nan\n": "1 with no domain",
    "user,item,time\n1,2,1706659200\n1,3,1706659200000\n": "unit is unclear",
    "user,item,time\n1,2,240131120000\n": "unit is unclear",
    "user,item,time\n1,2,24/01/31\n": "%d/%m/%y or %y/%m/%d",
    "user,item,time\n1,2,20240131\n1,2,20240201\n1,2,20240231\n": "'20240231'",
    "user,item,time\n1,2,2024-01-31 12:00 EST\n": "not a date like the others",
    "user\titem\trating\tweight\n1\t2\t4,5\t1.500\n": "two ways",
    'user,item,price,weight\n1,2,"4,50",1.500\n': "two ways",
    "user,item\n76561190000000000.0,2\n": "lost digits",
    "SQLite format 3\0": "Export a database",
    "user,item,rating\n1,2,3\n1,3,good\n": "rating in data row 2 is 'good'",
    "user,item,rating\n1,2,inf\n": "must be finite",
    "user;item;rating\n1;2;4,5\n1;3;3.5\n": "not a number like the others",
    "user,item,rating\n1,2,4,5\n": "line 2 has 4 fields where 3",
    "Title\nuser,item,rating\n1,2,4\n\n1,3\n": "line 5 has 2 fields",
    "user,item,weight\n1,2,\n": "1 with no weight",
    "user,item,weight\n1,2,-3\n": "1 with a negative weight",
    'user,item,weight\n1,2,"1,234"\n': "two ways",
    "user;item;weight\n1;2;1.234\n": "two ways",
    "user,item,time\n1,2,01/02/2024\n": "days or months",
    "user,item,time\n1,2,13/02/2024\n1,3,02/13/2024\n": "not a date like the others",
    "user,item,time\n1,2,2024-02-30\n": "'2024-02-30'",
    "user,item,time\n1,2,12:30\n": "'12:30'",
    "user,item\n1.23457E+15,2\n": "lost digits",
    'user,item,note\n1,2,"great\n3,4,fine\n': "line 2 opens a quote",
    'user,item,review\n1,2,"great\n3,4,fine\n5,6,"so" good\n': "line 2 opens a quote",
}


@pytest.mark.parametrize(("text", "cause"), FAULTS.items())
def test_faults_are_named(tmp_path, text, cause):
    (path := tmp_path / "shop.csv").write_text(text)
    with pytest.raises(ValueError, match=r"shop\.csv") as error:
        read_interactions(path)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("text", "options", "value"),
    [
        ("user;item;weight\n1;2;1.234", {"decimal": ","}, 1234),
        ("user;item;weight\n1;2;1.234", {"decimal": "."}, 1.234),
        ("user;item;weight\n1;2;1.234\n1;3;0,5", {}, 1234),
        ("user,item,weight\n1,2,1.234", {}, 1.234),
        (
            "user,item,time\n1,2,1.2.24 9:00",
            {"time_format": "%d/%m/%y"},
            pd.Timestamp("2024-02-01 9:00"),
        ),
        ("user,item,time\n1,2,1706659200", {"time_format": "%d/%m/%Y"}, pd.Timestamp("2024-01-31")),
        ("user,item,time\n1,2,86400000", {"time_format": "ms"}, pd.Timestamp("1970-01-02")),
        ("user,item,time\n1,2,01/02/2024", {"time_format": "%d/%m/%Y"}, pd.Timestamp("2024-02-01")),
        ("user,item,time\n1,2,01/02/2024", {"time_format": "%m/%d/%Y"}, pd.Timestamp("2024-01-02")),
    ],
)
def test_an_option_or_another_row_settles_the_doubt(tmp_path, text, options, value):
    (path := tmp_path / "shop.csv").write_text(text)
    assert read_interactions(path, **options).iloc[0, -1] == value


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_an_encoding_is_given_not_guessed(tmp_path, encoding):
    (path := tmp_path / "shop.csv").write_text("user,item\nJosé,1\n", encoding=encoding)
    with pytest.raises(ValueError, match="not utf-8 text"):
        read_interactions(path)
    assert read_interactions(path, encoding=encoding)["user"].tolist() == ["José"]


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.zip", "a.csv.xz", "a.jsonl"]
)
def test_a_file_that_is_not_what_it_says(tmp_path, name):
    (path := tmp_path / name).write_text("user,item\n1,2\n")
    with pytest.raises(ValueError, match=r"damaged|not a readable workbook|not valid JSON"):
        read_interactions(path)


def test_a_truncated_download(tmp_path):
    text = "user,item\n" + "".join(f"{n},{n * n}\n" for n in range(50_000))
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode())[:-500])
    with pytest.raises(ValueError, match="damaged"):
        read_interactions(path)


def test_two_files_of_one_name_are_not_merged(tmp_path):
    paths = [tmp_path / folder / "ratings.csv" for folder in ("books", "music")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("user,item\n1,2\n")
    with pytest.raises(ValueError, match="would both be the domain 'ratings'"):
        read_interactions(paths)


def test_two_spellings_of_one_domain(tmp_path):
    (path := tmp_path / "shop.csv").write_text("user,item,domain\n1,2,book\n1,3,Book\n")
    with pytest.raises(ValueError, match="'book' and 'Book' look like one"):
        read_interactions(path)


def test_two_spellings_of_one_event(tmp_path):
    (path := tmp_path / "shop.csv").write_text("user,item,event\n1,2,buy\n1,3,Buy\n")
    with pytest.raises(ValueError, match="events 'buy' and 'Buy' look like one"):
        read_interactions(path)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match="There is no file"):
        read_interactions(tmp_path / "a.csv")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_interactions(tmp_path)


def test_a_table_is_not_a_list_of_paths():
    with pytest.raises(TypeError, match="not a DataFrame"):
        read_interactions(pd.DataFrame({"user": [1], "item": [2]}))
