"""Write the samples of the present format: ``python write_samples.py [name ...]``.

A sample is a fitted model beside some calls and their answers. The data are large enough that no
shortlist holds a whole domain. Never write the samples of a released format again.
"""

import lzma
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skcross
from skcross.datasets import make_cross_domain
from skcross.metrics import ranking_scorer
from skcross.model_selection import BridgeUserSplit, ColdUserSplit, TemporalSplit, WarmSplit
from skcross.persistence.archive import FORMAT_VERSION
from skcross.preprocessing import MinInteractions, MinRating
from skcross.testing import all_estimators, make_estimator

FOLDER = Path(__file__).with_name("samples") / str(FORMAT_VERSION)
PAIR = ["user", "item", "domain"]
STRANGER = 10_000
SMALL = {"n_factors": 4, "hidden_layers": (8, 4)}
VARIANTS = {
    "EASE": [{"solver": "iterative"}],
    "EMCDR": [{"mapping": "mlp"}],
    "NSCR": [{"n_layers": 1}],
    "NCF": [{"baseline": "bias"}],
}


def make_world(n_users, domains):
    """Every tenth user has friends and tags but no rows."""
    world = make_cross_domain(n_users, 480, domains=domains, n_interactions=18, random_state=0)
    X = world.interactions.query("user % 10 > 0").reset_index(drop=True)
    world.X = X.assign(weight=np.random.default_rng(0).geometric(0.5, len(X)))
    assert X.groupby("domain")["item"].nunique().min() >= 400
    return world


def make_calls(X, n_users):
    """Ask about warm, cold and unknown users and those with no rows, also after new rows."""
    warm = sorted(set(X.query("domain == 'music'")["user"]))
    cold = sorted(set(X["user"]) - set(warm))
    users = [*warm[:n_users], *cold[:n_users], *range(0, 5 * n_users, 10), STRANGER]
    copied = X[X["user"].isin(warm[-4:] + cold[-4:])]
    added = X[X["user"] == warm[-5]].groupby("domain").head(3)
    history = pd.concat(
        [copied.assign(user=copied["user"] + STRANGER)]
        + [added.assign(user=user) for user in (warm[0], cold[0], 0)],
        ignore_index=True,
    )
    music = {"domain": "music"}
    return {
        "lists": ("recommend", {"users": users, **music}),
        "long lists": ("recommend", {"users": [warm[1], cold[1], 10], "k": 200, **music}),
        "book lists": ("recommend", {"users": users[::3], "domain": "book"}),
        "history": ("recommend", {"users": history["user"].unique(), "history": history, **music}),
        "similar": ("similar_items", {"items": X["item"][X["domain"] == "music"][:5], **music}),
        "pairs": ("predict", {"X": X[PAIR].query("domain == 'music'")[::97]}),
    }


def answer(model, calls):
    answers = {}
    for label, (method, arguments) in calls.items():
        try:
            answers[label] = method, arguments, getattr(model, method)(**arguments)
        except (AttributeError, ValueError) as error:  # Not every model answers every call.
            print(f"  no {label}: {error}")
    return answers


def estimators(world):
    for kind in all_estimators():
        model = make_estimator(kind, world)
        model.set_params(**{name: v for name, v in SMALL.items() if model.get_params().get(name)})
        if kind is not skcross.AutoCross:
            yield kind.__name__, model
        for changes in VARIANTS.get(kind.__name__, []):
            suffix = "-".join(f"{name}-{value}" for name, value in changes.items())
            yield f"{kind.__name__}-{suffix}", clone(model).set_params(**changes)


def auto_crosses(world):
    book = skcross.Encyclopedia.from_frame(world.articles, world.links)
    side = {name: world[name] for name in ("friends", "user_tags", "item_tags")}
    yield "AutoCross-everything", skcross.AutoCross("music", **side, encyclopedia=book), world.X
    yield "AutoCross-rows", skcross.AutoCross(n_rounds=4), world.X[PAIR].query("domain != 'film'")
    yield "AutoCross-tags", skcross.AutoCross("music", **side, n_rounds=4), world.X[PAIR]
    by_meaning = skcross.AutoCross("music", item_tags=world.item_tags, encyclopedia=book)
    yield "AutoCross-item-tags", by_meaning.set_params(n_rounds=4), world.X[PAIR]
    titles = world.item_tags.groupby(["item", "domain"], observed=True)["tag"].agg(" ".join)
    shop = skcross.AutoCross("music", item_features=titles.reset_index(name="title"), n_rounds=2)
    again = world.X[::5].assign(time=world.X["time"].max(), event="buy")
    events = pd.concat([world.X.assign(event="view"), again], ignore_index=True)
    yield "AutoCross-catalogue", shop, events[[*PAIR, "time", "event"]]


def others(world):
    """Yield what is no recommender."""
    X, reviews = world.X, world.X[:40]
    for kind in (skcross.WordLSTM, skcross.CharLSTM):
        model = kind(embedding_size=4, hidden_size=8, max_epochs=1, random_state=0)
        yield kind.__name__, model, X[:400], {"perplexity": ("perplexity", {"X": reviews})}
    book = skcross.Encyclopedia.from_frame(world.articles, world.links)
    texts = list(reviews["review"])
    calls = {"concepts": ("transform", {"X": texts})}
    yield "ESAVectorizer", skcross.ESAVectorizer(book), texts, calls
    steps = make_pipeline(MinRating(3), MinInteractions(2), skcross.ALS(4, random_state=0))
    splitters = (
        WarmSplit("music", n_splits=1, random_state=0),
        ColdUserSplit("music", n_splits=1, random_state=0),
        BridgeUserSplit(world.friends, n_splits=1, random_state=0),
        TemporalSplit("music"),
    )
    for cv in splitters:
        search = GridSearchCV(steps, {}, scoring=ranking_scorer("ndcg@10"), cv=cv)
        calls = {"pairs": ("predict", {"X": reviews[PAIR]})}
        yield type(cv).__name__, search, X.drop(columns="review"), calls


def samples():
    world = make_world(220, ["book", "music"])
    for name, model in estimators(world):
        yield name, model, world.X, make_calls(world.X, 10)
    yield from others(world)
    world = make_world(500, ["book", "film", "music"])
    for name, model, X in auto_crosses(world):
        yield name, model, X, make_calls(X, 24)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    for name, model, X, calls in samples():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        print(name, getattr(model.fit(X), "summary_", ""), flush=True)
        skcross.save((model, answer(model, calls)), path := FOLDER / f"{name}.skcross")
        path.with_suffix(".xz").write_bytes(lzma.compress(path.read_bytes()))
        path.unlink()
