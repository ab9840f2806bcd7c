"""Exports as shops make them, read by doing what the errors say."""

import re
from pathlib import Path

import pandas as pd
import pytest

import skcross
from tests.cli.conftest import DATA


def follow_the_errors(run, command, names):
    """Append the first option that each error offers, until the command works."""
    for _ in range(8):
        printed = run(command, None)
        if "error" not in printed.err:
            return command, printed
        cure = re.search(
            r"--(skip-invalid|header|[-a-z]+ ('.*?'|\S*[^\s.]))", printed.err.split("error")[1]
        )
        command += " " + re.sub(r"(\w+)=NAME", lambda role: names[role[1]], cure[0])
    pytest.fail(f"{command} still gives {printed.err}")


def test_from_a_shops_export_to_a_report(run):
    rows = DATA.interactions.query("domain == 'book'").sort_values("time", ignore_index=True)
    when = pd.to_datetime(rows["time"], unit="s")
    export = pd.DataFrame(
        {
            "Order no": rows.index,
            "Customer ID": rows["user"].mask(rows.index % 50 == 0),
            "Customer": "A. N. Other",
            "StockCode": rows["item"],
            "Quantity": pd.Series(1, rows.index).mask(rows.index % 50 == 1, -1),
            "Stars": rows["rating"],
            "Date": when.dt.strftime("%d/%m/%y %H:%M"),
        }
    )
    export.to_csv("orders.csv", index=False, sep=";", decimal=",", float_format="%.0f")
    n_each = (len(rows) + 48) // 50

    start = "compare orders.csv --models ease --html page.html"
    command, printed = follow_the_errors(run, start, {"item": "item=StockCode"})
    assert command.removeprefix(start) == (
        " --columns item=StockCode --columns 'user=Customer ID' --time-format %d/%m/%y"
        " --skip-invalid"
    )
    assert "Not used: 'Order no', 'Customer'." in printed.err
    for report in (printed.out, Path("page.html").read_text("utf-8").replace("&#39;", "'")):
        report = " ".join(report.split())
        assert (
            f"Read {len(rows) - 2 * n_each} rows of orders.csv: user from 'Customer ID'" in report
        )
        assert f"{n_each} with no user, {n_each} with a negative weight" in report
        assert "TemporalSplit" in report
        assert "dislike" in report


@pytest.mark.parametrize(
    "text",
    [
        "7 a 3\n8 b 2\n",
        "7 1 3\t97\n8 2 2\t98\n",
        "user_id,user,item_id,item\n7,Ann,a,Tea\n8,Ann,b,Tea\n",
        'user,item,"Date, local",date\n7,a,2024-01-31,2024-01-31\n8,b,2024-01-31,2024-01-31\n',
        "user,item,time\n7,a,01.02.24 9:00\n8,b,02.02.24 9:00\n",
        "user,item,time\n7,a,1706659200\n8,b,1706659200000\n",
        "user\titem\tcount\n7\ta\t1.500\n8\tb\t2\n",
        "user,item,score\n7,a,good\n8,b,fine\n",
        "user,item\n7,a\nNULL,a\n8,b\nTotal,\n",
    ],
)
def test_the_first_advice_of_each_error_works(run, text):
    Path("a.csv").write_text(text)
    follow_the_errors(run, "fit a.csv --model popularity -o m", {})
    assert set(skcross.load("m").recommend()["user"]) == {"7", "8"}


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("items", [["-a", "=b", "'-a", "NULL", " c", "d"], [1.0, -2.0, 3.0, 4.0]])
def test_our_own_lists_can_be_excluded(run, form, items):
    table = pd.DataFrame({"user": ["-u"] + ["v"] * (len(items) - 1), "item": items[::-1]})
    skcross.save(skcross.Popularity().fit(table), "m")
    run(f"recommend m --users=-u -k {len(items) - 2} -o first.{form}")
    assert len(run(f"recommend m --users=-u --exclude first.{form}").out.splitlines()) == 2


@pytest.mark.parametrize("option", ["--exclude", "--candidates"])
def test_a_misnamed_user_column_is_refused(run, option):
    run("fit book.csv --model popularity -o m")
    Path("a.csv").write_text("buyer,item\n2,1\n")
    assert "--side-columns user=NAME" in run(f"recommend m {option} a.csv", 1).err
    assert "user from 'buyer'" in run(f"recommend m {option} a.csv --side-columns user=buyer").err


@pytest.mark.parametrize(
    "command",
    [
        "recommend m --exclude other.csv",
        "recommend m --candidates other.csv",
        "recommend m --history other.csv",
        "fit book.csv --model friendvote --friends other.csv -o n",
    ],
)
def test_ids_that_match_nothing_are_pointed_out(run, command):
    run("fit book.csv --model ease -o m")
    Path("other.csv").write_text("user,item,friend\nu1,i1,u2\n")
    assert re.search("warning|error", run(f"{command} -q", None).err)


def test_headings_named_once_hold_for_other_files(run):
    Path("a.csv").write_text("Kunde,Artikel\n1,a\n2,b\n2,c\n")
    Path("gone.csv").write_text("Artikel\nb\n")
    run("fit a.csv --columns user=Kunde,item=Artikel --model popularity -o m")
    [_, row] = run("recommend m --users 1 --exclude gone.csv").out.splitlines()
    assert row.startswith("1,c,")


def test_free_text_and_a_target_that_only_the_catalogue_has(run):
    Path("who.csv").write_text("user,text\n1,I love jazz|bebop\n2,football all day\n")
    Path("what.csv").write_text("item,domain,text\na,film,a jazz story\nb,film,football final\n")
    tags = "--user-tags who.csv --item-tags what.csv"
    run(f"fit book.csv --model lexicalmatcher {tags} --target film -o m")
    lists = run("recommend m --users 1 2 -k 1").out.splitlines()[1:]
    assert [row[:8] for row in lists] == ["1,a,film", "2,b,film"]
