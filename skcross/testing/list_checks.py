"""Checks of what a fitted model answers."""

import pickle
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.base import is_regressor
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from skcross.exceptions import UnknownUserWarning
from skcross.metrics import evaluate, ranking_scorer
from skcross.testing.case import PAIR, TARGET, Case, assert_same_lists, planted, raises

_STRANGERS = [10**6, 10**6 + 1]


def _pairs(lists: pd.DataFrame) -> set[tuple[int, int]]:
    return set(zip(lists["user"], lists["item"], strict=True))


def _cut(lists: pd.DataFrame, k: int) -> pd.DataFrame:
    top = lists.groupby("user", sort=False).head(k)
    return top.assign(rank=top.groupby("user").cumcount() + 1)


def check_lists_hold_exactly_the_unseen_items(case: Case) -> None:
    """A whole list has each unseen item once, best first, ranked from 1, with no padding."""
    lists = case.lists()
    assert list(lists.columns) == ["user", "item", "domain", "score", "rank"]
    unseen = {(user, item) for user in case.users for item in case.items} - case.seen
    assert _pairs(lists) == unseen
    assert len(lists) == len(unseen)
    assert (lists["domain"] == TARGET).all()
    assert np.isfinite(lists["score"]).all()
    assert not (lists.groupby("user")["score"].diff() > 0).any()
    assert_same_lists(lists, _cut(lists, len(case.items)))
    assert_same_lists(case.lists(k=3), _cut(lists, 3))


def check_users_come_in_the_order_asked(case: Case) -> None:
    """One user or many, in any order, get the lists that they get among all users."""
    everyone = case.model.recommend(k=5, domain=TARGET)
    assert set(case.train["user"]) <= set(everyone["user"])
    asked = case.users[::-7]
    expected = pd.concat(everyone[everyone["user"] == user] for user in asked)
    assert_same_lists(case.model.recommend([*asked, asked[0]], 5, domain=TARGET), expected)
    assert_same_lists(case.model.recommend(asked[0], 5, domain=TARGET), expected.head(5))
    assert case.model.recommend([], domain=TARGET).empty


def check_seen_items_can_be_offered_again(case: Case) -> None:
    """``exclude_seen=False`` ranks them with the rest, and changes no other score."""
    lists = case.lists(exclude_seen=False)
    assert len(lists) == len(case.users) * len(case.items)
    is_new = [pair not in case.seen for pair in zip(lists["user"], lists["item"], strict=True)]
    assert_same_lists(_cut(lists[is_new], len(case.items)), case.lists())


def check_filters_combine(case: Case) -> None:
    """The result is the full ranking, filtered, and then cut at k."""
    full = case.lists()
    allowed, banned = [*case.items[::2], 10**6], case.items[::3]
    expected = full[full["item"].isin(allowed) & ~full["item"].isin(banned)]
    assert_same_lists(case.lists(k=4, candidates=allowed, exclude=banned), _cut(expected, 4))

    offered = pd.concat([full.iloc[::2], case.train[case.train["domain"] == TARGET]])[PAIR]
    lists = case.lists(k=4, candidates=offered, exclude=full.iloc[::3][["user", "item"]])
    position = np.arange(len(full))
    assert_same_lists(lists, _cut(full[(position % 2 == 0) & (position % 3 != 0)], 4))
    assert case.lists(candidates=[]).empty


def check_predict_agrees_with_recommend(case: Case) -> None:
    """`predict` gives the listed scores, in row order, and a finite one for an unknown item."""
    lists = case.model.recommend([*case.users, *_STRANGERS], domain=TARGET).sample(
        frac=1, random_state=0
    )
    assert_allclose(case.model.predict(lists[PAIR]), lists["score"], rtol=1e-4, atol=1e-6)
    assert np.isfinite(case.model.predict(lists[PAIR].assign(item=10**6))).all()


def check_unknown_users_get_the_fallback(case: Case) -> None:
    """They get the popular items with one warning that counts them; the others' lists stand."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lists = case.model.recommend([*_STRANGERS, case.users[0]], 5, domain=TARGET)
    messages = [str(w.message) for w in caught if w.category is UnknownUserWarning]
    assert len(messages) == 1
    assert messages[0].startswith("2 users")
    assert_same_lists(lists.tail(5), case.lists(k=5).head(5))
    if not is_regressor(case.model):
        counts = case.train.loc[case.train["domain"] == TARGET, "item"].value_counts()
        assert counts[lists["item"].head(5)].tolist() == counts.head(5).tolist()


def check_history_is_used_or_refused(case: Case) -> None:
    """``history=`` serves a newcomer without their items, and leaves the model unchanged."""
    if not case.takes_history:
        return
    own = case.train[case.train["user"] == case.users[0]]
    history, before = own.assign(user=_STRANGERS[0]), pickle.dumps(case.model)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UnknownUserWarning)
        lists = case.model.recommend(_STRANGERS[0], 1000, domain=TARGET, history=history)
    assert set(lists["item"]) == set(case.items) - set(own.loc[own["domain"] == TARGET, "item"])
    assert np.isfinite(lists["score"]).all()

    usual = case.lists()
    fresh = own.head(1).assign(item=usual["item"].iloc[0], domain=TARGET)
    updated = case.lists(history=fresh)
    assert _pairs(updated) == _pairs(usual.iloc[1:])
    assert_same_lists(*(table[table["user"] != case.users[0]] for table in (updated, usual)))
    assert_same_lists(usual, case.lists(pickle.loads(before)))


def check_every_domain_is_served(case: Case) -> None:
    """A model without a target serves, and is scored on, all of three domains after one fit."""
    if case.model._target() is not None:
        assert (case.model.recommend(case.users)["domain"] == TARGET).all()
        return
    with raises("book", "film", TARGET):
        case.model.recommend()
    for domain in ("book", "film"):
        lists = case.model.recommend(domain=domain)
        assert (lists["domain"] == domain).all()
        assert lists.merge(case.train, on=PAIR).empty
        assert ranking_scorer("ndcg@10")(case.model, lists[PAIR]) > 0.999


def check_scorer_equals_evaluate(case: Case) -> None:
    """The scorer ranks all unseen items once for all metrics, and `score` follows the contract."""
    names, kind = ["ndcg@10", "recall@5", "map@10"], type(case.model)
    with mock.patch.object(kind, "recommend", autospec=True, side_effect=kind.recommend) as spy:
        scores = ranking_scorer(names)(case.model, case.test)
    assert sum(call.args[0] is case.model for call in spy.call_args_list) == 1
    assert_allclose(pd.Series(scores), evaluate(case.lists(), case.test, names))
    expected = scores["ndcg@10"]
    if is_regressor(case.model):
        expected = r2_score(case.test["rating"], case.model.predict(case.test))
    assert_allclose(case.model.score(case.test), expected)
    assert 0 < ranking_scorer("auc")(case.model, case.test) < 1


def check_similar_items(case: Case) -> None:
    """Where a model offers them, they are related items, best first, among any candidates."""
    if hasattr(case.model, "similar_items"):
        similar = case.model.similar_items(case.items[:3], k=4, domain=TARGET)
        assert list(similar.columns) == ["item", "similar_item", "domain", "score", "rank"]
        assert similar["rank"].max() == 4
        assert (similar["rank"] == similar.groupby("item").cumcount() + 1).all()
        assert (similar["item"] != similar["similar_item"]).all()
        assert not (similar.groupby("item")["score"].diff() > 0).any()
        whole = case.model.similar_items(case.items[0], k=1000, domain=TARGET)
        assert (whole["score"] != 0).all()
        allowed = whole["similar_item"].iloc[1::2]
        some = case.model.similar_items(case.items[0], 1000, TARGET, candidates=allowed)
        assert some["similar_item"].tolist() == allowed.tolist()


def check_explain(case: Case) -> None:
    """Where a model offers it, a top item has contributions, largest first."""
    if hasattr(case.model, "explain"):
        parts = case.model.explain(*case.lists(k=1).loc[0, PAIR])
        assert list(parts.columns[:4]) == ["kind", "name", "domain", "contribution"]
        assert len(parts) > 0
        assert parts["contribution"].is_monotonic_decreasing


def check_serves_from_many_threads(case: Case) -> None:
    """Concurrent first calls give the answers of a lone one."""
    model = pickle.loads(pickle.dumps(case.model))
    with ThreadPoolExecutor(4) as pool:
        for lists in pool.map(lambda _: case.lists(model), range(8)):
            assert_same_lists(lists, case.lists())


def check_memory_does_not_grow_with_users(case: Case) -> None:
    """Serving more users costs far less than a score for each of their items."""
    data = planted(800, 600, 2, overlap=1.0)
    model = case.make(data).fit(data.train)

    def peak(n_users: int) -> int:
        tracemalloc.start()
        try:
            model.recommend(range(n_users), 1, domain=TARGET)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with threadpool_limits(1):
        model.recommend(0, domain=TARGET)
        assert peak(800) - peak(400) < 400 * 600 * 2
