import copy
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

import skcross
from skcross import (
    ALS,
    EASE,
    AutoCross,
    Encyclopedia,
    ESAMatcher,
    FriendVote,
    GoogleDistanceMatcher,
    GraphFilter,
    GraphPropagation,
    Popularity,
)
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import ColdUserSplit, WarmSplit

PAIR = ["user", "item", "domain"]


@cache
def world():
    return make_cross_domain(random_state=0)


def split(X, kind):
    return [X.iloc[rows] for rows in next(kind("music", random_state=0).split(X))]


def noise_like(rows):
    """Give each user the history of another, in a domain called noise."""
    users = rows["user"].unique()
    swapped = pd.Series(np.random.default_rng(0).permutation(users), index=users)
    return rows.assign(user=rows["user"].map(swapped), domain="noise")


@cache
def _with_noise(kind, retrieval):
    X = world().interactions[PAIR]
    train, test = split(X, kind)
    train = pd.concat([train, noise_like(X[X["domain"] == "book"])])
    return AutoCross("music", retrieval=retrieval).fit(train), train, test


def with_noise(kind, retrieval="auto"):
    return _with_noise(kind, retrieval)


@pytest.mark.parametrize("kind", [ColdUserSplit, WarmSplit])
def test_it_beats_the_plain_models_despite_a_source_of_noise(kind):
    model, train, test = with_noise(kind)
    rivals = Popularity(), EASE(), GraphFilter()
    assert model.score(test) > max(rival.fit(train).score(test) for rival in rivals)


def test_it_trusts_the_related_source_only():
    trust = with_noise(WarmSplit)[0].trust_.loc["music"]
    assert trust["book"] > 0.5
    assert trust["noise"] < 0.1


@pytest.mark.parametrize(("kind", "case"), [(ColdUserSplit, "cold"), (WarmSplit, "warm")])
def test_the_summary_foretells_the_held_out_result(kind, case):
    model, train, test = with_noise(kind)
    summary, result = model.summary_.loc[("music", case)], model.score(test)
    assert summary["ndcg@10"] == pytest.approx(result, rel=0.2)
    gain = result - Popularity().fit(train).score(test)
    assert summary["over_popularity"] == pytest.approx(gain, rel=0.3)
    assert summary["over_alone"] > 0


@pytest.mark.parametrize("kind", [ColdUserSplit, WarmSplit])
def test_a_lone_source_of_noise_does_no_harm(kind):
    X = world().interactions[PAIR]
    X = pd.concat([X[X["domain"] == "music"], noise_like(X[X["domain"] == "book"])])
    train, test = split(X, kind)
    alone = AutoCross().fit(train[train["domain"] == "music"])
    assert AutoCross("music").fit(train).score(test) > 0.93 * alone.score(test)


def strangers():
    """Hold out all the music of a fifth of its users."""
    music = world().interactions.query("domain == 'music'")[PAIR]
    is_held = music["user"] % 5 == 0
    return music[~is_held], music[is_held]


def test_friends_alone_are_used_as_well_as_by_a_vote():
    train, test = strangers()
    votes = [FriendVote(world().friends, n_hops=n).fit(train).score(test) for n in (1, 2)]
    assert AutoCross(friends=world().friends).fit(train).score(test) > max(votes)


def test_tags_alone_are_used_as_well_as_by_the_best_matcher():
    data = world()
    side = {
        "user_tags": data.user_tags,
        "item_tags": data.item_tags,
        "encyclopedia": Encyclopedia.from_frame(data.articles, data.links),
    }
    test = pd.concat(strangers())
    rivals = GraphPropagation(ESAMatcher(**side)), ESAMatcher(**side), GoogleDistanceMatcher(**side)
    best = max(rival.fit().score(test) for rival in rivals)
    assert AutoCross("music", **side).fit().score(test) > best - 0.005


def test_reviews_serve_users_when_no_user_is_shared():
    X = world().interactions[[*PAIR, "review"]]
    is_held = X["user"] % 2 == 0
    in_music = X["domain"] == "music"
    train = X[is_held != in_music]
    test = X[is_held & in_music & X["user"].isin(train["user"])]
    assert AutoCross("music", n_rounds=1).fit(train).score(test) > Popularity().fit(train).score(
        test
    )


def test_a_newcomer_gets_nearly_the_list_of_their_twin():
    model, train, test = with_noise(ColdUserSplit)
    user = test["user"].iloc[0]
    twin = model.recommend(-1, history=train[train["user"] == user].assign(user=-1))
    assert len(set(twin["item"]) & set(model.recommend(user)["item"])) >= 8


@pytest.mark.parametrize("retrieval", ["auto", "tables"])
def test_listed_scores_are_shares_and_do_not_depend_on_the_batch(retrieval):
    model = with_noise(WarmSplit, retrieval)[0]
    lists = model.recommend(range(100), 128)
    np.testing.assert_allclose(lists.groupby("user")["score"].sum(), 1, rtol=1e-4)
    alone = model.recommend(70, 128)
    pd.testing.assert_frame_equal(alone, lists[lists["user"] == 70].reset_index(drop=True))


def test_explanations_and_similar_items_follow_the_planted_topics():
    model, _, test = with_noise(ColdUserSplit)
    topic = world().item_topics.set_index(["domain", "item"])["topic"]
    best = model.recommend(test["user"].unique()[:12], 1)
    reasons = pd.concat(model.explain(*pair, k=1) for pair in best[["user", "item"]].to_numpy())
    assert (reasons["domain"] == "book").mean() > 0.8
    assert np.mean(topic["book"][reasons["name"]].array == topic["music"][best["item"]].array) > 0.6
    similar = model.similar_items(range(50), 1, "book", "music")
    agree = topic["book"][similar["item"]].array == topic["music"][similar["similar_item"]].array
    assert np.mean(agree) > 0.6


def test_a_spent_budget_leaves_one_round():
    X = world().interactions[PAIR]
    hurried, brief = AutoCross(time_budget=1e-6).fit(X), AutoCross(n_rounds=1).fit(X)
    pd.testing.assert_frame_equal(hurried.validation_, brief.validation_)
    assert set(hurried.validation_["domain"]) == {"book", "music"}


def test_a_list_does_not_depend_on_the_cases_of_the_others_in_its_batch():
    X = world().interactions[PAIR].query("user % 5 > 0")
    model = AutoCross("music", friends=world().friends, n_rounds=4).fit(X)
    assert set(model.summary_.loc["music"].index) == {"warm", "cold", "no rows"}
    together = model.recommend(range(30))
    apart = pd.concat([model.recommend(user) for user in range(30)], ignore_index=True)
    pd.testing.assert_frame_equal(together, apart)


def test_items_whose_rows_are_all_hidden_do_not_give_them_away():
    data = make_cross_domain(500, 3000, n_interactions=6, n_topics=60, random_state=0)
    train, test = split(data.interactions[PAIR], WarmSplit)
    tags = data.item_tags.merge(train[["item", "domain"]].drop_duplicates())
    model = AutoCross("music", item_tags=tags, n_rounds=4).fit(train)
    assert model.summary_.loc[("music", "warm"), "ndcg@10"] < 1.2 * model.score(test)


def test_asking_the_same_users_again_does_not_shrink_the_errors():
    X = make_cross_domain(200, 60, random_state=0).interactions[PAIR]
    once, thrice = (
        AutoCross("music", n_rounds=n).fit(X).summary_.loc[("music", "cold")] for n in (8, 24)
    )
    assert thrice["n_requests"] == 3 * once["n_requests"]
    assert thrice["over_popularity_error"] > 0.8 * once["over_popularity_error"]


def test_where_popularity_is_chosen_it_orders_the_whole_list():
    X = make_cross_domain(300, 400, relatedness=0, random_state=0).interactions[PAIR]
    train, test = split(X, ColdUserSplit)
    model = AutoCross("music").fit(train)
    assert model.summary_.loc[("music", "cold"), "model"] == "popularity"
    lists = model.recommend(test["user"].iloc[0], 200)
    counts = train.query("domain == 'music'")["item"].value_counts()
    np.testing.assert_array_equal(counts[lists["item"]], counts.iloc[:200])


def test_a_user_whose_friends_have_no_rows_gets_the_popular_items():
    X = make_cross_domain(100, 200, overlap=1, random_state=0).interactions[PAIR]
    friends = pd.DataFrame({"user": [9000], "friend": [9001]})
    lists = AutoCross("music", friends=friends, n_rounds=1).fit(X).recommend(9000)
    counts = X.query("domain == 'music'")["item"].value_counts()
    np.testing.assert_array_equal(counts[lists["item"]], counts.iloc[:10])


def test_a_newcomer_is_matched_by_the_meaning_of_their_items_tags():
    data = world()
    books = data.interactions.query("domain == 'book'")[PAIR]
    # Books carry their readers' words, which only the encyclopedia relates to those of music.
    book_tags = books.merge(data.user_tags)[["item", "tag", "domain"]]
    tags = pd.concat([book_tags, data.item_tags.query("domain == 'music'")])
    wiki = Encyclopedia.from_frame(data.articles, data.links)
    model = AutoCross("music", item_tags=tags, encyclopedia=wiki).fit(books)
    history = books[books["user"] < 30]
    known = model.recommend(history["user"].unique())
    twins = history.assign(user=history["user"] + 5000)
    folded = model.recommend(twins["user"].unique(), history=twins)
    assert known.groupby("user")["item"].first().nunique() > 1
    pd.testing.assert_series_equal(folded["item"], known["item"])


@pytest.mark.parametrize("kind", [ColdUserSplit, WarmSplit])
def test_tables_keep_the_accuracy_of_the_exact_retrievers(kind):
    (exact, _, test), (tables, _, _) = with_noise(kind), with_noise(kind, "tables")
    assert tables.score(test) > 0.95 * exact.score(test)


@pytest.mark.parametrize("retrieval", ["auto", "tables"])
@pytest.mark.parametrize("exclude_seen", [True, False])
def test_a_short_list_is_the_start_of_the_full_ranking(retrieval, exclude_seen):
    model = with_noise(WarmSplit, retrieval)[0]
    options = {"exclude_seen": exclude_seen, "exclude": range(0, 300, 3)}
    short, full = (model.recommend(range(40), k, **options) for k in (60, 1000))
    pd.testing.assert_frame_equal(short, full[full["rank"] <= 60].reset_index(drop=True))
    np.testing.assert_allclose(model.predict(full), full["score"], rtol=1e-5)


def test_with_tables_a_request_reads_no_other_users_rows():
    model = copy.deepcopy(with_noise(WarmSplit, "tables")[0])
    before = model.recommend(5)
    model.data_.item[model.data_.user != model.data_.users.find([5])[0]] = 0
    pd.testing.assert_frame_equal(model.recommend(5), before)


def test_items_past_the_candidates_are_ordered_better_than_by_popularity():
    X = make_cross_domain(1500, 1500, n_topics=8, random_state=0).interactions[PAIR]
    train, test = split(X, WarmSplit)

    def median_rank(model, pairs):
        return model.recommend(pairs["user"].unique(), 1500, domain="music").merge(pairs)["rank"]

    model, test = AutoCross("music", retrieval="tables", n_rounds=1).fit(train), test[:600]
    ranks = model.recommend(test["user"].unique(), 1500).merge(test)
    missed = ranks.loc[ranks["rank"] > 128, PAIR]
    assert (
        median_rank(model, missed).mean()
        < 0.9 * median_rank(Popularity().fit(train), missed).mean()
    )


class Oracle:
    """Not one of ours: it knows each user's topic, or with `is_blind` lists items at random."""

    def __init__(self, is_blind=False):
        self.is_blind = is_blind

    def fit(self, X):
        self.seen = X[PAIR]

    def recommend(self, users, k, domain):
        wanted = world().interactions.loc[lambda X: X["domain"] == domain, PAIR]
        if self.is_blind:
            wanted = wanted.assign(item=np.random.default_rng(0).integers(300, size=len(wanted)))
        lists = wanted[wanted["user"].isin(users)].merge(self.seen, how="left", indicator=True)
        return lists[lists["_merge"] == "left_only"].groupby("user").head(k)


def test_an_extra_estimator_is_used_as_far_as_it_validates():
    train, test = split(world().interactions[PAIR], WarmSplit)
    extras = [("oracle", Oracle()), ("blind", Oracle(is_blind=True))]
    model = AutoCross("music", extra_estimators=extras, n_rounds=1).fit(train)
    assert model.score(test) > 0.9
    assert "blind" not in model.stages_[1].components


@pytest.mark.parametrize("columns", [PAIR, [*PAIR, "time"]])
def test_an_extra_estimator_folds_in_sessions_and_is_saved(columns, tmp_path):
    X = make_cross_domain(200, 60, random_state=0).interactions[columns]
    model = AutoCross("music", extra_estimators=[("ALS", ALS(8, random_state=0))], n_rounds=1).fit(
        X
    )
    results = model.validation_.query("case == 'warm'").set_index("model")["ndcg@10"]
    assert results["ALS"] > results["popularity"]
    skcross.save(model, tmp_path / "model")
    lists = [m.recommend(history=[1, 2]) for m in (model, skcross.load(tmp_path / "model"))]
    pd.testing.assert_frame_equal(*lists)


@pytest.mark.parametrize(
    ("extras", "cause"),
    [
        ([ALS()], "pairs"),
        ([("a", object())], "needs fit and recommend"),
        ([("a", ALS()), ("a", ALS())], "must differ"),
        ([("popularity", ALS())], "choose another"),
        ([("ours", FrozenEstimator(ALS()))], "frozen"),
    ],
)
def test_bad_extra_estimators_are_named(extras, cause):
    with pytest.raises(ValueError, match=cause):
        AutoCross(extra_estimators=extras).fit(world().interactions[PAIR][:500])


def test_tags_that_are_sums_over_the_training_rows_do_not_flatter_the_summary():
    X = make_cross_domain(900, 200, n_interactions=8, random_state=0).interactions.query(
        "domain == 'music'"
    )[PAIR]
    train, test = split(X, WarmSplit)
    # Each row has a tag of its own, which says nothing about any other row.
    tagged = train.assign(tag=[f"t{n}" for n in range(len(train))])
    sums = {"user_tags": tagged[["user", "tag"]], "item_tags": tagged[["item", "tag"]]}
    model, plain = (AutoCross(n_rounds=2, **side).fit(train) for side in (sums, {}))
    assert model.summary_.loc[("music", "warm"), "ndcg@10"] < 1.2 * model.score(test)
    assert model.score(test) > 0.95 * plain.score(test)


def test_dislikes_are_not_learned_as_likings():
    X = world().interactions[[*PAIR, "rating"]].assign(rating=lambda X: X["rating"].round())
    model = AutoCross("music", n_rounds=1).fit(X)
    liked = AutoCross("music", n_rounds=1).fit(X[X["rating"] >= 3].assign(weight=1))
    assert len(model.data_) == len(liked.data_) < len(X)
    session = pd.DataFrame({"item": range(5), "domain": "music"})
    likes = model.recommend(history=session.assign(rating=5))
    with pytest.warns(UnknownUserWarning):
        dislikes = model.recommend(history=session.assign(rating=1))
    assert likes["item"].tolist() != dislikes["item"].tolist()
    assert not dislikes["item"].isin(session["item"]).any()
    assert len(AutoCross("music", min_rating=None, n_rounds=1).fit(X).data_) == len(X)


@pytest.mark.parametrize("retrieval", ["exact", "tables"])
def test_daily_updates_keep_up_with_a_refit(retrieval):
    whole, train, test = with_noise(WarmSplit, "auto" if retrieval == "exact" else retrieval)
    is_late = (np.random.default_rng(0).random(len(train)) < 0.1) | (train["item"] % 50 == 7)
    model, late = AutoCross("music", retrieval=retrieval).fit(train[~is_late]), train[is_late]
    for day in range(4):
        model.partial_fit(late[day::4])
    assert model.score(test) > 0.95 * whole.score(test)
    assert (model.recommend(k=5)["item"] % 50 == 7).any()


def test_folds_in_other_processes_give_the_same_model():
    X = make_cross_domain(200, 60, random_state=0).interactions
    here = AutoCross(n_rounds=2, n_jobs=1).fit(X)
    with joblib.parallel_config("loky"):
        there = AutoCross(n_rounds=2, n_jobs=2).fit(X)
    pd.testing.assert_frame_equal(there.recommend(domain="music"), here.recommend(domain="music"))


def test_users_with_no_rows_reach_the_factor_model_and_constant_features_stay_off():
    X = make_cross_domain(200, 60, random_state=0).interactions[PAIR]
    people = pd.DataFrame({"user": range(260), "age": np.arange(260) % 7})
    model = AutoCross("music", user_features=people, n_rounds=1).fit(X)
    assert "CMF" in model.components_
    assert np.isfinite(model.recommend([255, 3])["score"]).all()
    nothing_new = X[X["user"] == 3].assign(weight=1e-9)
    with_history = model.recommend(3, history=nothing_new)
    pd.testing.assert_frame_equal(with_history, model.recommend(3), rtol=1e-3)


def test_an_update_rebuilds_the_tables_of_a_small_target_that_has_grown():
    X = world().interactions[PAIR]
    music = X[X["domain"] == "music"]
    model = AutoCross("music", retrieval="tables", n_rounds=1)
    model.fit(pd.concat([X[X["domain"] == "book"], music[:10]])).partial_fit(music[10:200])
    assert model.stages_[1].n_tabled_rows[1] == 200
