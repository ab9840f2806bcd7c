"""AutoCross with tables of features: new items, new users and new domains."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from skcross import AutoCross, Popularity, Random
from skcross.datasets import make_cross_domain
from skcross.model_selection import ColdItemSplit, WarmSplit

PAIR = ["user", "item", "domain"]


@cache
def world():
    """Return rows, and a catalogue whose titles name an item's planted topic."""
    data = make_cross_domain(random_state=0)
    items, rng = data.item_topics, np.random.default_rng(0)
    words = [
        f"topic{topic} filler{n}"
        for topic, n in zip(items["topic"], rng.integers(40, size=len(items)), strict=True)
    ]
    return data.interactions[PAIR], items[["item", "domain"]].assign(
        title=words, price=rng.random(len(items))
    )


def split(X, splitter):
    return [X.iloc[rows] for rows in next(splitter.split(X))]


@cache
def with_new_items(retrieval):
    X, products = world()
    train, test = split(X, ColdItemSplit("music", random_state=0))
    return AutoCross("music", item_features=products, retrieval=retrieval, n_rounds=2).fit(
        train
    ), test


@pytest.mark.parametrize("retrieval", ["exact", "tables"])
def test_new_items_reach_the_lists_of_those_who_want_them(retrieval):
    model, test = with_new_items(retrieval)
    new = test["item"].unique()
    lists = model.recommend(test["user"].unique())
    shown = lists[lists["item"].isin(new)]
    assert len(shown) > 0.02 * len(lists)
    by_chance = len(test) / test["user"].nunique() / len(new)
    assert len(shown.merge(test)) / len(shown) > 2.5 * by_chance


def test_similar_items_and_explanations_go_through_the_features():
    model, test = with_new_items("exact")
    topic = world()[1].query("domain == 'music'").set_index("item")["title"].str.split().str[0]
    similar = model.similar_items(test["item"].unique(), 1)
    assert np.mean(topic[similar["item"]].array == topic[similar["similar_item"]].array) > 0.9
    user, item = (
        model.recommend(candidates=test["item"].unique(), k=1).nlargest(1, "score").iloc[0, :2]
    )
    features = model.explain(user, item, k=None).query("kind == 'feature'")
    assert features["name"].iloc[0] == f"title: {topic[item]}"
    assert model.columns_["column"].unique().tolist() == ["title", "price"]


def test_an_arrival_is_offered_after_an_update():
    X, products = world()
    model = AutoCross("music", item_features=products, n_rounds=2).fit(X)
    model.partial_fit(
        item_features=products.query("domain == 'music'").eval("item = item + 1000")[:60]
    )
    assert (model.recommend(range(200), 30)["item"] >= 1000).any()


def test_features_of_noise_cost_little():
    X, products = world()
    train, test = split(X, WarmSplit("music", random_state=0))
    noise = products.assign(title=np.random.default_rng(0).permutation(products["title"]))
    with_noise, without = (
        AutoCross("music", item_features=f, n_rounds=4).fit(train) for f in (noise, None)
    )
    assert with_noise.score(test) > 0.97 * without.score(test)


def test_users_known_only_by_attributes_get_personal_lists():
    X, products = world()
    music = X[X["domain"] == "music"]
    titles = music.merge(products)["title"].str.split().str[0]
    people = (
        titles.groupby(music["user"].to_numpy())
        .agg(lambda own: own.mode()[0])
        .rename_axis("user")
        .reset_index()
    )
    train, test = music[music["user"] % 5 > 0], music[music["user"] % 5 == 0]
    model = AutoCross(user_features=people, n_rounds=4).fit(train)
    assert model.score(test) > 1.5 * Popularity().fit(train).score(test)


def launch(n_sources, products=None):
    X, catalogue = world()
    catalogue = catalogue if products is None else products

    def in_parts(table):
        is_film = (table["domain"] == "book") & (table["item"] % n_sources == 1)
        return table.assign(domain=table["domain"].astype(str).mask(is_film, "film"))

    train, test = in_parts(X[X["domain"] == "book"]), X[X["domain"] == "music"]
    model = AutoCross("music", item_features=in_parts(catalogue), n_rounds=1).fit(train)
    return model, test[test["user"].isin(train["user"])]


@pytest.mark.parametrize(("n_sources", "is_validated"), [(1, False), (2, True)])
def test_a_domain_with_no_rows_is_served_and_validated_where_it_can_be(n_sources, is_validated):
    model, test = launch(n_sources)
    X = world()[0]
    by_chance = Random(random_state=0).fit(X[~X.index.isin(test.index)]).score(test)
    assert model.score(test) > 2.5 * by_chance
    summary = model.summary_.loc[("music", "cold")]
    assert (summary["n_requests"] > 0) == is_validated
    assert (summary["model"] == "blend, not validated") != is_validated


def test_a_new_domain_moves_to_its_rows_as_updates_bring_them():
    X, products = world()
    noise = products.assign(title=np.random.default_rng(0).permutation(products["title"]))
    model, music = launch(1, noise)
    is_early = music["user"] % 4 > 0
    model.partial_fit(music[is_early])
    popularity = Popularity().fit(X.drop(music.index[~is_early]))
    assert model.score(music[~is_early]) > 1.2 * popularity.score(music[~is_early])
    assert model.summary_.empty


def test_the_summary_says_when_there_is_nothing_to_go_on():
    products = world()[1]
    noise = products.assign(title=np.random.default_rng(0).permutation(products["title"]))
    assert launch(2, noise)[0].summary_.loc[("music", "cold"), "model"] == "nothing to go on"


def test_the_first_few_users_of_a_domain_do_not_make_it_forget_the_features():
    X, products = world()
    music = X[X["domain"] == "music"]
    early = music[music["user"].isin(music["user"].unique()[:4])]
    model = AutoCross("music", item_features=products, n_rounds=1)
    before, test = launch(1)
    test = test[~test["user"].isin(early["user"])]
    assert model.fit(pd.concat([X[X["domain"] == "book"], early])).score(
        test
    ) > 0.85 * before.score(test)
