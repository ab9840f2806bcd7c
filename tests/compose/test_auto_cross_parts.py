from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import log_softmax
from sklearn.metrics.pairwise import cosine_similarity

from skcross import AutoCross
from skcross.compose.auto.features.cosines import Cosines
from skcross.compose.auto.features.matches import _examine
from skcross.compose.auto.features.times import Repeats, Trends
from skcross.compose.auto.holdout import Split
from skcross.compose.auto.network import Network, TrainingLists
from skcross.compose.auto.query import History, Query
from skcross.compose.auto.ranker import sample_items
from skcross.compose.auto.retrievers.low_rank import Embedding, LowPass
from skcross.compose.auto.retrievers.popular import PopularAtTheTime
from skcross.compose.auto.retrievers.residuals import Residuals
from skcross.compose.auto.scores import Factors, FactorScores, Table, TableScores, Wanted
from skcross.compose.auto.selection import _choose
from skcross.compose.auto.splitter import Splitter
from skcross.compose.auto.target import Fold, Target
from skcross.compose.auto.training import Training
from skcross.data import encode
from skcross.datasets import make_cross_domain
from skcross.linalg.products import parts
from skcross.text.tokens import tokenize

PAIR = ["user", "item", "domain"]
X = make_cross_domain(random_state=0).interactions
quick = settings(max_examples=10, deadline=None, derandomize=True)


def seen_from(data, users):
    """Return the last domain as a target, and a query of some users."""
    target = Target(Fold(data), data.n_domains - 1, np.ones(data.n_domains))
    return target, Query.of(data, users, users, target.fold.unit, np.zeros(len(users), bool))


def splitter(data, quota, seed):
    return Splitter(data, [1], np.zeros(data.n_users, dtype=bool), False, quota, seed)


def test_a_sources_other_users_take_no_part_in_the_members_embedding():
    music = X.loc[X["domain"] == "music", PAIR]
    apart = X.loc[X["domain"] == "book", PAIR].eval("user = user + 1000")

    def scores(rows, users):
        data = encode(rows)
        target, query = seen_from(data, data.encode_users(music["user"].unique()[:50]))
        return LowPass(Embedding(users), 16).fit(target).score(query).everywhere().ravel()

    def likeness(users):
        return np.corrcoef(scores(music, users), scores(pd.concat([music, apart]), users))[0, 1]

    assert likeness("members") > 0.99 > likeness("all")


@quick
@given(st.integers(0, 999), st.integers(0, 20))
def test_a_random_fold_without_side_data_hides_a_little_of_the_target_only(seed, number):
    data = encode(X[PAIR])
    hidden = ~splitter(data, 30, seed)(Split("random", number, 8)).is_kept
    assert set(data.domain[hidden]) == {1}
    assert len(set(data.user[hidden])) == 60


@quick
@given(st.integers(0, 999), st.floats(0.5, 0.9))
def test_a_future_fold_keeps_nothing_of_any_user_or_domain_after_its_cut(seed, cut):
    data = encode(X, details=["events"])
    holdout = splitter(data, 30, seed)(Split("future", 0, 1, 1 - cut))
    requests, last = holdout.requests[1], holdout.kept.events.time.max()
    assert (
        len(holdout.kept.events) == (X["time"] <= last).sum() == pytest.approx(cut * len(X), abs=3)
    )
    users, items = requests.truth.nonzero()
    rows = data.find_pairs(requests.user[users], items + data.span(1).start)
    assert len(rows)
    assert data.events.time[np.isin(data.event_pair, rows)].min() > last

    # Only a session shows rows from after the cut, and never the one that is asked for.
    query = holdout.query(1, np.arange(len(requests.user)), 1.0)
    assert requests.in_session.any()
    assert requests.in_session[query.events.user[query.events.time > last]].all()
    assert not query.rows[users, items + data.span(1).start].any()


@quick
@given(st.integers(0, 999))
def test_a_request_for_a_last_event_shows_only_what_came_before_it(seed):
    data = encode(X, details=["events"])
    holdout = splitter(data, 30, seed)(Split("last", 0, 2))
    requests = holdout.requests[1]
    query = holdout.query(1, np.arange(len(requests.user)), 1.0)
    asked, items = requests.truth.nonzero()
    pairs = requests.user[asked], items + data.span(1).start
    assert (holdout.kept.find_pairs(*pairs) < 0).all()
    times = data.events.time[np.argsort(data.event_pair)][data.find_pairs(*pairs)]
    assert (query.events.time[query.events.starts[asked + 1] - 1] <= times).all()
    assert not query.rows[asked, pairs[1]].any()


def test_the_residual_table_holds_what_the_leading_directions_leave():
    target, _ = seen_from(encode(X[PAIR]), np.arange(1))
    embedding, n_items = Embedding("all", rank=4), len(target.degree)
    table = target.get(Residuals(embedding, n_items, n_items)).matrix.toarray()

    rows, scale = target.rows.toarray(), target.degree**-0.5
    balanced = rows * scale / np.sqrt(rows.sum(axis=1, keepdims=True))
    _, values, directions = np.linalg.svd(balanced, full_matrices=False)
    rest = directions[4:].T * values[4:] ** 2 @ directions[4:]
    np.fill_diagonal(rest, 0)
    rest *= rows.T @ rows > 0
    expected = (rest.clip(min=0) * np.sqrt(scale)[:, None] / scale)[:, target.span]
    np.testing.assert_allclose(table, expected, atol=0.01 * expected.max())


def test_popularity_at_a_time_counts_later_events_more_than_earlier_ones():
    rows = pd.DataFrame({"user": [1, 2, 3, 4, 5], "item": list("abcde"), "time": range(5)})
    target, query = seen_from(encode(rows, details=["events"]), np.array([1]))
    retriever = PopularAtTheTime(n_periods=6, reach=2, past=0.3).fit(target)
    scores = retriever.score(query).everywhere()[0]
    np.testing.assert_allclose(scores, [0.3 / 2, 1, 1 / 2, 1 / 3, 0], rtol=1e-6)


@pytest.mark.parametrize(
    ("means", "chosen"),
    [
        ({"ranker": 0.2, "blend": 0.2, "popularity": 0.1}, "ranker"),
        ({"ranker": 0.1, "blend": 0.1, "popularity": 0.1}, "popularity"),
        ({"ranker": 0.1, "blend": 0.114, "popularity": 0.1}, "blend"),
        ({"blend": 0.097, "popularity": 0.1}, "popularity"),
        ({"blend": 0.097, "popularity": 0.1, "content factors": 0.0}, "blend"),
        ({"blend": 0.05, "popularity": 0.1, "content factors": 0.0}, "popularity"),
    ],
)
def test_popularity_serves_only_where_nothing_beats_it(means, chosen):
    noise = np.random.default_rng(0).normal(0, 0.14, (3, 400))  # a standard error of 0.01
    noise -= noise.mean(axis=1, keepdims=True)
    ndcg = {name: mean + own for (name, mean), own in zip(means.items(), noise, strict=False)}
    assert _choose(ndcg, np.arange(400)) == chosen


def test_hidden_reviews_reach_no_fold():
    data = encode(X, details=["review"])
    is_kept = np.arange(len(data)) % 3 > 0
    words = tokenize(data.review).counts()
    altered = sparse.csr_array(words * np.where(is_kept, 1, 7)[:, None])
    training = Training(splitter(data, 30, 0), words, {}, {}, np.ones((2, 2)), np.inf, 1)
    reviews = training.reviews(is_kept)
    assert reviews.sum() == words[is_kept].sum()
    assert not (replace(training, words=altered).reviews(is_kept) != reviews).nnz


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(*(array.astype(float) for array in Network.random(4, 3, rng)))
    pairs, users = rng.normal(size=(5, 7, 4)), rng.normal(size=(5, 3))
    offsets, gains = rng.normal(size=(5, 7)), rng.random((5, 7))

    def loss():
        return -(gains * log_softmax(network.logits(pairs, users) + offsets, axis=1)).sum()

    gradient = network.gradient(TrainingLists(pairs, users, offsets, gains), np.arange(5))
    for weights, slope in zip(network, gradient, strict=True):
        before, step = loss(), 1e-7 * rng.normal(size=weights.shape)
        weights += step
        assert loss() - before == pytest.approx((slope * step).sum(), rel=1e-3)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_exact_matches_match_a_dense_reference(seed):
    rng = np.random.default_rng(seed)
    history, owners, votes = (
        (rng.random(shape) * (rng.random(shape) < 0.3)).astype(np.float32)
        for shape in [(5, 9), (9, 14), (11, 14)]
    )
    scale, items = rng.random(14, dtype=np.float32), rng.integers(11, size=(5, 6))
    matrices = [parts(sparse.csr_array(each)) for each in (history, owners, votes)]
    found = _examine(*matrices, scale, items, (2.0, 5.0))

    n_owners, n_votes = (owners > 0).sum(axis=1)[:, None], (votes > 0).sum(axis=1)
    together = np.sign(owners) @ np.sign(votes).T
    owned, overlap = np.sign(history)[..., None], (history @ owners)[:, None] * np.sign(votes)
    expected = {
        "closest item": (owned * together / np.sqrt((n_owners + 2) * (n_votes + 2))).max(axis=1),
        "surest item": (owned * together / (n_owners + 5)).max(axis=1),
        "closest user": (overlap * scale).max(axis=2),
        "reach": (overlap > 0).sum(axis=2) / (n_votes + 1),
    }
    for own, values in zip(found, expected.values(), strict=True):
        np.testing.assert_allclose(own, np.take_along_axis(values, items, 1), rtol=1e-5)


def test_cosines_match_an_exact_decomposition():
    rows = (np.random.default_rng(0).random((40, 30)) < 0.3).astype(np.float32)
    balanced = rows / np.sqrt(np.outer(rows.sum(axis=1), rows.sum(axis=0)))
    directions = np.linalg.svd(balanced)[2].T
    user, item = rows.nonzero()
    data = encode(pd.DataFrame({"user": user, "item": item, "domain": item >= 10}))
    target, query = seen_from(data, np.arange(40))
    items = np.tile(np.arange(20, dtype=np.int32), (40, 1))
    found = Cosines(Embedding()).fit(target).transform(query, items)
    for rank in 4, 8, 16:
        users = rows / np.sqrt(rows.sum(axis=0)) @ directions[:, :rank]
        expected = cosine_similarity(users, directions[10:, :rank])
        np.testing.assert_allclose(found[f"rank {rank}"], expected, atol=2e-3)


@pytest.mark.parametrize("n_hits", [1, 10, 100])
def test_sampled_items_stand_for_the_whole_list(n_hits):
    rng = np.random.default_rng(0)
    gains = rng.permuted(np.tile(np.arange(128) < n_hits, (50, 1)), axis=1).astype(np.float32)
    places, stand_ins = sample_items(gains, rng)
    is_hit = np.take_along_axis(gains, places, axis=1)
    np.testing.assert_array_equal(is_hit.sum(axis=1), min(n_hits, 24))
    np.testing.assert_allclose((np.exp(stand_ins) * is_hit).sum(axis=1), n_hits, rtol=1e-5)
    np.testing.assert_allclose(np.exp(stand_ins).sum(axis=1), 128, rtol=1e-5)


@quick
@given(st.integers(0, 999), st.booleans())
def test_tables_and_factors_match_a_dense_product(seed, new):
    rng = np.random.default_rng(seed)
    left, right, seen = (
        (rng.random(shape) * (rng.random(shape) < 0.4)).astype(np.float32)
        for shape in [(6, 9), (9, 30), (6, 35)]
    )
    product, is_new = left @ right, rng.random(30) < 0.3
    wanted = Wanted(is_new, new, parts(sparse.csr_array(seen)), 5)
    is_wanted = (seen[:, 5:] == 0) & (is_new == new)
    items = np.c_[np.argsort(rng.random((6, 30)))[:, :7], np.full(6, -1)].astype(np.int32)
    for scores in (
        TableScores(parts(sparse.csr_array(left)), Table.of(sparse.csr_array(right))),
        FactorScores(left, Factors.of(right.T, is_new)),
    ):
        np.testing.assert_allclose(scores.everywhere(), product, rtol=1e-5)
        expected = np.take_along_axis(product, items, axis=1) * (items >= 0)
        np.testing.assert_allclose(scores.at(items), expected, rtol=1e-5)
        best = np.sort(scores.at(scores.best(4, wanted)))
        np.testing.assert_allclose(best, np.sort(product * is_wanted)[:, -4:], rtol=1e-5)


def test_a_history_fades_by_the_events_on_its_side_and_is_bounded():
    log = pd.DataFrame({"user": 1, "item": range(8), "domain": list("abbabbba"), "time": range(8)})
    target, query = seen_from(encode(log, details=["events"]), np.arange(1))
    _, items, weights = History("target", half_life=1, max_rows=3).build(target).of(query)
    assert target.data.catalogue.decode(items)["item"].tolist() == [6, 5, 4]
    np.testing.assert_allclose(weights, [1, 0.5, 0.25])
    assert len(History(max_rows=3).build(target).of(query)[1]) == 3


@quick
@given(st.integers(0, 999))
def test_counts_in_time_match_a_naive_reference(seed):
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({"user": rng.integers(9, size=200), "item": rng.integers(6, size=200)})
    log["time"] = moment = (1 + np.arange(200)) / 200
    target, query = seen_from(encode(log, details=["events"]), np.arange(9))
    items = np.tile(np.arange(6, dtype=np.int32), (9, 1))
    trends = Trends(spans=(0.103,)).fit(target).transform(query, items)
    repeats = Repeats(spans=(0.1,)).fit(target).transform(query, items)

    last = log.groupby("user")["time"].max().to_numpy()[:, None]
    of_item, of_user = np.eye(6)[log["item"]], np.eye(9)[log["user"]].T
    before = ((moment > last - 0.103) & (moment <= last)) @ of_item
    after = ((moment < last + 0.103) & (moment > last)) @ of_item
    faded = of_user * np.exp((moment - 1) / 0.1) @ of_item
    np.testing.assert_allclose(trends["before, 0.103"], np.log1p(before), rtol=1e-5)
    np.testing.assert_allclose(trends["after, 0.103"], np.log1p(after), rtol=1e-5)
    np.testing.assert_allclose(repeats["count"], np.log1p(4 * of_user @ of_item), rtol=1e-5)
    np.testing.assert_allclose(repeats["count, 0.1"], np.log1p(4 * faded), rtol=1e-4)


def test_a_huge_catalogue_is_fitted_last_with_the_same_result(monkeypatch):
    def lists():
        return AutoCross("music", retrieval="tables", n_rounds=1).fit(X[PAIR][::3]).recommend()

    usual = lists()
    monkeypatch.setattr("skcross.compose.auto.training._HUGE_CATALOGUE", 0)
    pd.testing.assert_frame_equal(lists(), usual)
