"""Every call of every estimator, on planted data with all kinds of side data."""

import inspect
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

import skcross
from benchmarks.interfaces.measuring import Work, latencies, seconds
from benchmarks.timing import timed
from skcross.datasets import make_cross_domain
from skcross.testing.case import TARGET, renamed
from skcross.testing.parameters import quick_parameters

TINY = (150, 60, 8)
SIZES = {"small": ((1_100, 350, 11), False), "large": ((11_000, 3_500, 11), True)}
SAMPLE = 300  # users, in the calls that do not ask for everyone
COLUMNS = [
    *("fit", "update", "predict", "all users", "one user", "session", "k=1,000", "candidates"),
    *("history", "similar", "audiences", "vectors", "save", "load"),
]


@cache
def world(shape: tuple[int, int, int], text_ids: bool = False) -> Bunch:
    """Plant (users, items in each domain, picks of a user in a domain)."""
    n_users, n_items, n_picks = shape
    data = make_cross_domain(n_users, n_items, n_topics=30, n_interactions=n_picks, random_state=0)
    rng, catalogue = np.random.default_rng(0), data.item_tags.groupby(["item", "domain"])["tag"]
    catalogue = catalogue.agg(" ".join).rename("title").reset_index()
    data["item_features"] = catalogue.assign(
        brand=rng.choice(list("abcdefghijklmnopqrst"), len(catalogue)),
        price=rng.lognormal(3, 1, len(catalogue)),
    )
    return renamed(data, lambda ids: "id-" + ids.astype(str)) if text_ids else data


def build(kind: type, data: Bunch) -> Any:
    """Make an estimator of its default size, with the planted side data and one epoch a network."""
    accepted = inspect.signature(kind).parameters
    given = {"target": TARGET, "random_state": 0, "max_per": {"brand": 2}, **data}
    given |= {"max_epochs": 1} if "batch_size" in accepted else {}
    # Validation may give a rating network no weight, and its lists then skip it.
    given |= {"validation_fraction": 0} if "baseline" in accepted else {}
    # The contract suite's settings name the stages and resources that a model needs.
    for name, value in quick_parameters(kind, data).items():
        if isinstance(value, BaseEstimator):
            given[name] = build(type(value), data)
        elif name in {"encyclopedia", "word_vectors"}:
            given[name] = value
    return kind(**{name: value for name, value in given.items() if name in accepted})


def calls(model: Any, X: pd.DataFrame, folder: str) -> Iterator[tuple[str, Work]]:
    """Yield the calls that a fitted model answers."""
    own = X[X["domain"] == TARGET]
    users, items = own["user"].unique()[:SAMPLE], own["item"].unique()[:100]
    recommend = partial(model.recommend, domain=TARGET)
    yield "predict", partial(model.predict, own[own["user"].isin(users)])
    yield "all users", recommend
    yield "k=1,000", partial(recommend, users, 1000)
    yield "candidates", partial(recommend, users, candidates=items)
    with suppress(ValueError):  # The model takes no history.
        recommend(users[0], history=own[own["user"] == users[0]])
        yield "history", partial(recommend, users, history=X[X["user"].isin(users)])
    if hasattr(model, "similar_items"):
        yield "similar", partial(model.similar_items, items, domain=TARGET)
    yield "audiences", partial(model.recommend_users, items[:10], 100, domain=TARGET)
    with suppress(AttributeError, ValueError):  # Its scores are no dot product.
        model.item_vectors(TARGET)
        yield "vectors", lambda: (model.user_vectors(domain=TARGET), model.item_vectors(TARGET))
    yield "save", partial(skcross.save, model, Path(folder, "model.skcross"))
    yield "load", partial(skcross.load, Path(folder, "model.skcross"))


def warm_up(kind: type) -> None:
    """Load the compiled kernels, which no call should be charged for."""
    X = world(TINY).interactions
    model = build(kind, world(TINY)).fit(X[:-20])
    if model._can_update():
        model.partial_fit(X[-20:])
    model.predict(X[X["domain"] == TARGET][:10])
    for k in (10, 1000):
        model.recommend(X["user"][:10], k, domain=TARGET)


def measure(kind: type, size: str) -> pd.DataFrame:
    """Return the milliseconds of each call."""
    data = world(*SIZES[size])
    X, model = data.interactions.sort_values("time"), build(kind, data)
    X, latest = X[: -len(X) // 100], X[-len(X) // 100 :]
    warm_up(kind)
    row = {"fit": 1e3 * timed(partial(model.fit, X))[1]}
    own, recommend = X[X["domain"] == TARGET], partial(model.recommend, domain=TARGET)
    row["one user"] = np.median(latencies(recommend, own["user"].unique()[:31]))
    with suppress(ValueError):  # The model takes no history.
        visits = np.reshape(own["item"][:155].tolist(), (-1, 5)).tolist()
        row["session"] = np.median(latencies(lambda visit: recommend(history=visit), visits))
    # A first call builds indexes, so each is made at least twice.
    with tempfile.TemporaryDirectory() as folder:
        row |= {name: 1e3 * seconds(work, least=2) for name, work in calls(model, X, folder)}
    if model._can_update():
        row["update"] = 1e3 * timed(partial(model.partial_fit, latest))[1]
    return pd.DataFrame(row, pd.Index([kind.__name__], name="estimator"), COLUMNS)
