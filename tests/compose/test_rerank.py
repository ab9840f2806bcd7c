from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import skcross
from skcross import EASE, Popularity
from skcross.compose.rerank import Rerank
from skcross.compose.rules import retrieval
from skcross.datasets import make_cross_domain
from skcross.exceptions import UnknownUserWarning
from skcross.model_selection import WarmSplit, compare
from skcross.preprocessing import MinRating

BOTH = make_cross_domain(60, 60, random_state=0).interactions[["user", "item", "domain", "rating"]]
X = BOTH[BOTH["domain"] == "music"]
MODEL = FrozenEstimator(EASE().fit(X))
USERS = X["user"].unique()[:6]
PRODUCTS = pd.DataFrame({"item": range(60), "domain": "music"}).assign(
    brand=lambda table: (table["item"] % 4).map({0: "acme", 1: "zen", 2: "lux"}),
    is_new=lambda table: table["item"] % 10 == 3,
    margin=lambda table: table["item"] / 60,
)
FACTS = PRODUCTS.set_index("item")
AUDIENCE = X.groupby("item")["user"].agg(set)


def naive(ranking, k, n_candidates, most, least, boost, diversity):
    """Build one list from the model's whole ranking, in plain Python."""
    items, scores = ranking["item"].tolist(), ranking["score"].astype(float).tolist()
    first, chosen = scores[: max(k, n_candidates)], {}
    brand, is_new = FACTS["brand"].dropna().to_dict(), FACTS["is_new"].to_dict()

    def worth(item):
        if (place := items.index(item)) >= len(first):
            return -1e6 - place
        relevance = (first[place] - first[-1]) / (first[0] - first[-1] or 1)
        own, others = AUDIENCE[item], AUDIENCE[list(chosen)] if diversity else []
        cosines = [len(own & other) / (len(own) * len(other)) ** 0.5 for other in others]
        return (1 - diversity) * (relevance + boost * item / 60) - diversity * max(
            cosines, default=0
        )

    for pool, length in ([item for item in items if is_new[item]], min(least, k)), (items, k):
        while len(chosen) < length:
            full = {
                name for name, n in Counter(map(brand.get, chosen)).items() if name and n >= most
            }
            if not (free := [i for i in pool if i not in chosen and brand.get(i) not in full]):
                break
            chosen[best] = worth(best := max(free, key=worth))
    return sorted(chosen, key=chosen.get, reverse=True)


@settings(max_examples=25)
@given(
    k=st.sampled_from([1, 5, 12, 30]),
    n_candidates=st.sampled_from([3, 20, 100]),
    most=st.sampled_from([1, 2, 99]),
    least=st.sampled_from([0, 1, 3, 9]),
    boost=st.sampled_from([0, 0.7, -2]),
    diversity=st.sampled_from([0, 0.43]),
)
def test_lists_equal_a_naive_reference(k, n_candidates, most, least, boost, diversity):
    rules = {"max_per": {"brand": most}, "min_per": {"is_new": {True: least}}}
    model = Rerank(MODEL, item_features=PRODUCTS, boost={"margin": boost}, **rules).fit()
    # Set after the fit, diversity goes by the items' users, which the reference can count.
    lists = model.set_params(diversity=diversity, n_candidates=n_candidates).recommend(USERS, k)
    assert lists["user"].unique().tolist() == USERS.tolist()
    for user, ranking in MODEL.recommend(USERS, 60).groupby("user"):
        own = lists[lists["user"] == user]
        assert own["item"].tolist() == naive(
            ranking, k, n_candidates, most, least, boost, diversity
        )
        assert own["rank"].tolist() == list(range(1, len(own) + 1))
    np.testing.assert_allclose(lists["score"], model.predict(lists), atol=1e-5)


def by_popularity(features, **rules):
    """Rerank a model that lists the items 0, 1, 2... for the user 0."""
    n = len(features)
    user, item = np.tril_indices(n)
    rows = pd.DataFrame({"user": user, "item": item})
    return Rerank(Popularity(), item_features=features.assign(item=range(n)), **rules).fit(rows)


def listed(model, k):
    return model.recommend(0, k, exclude_seen=False)["item"].tolist()


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8))
def test_a_list_is_as_long_as_overlapping_maximums_allow(rows):
    def is_allowed(items):
        return all(len({rows[item][side] for item in items}) == len(items) for side in (0, 1))

    features = pd.DataFrame(rows, columns=["brand", "colour"])
    items = listed(by_popularity(features, max_per={"brand": 1, "colour": 1}, n_candidates=1), 3)
    assert is_allowed(items)
    assert len(items) == 3 or not any(
        map(is_allowed, combinations(range(len(rows)), len(items) + 1))
    )


@pytest.mark.parametrize("as_lists", [True, False])
def test_a_cell_may_hold_several_values(as_lists):
    genres = pd.Series(["rock|pop", "pop", "jazz | rock", None, "jazz"])
    features = pd.DataFrame({"genre": genres.str.findall(r"\w+") if as_lists else genres})
    assert listed(by_popularity(features, max_per={"genre": 1}), 3) == [0, 3, 4]
    assert listed(by_popularity(features, max_per={"genre": {"rock": 0}}), 5) == [1, 3, 4]
    assert listed(by_popularity(features, min_per={"genre": 1}), 2) == [0, 2]
    assert listed(by_popularity(features, boost={"genre": {"jazz": 0.6}}), 3) == [2, 0, 1]


def test_diversity_goes_by_the_features():
    features = pd.DataFrame({"kind": ["tea", "tea", "tea", "pot", "pot", "cup", "cup"]})
    assert listed(by_popularity(features, diversity=0.6), 4) == [0, 3, 5, 1]


def test_one_list_over_several_domains_keeps_a_place_for_each():
    model = Rerank(EASE(), min_per={"domain": 2}, n_candidates=4).fit(BOTH)
    lists = model.recommend(k=5, domain=["book", "music"])
    assert pd.crosstab(lists["user"], lists["domain"]).isin([2, 3]).all(axis=None)


RULES = {"item_features": PRODUCTS, "max_per": {"brand": 1}, "min_per": {"is_new": {True: 1}}}


def keeps_to_the_rules(lists, k=5):
    facts = lists.merge(PRODUCTS).fillna({"user": "anonymous"})
    per_user = facts.groupby("user")["is_new"].agg(["size", "any"])
    most = facts.groupby(["user", "brand"]).size().max()
    return most == 1 and (per_user["size"] == k).all() and per_user["any"].all()


def test_blocks_of_users_change_nothing_and_strangers_are_counted_once(monkeypatch):
    model = Rerank(MODEL, **RULES, n_candidates=5).fit()
    history, users = X[:30].assign(user=lambda rows: rows["user"] + 100), [-1, *USERS, 100, 101, -2]
    options = {
        "history": history[history["user"].isin(users)],
        "exclude": MODEL.recommend(USERS, 2),
    }
    with pytest.warns(UnknownUserWarning):
        expected = model.recommend(users, 5, **options)
    monkeypatch.setattr(retrieval, "_ROWS_PER_BLOCK", 15)
    with pytest.warns(UnknownUserWarning, match="^[2-4] users") as warned:
        pd.testing.assert_frame_equal(model.recommend(users, 5, **options), expected)
    assert len(warned) == 1
    assert keeps_to_the_rules(expected)
    assert expected.merge(options["exclude"], on=["user", "item"]).empty
    assert model.recommend([], 5).empty


def test_sessions_and_candidates_keep_to_the_rules():
    model = Rerank(MODEL, **RULES, n_candidates=5).fit()
    lists = model.recommend(k=5, history=[0, 1, 2])
    newcomer = pd.DataFrame({"user": -1, "item": [0, 1, 2]})
    assert lists["item"].equals(model.recommend(-1, 5, history=newcomer)["item"])
    assert keeps_to_the_rules(lists)
    lists = model.recommend(USERS, 5, candidates=range(40), exclude_seen=False)
    assert keeps_to_the_rules(lists)
    assert lists["item"].max() < 40


def test_a_pipeline_is_saved_updated_and_compared(tmp_path):
    model = make_pipeline(MinRating(2), Rerank(Popularity(), **RULES, diversity=0.1)).fit(X)
    skcross.save(model, tmp_path / "shop.skcross")
    loaded = skcross.load(tmp_path / "shop.skcross")
    pd.testing.assert_frame_equal(*(skcross.recommend(m, USERS, 5) for m in (model, loaded)))
    assert keeps_to_the_rules(skcross.recommend(loaded, USERS, 5))

    today = pd.DataFrame({"user": np.arange(100, 200), "item": [60, 61] * 50, "domain": "music"})
    arrivals = PRODUCTS[:2].assign(item=[60, 61], brand="acme")
    skcross.partial_fit(loaded, today, item_features=arrivals)
    assert len({60, 61} & set(skcross.recommend(loaded, USERS[0], 5)["item"])) == 1
    skcross.partial_fit(loaded, item_features=arrivals[1:].assign(brand="zen"))
    assert {60, 61} <= set(skcross.recommend(loaded, USERS[0], 5)["item"])
    assert keeps_to_the_rules(skcross.recommend(loaded.fit(X), USERS, 5))

    models = {"free": EASE(), "ruled": Rerank(EASE(), **RULES)}
    table = compare(models, X, cv=WarmSplit(n_splits=1, random_state=0)).table
    assert table.loc["free", "ndcg@10"] > table.loc["ruled", "ndcg@10"] > 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"max_per": {"colour": 1}}, "'colour', but item_features has only"),
        ({"item_features": None}, "item_features was not given"),
        ({"max_per": 2}, "must be a dict"),
        ({"min_per": {"brand": {"acme": -1}}}, "whole number"),
        ({"boost": {"brand": 0.5}}, "must name its values"),
        (
            {"item_features": PRODUCTS.assign(item=PRODUCTS["item"] + 99)},
            "none of the model's items",
        ),
        ({"item_features": PRODUCTS.astype({"item": str})}, "type str"),
    ],
)
def test_a_rule_that_cannot_apply_names_the_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        Rerank(MODEL, **RULES | changes).fit()


def test_a_value_that_no_item_has_is_told():
    with pytest.warns(UserWarning, match="No item has the brand 'Acme'"):
        Rerank(MODEL, item_features=PRODUCTS, boost={"brand": {"Acme": 1}}).fit()
