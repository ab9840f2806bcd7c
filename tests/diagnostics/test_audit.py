"""Each fault is planted in clean data, and must be counted exactly."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import sparse

from skcross.datasets import make_cross_domain
from skcross.diagnostics import audit
from skcross.exceptions import IdTypeError
from skcross.model_selection import ColdUserSplit, TemporalSplit, WarmSplit
from skcross.model_selection.twins import _alike

X = make_cross_domain(random_state=0).interactions.drop(columns="review")
CV = WarmSplit("music", random_state=0)
TRAIN, TEST = (X.iloc[rows] for rows in next(CV.split(X)))


def count(report, check, domain="music"):
    return report.table.loc[(check, domain), "count"]


def test_clean_data_have_no_leak_and_are_described_rightly():
    report, music = audit(X, cv=CV), X[X["domain"] == "music"]
    assert not report.leaks.any()
    assert report.leaks.index.equals(TEST.index)
    assert report.twins.empty
    n_users, n_items = music["user"].nunique(), music["item"].nunique()
    expected = [len(music), n_users, n_items, len(music) / n_users / n_items, len(music) / n_users]
    assert report.domains.loc["music"].tolist() == pytest.approx([*expected, 360])
    assert report.overlap.loc["music"].tolist() == [360, n_users]


def test_repeated_rows_leak_through_a_split_by_rows():
    report = audit(pd.concat([TRAIN, TEST[:25], TRAIN[:7]]), TEST)
    assert (count(report, "repeated row"), count(report, "repeated row", "book")) == (25, 7)
    assert count(report, "test pair in training") == 25
    assert report.leaks.tolist() == [True] * 25 + [False] * (len(TEST) - 25)
    assert f"25 of {len(TEST):,} test rows leak" in repr(report)


@pytest.mark.parametrize("domain", ["book", "music"])
def test_twins_are_found_under_other_ids(domain):
    shared = X[X.groupby("user")["domain"].transform("nunique") == 2]
    music = shared[shared["domain"] == "music"]
    products = music["item"].value_counts().index[40:60]
    originals = music[music["item"].isin(products)]
    planted = pd.concat([shared, originals.assign(item=originals["item"] + 500, domain=domain)])
    is_test = (planted["domain"] == "music") & (planted["item"] < 500) & (planted["user"] % 4 == 0)
    report = audit(planted[~is_test], planted[is_test])
    found = {frozenset(pair) for pair in report.twins[["item", "twin"]].to_numpy()}
    assert found == {frozenset([item, item + 500]) for item in products}
    assert report.leaks.equals(planted.loc[is_test, "item"].isin(products))


def with_series(loyalty, n_users, n_series):
    """Add pairs of volumes; a reader of the first takes the second with the chance `loyalty`."""
    rng = np.random.default_rng(0)
    readers = [rng.choice(X["user"].unique(), n_users, replace=False) for _ in range(n_series)]
    first = pd.DataFrame({"user": np.ravel(readers), "domain": "book"})
    first["item"] = 1000 + first.index // n_users
    second = first[rng.random(len(first)) < loyalty].eval("item = item + 1000")
    return pd.concat([X, first, second], ignore_index=True)


def test_volumes_that_merely_go_together_are_not_twins():
    assert audit(with_series(0.7, 10, 60)).twins.empty
    assert audit(with_series(1.0, 5, 1)).twins.empty


def test_a_lone_pair_is_twins_if_many_users_have_both_and_rate_them_alike():
    rows = with_series(1.0, 20, 1)
    assert audit(rows).twins[["item", "twin", "users"]].to_numpy().tolist() == [[1000, 2000, 20]]
    assert len(audit(rows.assign(rating=np.where(rows["user"] % 2, "good", None))).twins) == 1
    assert audit(
        rows.assign(rating=np.random.default_rng(0).integers(5, size=len(rows)))
    ).twins.empty


def test_rare_items_that_coincide_by_chance_are_not_twins():
    rng = np.random.default_rng(0)
    activity = rng.pareto(2, 300) + 0.2
    users = rng.choice(300, 8000, p=activity / activity.sum())
    rows = pd.DataFrame({"user": users, "item": np.arange(8000) // 2})
    assert audit(rows.assign(domain=rows["item"] % 2)).twins.empty


def test_collectors_of_rare_items_do_not_make_twins():
    rng = np.random.default_rng(0)
    common = pd.DataFrame({"user": rng.integers(500, size=50_000), "item": np.arange(50_000) % 100})
    rare = pd.DataFrame({"user": rng.integers(8, size=200), "item": 100 + np.arange(200) // 2})
    assert audit(pd.concat([common, rare])).twins.empty


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.floats(0.1, 0.9))
def test_the_search_for_like_rows_misses_none(seed, density):
    left, right = np.random.default_rng(seed).random((2, 25, 9)) < density
    expected = {
        (a, b, common)
        for a, b in product(range(25), repeat=2)
        if (common := (left[a] & right[b]).sum()) > 1
        and 5 * common >= 3 * (left[a] | right[b]).sum()
    }
    found = _alike(*(sparse.csr_array(side.astype(int)) for side in (left, right)), is_same=False)
    assert set(map(tuple, found.T)) == expected


def test_a_copied_review_leaks_unless_it_is_short():
    train = pd.DataFrame({"user": [1, 2, 3], "item": 0, "review": ["long " * 9, "Great!", None]})
    test = pd.concat([train, train[:1].assign(user=2)]).assign(item=[1, 1, 1, 2])
    assert audit(train, test).leaks.tolist() == [True, False, False, False]


def test_rows_that_cannot_be_predicted_are_counted_but_do_not_leak():
    strangers, novelties = TEST[:3].assign(user=[-1, -2, -3]), TEST[:1].assign(item=-1)
    report = audit(X, pd.concat([strangers, novelties]))
    assert count(report, "test user not in training") == 3
    assert count(report, "test item not in training") == 1
    assert not report.leaks.any()
    cold = audit(X, cv=ColdUserSplit("music", random_state=0)).table["share"]
    assert cold["test user only in other domains", "music"] == 1
    assert cold["test user not in training", "music"] == 0


def test_a_random_split_trains_on_the_future_and_a_temporal_one_does_not():
    assert count(audit(X, cv=TemporalSplit()), "user has later training rows") == 0
    assert count(audit(X, cv=CV), "user has later training rows") > len(TEST) / 2


def test_an_isolated_domain_is_named():
    films = pd.DataFrame({"user": [-1, -1, -2], "item": [1, 2, 1], "domain": "film"})
    shares = audit(pd.concat([X, films])).table["share"]
    assert shares["domain shares no user"].to_dict() == {"book": 0, "film": 1, "music": 0}
    assert shares["item's only row", "film"] == shares["user's only row in the domain", "film"]
    assert shares["item's only row", "film"] == 1 / 3


def test_bad_requests_are_refused():
    for column in ("user", "item"):
        with pytest.raises(IdTypeError):
            audit(TRAIN, TEST.astype({column: str}))
    with pytest.raises(ValueError, match="either test or cv"):
        audit(X, TEST, cv=CV)
    with pytest.raises(ValueError, match="'domain' column"):
        audit(TRAIN, TEST.drop(columns="domain"))


def test_the_plot_marks_the_leaks():
    figure = audit(X, TEST).plot()
    labels = figure.axes[1].get_yticklabels()
    assert [x.get_text() for x in labels if x.get_color() != "black"] == ["test pair in training"]
    pyplot.close(figure)


def test_buying_again_after_the_cut_is_a_repeat_and_no_leak():
    again = X[X["domain"] == "music"].nsmallest(9, "time").assign(time=X["time"].max())
    report = audit(pd.concat([X, again]), cv=TemporalSplit())
    assert count(report, "test pair repeats an earlier row") == 9
    assert not report.leaks.any()


@pytest.mark.parametrize("share", [0.15, 0.4, 1])
def test_a_purchase_leaks_through_the_cart_under_the_same_id(share):
    cart = X[X["domain"] == "music"].assign(domain="cart")
    bought = cart.sample(frac=share, random_state=0).assign(domain="buy")
    unseen = bought[:30].assign(item=bought["item"][:30] + 1000)
    rows = pd.concat([cart, bought, unseen], ignore_index=True)
    report = audit(rows, cv=ColdUserSplit("buy", test_size=0.5, random_state=0))
    assert report.leaks.equals(rows.loc[report.leaks.index, "item"] < 1000)


@pytest.mark.parametrize("topic_of", [lambda item: item % 10, lambda item: item // 20])
def test_domains_that_number_like_items_alike_have_no_twins(topic_of):
    rng, items = np.random.default_rng(0), np.arange(200)
    chance = np.where(topic_of(items) == rng.integers(10, size=(500, 1)), 0.4, 0.01)
    domain, user, item = (rng.random((2, 500, 200)) < chance).nonzero()
    assert audit(pd.DataFrame({"user": user, "item": item, "domain": domain})).twins.empty
