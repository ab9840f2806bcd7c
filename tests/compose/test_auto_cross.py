from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import log_softmax
from sklearn.metrics.pairwise import cosine_similarity

from skcross import (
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
from skcross.compose.auto.cases import WARM
from skcross.compose.auto.casting import Casting
from skcross.compose.auto.clues import ClueFinder
from skcross.compose.auto.network import Lessons, Network
from skcross.compose.auto.panel import Panel, Query
from skcross.compose.auto.ranker import _sample_items
from skcross.compose.auto.tastes import RANKS, Tastes
from skcross.compose.auto.witnesses import strongest_witnesses
from skcross.data import encode
from skcross.datasets import make_cross_domain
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
def with_noise(kind):
    X = world().interactions[PAIR]
    train, test = split(X, kind)
    train = pd.concat([train, noise_like(X[X["domain"] == "book"])])
    return AutoCross("music").fit(train), train, test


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


def test_a_sources_other_users_take_no_part_in_the_tastes_of_the_warm():
    X = world().interactions[PAIR]
    music = X[X["domain"] == "music"]
    apart = X[X["domain"] == "book"].eval("user = user + 1000")

    def scores(rows, expert):
        data = encode(rows)
        panel = Panel(data, data.n_domains - 1, np.ones(data.n_domains), {}, {})
        users = data.encode_users(music["user"].unique()[:50])
        return panel.scores(Query(panel.rows[users], users, users, WARM), [expert])[expert].ravel()

    def likeness(expert):
        return np.corrcoef(scores(music, expert), scores(pd.concat([music, apart]), expert))[0, 1]

    assert likeness("voters' broad tastes") > 0.99 > likeness("broad tastes")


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
    X = world().interactions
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


def test_listed_scores_are_shares_and_do_not_depend_on_the_batch():
    model = with_noise(WarmSplit)[0]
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


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(0, 20))
def test_a_round_without_side_data_hides_a_little_of_the_target_only(seed, number):
    data = encode(world().interactions[PAIR])
    nobody = np.zeros(data.n_users, dtype=bool)
    hidden = Casting(data, 1, nobody, 30, np.random.default_rng(seed)).hide(number).rows
    assert set(data.domain[hidden]) == {1}
    assert len(set(data.user[hidden])) == 60


def test_hidden_reviews_and_times_reach_no_clue():
    data = encode(world().interactions, details=("time", "review"))
    kept = np.arange(len(data)) % 3 > 0
    altered = data.take(np.arange(len(data)))
    altered.review[~kept], altered.time[~kept] = data.review[0], 0
    history = data.matrix[:20].toarray()

    def scores(rows):
        for clue in ClueFinder(rows)(kept).values():
            block = history.T if clue.profiles is None else clue.profiles[:20].toarray().T
            for step in clue.steps:
                block = step @ block
            yield block

    first, second = list(scores(data)), list(scores(altered))
    assert len(first) == 2
    np.testing.assert_allclose(first, second, rtol=1e-4)


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(*(array.astype(float) for array in Network.random(4, 3, rng)))
    pairs, users = rng.normal(size=(5, 7, 4)), rng.normal(size=(5, 3))
    offsets, gains = rng.normal(size=(5, 7)), rng.random((5, 7))

    def loss():
        return -(gains * log_softmax(network.logits(pairs, users) + offsets, axis=1)).sum()

    gradient = network.gradient(Lessons(pairs, users, offsets, gains), np.arange(5))
    for weights, slope in zip(network, gradient, strict=True):
        before, step = loss(), 1e-7 * rng.normal(size=weights.shape)
        weights += step
        assert loss() - before == pytest.approx((slope * step).sum(), rel=1e-3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_witnesses_match_a_dense_reference(seed):
    rng = np.random.default_rng(seed)
    history, owners, votes = (
        (rng.random(shape) * (rng.random(shape) < 0.3)).astype(np.float32)
        for shape in [(5, 9), (9, 14), (11, 14)]
    )
    scale, items = rng.random(14, dtype=np.float32), rng.integers(11, size=(5, 6))
    matrices = [sparse.csr_array(each) for each in (history, owners, votes)]
    found = strongest_witnesses(*matrices[:2], scale, matrices[2], items)

    n_owners, n_votes = (owners > 0).sum(axis=1)[:, None], (votes > 0).sum(axis=1)
    together = np.sign(owners) @ np.sign(votes).T
    owned, overlap = np.sign(history)[..., None], (history @ owners)[:, None] * np.sign(votes)
    expected = {
        "closest item": (owned * together / np.sqrt((n_owners + 2) * (n_votes + 2))).max(axis=1),
        "surest item": (owned * together / (n_owners + 5)).max(axis=1),
        "closest voter": (overlap * scale).max(axis=2),
        "reach": (overlap > 0).sum(axis=2) / (n_votes + 1),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], np.take_along_axis(values, items, 1), rtol=1e-5)


def test_cosines_match_an_exact_decomposition():
    rng = np.random.default_rng(0)
    rows = (rng.random((40, 30)) < 0.3).astype(np.float32)
    balanced = rows / np.sqrt(np.outer(rows.sum(axis=1), rows.sum(axis=0)))
    directions = np.linalg.svd(balanced)[2].T
    tastes = Tastes(sparse.csr_array(rows), np.ones(30), rows.sum(axis=0), slice(10, 30), 0.5, 5)
    found = tastes.inspect(tastes.place(sparse.csr_array(rows)), np.tile(np.arange(20), (40, 1)))
    for rank in RANKS[:3]:
        users, items = (
            rows / np.sqrt(rows.sum(axis=0)) @ directions[:, :rank],
            directions[10:, :rank],
        )
        expected = cosine_similarity(users, items)
        np.testing.assert_allclose(found[f"cosine {rank}"], expected, atol=2e-3)


@pytest.mark.parametrize("n_hits", [1, 10, 100])
def test_sampled_items_stand_for_the_whole_list(n_hits):
    rng = np.random.default_rng(0)
    gains = rng.permuted(np.tile(np.arange(128) < n_hits, (50, 1)), axis=1).astype(np.float32)
    places, stand_ins = _sample_items(gains, rng)
    is_hit = np.take_along_axis(gains, places, axis=1)
    np.testing.assert_array_equal(is_hit.sum(axis=1), min(n_hits, 24))
    np.testing.assert_allclose((np.exp(stand_ins) * is_hit).sum(axis=1), n_hits, rtol=1e-5)
    np.testing.assert_allclose(np.exp(stand_ins).sum(axis=1), 128, rtol=1e-5)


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
