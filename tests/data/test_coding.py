"""Coded interactions against plain pandas, and extension against coding afresh."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from skcross.data import Ids, SideTables, encode
from skcross.data.dislikes import find_disliked_pairs
from skcross.data.history import append_history
from skcross.data.rows import merge_repeats, read_details

ALL = ("events", "rating", "time", "review")


def random_rows(seed, n=120, size=12, text=False, domains="ab"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "user": rng.integers(size, size=n),
            "item": rng.integers(size, size=n),
            "domain": rng.choice(list(domains), n),
            "time": rng.integers(30, size=n).astype(float),
            "event": rng.choice(["view", "cart", "buy"], n),
            "rating": rng.integers(1, 6, size=n).astype(float),
            "weight": rng.choice([0.0, 1, 1, 1, 1, 1, 1, 2], n),
        }
    )
    return X.astype({"user": str, "item": str}) if text else X


def log_of(data):
    events = data.events
    log = data.catalogue.decode(events.item).assign(user=data.users.decode(events.user))
    log = log.assign(time=events.time, event=events.kinds.decode(events.kind), rating=events.rating)
    return log.assign(weight=events.weight.astype(float) * data.weight_unit)


def tags_of(data, owner):
    tags = getattr(data, f"{owner}_tags")
    entries = tags.matrix.tocoo()
    return sorted(zip(entries.row, tags.names.decode(entries.col), entries.data, strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_events_are_the_rows_by_user_time_and_place(seed):
    X = random_rows(seed, text=seed % 2)
    log = log_of(encode(X, details=["events"]))
    expected = X[X.weight > 0].sort_values(["user", "time"], kind="stable")
    assert_frame_equal(log, expected[log.columns].reset_index(drop=True))


def test_a_row_with_no_time_stays_beside_its_neighbours():
    X = pd.DataFrame(
        {"user": [1, 2, 1, 2, 1, 1], "item": range(6), "time": [5, None, None, 1, 9, 2]}
    )
    assert encode(X, details=["events"]).events.item.tolist() == [5, 0, 2, 4, 1, 3]


def test_history_follows_the_training_events():
    X = pd.DataFrame({"user": [1, 1, 2], "item": list("bac"), "time": [1, 2, 3], "event": "buy"})
    trained = encode(X, SideTables(event_weights={"buy": 4}), details=["events"])
    history = pd.DataFrame({"user": [1, 0, 1], "time": [9, 0, 8], "event": "view"})
    users, user = Ids.factorize("user", history["user"])
    fresh = {"user": user, "item": np.array([2, 0, 1]), "weight": trained.read_weights(history)}
    fresh |= read_details(history, ["time"], trained.events.kinds)
    events = append_history(trained, users, np.array([-1, 0]), fresh, ["events"]).events
    assert events.starts.tolist() == [0, 1, 5]
    assert events.item.tolist() == [0, 1, 0, 1, 2]
    assert events.kind.tolist() == [-1, 0, 0, -1, -1]
    assert events.weight.tolist() == [0.25, 1, 1, 0.25, 0.25]


def test_weights_have_no_unit():
    X = random_rows(0)
    plain, large = (encode(X.assign(weight=X.weight * unit)) for unit in (1, 100))
    np.testing.assert_allclose(plain.weight, large.weight)
    history = X[["user", "item", "domain"]].head(5)
    np.testing.assert_allclose(*(data.read_weights(history) for data in (plain, large)))


def test_event_weights_are_checked():
    X = random_rows(0)
    with pytest.warns(UserWarning, match="'purchase'"):
        encode(X, SideTables(event_weights={"purchase": 3}))
    with pytest.raises(ValueError, match="needs an 'event' column"):
        encode(X.drop(columns="event"), SideTables(event_weights={"buy": 3}))
    with pytest.raises(ValueError, match="at least 0"):
        encode(X, SideTables(event_weights={"buy": -3}))


@pytest.mark.parametrize("seed", range(4))
def test_taking_events_hides_all_that_came_from_the_others(seed):
    X = random_rows(seed).assign(weight=1.0)
    X = X.assign(review=X.time.astype(str))
    taggings = X[["user", "item", "domain"]].assign(tag=X.event).drop_duplicates()
    side = SideTables(user_tags=taggings, item_tags=taggings)
    data = encode(X, side, details=ALL)
    early = data.take_events(data.events.time < 20)
    afresh = encode(X[X.time < 20], side, details=ALL)

    assert_frame_equal(log_of(early), log_of(afresh))
    assert_frame_equal(*(part.to_frame().drop(columns="review") for part in (early, afresh)))
    assert all(review == "" or float(review) < 20 for review in early.review)
    used = taggings.merge(early.to_frame()[["user", "item", "domain"]])
    counts = used.groupby(["user", "tag"]).size()
    assert tags_of(early, "user") == [(*key, count) for key, count in counts.items()]
    assert early.item_tags.matrix.sum() == afresh.item_tags.matrix.sum() == len(used)
    assert set(log_of(data.take(data.domain == 1)).domain) == {"b"}


@pytest.mark.parametrize("seed", range(12))
def test_extending_equals_coding_afresh(seed):
    text = seed % 2
    old = random_rows(seed, 80, 9, text, "bd")
    new = random_rows(seed + 100, 40, 14, text, "abcd")

    def side_of(rows, suffix):
        tags = rows.head(20).drop(columns="weight").assign(tag=lambda X: X.event + suffix)
        friends = tags[["user"]].assign(friend=tags["item"])
        return [friends, tags[["user", "tag"]], tags[["item", "domain", "tag"]]]

    sides = side_of(old, "1"), side_of(new, "0")
    data = encode(old, SideTables(*sides[0]), details=ALL)
    grown, growth = data.extended(new, SideTables(*sides[1]))
    both = SideTables(*map(pd.concat, zip(*sides, strict=True)))
    afresh = encode(pd.concat([old, new]), both, details=ALL)

    assert_frame_equal(grown.to_frame(), afresh.to_frame())
    assert_frame_equal(log_of(grown), log_of(afresh))
    assert (grown.seen != afresh.seen).nnz == (grown.friends != afresh.friends).nnz == 0
    assert grown.muted.n_lost_items.tolist() == afresh.muted.n_lost_items.tolist()
    for owner in "user", "item":
        assert tags_of(grown, owner) == tags_of(afresh, owner)
    assert grown.users.decode(growth.users).equals(data.users.values)
    carried = growth.item_columns(growth.user_rows(data.matrix))
    np.testing.assert_allclose((carried + growth.fresh.matrix).toarray(), grown.matrix.toarray())


def test_extending_keeps_the_tags_of_each_pair():
    X = pd.DataFrame({"user": [2, 3, 1], "item": list("bca"), "tag": list("xyz")})
    data = encode(X[:2], SideTables(item_tags=X))
    assert data.item_tags.names.values.tolist() == ["x", "y"]
    grown = data.extended(X[2:], SideTables(item_tags=X[1:]))[0]
    assert tags_of(grown, "item") == [(0, "z", 1), (1, "x", 1), (2, "y", 1)]
    assert tags_of(grown.take([0, 2]), "item") == [(0, "z", 1), (2, "y", 1)]


def test_extending_refuses_ids_of_another_type():
    data = encode(random_rows(0))
    with pytest.raises(TypeError, match="has type str"):
        data.extended(random_rows(1, text=True))


def test_dislikes_are_muted_by_the_scale_of_the_training_rows():
    X = pd.DataFrame({"user": 1, "item": range(4), "domain": "film", "rating": [5, 4, 5, 2]})
    data = encode(X, SideTables(min_rating="auto"))
    assert data.to_frame()["item"].tolist() == [0, 1, 2]
    assert data.read_weights(X[2:].assign(rating=[3, 2])).tolist() == [1, 0]
    grown = data.extended(X.assign(domain="book", rating=[9, 10, 5, 9]))[0]
    assert grown.to_frame()["item"].tolist() == [0, 1, 3, 0, 1, 2]


def test_the_latest_rating_decides_whether_a_pair_is_liked():
    X = pd.DataFrame({"user": 1, "item": list("aaabbc"), "rating": [5, 1, None, 1, 5, 4]})
    side = SideTables(min_rating=3)
    for data in encode(X, side), encode(X.iloc[[0, 3, 5]], side).extended(X.iloc[[1, 2, 4]])[0]:
        assert data.to_frame()["item"].tolist() == ["b", "c"]
    assert encode(X.assign(time=-X.index), side).to_frame()["item"].tolist() == ["a", "c"]


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 0, 3, 2]])
def test_a_rating_without_a_time_is_older_than_one_with(order):
    X = pd.DataFrame({"user": 1, "item": list("aabb"), "rating": [5, 1, 1, 5]})
    X = X.assign(time=[7, None, 7, None]).iloc[order]
    assert find_disliked_pairs(X, {"default": 3}).tolist() == [False, False, True, True]
    assert encode(X, SideTables(min_rating=3)).to_frame()["item"].tolist() == ["a"]
    assert encode(X, details=["rating"]).rating.tolist() == [5, 1]


@pytest.mark.parametrize("seed", range(6))
def test_updates_end_with_the_likings_of_coding_afresh(seed):
    X = random_rows(seed, 90, 3 + seed, text=seed % 2).drop(columns="weight")
    X = X.assign(rating=X["rating"].mask(X["event"] == "view"), time=X["time"] + X.index / 100)
    X = X.drop(columns="time") if seed < 2 else X
    side = SideTables(min_rating=3)
    data, afresh = (encode(rows, side, details=["events"]) for rows in (X[:30], X))
    for day in X[30:50], X[50:70], X[70:]:
        data = data.extended(day)[0]
    assert_frame_equal(*(part.to_frame().drop(columns="weight") for part in (data, afresh)))


@pytest.mark.parametrize(("liked", "disliked"), [(5, 1), (1, 0), (1, -1)])
def test_the_first_dislike_shows_the_scale(liked, disliked):
    X = pd.DataFrame({"user": 1, "item": [1, 2, 3, 1], "rating": [liked] * 3 + [disliked]})
    data = encode(X[:2], SideTables(min_rating="auto")).extended(X[2:3])[0]
    data, growth = data.extended(X[3:])
    assert data.to_frame()["item"].tolist() == [2, 3]
    assert growth.cancelled.tolist() == [0]


def test_events_take_a_rating_in_words_as_missing():
    X = pd.DataFrame({"user": 1, "item": [1, 2], "rating": ["good", "4"]})
    np.testing.assert_array_equal(encode(X, details=["events"]).events.rating, [np.nan, 4])


def test_a_history_without_ratings_keeps_the_training_ones():
    trained = encode(
        pd.DataFrame({"user": [1, 2], "item": [1, 2], "rating": 4}), details=["rating"]
    )
    users, user = Ids.factorize("user", [1])
    fresh = {"user": user, "item": np.array([1]), "weight": np.ones(1)}
    rows = append_history(trained, users, np.array([0]), fresh, ["rating"])
    np.testing.assert_array_equal(rows.rating, [4, np.nan])


@pytest.mark.parametrize("spacing", [1, 2**25], ids=["small codes", "huge codes"])
def test_many_rows_merge_as_in_pandas(spacing):
    rng = np.random.default_rng(0)
    user, item = spacing * rng.integers(60, size=(2, 5000), dtype=np.int32)
    rows = {"user": user, "item": item, "weight": rng.random(5000), "rating": rng.random(5000)}
    by_pair = pd.DataFrame(rows).groupby(["user", "item"], as_index=False)
    expected = by_pair.agg({"weight": "sum", "rating": "last"})
    merged = pd.DataFrame(merge_repeats(rows, ["rating"]))
    pd.testing.assert_frame_equal(merged[expected.columns], expected, check_dtype=False)
