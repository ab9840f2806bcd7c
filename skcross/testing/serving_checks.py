"""Checks of the calls that a deployed model gets: sessions, audiences, vectors and updates."""

import copy
import multiprocessing
import warnings
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.base import is_regressor

from skcross.collaborative.random import Random
from skcross.testing.case import PAIR, TARGET, Case, assert_same_lists, raises, warns

_NEW = 10**6
_SECONDS_FOR_A_CHILD = 120


def check_a_session_needs_no_user(case: Case) -> None:
    """A table with no user, or a list of items, gets the list of a newcomer with those rows."""
    own = case.train[case.train["user"] == case.users[0]].drop(columns="user")
    if not case.takes_history:
        with raises("history"):
            case.model.recommend(domain=TARGET, history=own)
        return

    def assert_as_newcomer(session: Any, rows: pd.DataFrame) -> None:
        anonymous = case.model.recommend(k=5, domain=TARGET, history=session)
        named = case.model.recommend(_NEW, 5, domain=TARGET, history=rows.assign(user=_NEW))
        assert anonymous["user"].tolist() == [None] * 5
        if not isinstance(case.model, Random):  # whose scores are a hash of the id
            assert_same_lists(anonymous.drop(columns="user"), named.drop(columns="user"))

    assert_as_newcomer(own, own)
    if not is_regressor(case.model):
        in_target = own.loc[own["domain"] == TARGET, ["item", "domain"]]
        assert_as_newcomer(in_target["item"].tolist(), in_target)
    with raises("'user'", "buyer"):
        case.model.recommend(domain=TARGET, history=own.assign(buyer=1))


def check_arguments_that_match_nothing_are_told(case: Case) -> None:
    """Items, or users, that are all unknown give a warning that names the argument."""
    rows = case.train[case.train["domain"] == TARGET].head(3)
    mistakes = [("candidates", [_NEW]), ("exclude", [_NEW]), ("exclude", rows.assign(user=_NEW))]
    mistakes += [("history", rows.assign(item=_NEW))] * case.takes_history
    for name, given in mistakes:
        with warns(name):
            case.model.recommend(case.users[0], domain=TARGET, **{name: given})


def check_the_fallback_is_on_the_models_scale(case: Case) -> None:
    """An unknown user does not outscore every known one, so strangers do not top an audience."""
    if not is_regressor(case.model):
        stranger = case.model.recommend(_NEW, 1, domain=TARGET)["score"].item()
        known = case.model.recommend_users(case.items, 1, domain=TARGET, exclude_seen=False)
        assert stranger <= known["score"].max() + 1e-5


def check_audiences_are_the_best_users(case: Case) -> None:
    """`recommend_users` lists, by the scores of `predict`, users who lack the item."""
    items = case.items[:3]
    whole = case.model.recommend_users(items, 1000, domain=TARGET)
    assert list(whole.columns) == ["item", "user", "domain", "score", "rank"]
    assert whole["item"].unique().tolist() == items
    assert whole.merge(case.train, on=PAIR).empty
    assert not (whole.groupby("item")["score"].diff() > 0).any()
    assert_allclose(case.model.predict(whole), whole["score"], rtol=1e-4, atol=1e-6)
    top = case.model.recommend_users(items, 4, domain=TARGET)
    assert_same_lists(top, whole.groupby("item").head(4))


def check_one_list_spans_several_domains(case: Case) -> None:
    """It holds the best of each domain's own list, or the model says that it cannot give one."""
    if case.model._target() is not None:
        return
    users, domains = case.users[:5], ["book", TARGET]
    try:
        merged = case.model.recommend(users, 6, domain=domains)
    except ValueError as error:
        if "several domains" not in str(error):
            raise
        return
    apart = pd.concat(case.model.recommend(users, 6, domain=domain) for domain in domains)
    best = apart.sort_values(["user", "score"], ascending=[True, False], kind="stable")
    assert_same_lists(merged, best.groupby("user").head(6).assign(rank=np.tile(np.r_[1:7], 5)))


def check_vectors_give_the_scores(case: Case) -> None:
    """Where a model offers vectors, their products are its scores, before any clipping."""
    if hasattr(case.model, "user_vectors"):
        try:
            items = case.model.item_vectors(TARGET)
        except ValueError as error:
            if "dot product" not in str(error):
                raise
            return
        products = case.model.user_vectors(domain=TARGET) @ items.T
        lists = case.lists(k=3)
        scores = products.stack().loc[list(zip(lists["user"], lists["item"], strict=True))]
        if is_regressor(case.model):
            scores = scores.clip(case.train["rating"].min(), case.train["rating"].max())
        assert_allclose(scores, lists["score"], rtol=1e-3, atol=1e-5)


def check_updates_are_learned_or_refused(case: Case) -> None:
    """`partial_fit` adds rows, users and items once, changes no copy, and fails without a trace."""
    own = case.train[case.train["user"] == case.users[0]]
    arrivals = case.train[case.train["domain"] == TARGET].iloc[::20].assign(item=-1)
    fresh = pd.concat([case.test, own.assign(user=-1), arrivals])
    usual, model = case.lists(), copy.copy(case.model)
    if not model._can_update():
        with raises("partial_fit"):
            model.partial_fit(fresh)
        return

    update = type(model)._update_table

    def interrupt(self: Any, *arguments: Any) -> None:
        update(self, *arguments)
        raise ValueError("Interrupted.")

    with mock.patch.object(type(model), "_update_table", interrupt), raises("Interrupted"):
        model.partial_fit(fresh)
    assert_same_lists(case.lists(model), usual)

    lists = model.partial_fit(fresh).recommend([-1, *case.users], 1000, domain=TARGET)
    assert lists.merge(pd.concat([case.train, fresh]), on=PAIR).empty
    assert np.isfinite(lists["score"]).all()
    assert -1 in set(lists["item"])
    assert_same_lists(case.lists(copy.copy(case.model)), usual)  # The copy has an empty cache.

    with warns("already"):
        model.partial_fit(fresh.iloc[::-1])
    assert_same_lists(model.recommend([-1, *case.users], 1000, domain=TARGET), lists)


def check_serves_after_a_fork(case: Case) -> None:
    """A worker of a preloading web server gets the same answers, and does not hang."""
    if "fork" not in multiprocessing.get_all_start_methods():
        return
    history = case.test if case.takes_history else None
    expected = case.lists(history=history)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same_lists(case.lists(history=history), expected)
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking while threads exist
        child.start()
    child.join(_SECONDS_FOR_A_CHILD)
    status = child.exitcode
    child.kill()
    assert status == 0, "The child hangs." if status is None else "The child failed."
