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
from benchmarks.interfaces.cells import as_text
from benchmarks.interfaces.measuring import latencies, versus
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


def rows(size: str, ids: str) -> pd.DataFrame:
    X = make_rows(*SHAPES[size]).drop_duplicates().sample(frac=1, random_state=0, ignore_index=True)
    return "id-" + X.astype(str) if ids == "text" else X


def of_a_model(size: str, ids: str) -> pd.DataFrame:
    X = rows(size, ids)
    model, peer = our_als(**SETTINGS).fit(X), ByHand(X).fit(**SETTINGS)
    users, items = X["user"].unique()[:2000], X["item"].unique()[:500]
    history = X[X["user"].isin(users[:500])]
    history = history.assign(user=history["user"] + ("+" if ids == "text" else 1))
    pairs = {
        "fit": (partial(model.fit, X), lambda: ByHand(X).fit(**SETTINGS)),
        "predict": (partial(model.predict, X), partial(peer.predict, X)),
        "all users": (model.recommend, partial(peer.recommend, peer.users)),
        "one user": (partial(model.recommend, users[0]), partial(peer.recommend, [users[0]])),
        "k=1,000": (partial(model.recommend, users, 1000), partial(peer.recommend, users, 1000)),
        "candidates": (
            partial(model.recommend, users, candidates=items),
            partial(peer.recommend, users, candidates=items),
        ),
        "history": (
            partial(model.recommend, history["user"].unique(), history=history),
            partial(peer.recommend_for, history),
        ),
        "similar": (partial(model.similar_items, items), partial(peer.similar_items, items)),
    }
    table = versus({call: (ours, "implicit", theirs) for call, (ours, theirs) in pairs.items()})
    texts = [f"{as_text(ms)} ({gain:.1f}x)" for ms, gain in table[["ms", "speed-up"]].to_numpy()]
    index = pd.Index([f"{size}, {ids} ids"], name="data")
    return pd.DataFrame([texts], index, table.index).assign(**{"peak MB": table["peak MB"].max()})


def of_one_user(ids: str) -> pd.DataFrame:
    """Use random factors, on which no user can stop early."""
    X, rng = rows("large", ids), np.random.default_rng(0)
    model = our_als(64, 1.0, max_epochs=1).fit(X)
    for factors in (model.user_factors_, model.item_factors_):
        factors[:] = rng.normal(size=factors.shape)
    users = X["user"].unique()[:2000].tolist()
    model.recommend(users[0])
    bare = np.median(latencies(lambda row: model.item_factors_ @ row, model.user_factors_[:2000]))
    median, tail = np.percentile(latencies(model.recommend, users), [50, 99])
    row = {"median ms": median, "bare product ms": bare, "difference": median - bare}
    row |= {"99th percentile ms": tail, "times the median": tail / median}
    return pd.DataFrame(row, index=pd.Index([ids], name="ids"))


def of_the_tools(ids: str) -> pd.DataFrame:
    X, rng = rows("large", ids), np.random.default_rng(0)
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
        return versus(contests).rename(index=lambda call: f"{call}, {ids} ids")
