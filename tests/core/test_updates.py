from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skcross import ALS, BPR, CMF, EASE, EMCDR, Popularity, SingleDomain, load, save
from skcross.base.updates import find_stale
from skcross.model_selection import WarmSplit
from skcross.nesting import partial_fit
from skcross.preprocessing import MinRating

pytestmark = pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")

MODELS = [kind(8, random_state=0) for kind in (ALS, BPR, CMF, EMCDR)]


@pytest.mark.parametrize(
    "model", [*MODELS, SingleDomain(MODELS[0])], ids=lambda m: type(m).__name__
)
def test_updates_learn_new_users_and_items_nearly_as_a_refit_does(model, interactions):
    X = interactions[["user", "item", "domain"]].sample(frac=1, random_state=0)
    train, test = (X.iloc[rows] for rows in next(WarmSplit("music", random_state=0).split(X)))
    is_late = (train["user"] % 5 == 0) | (train["item"] % 5 == 0)
    updated, late = clone(model).fit(train[~is_late]), train[is_late]
    before = updated.score(test)
    for day in range(5):
        updated.partial_fit(late[day::5])
    assert updated.score(test) > 0.9 * clone(model).fit(train).score(test) > before


@pytest.mark.parametrize("model", [MODELS[0], *MODELS[2:]], ids=lambda m: type(m).__name__)
def test_an_update_can_open_a_domain(model, interactions):
    is_book = interactions["domain"] == "book"
    model = clone(model).fit(interactions[~is_book]).partial_fit(interactions[is_book])
    lists = model.recommend(domain="book")
    assert lists["item"].nunique() > 50
    assert lists.merge(interactions, on=["user", "item", "domain"]).empty


rows = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.sampled_from("xy")), min_size=1)


@settings(max_examples=20)
@given(rows, rows)
@pytest.mark.filterwarnings("ignore:The model has learned")
def test_updated_counts_are_those_of_a_refit(first, second):
    first, second = (pd.DataFrame(t, columns=["user", "item", "domain"]) for t in (first, second))
    updated, refit = Popularity().partial_fit(first), Popularity().fit(pd.concat([first, second]))
    updated.partial_fit(second)
    for domain in refit.data_.catalogue.domains.values:
        pd.testing.assert_frame_equal(*(m.recommend(domain=domain) for m in (updated, refit)))


def test_an_export_counts_once_even_after_saving(interactions, tmp_path):
    old, new = interactions[:-50], interactions[-50:]
    save(Popularity().fit(old).partial_fit(new), tmp_path / "model")
    model = load(tmp_path / "model")
    for again in (new[::-1], interactions):
        with pytest.warns(UserWarning, match="already"):
            model.partial_fit(again)
    assert model.data_.weight.sum() == len(interactions)
    model.partial_fit(new.assign(time=new["time"] + 1))
    assert model.data_.weight.sum() == len(interactions) + 50


def weights(model):
    return model.data_.to_frame()[["user", "item", "domain", "weight"]]


@pytest.mark.filterwarnings("ignore:The model has learned")
@pytest.mark.parametrize("seed", range(3))
def test_a_rolling_window_of_exports_gives_the_model_of_the_whole_log(seed):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame(rng.integers(5, size=(600, 3)), columns=["user", "item", "weight"])
    log = log.assign(time=pd.to_datetime(rng.integers(8, size=600), unit="D"), domain="shop")
    # Some rows reach the warehouse late, and some are equal in every column.
    arrival = log["time"].dt.day + (rng.random(600) < 0.2) * ~log.duplicated(keep=False)
    model = Popularity().fit(log[arrival <= 3])
    for day in range(4, 10):
        model.partial_fit(log[arrival.between(day - 2, day)].sample(frac=1, random_state=day))
    units = weights(model), weights(Popularity().fit(log))
    pd.testing.assert_frame_equal(*units, rtol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.astype({"user": float, "item": "category", "rating": "float32"}),
        lambda X: X.astype({"user": "Int16", "item": object}).assign(weight=1, event=None),
        lambda X: X.assign(time=X["time"].dt.as_unit("ms").dt.tz_localize("UTC")),
        lambda X: X.assign(time=X["time"].astype(str)).drop(columns="domain"),
    ],
)
def test_a_row_is_recognised_whatever_its_dtypes(change):
    time = pd.to_datetime(1_700_000_000_123 + np.arange(40), unit="ms").as_unit("ns")
    X = pd.DataFrame({"user": range(40), "item": "a", "domain": "d", "time": time, "rating": 4.1})
    with pytest.warns(UserWarning, match="learned 30 of these 40 rows"):
        model = Popularity().fit(X[:30]).partial_fit(change(X))
    assert model.data_.weight.tolist() == [1] * 40


def test_true_repeats_count():
    X = pd.DataFrame({"user": [1, 2], "item": "a", "time": 5, "event": "view"})
    model = Popularity().fit(X)
    for repeat in X.assign(time=9), X.assign(time=1), X.assign(event="buy"):
        model.partial_fit(repeat)
    with pytest.warns(UserWarning, match="learned 2 of these 3 rows"):
        model.partial_fit(X.iloc[[0, 1, 0]])
    assert model.data_.weight.tolist() == [5, 4]


@pytest.mark.parametrize("n_later", [1, 60])
def test_a_second_purchase_on_the_same_day_counts(n_later):
    morning = pd.DataFrame({"user": range(50), "item": "a", "time": pd.Timestamp("2024-01-01")})
    evening = morning.iloc[[0] * n_later].assign(user=np.arange(n_later) + 49)
    model = Popularity().fit(morning).partial_fit(evening)
    assert model.data_.weight[49] == 2
    for again in evening, pd.concat([morning, evening]):
        with pytest.warns(UserWarning, match=f"learned {len(again)} of these"):
            model.partial_fit(again)
    assert model.data_.weight.sum() == 50 + n_later


@pytest.mark.parametrize("model", [*MODELS, Popularity(), EASE()], ids=lambda m: type(m).__name__)
def test_a_dislike_cancels_an_earlier_liking(model, interactions):
    X = interactions[["user", "item", "domain"]].assign(rating=5)
    # Among them are all the rows of one user and of one item.
    dislikes = X[(X["user"] == X["user"][0]) | (X["item"] == X["item"][1])].assign(rating=1)
    pipeline = make_pipeline(MinRating(4), model)
    updated = partial_fit(clone(pipeline).fit(X), dislikes)[-1]
    pd.testing.assert_frame_equal(
        weights(updated), weights(clone(pipeline).fit(pd.concat([X, dislikes]))[-1])
    )
    lists = updated.recommend(domain="music")
    assert np.isfinite(lists["score"]).all()
    assert lists.merge(dislikes, on=["user", "item", "domain"]).empty


def test_rows_without_times_count_again_unless_their_whole_table_is_known(interactions):
    X = interactions[["user", "item", "domain"]].drop_duplicates()
    model = Popularity().fit(X[:-50])
    with pytest.warns(UserWarning, match="already, so those are skipped"):
        model.partial_fit(X[:-50])
    with pytest.warns(UserWarning, match="150 of these 200 .* count once more"):
        model.partial_fit(X[-200:])
    with pytest.warns(UserWarning, match="already, so those are skipped"):
        model.partial_fit(X[-200:][::-1])
    assert model.data_.weight.sum() == len(X) + 150


def test_a_pipelines_filter_applies_to_the_new_rows():
    X = pd.DataFrame({"user": [1, 2], "item": ["a", "b"], "rating": 5})
    pipeline = make_pipeline(MinRating(4), Popularity()).fit(X)
    partial_fit(pipeline, pd.DataFrame({"user": 1, "item": ["b", "c"]}), [1, 5])
    assert pipeline[-1].popularity_.tolist() == [1, 1, 1]
    assert pipeline[-1].recommend(1).empty


def test_side_data_that_the_model_would_ignore_are_refused(interactions):
    with pytest.raises(ValueError, match="Popularity makes no use of item_features"):
        Popularity().fit(interactions).partial_fit(item_features=pd.DataFrame({"item": [1]}))


def test_every_vector_gets_its_turn_and_an_update_takes_a_share():
    amounts, turns = np.full(1000, 1000.0), np.zeros(1000)
    for _ in range(4):
        before, amounts = amounts, amounts + np.r_[10_000, np.zeros(999)]
        stale = find_stale(before, amounts)
        assert 0 in stale
        assert len(stale) < 400
        turns[stale] += 1
    assert turns.min() == 1


def test_an_auto_cross_of_release_0_2_says_that_it_needs_a_refit():
    model = load(Path(__file__).parents[1] / "persistence/samples/auto-cross-2.skcross")[0]
    with pytest.raises(ValueError, match=r"0\.2.*(?i:fit it again)"):
        model.partial_fit(model.data_.to_frame()[:5])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_updates_behind_a_filter_keep_the_pairs_that_a_refit_keeps(seed, as_y, has_domain):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"user": rng.integers(4, size=48), "item": rng.integers(6, size=48)})
    log["rating"] = np.r_[5, rng.choice([1, 1, 5, np.nan, np.nan], 47)]
    log.loc[0, ["user", "item"]] = 9  # so that every fit has a liking
    log = log.assign(domain="music") if has_domain else log

    def given_as(rows):
        return (rows.drop(columns="rating"), rows["rating"]) if as_y else (rows,)

    updated = make_pipeline(MinRating(4), Popularity()).fit(*given_as(log[:12]))
    for stop in range(24, 49, 12):
        partial_fit(updated, *given_as(log[stop - 12 : stop]))
        pairs = (
            weights(each[-1])[["user", "item"]]
            for each in (updated, clone(updated).fit(log[:stop]))
        )
        pd.testing.assert_frame_equal(*pairs)


def test_a_filtered_dislike_outlasts_saving_and_rows_with_no_rating_column(tmp_path):
    X = pd.DataFrame({"user": [1, 1, 1, 2], "item": list("abcb"), "rating": [5, 1, 1, 5]})
    save(make_pipeline(MinRating(4), Popularity()).fit(X), tmp_path / "model")
    pipeline = load(tmp_path / "model")
    partial_fit(pipeline, pd.DataFrame({"user": [1, 1, 2], "item": list("bcc")}))
    partial_fit(pipeline, pd.DataFrame({"user": 1, "item": ["c"]}))
    assert weights(pipeline[-1])[["user", "item"]].values.tolist() == [[1, "a"], [2, "b"], [2, "c"]]
