import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.datasets import make_cross_domain
from skcross.model_selection import (
    BridgeUserSplit,
    ColdItemSplit,
    ColdUserSplit,
    LastItemSplit,
    NewDomainSplit,
    TemporalSplit,
    WarmSplit,
)

PAIR = ["user", "item", "domain"]
DATA = make_cross_domain(random_state=0)
X = pd.concat([DATA.interactions, DATA.interactions[::7]], ignore_index=True)
SPLITTERS = [
    ColdUserSplit("music", random_state=0),
    WarmSplit("music", random_state=0),
    ColdItemSplit("music", random_state=0),
    NewDomainSplit("music", keep=0.1, random_state=0),
    BridgeUserSplit(DATA.friends, "music", random_state=0),
]


def tables(splitter, X=X):
    return [(X.iloc[train], X.iloc[test]) for train, test in splitter.split(X)]


@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda splitter: type(splitter).__name__)
def test_holds_out_whole_target_pairs_whatever_the_row_order(splitter):
    splits = tables(splitter)
    assert len(splits) == splitter.get_n_splits()
    for (train, test), (_, again) in zip(splits, tables(splitter, X[::-1]), strict=True):
        assert sorted([*train.index, *test.index]) == list(X.index)
        assert set(test["domain"]) == {"music"}
        assert train.merge(test, on=PAIR).empty
        assert set(test.index) == set(again.index)
    assert pd.concat(test for _, test in splits).index.is_unique


def test_cold_users_are_known_only_elsewhere_and_each_serves_once():
    held_out = []
    for train, test in tables(SPLITTERS[0]):
        known = train[train["user"].isin(test["user"])]
        assert set(known["domain"]) == {"book"}
        assert set(known["user"]) == set(test["user"])
        held_out.append(test["user"].nunique())
    assert held_out == [72] * 5


def test_warm_users_keep_a_row_in_the_domain():
    for train, test in tables(WarmSplit(test_size=0.9, random_state=0)):
        owners = [set(zip(t["user"], t["domain"], strict=True)) for t in (test, train)]
        assert owners[0] <= owners[1]


def test_warm_users_keep_a_row_that_teaches():
    rated = DATA.interactions.assign(weight=DATA.interactions["rating"] >= 4)
    for train, _ in tables(WarmSplit(test_size=0.5, random_state=0), rated):
        liked = [set(t[t["weight"]].groupby(["user", "domain"]).groups) for t in (train, rated)]
        assert liked[0] == liked[1]


LOGS = st.lists(st.tuples(*[st.integers(0, n) for n in (2, 3, 1, 4)]), max_size=30).map(
    lambda rows: [(0, 0, 0, 0), (0, 1, 0, 1), *rows]
)


def positions(splitter, rows):
    [split] = splitter.split(pd.DataFrame(rows, columns=[*PAIR, "time"]))
    return [part.tolist() for part in split]


@settings(max_examples=40)
@given(LOGS)
def test_one_moment_cuts_every_user_and_domain_and_rows_go_by_their_own_time(rows):
    times = np.array([time for _, _, domain, time in rows if domain == 0])
    train, test = positions(TemporalSplit(0, test_size=0.3), rows)
    moment = min(rows[place][3] for place in test)
    assert train == [place for place, row in enumerate(rows) if row[3] < moment]
    assert test == [place for place, row in enumerate(rows) if row[3] >= moment and row[2] == 0]
    nearest = min(abs(np.mean(times >= other) - 0.3) for other in set(times) - {0})
    assert abs(len(test) / len(times) - 0.3) == pytest.approx(nearest)


@settings(max_examples=60)
@given(LOGS, st.booleans())
def test_cutting_each_history_equals_sorting_by_hand(rows, only_last):
    held_out, later = set(), set()
    for user in range(3):
        history = [row for row in dict.fromkeys(sorted(rows, key=lambda r: r[3])) if row[0] == user]
        own = [row for row in history if row[2] == 0]
        if only_last:
            chosen = [row for row in own[-1:] if row != history[0]]
        else:
            chosen = own[1:][-max(int(0.3 * len(own) + 0.5), 1) :]
        held_out.update(chosen)
        later.update(history[history.index(chosen[0]) :] if chosen else [])
    splitter = LastItemSplit(0) if only_last else TemporalSplit(0, test_size=0.3, per_user=True)
    train, test = positions(splitter, rows)
    assert train == [place for place, row in enumerate(rows) if row not in later]
    assert test == [place for place, row in enumerate(rows) if row in held_out]


def test_temporal_split_holds_out_the_latest_fifth_of_dates():
    [(train, test)] = tables(TemporalSplit(), X.assign(time=pd.to_datetime(X["time"], unit="s")))
    assert train["time"].max() < test["time"].min()
    assert len(test) / len(X) == pytest.approx(0.2, abs=0.001)


def test_rows_without_a_time_train_or_keep_their_place():
    rows = [(0, item, 0, time) for item, time in enumerate([1, None, 3, 2, 9, None])]
    assert positions(TemporalSplit(), rows) == [[0, 1, 2, 3, 5], [4]]
    assert positions(LastItemSplit(), rows) == [[0, 1, 2, 3, 4], [5]]
    [(_, test)] = LastItemSplit().split(pd.DataFrame({"user": [1, 2, 1, 1], "item": list("abca")}))
    assert test.tolist() == [3]


def test_cold_items_lose_every_row_and_each_serves_once():
    held_out = []
    for train, test in tables(ColdItemSplit("music", random_state=0)):
        assert train.merge(test, on=["item", "domain"]).empty
        held_out += test["item"].unique().tolist()
    assert sorted(held_out) == sorted(X.query("domain == 'music'")["item"].unique())


def test_a_new_domain_keeps_only_its_early_users():
    n_users, early = X.query("domain == 'music'")["user"].nunique(), set()
    for keep in (0, 0.03, 0.5):
        [(train, test)] = tables(NewDomainSplit("music", keep, random_state=0))
        before, early = early, set(train.query("domain == 'music'")["user"])
        assert len(early) == round(keep * n_users) == n_users - test["user"].nunique()
        assert before <= early


def test_bridge_users_have_friends_and_lose_every_row():
    friends = DATA.friends.head(200)
    for train, test in tables(BridgeUserSplit(friends, random_state=0)):
        assert set(test["user"]) <= set(np.ravel(friends)) - set(train["user"])


@pytest.mark.parametrize(
    ("splitter", "table", "cause"),
    [
        (ColdUserSplit("music"), X.query("domain == 'music'"), "no test user"),
        (ColdUserSplit("opera"), X, "Unknown domain 'opera'"),
        (WarmSplit(), X.drop_duplicates("user"), "no test user"),
        (WarmSplit(test_size=1), X, "test_size of WarmSplit"),
        (TemporalSplit(), X[PAIR], "no 'time' column"),
        (TemporalSplit(), X.assign(time=np.nan), "'time' column is null"),
        (TemporalSplit(), X.assign(time=1), "the same time"),
        (LastItemSplit(), X.drop_duplicates("user"), "more than one row"),
        (NewDomainSplit("music"), X.query("domain == 'music'"), "one of several domains"),
        (NewDomainSplit("music", keep=1), X, "keep below 1"),
        (BridgeUserSplit(DATA.friends + 10**6), X, "no test user"),
        (BridgeUserSplit(DATA.friends.astype(str)), X, "type str"),
    ],
)
def test_a_split_that_cannot_be_made_names_the_cause(splitter, table, cause):
    with pytest.raises(ValueError, match=cause):
        tables(splitter, table)
