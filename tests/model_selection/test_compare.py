import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, cross_val_score

from skcross import ALS, Bias, Popularity, Random, SingleDomain
from skcross.metrics.names import parse_metrics
from skcross.model_selection import ColdUserSplit, TemporalSplit, WarmSplit, compare
from skcross.model_selection.bootstrap import summarize

CV = ColdUserSplit("music", n_splits=2, random_state=0)
MARKUP = "<script>$x^$</script>"


@pytest.fixture(scope="module")
def untimed(interactions):
    return interactions.drop(columns="time")


@pytest.fixture(scope="module")
def report(untimed):
    models = {MARKUP: Random(random_state=0), "als": ALS(8, random_state=0), "broken": ALS("<b>")}
    return compare(models, untimed, cv=CV)


def test_table_is_ranked_and_equals_cross_validation(report, untimed):
    assert report.table.index.tolist() == ["als", "popularity", MARKUP, "broken"]
    expected = cross_val_score(ALS(8, random_state=0), untimed, cv=CV).mean()
    assert report.table.loc["als", "ndcg@10"] == pytest.approx(expected)
    assert report.table.loc["popularity", "ndcg@10_p"] < 0.01
    assert (report.table.loc["als", ["fit_seconds", "serve_seconds"]] > 0).all()


def test_interval_is_close_to_students(report):
    values = report.per_user.query("model == 'als'")["ndcg@10"]
    interval = report.table.loc["als", ["ndcg@10_low", "ndcg@10_high"]].astype(float)
    np.testing.assert_allclose(
        interval, stats.ttest_1samp(values, 0).confidence_interval(), atol=0.005
    )


def test_results_by_history_add_up(report):
    groups = report.by_history.xs("als", level="model")
    assert all(label.endswith("elsewhere") for label in groups.index)
    pooled = np.average(groups["ndcg@10"], weights=groups["users"])
    assert pooled == pytest.approx(report.table.loc["als", "ndcg@10"])


def test_a_failure_is_shown_with_its_cause(report):
    assert "broken failed: ParameterError: n_factors" in str(report)
    assert np.isnan(report.table.loc["broken", "ndcg@10"])


def test_page_stands_alone_and_markup_stays_text(report, tmp_path):
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "<b>", "http"))


def test_plot_shows_the_models_that_ran(report):
    labels = report.plot().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == ["als", "popularity", MARKUP]


def test_equal_models_rarely_differ_however_many_there_are():
    rng, n_false_alarms = np.random.default_rng(0), 0
    for seed in range(40):
        values = rng.normal(size=(100, 1, 1)) + rng.normal(size=(100, 8, 1))
        table = summarize(
            values, np.ones_like(values), np.arange(100), parse_metrics("auc"), 0.95, seed
        )
        n_false_alarms += (table["auc_p"] < 0.05).any()
    assert n_false_alarms <= 6  # uncorrected tests would raise about 20


def test_repeating_a_split_does_not_narrow_the_interval(untimed):
    split = next(CV.split(untimed))
    once, twice = (compare([], untimed, cv=n * [split]).table for n in (1, 2))
    assert once["ndcg@10_low"].item() == pytest.approx(twice["ndcg@10_low"].item())


def test_a_search_is_tuned_on_training_rows_only(untimed):
    sizes = []

    class Spy(Popularity):
        def _fit(self, data):
            sizes.append(len(data))
            super()._fit(data)

    search = GridSearchCV(Spy(), {}, cv=WarmSplit(n_splits=1))
    split = next(CV.split(untimed))
    assert not compare({"search": search}, untimed, cv=[split]).errors
    assert sizes[0] < sizes[1] == len(split[0])


def test_rating_models_are_compared_by_their_errors(interactions):
    report = compare({"alone": SingleDomain(Bias())}, interactions, cv=TemporalSplit())
    train, test = (interactions.iloc[rows] for rows in next(TemporalSplit().split(interactions)))
    music = test.query("domain == 'music'")
    expected = root_mean_squared_error(music["rating"], Bias().fit(train).predict(music))
    assert report.by_domain.loc[("music", "bias"), "rmse"] == pytest.approx(expected)
    assert report.table.index.tolist() == ["ratingblend", "bias", "alone"]
    assert report.table.loc["alone", "rmse_diff"] > 0


def test_mixed_metrics_bring_both_baselines(untimed):
    table = compare([], untimed, metrics=["ndcg@10", "mae"]).table
    assert table["mae"].isna().to_dict() == {
        "popularity": True,
        "bias": False,
        "ratingblend": False,
    }


def test_processes_give_the_same_table(report, untimed):
    table = compare({"als": ALS(8, random_state=0)}, untimed, cv=CV, n_jobs=2).table
    pd.testing.assert_series_equal(table["ndcg@10"], report.table["ndcg@10"].head(2))


def test_rounding_is_no_difference():
    values = np.random.default_rng(0).random((100, 1, 1)) * np.array([[1], [1 + 1e-7]])
    table = summarize(values, np.ones_like(values), np.arange(100), parse_metrics("mae"), 0.95, 0)
    assert table["mae_p"].tolist() == [1, 1]
