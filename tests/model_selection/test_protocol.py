"""Which rows `compare` counts, what it says of them, and what it accepts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skcross
from skcross import EASE, Popularity, Random
from skcross.content.tfidf import TfidfCosine
from skcross.datasets import make_cross_domain
from skcross.metrics import evaluate
from skcross.model_selection import (
    ColdItemSplit,
    ColdUserSplit,
    NewDomainSplit,
    TemporalSplit,
    WarmSplit,
    compare,
)
from skcross.preprocessing import MinRating

DATA = make_cross_domain(200, 80, random_state=0)
TOPICS = DATA.item_topics.assign(topic=lambda table: "topic" + table["topic"].astype(str))
X = DATA.interactions.drop(columns="review")
PLAIN = X[["user", "item", "domain"]]
WARM = WarmSplit("music", n_splits=1, random_state=0)


def split(table, cv=WARM):
    return [table.iloc[rows] for rows in next(cv.split(table))]


def ndcg(model, train, truth, **options):
    lists = model.fit(train).recommend(truth["user"], domain="music", **options)
    return pytest.approx(evaluate(lists, truth[["user", "item"]], "ndcg@10").item())


def test_with_times_the_default_split_is_temporal_and_the_report_says_so():
    report = compare([], X, notes="Read orders.csv.")
    expected = compare([], X, cv=TemporalSplit()).table["ndcg@10"]
    pd.testing.assert_series_equal(report.table["ndcg@10"], expected)
    start = split(X, TemporalSplit())[1]["time"].min()
    for text in (str(report), report.to_html()):
        assert "Read orders.csv." in text
        assert "TemporalSplit holds out the latest 20%" in text
        assert f"begin at time {start}" in text
    assert "WarmSplit holds out" in str(compare([], PLAIN))


def test_the_report_names_filters_and_a_split_that_sees_the_future():
    text = str(compare({"likes": make_pipeline(MinRating(3), Popularity())}, X, cv=WARM))
    assert "likes learns from the output of MinRating(threshold=3)" in text
    assert "Some training rows are later than held-out ones" in text


@pytest.mark.parametrize(("min_rating", "lowest"), [("auto", 3), (5, 5), (None, 0)])
def test_dislikes_are_no_hits(min_rating, lowest):
    train, test = split(X)
    report = compare([], X, cv=WARM, min_rating=min_rating)
    liked = test[test["rating"] >= lowest]
    assert report.table.loc["popularity", "ndcg@10"] == ndcg(Popularity(), train, liked)
    said = f"{len(test) - len(liked)} of {len(test)} held-out rows" if lowest else "No rating is"
    assert any(note.startswith(said) and "dislike" in note for note in report.notes)


def test_dislikes_still_count_for_the_error_of_ratings():
    both = compare([], X, cv=WARM, metrics=["ndcg@10", "rmse"], min_rating=5).table
    for name, metric in (("popularity", "ndcg@10"), ("bias", "rmse")):
        alone = compare([], X, cv=WARM, metrics=metric, min_rating=5).table
        assert both.loc[name, metric] == pytest.approx(alone.loc[name, metric])


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_repeats_are_counted_and_are_hits_only_if_lists_may_offer_them(exclude_seen):
    train, test = split(PLAIN)
    again = train[train["domain"] == "music"][:50]
    rows = pd.concat([train.assign(time=0), pd.concat([test, again]).assign(time=1)])
    report = compare([], rows, exclude_seen=exclude_seen)
    truth = test if exclude_seen else pd.concat([test, again])
    expected = ndcg(Popularity(), train, truth, exclude_seen=exclude_seen)
    assert report.table.loc["popularity", "ndcg@10"] == expected
    assert any(note.startswith("50 of") and "repeats" in note for note in report.notes)


def test_a_split_without_any_hit_names_the_cause():
    with pytest.raises(ValueError, match=r"\(100.0%\) are dislikes"):
        compare([], X, min_rating=6)


def test_a_domain_that_opens_after_the_cut_spoils_nothing():
    late = X[:3].assign(domain="film", time=X["time"].max())
    report = compare([], pd.concat([X, late]))
    assert not report.errors
    assert any(note.startswith("3 of") and "domain with no" in note for note in report.notes)


@pytest.mark.parametrize("shift", [0, 1000], ids=["equal ids", "other ids"])
def test_figures_come_with_and_without_twins(shift):
    music = PLAIN[PLAIN["domain"] == "music"]
    films = music["item"].value_counts().index[5:25]
    copies = music[music["item"].isin(films)].assign(
        domain="film", item=lambda t: t["item"] + shift
    )
    rows, cv = pd.concat([music, copies]), ColdUserSplit("music", n_splits=1, random_state=0)
    report, (train, test) = compare([EASE()], rows, cv=cv), split(rows, cv)
    leaks = test["item"].isin(films)
    assert report.table.loc["ease", "ndcg@10"] == ndcg(EASE(), train, test)
    honest = report.without_twins.table.loc["ease", "ndcg@10"]
    assert honest == ndcg(EASE(), train, test[~leaks], exclude=test[leaks])
    for text in (str(report), report.to_html()):
        assert f"{leaks.sum()} of {len(test)} held-out rows" in text
        assert "Without twins" in text
    assert compare([], PLAIN, cv=cv).without_twins is None


def test_a_lead_that_may_be_chance_is_a_tie():
    close = compare({"one": EASE(), "other": EASE(101.0)}, PLAIN, cv=WARM)
    assert set(close.best()) == {"one", "other"}
    assert str(close).count("  tie ") == 2
    assert 'class="best"' not in close.to_html()
    clear = compare([EASE()], PLAIN, cv=WARM)
    assert clear.best() == ["ease"]
    assert 'class="best"' in clear.to_html()


def test_a_custom_metric_gets_an_interval_if_it_has_a_value_per_user():
    def hits(model, held_out):
        lists = model.recommend(held_out["user"], domain="music")
        return lists.merge(held_out).groupby("user").size() / 10

    def mean_hits(model, held_out):
        return hits(model, held_out).sum() / held_out["user"].nunique()

    metrics = {"mine": hits, "pooled": mean_hits, "ours": "precision@10"}
    table = compare([Random(random_state=0)], X, cv=WARM, metrics=metrics).table
    ends = ("", "_low", "_high", "_p")
    np.testing.assert_allclose(*(table[[name + end for end in ends]] for name in ("mine", "ours")))
    np.testing.assert_allclose(table["pooled"], table["ours"])
    assert table[["pooled_low", "pooled_p"]].isna().all(axis=None)
    assert "hits" in str(compare([], PLAIN, cv=WARM, metrics=hits))


class Counting:
    """It has no parameters, knows no domains, and offers what a user has already."""

    def fit(self, X):
        counts = X[X["domain"] == "music"].groupby("item").size()
        self.items = counts.sort_values(ascending=False, kind="stable").index.tolist()

    def recommend(self, users, k):
        return dict.fromkeys(users, self.items[:k])


class CountingInTables(Counting):
    def recommend(self, users, k, domain):
        lists = pd.Series(super().recommend(users, k)).explode().astype(int)
        return lists.rename_axis("user").reset_index(name="item")


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_anything_with_fit_and_recommend_is_held_to_the_same_rules(exclude_seen):
    models, metrics = [Counting(), CountingInTables()], ["ndcg@10", "coverage@10"]
    report = compare(models, PLAIN, cv=WARM, metrics=metrics, exclude_seen=exclude_seen)
    for name in ("counting", "countingintables"):
        assert report.table.loc[name, metrics].equals(report.table.loc["popularity", metrics])
    assert not hasattr(models[0], "items")


def test_a_scikit_learn_regressor_is_a_baseline_that_cannot_see_the_answer():
    one_hot = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["user", "item"]))
    peek = make_column_transformer(("passthrough", ["rating"]))
    models = {
        "mean": DummyRegressor(),
        "linear": LinearRegression(),
        "ridge": make_pipeline(one_hot, Ridge(5)),
        "cheat": make_pipeline(peek, LinearRegression()),
    }
    report, (train, test) = compare(models, X, cv=WARM), split(X)
    rmse = report.table["rmse"]
    assert rmse["mean"] == pytest.approx(
        np.hypot.reduce(test["rating"] - train["rating"].mean()) / len(test) ** 0.5
    )
    assert max(rmse["linear"], rmse["ridge"]) < rmse["mean"]
    assert list(report.errors) == ["cheat"]


def test_the_page_shows_lists_by_title_and_how_concentrated_they_are():
    items = PLAIN[["item", "domain"]].drop_duplicates()
    items["title"] = "<i>" + items["domain"] + " " + items["item"].astype(str)
    report, (train, test) = compare([], PLAIN, cv=WARM, item_features=items), split(PLAIN)
    lists = Popularity().fit(train).recommend(test["user"], domain="music")
    counts, row = lists["item"].value_counts(), report.concentration.loc["popularity"]
    assert row["distinct_items"] == len(counts)
    assert row["top_share"] == counts[row["top_item"]] / test["user"].nunique()
    assert counts[row["top_item"]] == counts.max()

    examples = dict(list(report.examples.groupby("source")))
    assert report.examples["user"].nunique() == 3
    assert len(examples["history"].merge(train)) == len(examples["history"])
    assert examples["popularity"].merge(lists)["rank"].tolist() == 3 * [1, 2, 3, 4, 5]
    assert examples["popularity"]["is_hit"].sum() == len(examples["popularity"].merge(test))
    assert report.examples.merge(items)["item"].equals(report.examples["item"])
    page = report.to_html()
    assert f"&lt;i&gt;music {row['top_item']}" in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("table", "exclude_seen", "baselines"),
    [
        (PLAIN, True, {"popularity"}),
        (X, True, {"popularity", "trending"}),
        (X, False, {"popularity", "trending", "buyagain"}),
    ],
)
def test_the_baselines_suit_the_question(table, exclude_seen, baselines):
    report = compare([], table, cv=WARM, exclude_seen=exclude_seen)
    assert set(report.table.dropna(subset="ndcg@10").index) == baselines


def test_a_saved_report_opens_whichever_release_saved_it(tmp_path):
    skcross.save(report := compare([], X), tmp_path / "report.skcross")
    assert str(skcross.load(tmp_path / "report.skcross")) == str(report)
    old = skcross.load(Path(__file__).with_name("report_format_2.skcross"))
    assert "0.3502 [0.2808, 0.4255]" in str(old)
    assert old.by("split")["ndcg@10"].item() == pytest.approx(0.3502, abs=1e-4)


def test_new_items_get_a_tf_idf_row_and_are_ranked_among_themselves():
    cv = ColdItemSplit("music", n_splits=1, random_state=0)
    report, (train, test) = compare([], PLAIN, cv=cv, item_features=TOPICS), split(PLAIN, cv)
    assert report.table.loc["tfidf", "ndcg@10"] == ndcg(TfidfCosine(TOPICS), train, test)
    among = report.among_new_items.table["ndcg@10"]
    assert among["tfidf"] == ndcg(TfidfCosine(TOPICS), train, test, candidates=test["item"])
    assert among["popularity"] == 0
    assert "New items, ranked among themselves" in str(report)


def test_new_items_are_reported_apart_from_old_ones():
    cv = NewDomainSplit("music", keep=0.03, random_state=0)
    report, (train, test) = compare([TfidfCosine(TOPICS)], PLAIN, cv=cv), split(PLAIN, cv)
    new = test[~test["item"].isin(train.query("domain == 'music'")["item"])]
    table = report.new_items.table
    assert table.index.tolist() == ["tfidfcosine", "popularity"]
    assert table.loc["tfidfcosine", "ndcg@10"] == ndcg(TfidfCosine(TOPICS), train, new)


def test_the_models_that_offer_no_new_item_share_a_line():
    cv = NewDomainSplit("music", keep=0.03, random_state=0)
    text = str(compare([TfidfCosine(TOPICS), EASE()], PLAIN, cv=cv))
    section = next(part for part in text.split("\n\n") if part.startswith("New items"))
    assert [line.split("  ")[0] for line in section.splitlines()[3:]] == [
        "tfidfcosine",
        "the 2 others",
    ]


def test_in_a_domain_without_rows_only_models_with_features_can_answer():
    report = compare([EASE()], PLAIN, cv=NewDomainSplit("music"), item_features=TOPICS)
    assert report.best() == ["tfidf"]
    assert list(report.errors) == ["ease"]
    assert "item_features" in report.errors["ease"]
    with pytest.raises(ValueError, match="item_features"):
        compare([], PLAIN, cv=NewDomainSplit("music"))
