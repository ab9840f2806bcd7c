"""Each call of `ALS`, and the tools around it, beside the same job done by hand."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, cross_validate

import skcross
from benchmarks.core import make_rows
from benchmarks.interfaces.by_hand import ByHand, our_als
from benchmarks.interfaces.measuring import versus
from benchmarks.results import format_cell
from skcross.metrics import ranking_scorer
from skcross.model_selection import (
    BridgeUserSplit,
    ColdUserSplit,
    TemporalSplit,
    WarmSplit,
    compare,
)

SHAPES = {"small": (2_300, 1_400, 37_000), "large": (27_000, 18_000, 630_000)}
SETTINGS = {"n_factors": 48, "regularization": 20.0, "max_epochs": 5}


def rows(shape: tuple[int, int, int], ids: str) -> pd.DataFrame:
    X = make_rows(*shape).drop_duplicates().sample(frac=1, random_state=0, ignore_index=True)
    return "id-" + X.astype(str) if ids == "text" else X


def shuffled_sample(X: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return a hundredth as many rows, in which known users have picked other known items."""
    rows = X.sample(frac=0.01, random_state=seed)
    return rows.assign(user=np.roll(rows["user"], 1))


def of_a_model(size: str, ids: str) -> pd.Series:
    X = rows(SHAPES[size], ids)
    model, peer = our_als(**SETTINGS).fit(X), ByHand(X).fit(**SETTINGS)
    users, items = X["user"].unique()[:2000], X["item"].unique()[:500]
    history = X[X["user"].isin(users[:500])]
    history = history.assign(user=history["user"] + ("+" if ids == "text" else 1))
    # Each update brings another 1% of rows, as a repeated table would be skipped.
    days = [shuffled_sample(X, seed) for seed in range(6)]
    own_days, peer_days = iter(days), iter(days)
    pairs = {
        "fit": (partial(model.fit, X), lambda: ByHand(X).fit(**SETTINGS)),
        "predict": (partial(model.predict, X), partial(peer.predict, X)),
        "all users": (model.recommend, partial(peer.recommend, peer.users)),
        "candidates": (
            partial(model.recommend, users, candidates=items),
            partial(peer.recommend, users, candidates=items),
        ),
        "history": (
            partial(model.recommend, history["user"].unique(), history=history),
            partial(peer.recommend_for, history),
        ),
        "audiences": (
            partial(model.recommend_users, items[:50], 100),
            partial(peer.recommend_users, items[:50], 100),
        ),
        "update": (
            lambda: model.partial_fit(next(own_days)),
            lambda: peer.partial_fit(next(peer_days)),
        ),
    }
    table = versus({call: (ours, "implicit", theirs) for call, (ours, theirs) in pairs.items()})
    return table["ms"].map(format_cell) + table["speed-up"].map(" ({:.1f}x)".format)


def of_als() -> pd.DataFrame:
    ids = ("integer", "text")
    return pd.DataFrame({f"{size}, {x}": of_a_model(size, x) for size in SHAPES for x in ids})


def of_the_tools() -> pd.DataFrame:
    X, rng = rows(SHAPES["large"], "integer"), np.random.default_rng(0)
    rich = X.assign(domain=rng.choice(["book", "music"], len(X)), time=rng.random(len(X)))
    friends = pd.DataFrame({"user": X["user"][:50_000], "friend": X["user"][-50_000:].array})
    train, test = (X.iloc[part] for part in next(WarmSplit(random_state=0).split(X)))
    model, peer = our_als(**SETTINGS).fit(train), ByHand(train).fit(**SETTINGS)
    five = ["ndcg@10", "recall@10", "precision@10", "map@10", "mrr@10"]
    models, cv = [our_als(**SETTINGS), skcross.Popularity()], WarmSplit(n_splits=1, random_state=0)

    def folds(splitter, **groups):
        return lambda: list(splitter.split(rich, **groups))

    by_user = "GroupShuffleSplit", folds(GroupShuffleSplit(5), groups=rich["user"])
    by_implicit = "implicit", lambda: peer.ndcg(peer.truth(test))
    with tempfile.TemporaryDirectory() as folder:
        saved, pickled = Path(folder, "model.skcross"), Path(folder, "model.pickle")
        contests = {
            "ColdUserSplit": (folds(ColdUserSplit("music")), *by_user),
            "BridgeUserSplit": (folds(BridgeUserSplit(friends, "music")), *by_user),
            "WarmSplit": (folds(WarmSplit()), "ShuffleSplit", folds(ShuffleSplit(5))),
            "TemporalSplit": (
                folds(TemporalSplit(per_user=True)),
                "pandas groupby rank",
                lambda: rich.groupby("user")["time"].rank(pct=True) > 0.8,
            ),
            "scorer, NDCG": (partial(ranking_scorer(), model, test), *by_implicit),
            "scorer, five metrics": (partial(ranking_scorer(five), model, test), *by_implicit),
            "compare": (
                partial(compare, models, X, cv=cv, verbose=False),
                "cross_validate, no intervals",
                lambda: [cross_validate(each, X, cv=cv) for each in models],
            ),
            "save": (
                partial(skcross.save, model, saved),
                "pickle",
                lambda: pickled.write_bytes(pickle.dumps(model)),
            ),
            "load": (
                partial(skcross.load, saved),
                "pickle",
                lambda: pickle.loads(pickled.read_bytes()),
            ),
        }
        return versus(contests)
