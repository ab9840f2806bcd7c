"""Each ranking network against itself in plain torch, and its fold-in against a refit.

Run as ``python -m benchmarks.networks [speed | accuracy | history] [MODEL ...]``, with
SKCROSS_DATA naming the folder of the tables.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import skcross
from benchmarks.plain_networks import plain_torch
from benchmarks.results import write_table
from benchmarks.timing import show
from skcross.adaptation.reviews import read_reviews
from skcross.datasets import load_lastfm, load_table
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import evaluate
from skcross.model_selection import BridgeUserSplit, WarmSplit

SOURCE, TARGET = "rpg", "simulation"
SOCIAL = ["NSCR", "SocialRegularization", "FactorizationMachine"]
OTHERS = [
    "NeuMF",
    "LogisticMF",
    "DANN",
    "TextMemoryNetwork",
    "TextCF",
    "TDAR",
    "DeepCoNN",
    "RecDAN",
]
LOOPS = {"skcross": nullcontext, "plain": plain_torch}


@cache
def friends() -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    data = load_lastfm(download=False)
    rows = next(BridgeUserSplit(data.friends, random_state=0).split(data.interactions))
    return *(data.interactions.iloc[part] for part in rows), {"friends": data.friends}


@cache
def reviews() -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """Train the word vectors once, on the source alone, since word2vec is not a rival."""
    steam = load_table("steam")
    own, source = (steam[steam["domain"] == name] for name in (TARGET, SOURCE))
    source = source[~source["user"].isin(own["user"])]
    texts = source["review"].to_numpy(object)
    _, vectors = read_reviews([texts], None, 64, 2, np.random.default_rng(0))
    X = pd.concat([source, own])
    rows = next(WarmSplit(TARGET, random_state=0).split(X))
    return *(X.iloc[part] for part in rows), {"word_vectors": vectors, "target": TARGET}


def cases(names: list[str]) -> Iterator[tuple[str, Any, pd.DataFrame, pd.DataFrame]]:
    for name in names or SOCIAL + OTHERS:
        train, test, given = friends() if name in SOCIAL else reviews()
        model = getattr(skcross, name)(random_state=0)
        model.set_params(**{key: v for key, v in given.items() if hasattr(model, key)})
        if name in OTHERS and not hasattr(model, "target"):
            train = train[train["domain"] == TARGET]
        yield name, model, train, test


def speed(names: list[str]) -> None:
    """Time an epoch of each of the model's stages: the best of two."""
    results = {}
    for name, model, train, _ in cases(names):
        if name == "TDAR":
            model.set_params(text_cf=skcross.TextCF())
        if name == "DANN":
            model.set_params(factorization=skcross.LogisticMF())
        model.set_params(**{key: 2 for key in model.get_params() if key.endswith("max_epochs")})
        results[name] = row = {}
        for label, loop in LOOPS.items():
            with loop():
                history = clone(model).fit(train).history_
            own = history.tail(4 if name == "RecDAN" else 2)  # earlier stages have their own rows
            row[label] = 1e3 * own["seconds"].to_numpy().reshape(-1, 2).min(axis=1).sum()
        row["ratio"] = row["plain"] / row["skcross"]
    table = pd.DataFrame(results).T.rename_axis("ms an epoch")
    write_table("neural", "ranking", table, {"ratio": ".1f"})


def accuracy(names: list[str]) -> None:
    for name, model, train, test in cases(names):
        row = {"popularity": skcross.Popularity().fit(train).score(test)}
        for label, loop in LOOPS.items():
            with loop():
                row[label] = model.fit(train).score(test)
        show("NDCG@10", pd.DataFrame([row], index=[name]))


def history(names: list[str]) -> None:
    """Let a fifth of the users arrive after the fit, and hide a quarter of their rows."""
    for name, model, X, _ in cases(names):
        rng, domain = np.random.default_rng(0), X["domain"].iloc[-1]
        users = X.loc[X["domain"] == domain, "user"].unique()
        is_new = X["user"].isin(rng.choice(users, len(users) // 5, replace=False))
        is_hidden = is_new & (rng.random(len(X)) < 0.25)
        fresh = X[is_new & ~is_hidden]
        truth = X[is_hidden & X["user"].isin(fresh["user"])]
        ways = {
            "popularity": (skcross.Popularity().fit(X[~is_hidden]), None),
            "refit": (clone(model).fit(X[~is_hidden]), None),
            "history": (model.fit(X[~is_new]), fresh),
        }
        row = {}
        for label, (fitted, rows) in ways.items():
            lists = fitted.recommend(truth["user"].unique(), domain=domain, history=rows)
            row[label] = evaluate(lists, truth, ["ndcg@10"]).item()
        show("NDCG@10", pd.DataFrame([row], index=[name]))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnknownUserWarning)
    for part in (speed, accuracy, history):
        if sys.argv[1:2] in ([], [part.__name__]):
            part(sys.argv[2:])
