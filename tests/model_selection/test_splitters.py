import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcross.datasets import make_cross_domain
from skcross.model_selection import BridgeUserSplit, ColdUserSplit, TemporalSplit, WarmSplit

PAIR = ["user", "item", "domain"]
DATA = make_cross_domain(random_state=0)
X = pd.concat([DATA.interactions, DATA.interactions[::7]], ignore_index=True)
SPLITTERS = [
    ColdUserSplit("music", random_state=0),
    WarmSplit("music", random_state=0),
    TemporalSplit("music"),
    TemporalSplit("music", per_user=False),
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


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (2, 3, 1, 4)]), max_size=30), st.booleans())
def test_temporal_split_equals_sorting_by_hand(rows, per_user):
    rows = [(0, 0, 0, 0), (0, 1, 0, 0), *rows]
    latest = {row[:3]: place for place, row in enumerate(sorted(rows, key=lambda row: row[3]))}
    histories, expected = {}, set()
    for pair in sorted(latest, key=latest.get):
        if pair[2] == 0:
            histories.setdefault(pair[0] if per_user else None, []).append(pair)
    for pairs in histories.values():
        expected.update(pairs[1:][-max(int(0.3 * len(pairs) + 0.5), 1) :])
    table = pd.DataFrame(rows, columns=[*PAIR, "time"])
    [(_, test)] = TemporalSplit(0, test_size=0.3, per_user=per_user).split(table)
    assert test.tolist() == [place for place, row in enumerate(rows) if row[:3] in expected]


def test_temporal_split_holds_out_the_latest_fifth():
    [(train, test)] = tables(TemporalSplit(), DATA.interactions)
    first_held = test.groupby("user")["time"].min()
    assert (train.groupby("user")["time"].max()[first_held.index] < first_held).all()
    assert len(test) / len(DATA.interactions) == pytest.approx(0.2, abs=0.01)
    dated = X.assign(time=pd.to_datetime(X["time"], unit="s"))
    [(train, test)] = tables(TemporalSplit(per_user=False), dated)
    assert train["time"].max() <= test["time"].min()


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
        (BridgeUserSplit(DATA.friends + 10**6), X, "no test user"),
        (BridgeUserSplit(DATA.friends.astype(str)), X, "type str"),
    ],
)
def test_a_split_that_cannot_be_made_names_the_cause(splitter, table, cause):
    with pytest.raises(ValueError, match=cause):
        tables(splitter, table)
