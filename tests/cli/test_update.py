"""A saved model, a day later."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import skcross
from skcross.datasets import read_interactions

OPTIONS = "--columns user=Kunde,item=Artikel --encoding cp1252 --skip-invalid"


@pytest.fixture
def shop(run):
    Path("orders.csv").write_text("Kunde;Artikel\n1;Tee\n2;Tee\n2;Käse\n;Tee\n", "cp1252")
    Path("today.csv").write_text("Kunde;Artikel\n3;Käse\n4;Käse\n4;Öl\n;Öl\n", "cp1252")
    run(f"fit orders.csv {OPTIONS} --model popularity -o m")


def counts(path="m"):
    lists = skcross.load(path).recommend("1", exclude_seen=False)
    return dict(zip(lists["item"], lists["score"], strict=True))


@pytest.mark.usefixtures("shop")
def test_new_rows_are_read_as_the_first_were(run):
    printed = run("update m today.csv")
    assert "1 with no user" in printed.err
    assert counts() == {"Käse": 3, "Tee": 2, "Öl": 1}


@pytest.mark.usefixtures("shop")
def test_the_same_export_counts_once(run):
    run("update m today.csv")
    shutil.copy("today.csv", "again.csv")
    saved = Path("m").read_bytes()
    for name in ("again.csv", "orders.csv"):
        assert "already has" in run(f"update m {name} -q").err
    assert Path("m").read_bytes() == saved

    pd.DataFrame({"user": [4, 4, 3], "item": ["Öl", "Käse", "Käse"]}).to_parquet("other.parquet")
    assert "warning" in run("update m other.parquet -q").err
    assert counts() == {"Käse": 3, "Tee": 2, "Öl": 1}


@pytest.mark.usefixtures("shop")
def test_a_failure_leaves_the_file_as_it_was(run):
    saved, names = Path("m").read_bytes(), sorted(Path().iterdir())
    run("update m today.csv links.csv", 1)
    assert "Name a file" in run("update m", 1).err
    assert (Path("m").read_bytes(), sorted(Path().iterdir())) == (saved, names)
    run("update m today.csv -o n")
    assert Path("m").read_bytes() == saved
    assert counts("n")["Öl"] == 1


def test_exports_that_overlap_count_their_shared_rows_once(run):
    log = pd.DataFrame({"user": 1, "item": list("aabbbc"), "date": [1, 2, 3, 3, 4, 5]})
    log["date"] = log["date"].map("2024-01-0{}".format)
    for name, rows in {"old": log[:2], "mon": log[:4], "tue": log[1:]}.items():
        rows.to_csv(f"{name}.csv", index=False)
    run("fit old.csv --model popularity -o m")
    said = run("update m mon.csv tue.csv").err
    assert "3 of their rows are skipped" in said
    assert "learned 2 of these 6 rows" in said
    assert skcross.load("m").data_.to_frame()["weight"].tolist() == [2, 3, 1]


def test_a_fit_and_the_reader_count_shared_rows_once_too(run):
    log = pd.DataFrame({"user": 1, "item": list("aabbbc"), "date": [1, 2, 3, 3, 4, 5]})
    log["date"] = log["date"].map("2024-01-0{}".format)
    for name, rows in {"all": log, "part1": log[:4], "part2": log[1:], "part3": log[2:5]}.items():
        rows.assign(domain="x").to_csv(f"{name}.csv", index=False)
    assert "6 of their rows are skipped" in run("fit part*.csv --model popularity -o m").err
    assert skcross.load("m").data_.to_frame()["weight"].tolist() == [2, 3, 1]
    with pytest.warns(UserWarning, match="6 of their rows are skipped"):
        joined = read_interactions("part*.csv")
    pd.testing.assert_frame_equal(joined, read_interactions("all.csv"))
    assert len(read_interactions({"x": "all.csv", "y": "part1.csv"})) == 10


def test_equal_rows_in_the_parts_of_one_export_all_count(run):
    log = pd.DataFrame({"user": [*range(40), 0], "item": "a", "date": "2024-01-02"})
    log[:1].assign(date="2024-01-01").to_csv("old.csv", index=False)
    log[:20].to_csv("a.csv", index=False)
    log[20:].to_csv("b.csv", index=False)
    run("fit old.csv --model popularity -o m")
    run("update m a.csv b.csv")
    assert skcross.load("m").data_.weight.sum() == 42


def test_a_folder_that_grows_by_a_day(run):
    def export(day, **rows):
        pd.DataFrame(rows).assign(day=day).to_parquet("orders", partition_cols=["domain", "day"])

    export(1, user=[1, 2, 2], item=["a", "a", "x"], domain=["food", "food", "kitchen"])
    run("fit orders --model popularity --target food -o m")
    export(2, user=[3, 3], item=["a", "b"], domain="food")
    assert "Read 2 rows" in run("update m orders").err
    refit = skcross.Popularity().fit(read_interactions("orders"))
    assert skcross.load("m").recommend(domain="food").equals(refit.recommend(domain="food"))
    assert run("recommend m --users 1").out.splitlines()[1].startswith("1,b,food")
