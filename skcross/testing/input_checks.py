"""Checks of what a model accepts and what it refuses."""

import traceback
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn import config_context
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError

from skcross.testing.case import (
    PAIR,
    TARGET,
    Case,
    assert_same_lists,
    planted,
    raises,
    renamed,
    warns,
)

_LARGE_STEP = 2**55 + 1  # ids that a float cannot hold


def check_ids_come_back_unchanged(case: Case) -> None:
    """Text and large scattered integers return with their values and dtype, and change nothing."""
    for rename in (lambda ids: ids.map("{:03d}".format), lambda ids: ids * _LARGE_STEP):
        data = renamed(case.data, rename)
        users = rename(pd.Series(case.users))
        lists = case.make(data).fit(data.train).recommend(users, 1000, domain=TARGET)
        expected = case.lists()
        expected = expected.assign(user=rename(expected["user"]), item=rename(expected["item"]))
        assert lists.dtypes[PAIR].equals(data.train.dtypes[PAIR])
        assert_same_lists(*(table[PAIR].sort_values(PAIR) for table in (lists, expected)))


def check_ids_of_the_wrong_type_are_refused(case: Case) -> None:
    """``"7"`` where ``7`` was fitted is an error that names both types."""
    for column in ("user", "item"):
        with raises("str", "int"):
            case.model.predict(case.test[PAIR].astype({column: str}))
    with raises("str", "int"):
        case.model.recommend([case.users[0], "7"], domain=TARGET)
    with raises("str", "int"):
        case.lists(exclude=["7"])


def check_form_of_the_table_is_irrelevant(case: Case) -> None:
    """Row and column order, extra columns, Arrow and scikit-learn's settings change nothing."""
    X = case.train.sample(frac=1, random_state=0).iloc[:, ::-1].assign(remark="x")
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        case.assert_fits_alike(pa.table(X))


def check_unit_of_the_weights_is_irrelevant(case: Case) -> None:
    """Seconds played fit the same model as minutes, and so do the weights of a history."""
    model = case.make().fit(case.train.assign(weight=60))
    assert_same_lists(case.lists(model), case.lists())
    if case.takes_history:
        scaled, plain = case.test.assign(weight=180), case.test.assign(weight=3)
        assert_same_lists(case.lists(model, history=scaled), case.lists(history=plain))


def check_repeated_rows_are_merged(case: Case) -> None:
    """Weights add up, and the latest rating and review count."""
    halves = case.train.assign(weight=0.5)
    earlier = halves.assign(time=halves["time"] - 1, rating=6 - halves["rating"], review="old")
    if "events" in case.model._details:  # It may well tell two moments from one.
        earlier = halves.assign(review="")
    case.assert_fits_alike(pd.concat([halves, earlier]))


def check_rows_of_weight_zero_teach_nothing(case: Case) -> None:
    """They only count as seen, and an item that has no other rows is never offered."""
    top = case.lists(k=1)[PAIR].assign(rating=1.0, time=0, review="unheard of words")
    muted = pd.concat([top, top.head(3).assign(item=10**6), top.head(1).assign(user=-5)])
    model = case.make().fit(pd.concat([case.train.assign(weight=1), muted.assign(weight=0)]))
    assert_same_lists(case.lists(model, exclude_seen=False), case.lists(exclude_seen=False))
    offered = model.recommend(k=1000, domain=TARGET)
    assert -5 in set(offered["user"])
    assert offered.merge(muted, on=PAIR).empty


def check_side_data_that_link_nothing_are_told(case: Case) -> None:
    """Friends or tags under other ids than those of the rows give a warning or an error."""
    side = case.model._side_tables()
    if side.friends is not None or side.item_tags is not None:
        with warns("same ids"), suppress(ValueError):
            case.make(renamed(case.data, lambda ids: ids + 10**6)).fit(case.train)


def check_bad_tables_are_refused(case: Case) -> None:
    """Each gets an error that names the cause."""
    X = case.train.assign(weight=1.0)
    is_first = np.arange(len(X)) == 0
    faults = {
        ("'item'",): X.drop(columns="item"),
        ("empty",): X.head(0),
        ("'user'", "null"): X.assign(user=X["user"].mask(is_first)),
        ("'weight'", "NaN"): X.assign(weight=X["weight"].mask(is_first)),
        ("'weight'", "negative"): X.assign(weight=X["weight"].mask(is_first, -1)),
        ("weight 0",): X.assign(weight=0),
    }
    if is_regressor(case.model):
        faults["'rating'", "null"] = X.assign(rating=X["rating"].mask(is_first))
        faults["'rating'", "not a number"] = X.assign(rating="good")
        faults["'rating'", "y"] = X.drop(columns="rating")
    for words, table in faults.items():
        with raises(*words):
            case.make().fit(table)


def check_bad_requests_are_refused(case: Case) -> None:
    """So do an unknown domain, a k below 1 and a model that is not fitted."""
    with raises("'opera'", TARGET):
        case.model.recommend(domain="opera")
    with raises("'opera'", TARGET):
        case.model.predict(case.test.assign(domain="opera"))
    with raises("k must be"):
        case.lists(k=0)
    try:
        case.make().recommend(domain=TARGET)
    except NotFittedError:
        return
    raise AssertionError("An unfitted model must raise NotFittedError.")


def check_odd_tables_give_an_answer_or_a_cause(case: Case) -> None:
    """Tiny and degenerate tables give finite, unseen lists, or an error of skcross's own."""
    X = case.train
    in_target = X[X["domain"] == TARGET]
    few_users = X[X["user"].isin(X["user"].value_counts().index[:3])]
    everything = few_users.drop(columns="item").merge(pd.DataFrame({"item": [0, 1]}), how="cross")
    for table in (
        in_target.head(1),
        few_users[few_users["user"] == few_users["user"].iloc[0]],
        X.assign(item=0),
        everything.assign(rating=3.0),
        X[PAIR],
    ):
        _assert_answer_or_cause(case.make(), table)


def check_domains_need_not_overlap(case: Case) -> None:
    """With no user in common a model works, or says at `fit` that it needs some."""
    data = planted(overlap=0.0)
    _assert_answer_or_cause(case.make(data), data.train, "shared", "in common")


def check_ratings_stay_on_their_scale(case: Case) -> None:
    """A rating model takes `y` for the column, and answers within the ratings that it saw."""
    if is_regressor(case.model):
        X, ratings = case.train.drop(columns="rating"), case.train["rating"].to_numpy()
        case.assert_fits_alike(X, ratings)
        predicted = case.make().fit(X, 1000 + 20 * ratings).predict(case.test[PAIR])
        assert ((predicted >= 1020) & (predicted <= 1100)).all()
        assert abs(predicted.mean() - 1000 - 20 * ratings.mean()) < 20


def _assert_answer_or_cause(model: Any, X: pd.DataFrame, *any_of: str) -> None:
    try:
        fitted = model.fit(X)
    except ValueError as error:
        # An error that a line of the model raised on purpose, not one that escaped from NumPy.
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        origin = frame.f_globals["__name__"].partition(".")[0]
        is_own = origin in ("skcross", type(model).__module__.partition(".")[0])
        is_deliberate = is_own and str(error).endswith(".")
        if not is_deliberate or (any_of and not any(word in str(error) for word in any_of)):
            raise
        return
    lists = fitted.recommend(domain=TARGET)
    assert np.isfinite(lists["score"]).all()
    assert lists.merge(X, on=PAIR).empty
    assert np.isfinite(fitted.predict(X.loc[X["domain"] == TARGET, PAIR])).all()
