"""AutoCross on logs with planted order, trends, repeats and kinds of event."""

from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross import AutoCross, BuyAgain, NextItem, Trending
from skcross.compose.auto.timeline import without_duplicates
from skcross.data import encode
from skcross.datasets import make_shop
from skcross.metrics import ranking_scorer
from skcross.model_selection import LastItemSplit, TemporalSplit

DAY = 86_400


def split(X, splitter):
    return [X.iloc[rows] for rows in next(splitter.split(X))]


@cache
def chains():
    """Each user walks up a ring of items, so only the order tells the next from the one before."""
    rng = np.random.default_rng(0)
    items = (rng.integers(300, size=(600, 1)) + rng.integers(1, 3, (600, 8)).cumsum(axis=1)) % 300
    times = DAY * (rng.random((600, 1)) * 200 + rng.random((600, 8)).cumsum(axis=1))
    ids = rng.permutation(300)
    return pd.DataFrame(
        {"user": np.arange(600).repeat(8), "item": ids[items.ravel()], "time": times.ravel()}
    )


def next_item_score(X):
    train, test = split(chains(), LastItemSplit())
    return AutoCross(n_rounds=2).fit(X.loc[train.index]).score(X.loc[test.index])


def test_order_is_learned_from_seconds_days_or_positions_and_with_times_missing():
    X = chains()
    with_seconds = next_item_score(X)
    assert with_seconds > 1.3 * next_item_score(X.drop(columns="time"))
    for time in X["time"] // DAY, X.groupby("user").cumcount(), X["time"].mask(X.index % 8 == 3):
        assert next_item_score(X.assign(time=time)) > 0.95 * with_seconds


def test_a_reversed_session_gets_another_list():
    model = AutoCross(n_rounds=2).fit(chains())
    session = chains()["item"][:6].tolist()
    forward, backward = (model.recommend(history=s, k=2)["item"] for s in (session, session[::-1]))
    assert set(forward).isdisjoint(backward)


def test_the_summary_foretells_the_future_and_the_model_beats_what_is_trending():
    X = make_shop(random_state=0).interactions
    train, test = split(X, TemporalSplit("music", test_size=0.05))
    test = test[test["user"].isin(train.query("domain == 'music'")["user"])]
    model = AutoCross("music").fit(train)
    assert model.summary_.loc[("music", "warm"), "ndcg@10"] == pytest.approx(
        model.score(test), rel=0.3
    )
    assert model.score(test) > 1.1 * Trending().fit(train).score(test)


def test_repeats_are_ranked_by_what_counts_cannot_see():
    """Each user buys three staples in turn, so the one that they had longest ago is next."""
    rng = np.random.default_rng(0)
    staples = np.argsort(rng.random((300, 60)))[:, :3]
    X = pd.DataFrame({"user": np.arange(300).repeat(12), "item": np.tile(staples, 4).ravel()})
    X["time"] = np.tile(np.arange(12), 300) + rng.random(len(X))
    train, test = X[X.index % 12 < 11], X[X.index % 12 == 11]
    scorer = ranking_scorer("ndcg@10", exclude_seen=False)
    assert (
        scorer(AutoCross(n_rounds=2).fit(train), test) > 0.9 > scorer(BuyAgain().fit(train), test)
    )


def test_it_learns_what_a_kind_of_event_says():
    """A cart is followed by its item's partner, and a view by nothing in particular."""
    rng = np.random.default_rng(0)
    carted, viewed = rng.integers(100, size=1500), rng.integers(100, size=(1500, 3))
    order = np.argsort(rng.random((1500, 4)))
    items = np.c_[np.take_along_axis(np.c_[carted, viewed], order, 1), carted + 100]
    kinds = np.c_[np.where(order == 0, "cart", "view"), np.full(1500, "view")]
    X = pd.DataFrame(
        {"user": np.arange(1500).repeat(5), "item": items.ravel(), "event": kinds.ravel()}
    )
    X["time"] = X.index % 5
    is_test = (X["time"] == 4) & (X["user"] < 300)
    with_kinds, without = (
        AutoCross(n_rounds=2).fit(rows[~is_test]).score(rows[is_test])
        for rows in (X, X.drop(columns="event"))
    )
    assert with_kinds > 0.9
    assert with_kinds > 1.2 * without


def test_items_that_nobody_ever_chose_do_not_pass_for_new_releases():
    shop = make_shop(300, random_state=0)
    dead = shop.item_features.query("domain == 'music'").assign(
        item=lambda own: "dead " + own["item"]
    )
    products = pd.concat([shop.item_features, dead])
    lists = (
        AutoCross("music", item_features=products, n_rounds=1).fit(shop.interactions).recommend()
    )
    assert lists["item"].str.startswith("dead").mean() < 0.3


def test_kinds_of_event_that_all_have_one_time_are_fitted():
    X = make_shop(100, random_state=0).interactions
    X = X.assign(time=0, event=np.resize(["view", "buy"], len(X)))
    assert len(AutoCross("music", n_rounds=1).fit(X).recommend(X["user"].iloc[0])) == 10


@pytest.mark.parametrize("scores_per_block", [900, 2**21])
@pytest.mark.parametrize("retrieval", ["tables", "exact"])
def test_a_few_pairs_get_the_scores_of_the_whole_ranking(retrieval, scores_per_block, monkeypatch):
    monkeypatch.setattr("skcross.ranking.scorers._SCORES_PER_BLOCK", scores_per_block)
    model = with_a_tail(retrieval)
    for exclude_seen in True, False:
        ranked = model.recommend(range(100), 300, exclude_seen=exclude_seen)
        some = ranked.sample(700, replace=True, random_state=0)
        assert 0.02 < (some["score"] < 0).mean() < 0.98
        np.testing.assert_allclose(model.predict(some), some["score"], rtol=1e-5)


@cache
def with_a_tail(retrieval):
    model = AutoCross(n_rounds=1, retrieval=retrieval).fit(chains())
    tail = {"item: popularity": 0.5, "next item": 1.0, "low pass 16": 0.2}
    model.plans_ = [
        [
            replace(plan, tail={k: v for k, v in tail.items() if ":" in k or plan.weights.get(k)})
            for plan in model.plans_[0]
        ]
    ]
    return model


def test_an_update_adds_to_the_transitions_as_next_item_does():
    X = chains().sort_values("time")
    old, fresh = X[:-100], X[-100:]
    model = AutoCross(n_rounds=1).fit(old)
    before = copy(model)
    lists = before.recommend()
    model.partial_fit(fresh)
    own = model.stages_[0].components["next item"].model_
    assert own.n_fitted_events_ == len(old)
    expected = NextItem().fit(old).partial_fit(fresh).transitions_
    np.testing.assert_allclose(own.transitions_.toarray(), expected.toarray(), rtol=1e-5)
    pd.testing.assert_frame_equal(before.recommend(), lists)


@settings(max_examples=25, deadline=None)
@given(seed=st.integers(0, 1000))
def test_only_events_of_one_pair_time_and_kind_are_merged(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(3, size=(60, 4)), columns=["user", "item", "time", "event"])
    X["time"] = X["time"].mask(X["time"] == 0)
    data = without_duplicates(encode(X, details=["events"]))
    events, counts = data.events, np.rint(data.events.weight * data.weight_unit)
    dated = X.dropna().value_counts().reset_index()
    expected = pd.concat([dated, X[X["time"].isna()].assign(count=1)]).fillna(0)
    found = events.user, events.item, np.nan_to_num(events.time), events.kind, counts
    assert sorted(zip(*found, strict=True)) == sorted(expected.itertuples(index=False, name=None))
