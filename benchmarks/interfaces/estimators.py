"""Every call of every estimator, on planted data with all kinds of side data."""

import inspect
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

import skcross
from benchmarks.interfaces.measuring import Work, latencies, process_peak_megabytes, seconds
from benchmarks.timing import timed
from skcross.datasets import make_cross_domain
from skcross.testing.case import TARGET, renamed
from skcross.testing.parameters import quick_parameters

TINY = (150, 60, 8)
SIZES = {"small": ((1_100, 350, 11), False), "large": ((11_000, 3_500, 11), True)}
SAMPLE = 300  # users, in the calls that do not ask for everyone


@cache
def world(shape: tuple[int, int, int], text_ids: bool = False) -> Bunch:
    """Plant (users, items in each domain, picks of a user in a domain)."""
    n_users, n_items, n_picks = shape
    data = make_cross_domain(n_users, n_items, n_topics=30, n_interactions=n_picks, random_state=0)
    return renamed(data, lambda ids: "id-" + ids.astype(str)) if text_ids else data


def build(kind: type, data: Bunch) -> Any:
    """Make an estimator of its default size, with the planted side data and one epoch a network."""
    accepted = inspect.signature(kind).parameters
    given = {"target": TARGET, "random_state": 0, **data}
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
    yield "audience", partial(model.recommend_users, items[:10], 100, domain=TARGET)
    yield "save", partial(skcross.save, model, Path(folder, "model.skcross"))
    yield "load", partial(skcross.load, Path(folder, "model.skcross"))


def prepare(*worlds: tuple) -> None:
    """Do once what every cell needs: make the data, and import what a first fit would."""
    for arguments in (*worlds, (TINY,)):
        world(*arguments)
    for module in ("gensim", "torch._dynamo"):
        with suppress(ModuleNotFoundError):
            import_module(module)


def warm_up(kind: type) -> None:
    """Load the compiled kernels, which no call should be charged for."""
    X = world(TINY).interactions
    model = build(kind, world(TINY)).fit(X)
    model.predict(X[X["domain"] == TARGET][:10])
    for k in (10, 1000):
        model.recommend(X["user"][:10], k, domain=TARGET)


def measure(kind: type, size: str) -> pd.DataFrame:
    data = world(*SIZES[size])
    X, model = data.interactions, build(kind, data)
    warm_up(kind)
    idle = process_peak_megabytes()
    row = dict.fromkeys(["fit", "predict", "all users", "one user", "k=1,000"], np.nan)
    row |= dict.fromkeys(["candidates", "history", "similar", "audience"], np.nan)
    row["fit"] = 1e3 * timed(partial(model.fit, X))[1]
    users = X["user"][X["domain"] == TARGET].unique()[:31]
    row["one user"] = np.median(latencies(partial(model.recommend, domain=TARGET), users))
    # A first call builds indexes, so each is made at least twice.
    with tempfile.TemporaryDirectory() as folder:
        row |= {name: 1e3 * seconds(work, least=2) for name, work in calls(model, X, folder)}
    row["peak MB"] = process_peak_megabytes() - idle
    return pd.DataFrame(row, index=pd.Index([kind.__name__], name="estimator"))
