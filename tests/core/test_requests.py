"""Sessions, audiences, the fallback and the other things that one call can ask for."""

import multiprocessing
import threading
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

import skcross
from skcross import ALS, Bias, Popularity
from skcross.base import Users, audiences
from skcross.data import encode
from skcross.preprocessing import MinRating

pytestmark = pytest.mark.filterwarnings("ignore::skcross.exceptions.UnknownUserWarning")


@pytest.fixture(scope="module")
def als(interactions):
    return ALS(8, max_epochs=3, random_state=0).fit(interactions)


def test_a_plain_item_belongs_to_the_domain_asked_for_or_else_to_the_only_other():
    X = pd.DataFrame({"user": 1, "item": [*"ab", *"bcd", *"de"], "domain": [*"xx", *"yyy", *"zz"]})
    model = Popularity().fit(X)
    assert model.recommend(history=["b", "e", "new"], domain="x")["item"].tolist() == ["a"]
    with pytest.raises(ValueError, match=r"'d' of history could belong to any of \['y', 'z'\]"):
        model.recommend(history=["d"], domain="x")
    with pytest.raises(ValueError, match="one session, but 2 users"):
        model.recommend([1, 2], history=["a"], domain="x")


def test_an_item_of_another_domain_is_pointed_out():
    X = pd.DataFrame({"user": 1, "item": [*"ab"], "domain": [*"xy"]})
    with pytest.raises(ValueError, match=r"no item 'b' in the domain 'x'. It is in \['y'\]"):
        Popularity().fit(X).recommend_users("b", domain="x")


@pytest.mark.filterwarnings("error")
def test_lazy_tables_and_streams_serve_as_sessions_and_filters(als):
    polars = pytest.importorskip("polars")
    rows = pd.DataFrame({"item": [3, 5], "domain": "music"})
    for name in "history", "exclude":
        expected = als.recommend(0, domain="music", **{name: rows})
        for table in polars.from_pandas(rows).lazy(), pa.table(rows).to_reader():
            pd.testing.assert_frame_equal(
                als.recommend(0, domain="music", **{name: table}), expected
            )


def test_a_session_of_a_named_user_adds_to_their_rows(als):
    rows = pd.DataFrame({"user": 0, "item": [3, 5], "domain": "music"})
    pd.testing.assert_frame_equal(
        als.recommend(0, history=[3, 5], domain="music"),
        als.recommend(0, history=rows, domain="music"),
    )


def test_a_session_passes_through_a_pipeline(interactions):
    pipeline = make_pipeline(MinRating(4), ALS(8, max_epochs=2, random_state=0)).fit(interactions)
    session = pd.DataFrame({"item": [3, 5], "domain": "book", "rating": [5, 1]})
    pd.testing.assert_frame_equal(
        skcross.recommend(pipeline, history=session, domain="music"),
        pipeline[-1].recommend(history=session[:1], domain="music"),
    )
    assert len(skcross.recommend(pipeline, history=[3, 5], domain="music")) == 10


class PickyNextItem(skcross.NextItem):
    min_rating = "auto"


@pytest.mark.parametrize(
    "model", [PickyNextItem(), make_pipeline(MinRating(3), skcross.EASE())], ids=["own", "filter"]
)
def test_a_dislike_in_a_history_takes_back_a_trained_liking(model, interactions):
    lone = pd.DataFrame({"user": -7, "item": [3], "domain": "book", "rating": 5, "time": 0})
    own = lone.loc[[0, 0, 0]].assign(user=-8, item=[3, 5, 8])
    model.fit(pd.concat([interactions[lone.columns], lone, own]))

    def lists(user, history):
        found = skcross.recommend(model, user, 20, domain="music", history=history)
        return found[["item", "score"]]

    dislike = lone.assign(rating=1).drop(columns="user")
    pd.testing.assert_frame_equal(lists(-8, dislike), lists(None, own[1:].drop(columns="user")))
    pd.testing.assert_frame_equal(lists(-7, dislike), lists(None, []))
    pd.testing.assert_frame_equal(lists(-8, dislike.assign(item=9)), lists(-8, None))
    assert not lists(-8, dislike).equals(lists(-8, None))
    assert (
        3 not in skcross.recommend(model, -8, 1000, domain="book", history=dislike)["item"].values
    )


@pytest.mark.parametrize(
    "model",
    [PickyNextItem(), make_pipeline(MinRating(3), skcross.NextItem())],
    ids=["own", "filter"],
)
def test_a_trained_dislike_holds_until_a_history_rates_the_item_again(model):
    X = pd.DataFrame(
        {"user": [1, 1, 2, 2, 2, 2], "item": list("ababcd"), "rating": [5, 1] + [5] * 4}
    )
    model = skcross.nesting.unwrap(model.fit(X))[1]
    before, views = model.recommend(1), pd.DataFrame({"item": ["b", "b"]})
    pd.testing.assert_frame_equal(model.recommend(1, history=views), before)
    liked = model.recommend(1, history=views.assign(rating=[5, None]))
    pd.testing.assert_series_equal(liked["score"], model.recommend(history=list("abb"))["score"])
    assert not liked.equals(before)


def test_a_rating_without_a_domain_goes_by_the_scale_of_its_item():
    X = pd.DataFrame({"user": [1, 1, 1, 1, 2, 2], "item": list("abyzay"), "domain": list("ppqqpq")})
    model = PickyNextItem().fit(X.assign(rating=[5, 4, 10, 9, 1, 2]))
    visit = pd.DataFrame({"item": ["y"], "rating": 4})
    pd.testing.assert_frame_equal(
        model.recommend(history=visit, domain="p"),
        model.recommend(history=visit.assign(domain="q"), domain="p"),
    )


def test_a_rating_model_asks_for_the_ratings_of_a_session(interactions):
    with pytest.raises(ValueError, match="'rating' column"):
        Bias().fit(interactions).recommend(history=[3], domain="book")


def test_filters_that_merely_do_not_apply_give_no_warning(als, interactions):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        others = interactions[interactions["user"] > 0]
        als.recommend(0, domain="music", exclude=others, history=others, candidates=[1, 10**6])
        als.recommend(0, domain="music", exclude=[], history=[])


@pytest.fixture(scope="module", params=["from factors", "in blocks"])
def ranks_users(request, als, interactions):
    return als if request.param == "from factors" else skcross.NextItem().fit(interactions)


@settings(max_examples=8)
@given(st.integers(1, 600), st.integers(100, 2000), st.booleans())
def test_an_audience_is_the_top_of_predict(
    ranks_users, interactions, k, pairs_per_block, exclude_seen
):
    pairs = pd.merge(
        pd.DataFrame({"item": [7, 2], "domain": "music"}),
        interactions[["user"]].drop_duplicates().sort_values("user"),
        how="cross",
    )
    if exclude_seen:
        pairs = pairs[pairs.merge(interactions, how="left")["rating"].isna()]
    ranked = pairs.assign(score=ranks_users.predict(pairs)).sort_values(
        ["item", "score"], ascending=False
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(audiences, "_PAIRS_PER_BLOCK", pairs_per_block)
        found = ranks_users.recommend_users([7, 2], k, domain="music", exclude_seen=exclude_seen)
    assert found["user"].tolist() == ranked.groupby("item").head(k)["user"].tolist()


def test_a_stranger_scores_like_the_average_user(als):
    scores = als.user_vectors(domain="music") @ als.item_vectors("music").T
    stranger = als.recommend(-1, 1000, domain="music")["score"]
    assert stranger.max() == pytest.approx(scores.mean().max(), rel=0.3)
    assert stranger.max() < scores.max().max() / 2


def test_vectors_of_a_session_give_its_scores(als):
    lists = als.recommend(history=[3, 5], domain="music")
    vector = als.user_vectors(history=[3, 5], domain="music").to_numpy()[0]
    products = als.item_vectors("music").loc[lists["item"]] @ vector
    np.testing.assert_allclose(products, lists["score"], rtol=1e-4)
    with pytest.raises(ValueError, match="-1 has no vector"):
        als.user_vectors([0, -1], domain="music")


def fashions(n_rows=3000):
    """Items 0 to 29 were popular for long, and items 100 to 129 are now."""
    rng, time = np.random.default_rng(0), np.arange(n_rows)
    item = rng.integers(30, size=n_rows) + 100 * (time > 0.8 * n_rows)
    return pd.DataFrame({"user": rng.integers(2000, size=n_rows), "item": item, "time": time})


def test_strangers_get_what_is_popular_now():
    X = fashions()
    X.loc[0, "time"] = 10**12  # a placeholder for "never"

    def top(model):
        return model.recommend(-1)["item"]

    model = ALS(2, max_epochs=1).fit(X)
    assert (top(model) >= 100).all()
    assert (top(ALS(2, max_epochs=1).fit(X.drop(columns="time"))) < 100).all()
    assert (top(Popularity().fit(X)) < 100).all()
    later = fashions(900).eval("item = item % 100 + 200").eval("time = time + 3000")
    assert (top(model.partial_fit(later)) >= 200).all()


def test_times_that_say_nothing_leave_the_plain_counts():
    X = fashions()
    X["time"] = np.random.default_rng(1).permutation(len(X))
    assert not hasattr(ALS(2, max_epochs=1).fit(X), "trend_")


@pytest.mark.parametrize(
    "ids",
    [
        pd.to_datetime(["2020-01-01", "2020-01-02"]),
        pd.to_datetime(["2020-01-01", "2020-01-02"], utc=True),
        pd.Index(["a", "b"], dtype=object),
        pd.CategoricalIndex(["a", "b"]),
        pd.Index([1, 2], dtype="UInt8"),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_a_result_keeps_the_dtypes_and_shares_no_memory_with_the_model(ids):
    X = pd.DataFrame({"user": pd.Series(ids), "item": pd.Series(ids)})
    model = Popularity().fit(X)
    lists = model.recommend()
    assert lists.dtypes[:2].equals(X.dtypes)
    before = lists.copy()
    lists.loc[0, "item"], lists.columns.name = ids[0], "changed"
    pd.testing.assert_frame_equal(model.recommend(), before)


def test_an_estimator_fits_and_scores_on_codes(als, interactions):
    data = encode(interactions)
    coded = ALS(8, max_epochs=3, random_state=0).fit(data)
    np.testing.assert_array_equal(coded.item_factors_, als.item_factors_)
    users = Users(coded, 1, data.take(data.user == 4))
    assert np.flatnonzero(users.known).tolist() == [4]
    expected = als.recommend(
        -1, 1, domain="music", history=interactions.query("user == 4").assign(user=-1)
    )
    score = users.scorer.pairs(np.r_[4], data.catalogue.items[1].find(expected["item"]))
    np.testing.assert_allclose(score, expected["score"], rtol=1e-4)


def test_a_call_that_a_refit_overtakes_gives_the_old_answer():
    started, refitted, answers = threading.Event(), threading.Event(), []

    class Slow(Popularity):
        def _tie_rank(self, domain):
            started.set()
            refitted.wait(30)
            return super()._tie_rank(domain)

    model = Slow().fit(pd.DataFrame({"user": [1, 2], "item": ["a", "b"]}))
    thread = threading.Thread(target=lambda: answers.extend(model.recommend(1)["item"]))
    thread.start()
    started.wait(30)
    model.fit(pd.DataFrame({"user": [1, 2, 2], "item": ["x", "y", "z"]}))
    refitted.set()
    thread.join()
    assert answers == ["b"]
    assert model.recommend(1)["item"].tolist() == ["y", "z"]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", [ALS, skcross.BPR])
def test_a_forked_child_can_fit_after_its_parent_used_threads(kind, interactions):
    model = kind(4, max_epochs=1, n_jobs=2).fit(interactions)
    child = multiprocessing.get_context("fork").Process(target=model.fit, args=[interactions])
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0


def test_times_that_a_model_can_do_without_do_not_stop_its_fit():
    X = fashions().assign(time="morning")
    with pytest.warns(UserWarning, match="neither a number nor"):
        model = ALS(2, max_epochs=1).fit(X)
    assert (model.partial_fit(X[:5]).recommend(-1)["item"] < 100).all()
