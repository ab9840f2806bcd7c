"""Catalogues, kinds of event and repeats, on the command line."""

import re
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import skcross
from skcross.datasets import make_shop

SHOP = make_shop(150, random_state=0)


@pytest.fixture(autouse=True)
def exports(run):
    Path("orders").mkdir()
    for year, rows in SHOP.interactions.groupby(SHOP.interactions["time"].dt.year):
        rows.to_parquet(f"orders/{year}.parquet")
    SHOP.item_features.to_csv("products.csv", index=False)


def test_an_arrival_is_recommended_after_an_update(run):
    fitting = run("fit orders/*.parquet --item-features products.csv --target music -o m")
    assert "genre (categories), price (numbers)" in fitting.err
    Path("today.csv").write_text("user,item,domain,time\nann,new-1,music,2025-01-01\n")
    Path("arrivals.csv").write_text(
        "item,domain,title,genre,price\nnew-1,music,Blue I,jazz,9\nnew-2,music,Blue II,jazz,9\n"
    )
    run("update m today.csv --item-features arrivals.csv")
    printed = run("recommend m --users ann -k 1000")
    assert ",new-2," in printed.out
    assert ",new-1," not in printed.out
    assert not printed.err.count("warning")


def test_a_domain_that_only_the_catalogue_has(run):
    SHOP.interactions.query("domain == 'book'").to_csv("book.csv", index=False)
    run("fit book.csv --item-features products.csv --target music --model contentfilter -o m")
    assert set(pd.read_csv(StringIO(run("recommend m -k 1").out))["domain"]) == {"music"}


@pytest.mark.parametrize("split", ["cold-item", "new-domain --keep 0.1"])
def test_new_items_are_compared_with_tfidf(run, split):
    options = "--item-features products.csv --target music --models contentfilter --splits 1"
    printed = run(f"compare orders {options} --split {split} -q")
    assert "tfidf" in printed.out
    assert "failed" not in printed.out
    assert not printed.err


def test_a_new_user_is_known_by_their_features(run):
    Path("a.csv").write_text("user,item\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(40)))
    rows = "".join(f"{n},{['north', 'south'][n % 2]}\n" for n in range(42))
    Path("people.csv").write_text(f"customer id,region\n{rows}")
    run("fit a.csv --user-features people.csv --model contentfilter -o m")
    lists = run("recommend m --users 40 41 -k 1").out.splitlines()[1:]
    assert [row[:4] for row in lists] == ["40,a", "41,b"]


def test_event_weights_reach_a_model_that_has_no_such_parameter(run):
    Path("a.csv").write_text("user,item,event\n1,a,view\n2,a,view\n3,b,buy\n")
    run("fit a.csv --model popularity --event-weights view=0,buy=5 -o m")
    lists = skcross.recommend(skcross.load("m"), "3", 1, exclude_seen=False)
    assert lists["item"].tolist() == ["b"]


def test_repeats_count_on_request(run):
    rows = "".join(f"{user},{user},{day}\n" for day in range(10) for user in range(30))
    Path("a.csv").write_text(f"user,item,time\n{rows}")
    printed = run("compare a.csv --models popularity --include-seen")
    assert re.search(r"buyagain +1\.0000", printed.out)
    assert "--include-seen" in run("compare a.csv --models popularity", 1).err
