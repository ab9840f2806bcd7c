import numpy as np
import pandas as pd
import pytest

from skcross import BuyAgain, Popularity, Trending

PAIR = ["user", "item"]


def log(drift, seed=0):
    """Everyone picks among 40 items, which move on by `drift` over the 100 days."""
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(0, 100, 3000))
    item = (drift * time / 100).astype(int) + rng.geometric(0.1, len(time)) % 40
    return pd.DataFrame({"user": rng.integers(60, size=len(time)), "item": item, "time": time})


def test_buy_again_sums_faded_weights():
    X = log(100).assign(event=["view", "buy", "view"] * 1000)
    model = BuyAgain(7, event_weights={"buy": 5}).fit(X)
    faded = np.where(X["event"] == "buy", 5, 1) * 0.5 ** ((X["time"].max() - X["time"]) / 7)
    expected = X.assign(score=faded).groupby(PAIR, as_index=False)["score"].sum()
    np.testing.assert_allclose(model.predict(expected), expected["score"], rtol=1e-5)


def test_trending_damps_each_users_rows_for_an_item():
    X = log(100)
    n = X.groupby(PAIR)["time"].transform("size")
    votes = np.log2(1 + n) / n * 0.5 ** ((X["time"].max() - X["time"]) / 7)
    model = Trending(7).fit(X)
    np.testing.assert_allclose(model.popularity_, votes.groupby(X["item"]).sum(), rtol=1e-5)


def test_trending_without_times_is_popularity():
    X = log(100)[PAIR].drop_duplicates()
    pd.testing.assert_frame_equal(Trending().fit(X).recommend(), Popularity().fit(X).recommend())


def test_buy_again_without_times_counts_steps():
    X = pd.DataFrame({"user": 1, "item": list("aabc")})
    lists = BuyAgain(1).fit(X).recommend(1, exclude_seen=False)
    assert dict(zip(lists["item"], lists["score"], strict=True)) == {"c": 1, "b": 0.5, "a": 0.375}


@pytest.mark.parametrize("kind", [Trending, BuyAgain])
def test_the_half_life_follows_the_drift_in_any_unit(kind):
    X = log(400)
    fast, still = kind().fit(X).half_life_, kind().fit(log(0)).half_life_
    assert fast < 10 < still
    in_seconds = kind().fit(X.assign(time=1.7e9 + 86_400 * X["time"]))
    assert in_seconds.half_life_ == pytest.approx(86_400 * fast)


@pytest.mark.parametrize("kind", [Trending, BuyAgain])
def test_missing_and_placeholder_times_count_and_disturb_nothing(kind):
    X = log(400)
    odd = pd.DataFrame({"user": [0, 1], "item": [-1, -2], "time": [np.nan, 253402300799]})
    pairs = X.loc[X["user"] > 1, PAIR].tail(50)
    model = kind(7).fit(pd.concat([X, odd]))
    np.testing.assert_allclose(model.predict(pairs), kind(7).fit(X).predict(pairs), rtol=1e-5)
    assert (model.predict(odd) > 0.3).all()


def test_a_later_history_outweighs_old_habits():
    model = BuyAgain(7).fit(log(0))
    history = pd.DataFrame({"user": [0], "item": [39], "time": [1e6]})
    best = model.recommend(0, 1, history=history, exclude_seen=False)
    assert best[["item", "score"]].values.tolist() == [
        [39, pytest.approx(1 / model.data_.weight_unit)]
    ]
