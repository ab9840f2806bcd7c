from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from skcross import BuyAgain, NextItem, Trending
from skcross.sequential import transitions

N_ITEMS = 12


def log(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    item = rng.permutation(np.arange(n_rows) % N_ITEMS)
    columns = {"user": rng.integers(9, size=n_rows), "item": item, "domain": item // 5}
    return pd.DataFrame(columns | {"time": np.sort(rng.integers(60, size=n_rows))})


def naive_scores(X, window, n_neighbors, length, scale, unit):
    """Follow the model's definition, with loops and dense matrices."""
    counts, totals, histories = np.zeros((N_ITEMS, N_ITEMS)), np.zeros(N_ITEMS), []
    for _, rows in X.groupby("user"):
        is_first = rows["item"].diff() != 0
        item = rows["item"][is_first].to_numpy()
        weight = np.log2(1 + is_first.cumsum().value_counts(sort=False).to_numpy() / unit)
        clock = rows["time"].diff()[is_first].fillna(0).cumsum().to_numpy() / scale
        np.add.at(totals, item, weight)
        for a, b in permutations(range(len(item)), 2):
            if abs(a - b) <= window:
                closeness = 1 / (1 + 20 * abs(clock[a] - clock[b]))
                timing = 0.7 + 0.3 * closeness if a < b else 0.1 + 0.6 * closeness
                counts[item[a], item[b]] += abs(a - b) ** -0.3 * timing * weight[a] * weight[b]
        histories.append(np.zeros(N_ITEMS))
        latest = pd.Series(item)[::-1].drop_duplicates().index[:length]
        for k, at in enumerate(latest, 1):
            timing = 0.2 + 0.8 / (1 + clock[-1] - clock[at])
            histories[-1][item[at]] = weight[at] * timing / k**0.6
    table = counts / (totals[:, None] + 50) / totals**0.1
    for part in np.split(table, [5, 10], axis=1):
        part[(-part).argsort(kind="stable").argsort() >= n_neighbors] = 0
    return histories @ table


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(1, 20), st.integers(1, 5), st.integers(1, 12))
def test_scores_equal_the_definition(seed, window, n_neighbors, length):
    X = log(seed)
    model = NextItem(window, n_neighbors=n_neighbors, history_length=length, time_scale=3).fit(X)
    expected = naive_scores(X, window, n_neighbors, length, 3, model.data_.weight_unit)
    for domain in range(3):
        lists = model.recommend(k=3, domain=domain, exclude_seen=False)
        best = -np.sort(-expected[:, 5 * domain : 5 * domain + 5])[:, :3]
        np.testing.assert_allclose(lists["score"], best.ravel(), rtol=1e-4)
        np.testing.assert_allclose(lists["score"], expected[lists["user"], lists["item"]], 1e-4)


def test_blocks_and_the_unit_of_time_change_nothing(monkeypatch):
    X = log(0)
    whole = NextItem().fit(X).transitions_.toarray()
    monkeypatch.setattr(transitions, "_STEPS_PER_BLOCK", 16)
    model = NextItem(n_jobs=2).fit(X.assign(time=1e9 + 3600 * X["time"]))
    np.testing.assert_allclose(model.transitions_.toarray(), whole, rtol=1e-5)


def test_positions_are_as_good_as_no_times():
    X = log(1).drop(columns="time")
    positions = NextItem().fit(X.assign(time=X.groupby("user").cumcount()))
    assert (positions.transitions_ != NextItem().fit(X).transitions_).nnz == 0


def test_the_order_of_a_session_decides_across_domains():
    X = pd.DataFrame({"user": np.arange(8) // 2, "item": list("axaxbyby")})
    model = NextItem().fit(X.assign(domain=["book", "film"] * 4))
    for session, expected in (("ab", ["y", "x"]), ("ba", ["x", "y"])):
        history = pd.DataFrame({"item": list(session), "domain": "book"})
        assert model.recommend(history=history, domain="film")["item"].tolist() == expected
    assert model.similar_items("a", domain="book", to_domain="film")["similar_item"].item() == "x"


def test_an_explanation_adds_up_to_the_score():
    model = NextItem().fit(log(2))
    score = model.predict(pd.DataFrame({"user": [3], "item": [7], "domain": [1]}))
    assert model.explain(3, 7, 1, k=None)["contribution"].sum() == pytest.approx(score[0], 1e-5)


@pytest.mark.parametrize("late", [0, 30])
@pytest.mark.parametrize("model", [NextItem(4, time_scale=3), Trending(9), BuyAgain(9)], ids=repr)
def test_a_small_update_adds_what_a_refit_counts(model, late):
    X = log(3, 400).drop_duplicates(["user", "item"], ignore_index=True)
    X.loc[len(X) - 10 :, "item"] -= 100
    X.loc[len(X) - 4 :, "user"] = -1
    X.loc[len(X) - 15 :, "time"] -= late
    updated = clone(model).fit(X[:-15]).partial_fit(X[-15:-7]).partial_fit(X[-7:])
    pairs = X[["user"]].drop_duplicates().merge(X[["item", "domain"]].drop_duplicates(), "cross")
    np.testing.assert_allclose(updated.predict(pairs), model.fit(X).predict(pairs), rtol=1e-5)
    assert late or updated.n_fitted_events_ == len(X) - 15


def test_updates_keep_the_table_small():
    X = log(4, 1000)
    model = NextItem(n_neighbors=1).fit(X[:850])
    for start in range(850, 1000, 30):
        assert model.partial_fit(X[start : start + 30]).transitions_.nnz <= 1.5 * 3 * N_ITEMS


@pytest.mark.parametrize("kind", [NextItem, Trending, BuyAgain])
def test_a_large_update_equals_a_refit(kind):
    X = log(3)
    X.loc[140:, "item"] -= 100
    X.loc[145:, "user"] = -1
    updated = kind().fit(X[:110]).partial_fit(X[110:])
    np.testing.assert_allclose(updated.predict(X), kind().fit(X).predict(X), rtol=1e-5)
