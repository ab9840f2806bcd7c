"""The right value for cells that are easy to misread."""

import json

import pandas as pd
import pytest

from skcross.datasets import read_interactions, read_side_data
from tests.files.test_forms import write_workbook


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="shop.csv"):
        (path := tmp_path / name).write_text(text, encoding="utf-8")
        return path

    return saved


@pytest.mark.parametrize(
    ("cells", "times", "time_format"),
    [
        (["2024-01-31 23:00 GMT+0900"], ["2024-01-31 14:00"], None),
        (["2024-01-31 12:05:01.25 am UTC-03:30"], ["2024-01-31 03:35:01.25"], None),
        (["1706659200", "253402300799"], ["2024-01-31", "9999-12-31 23:59:59"], None),
        (["1706659200000", "0", "NULL"], ["2024-01-31", "1970-01-01", None], None),
        (["1706659200", "1706745600000"], ["2024-01-31", "2024-02-01"], "unix"),
        (
            ["20240131120000", "0", "20240131120000"],
            ["2024-01-31 12:00", None, "2024-01-31 12:00"],
            None,
        ),
        (["20240131", "99991231"], ["2024-01-31", "9999-12-31"], None),
        (["45322.5", "2958465"], ["2024-01-31 12:00", "9999-12-31"], None),
        (["31/01/2024", "31/12/9999", "0000-00-00"], ["2024-01-31", "9999-12-31", None], None),
        (["24/01/31"], ["2024-01-31"], "%y/%m/%d"),
        (["1", "2"], ["1970-01-01 00:00:01", "1970-01-01 00:00:02"], None),
    ],
)
def test_times(saved, cells, times, time_format):
    path = saved("user,item,time\n" + "".join(f"1,2,{cell}\n" for cell in cells))
    read = read_interactions(path, time_format=time_format)["time"]
    assert read.tolist() == pd.Series(times, dtype="datetime64[us]").tolist()


def test_guests_and_returns_are_counted_and_can_be_skipped(saved):
    path = saved("sku,quantity,customer\nA,6,101.0\nB,1,\nA,2,NULL\nA,-1,101.0\nB,4,102.0\n,,\n")
    with pytest.raises(
        ValueError, match=r"2 with no user .* 1 with a negative weight .*--skip-inv"
    ):
        read_interactions(path)
    with pytest.warns(UserWarning, match="skipped: 2 with no user, 1 with a negative weight"):
        table = read_interactions(path, skip_invalid=True)
    assert table.to_numpy().tolist() == [["101", "A", "shop", 6], ["102", "B", "shop", 4]]


def test_what_stands_for_no_id_can_be_named(saved):
    path = saved("user,item\nguest,1\nNULL,1\n")
    assert read_interactions(path, missing=[])["user"].tolist() == ["guest", "NULL"]
    with pytest.warns(UserWarning, match="1 with no user"):
        table = read_interactions(path, missing=["guest"], skip_invalid=True)
    assert table["user"].tolist() == ["NULL"]


def test_an_id_that_is_spelled_like_its_heading(saved):
    assert read_interactions(saved("user,item\nuser,1\n"))["user"].tolist() == ["user"]


def test_counting_up_is_no_total(saved):
    assert len(read_interactions(saved("user,item\n0,0\n1,1\n2,2\n3,3\n"))) == 4


@pytest.mark.parametrize(
    "header",
    [
        "User_ID\tShow_ID\tFeedback",
        "Kunde\tArtikel\tNote",
        "0\t1\t2",
        "V1\tV2\tV3",
        "\t0\t1",
        "item\tuser\t",
    ],
)
def test_a_header_above_listed_columns_is_no_user(saved, header):
    path, columns = saved(f"{header}\n1\t7\t8\n2\t9\t5\n"), [None, "user", "item"]
    with pytest.raises(ValueError, match="may be a header"):
        read_interactions(path, columns=columns)
    assert read_interactions(path, columns=columns, header=True)["user"].tolist() == ["7", "9"]


def test_a_first_row_that_only_looks_like_a_header(saved):
    table = read_interactions(saved("0 1\n0 2\n"), columns=["user", "item"], header=False)
    assert table["item"].tolist() == ["1", "2"]


def test_spaces_and_tabs_together(saved):
    path = saved("1 1 2\t97\n2  1 4\t76\n")
    with pytest.raises(ValueError, match=r"--columns user,item,,$"):
        read_interactions(path)
    with pytest.raises(ValueError, match="several values"):
        read_interactions(path, columns=["user", "item"])
    table = read_interactions(path, columns=["user", "item", "rating", None])
    assert table.to_numpy().tolist() == [["1", "1", "shop", 2], ["2", "1", "shop", 4]]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("user_id:token\titem_id:token\tlabel:float\n1\t1\t1\n1\t2\t0\n", [1, 0]),
        ("user\titem\tclicked\tcount\n1\t1\tTrue\t3\n1\t2\tFalse\t3\n", [3, 0]),
        ("user\titem\tlabel\tcount\n1\t1\tBlue Note\t3\n1\t2\tECM\t3\n", [3, 3]),
    ],
)
def test_a_label_of_0_is_no_liking(saved, text, weights):
    table = read_interactions(saved(text, "shop.inter"))
    assert list(table) == ["user", "item", "domain", "weight"]
    assert table["weight"].tolist() == weights


def test_kinds_of_event(saved):
    table = read_interactions(saved("visitorid,event_type,itemid\n1,view,2\n1,buy,2\n1,,3"))
    assert table["event"].fillna("?").tolist() == ["view", "buy", "?"]


def test_a_spreadsheets_numbers_and_its_text(tmp_path):
    rows = [["user", "item", "weight"], [1, 1, 1.125], [1, 2, "1.500"]]
    write_workbook(path := tmp_path / "a.xlsx", {"Sheet": rows})
    with pytest.raises(ValueError, match=r"'1\.500', which can be read in two ways"):
        read_interactions(path)
    assert read_interactions(path, decimal=",")["weight"].tolist() == [1.125, 1500]


def test_a_long_review_and_half_an_emoji(saved):
    review = "so\n" * 500_000 + "good"
    assert read_interactions(saved(f'user,item,review\n1,2,"{review}"\n'))["review"][0] == review
    path = saved('{"user": 1, "item": 2, "review": "nice \\ud83d"}', "shop.jsonl")
    assert read_interactions(path)["review"][0].startswith("nice ")


def test_tags_as_lists_and_as_free_text(saved):
    records = [{"item": 1, "tags": ["jazz", "folk"]}, {"item": "b", "tags": "punk"}]
    tags = read_side_data(saved(json.dumps(records), "tags.json"), "item_tags")
    assert tags.to_numpy().tolist() == [["1", "jazz"], ["1", "folk"], ["b", "punk"]]
    texts = read_side_data(saved("item,text\n1,a|b|c|d\n"), "item_tags")
    assert texts.to_dict("records") == [{"item": "1", "text": "a|b|c|d"}]
    with pytest.raises(ValueError, match="each item must be one value"):
        read_interactions(saved('{"user": 1, "item": [2, 3]}', "shop.jsonl"))


def test_a_rarer_heading_counts_only_if_it_has_no_rival(saved):
    rows = read_interactions(saved("household_id,item,transaction_timestamp\n1,a,2024-01-31\n"))
    assert rows.loc[0, ["user", "time"]].tolist() == ["1", pd.Timestamp("2024-01-31")]
    text = "household_id,user,item,paid_timestamp,sent_timestamp\n1,2,a,5,6\n"
    assert read_interactions(saved(text)).to_numpy().tolist() == [["2", "a", "shop"]]


def test_a_misnamed_user_column_does_not_apply_to_everyone(saved):
    path = saved("buyer,item\n2,a\n")
    with pytest.raises(ValueError, match="'buyer' may be it"):
        read_side_data(path, "items")
    assert list(read_side_data(path, "items", columns={"user": "buyer"})) == ["user", "item"]
    assert list(read_side_data(path, "items", columns={"user": None})) == ["item"]


CATALOGUE = pd.DataFrame(
    {
        "item": ["007", "8"],
        "title": ["Tea; green", None],
        "weight": [1234.5, None],
        "zip": ["01234", "99999"],
        "sold": [True, False],
        "added": pd.to_datetime(["2024-01-31", "2024-02-01"]).as_unit("us"),
    }
)


def test_a_catalogue_keeps_its_columns_and_their_types(saved, tmp_path):
    text = (
        'SKU;title;weight;zip;sold;added\n007;"Tea; green";1.234,50 €;01234;TRUE;31.01.2024\n'
        "8;;NULL;99999;false;01.02.2024"
    )
    CATALOGUE.to_parquet(tmp_path / "a.parquet")
    CATALOGUE.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    rows = CATALOGUE.astype(object).where(CATALOGUE.notna(), None).to_numpy().tolist()
    write_workbook(tmp_path / "a.xlsx", {"Sheet": [list(CATALOGUE), *rows]})
    for path in (saved(text), *tmp_path.glob("a.*")):
        pd.testing.assert_frame_equal(read_side_data(path, "item_features"), CATALOGUE)
