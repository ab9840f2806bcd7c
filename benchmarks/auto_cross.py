"""The accuracy of AutoCross, on each kind of data that it takes.

    python -m benchmarks.auto_cross PART [TASK ...]

PART is one of the functions that the last lines list. SKCROSS_DATA names the folder of the tables.
"""

import sys
from dataclasses import replace
from functools import cache
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone

from benchmarks import content, content_tasks, sequence_tasks
from benchmarks.plain_baselines import Ridge, baselines, grid, ndcg, split
from benchmarks.results import bold_best, write_table
from benchmarks.tasks import DEVELOPMENT, REPORTING, Task
from benchmarks.timing import race, show
from skcross import (
    ALS,
    EASE,
    AutoCross,
    Encyclopedia,
    FriendVote,
    GraphFilter,
    NextItem,
    Popularity,
    Trending,
)
from skcross.datasets import load_gowalla, load_table
from skcross.metrics import evaluate
from skcross.model_selection import BridgeUserSplit, TemporalSplit, WarmSplit, compare

REPORTING_SPLITS = (1, 2, 3)  # the design was chosen on others
PUBLISHED = {
    "beauty": ".0611, BSARec",
    "toys": ".0603, GRAM",
    "sports": ".0323, eSASRec",
    "food": ".1971, ABXI",
    "kitchen": ".1427, ABXI",
}


def write(table: str, label: str, rows: dict, formats: Any = None) -> None:
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis(label)
    write_table("auto_cross", table, frame, formats)


def lead(first: pd.Series, second: pd.Series) -> float:
    """Return the mean paired difference in standard errors; a user in two splits counts once."""
    difference = (first - second).groupby(level="user").mean()
    return difference.mean() / difference.sem() if difference.any() else 0.0


def auto_cross(task: Task, seed: int) -> pd.DataFrame:
    train, test = split(task, seed)
    start = process_time()
    model = AutoCross(task.target).fit(train)
    seconds = process_time() - start
    return pd.DataFrame({"AutoCross": ndcg(model, test, task.target), "processor s": seconds})


@cache
def alone(task: Task, seed: int) -> pd.Series:
    """Judge AutoCross on the target's rows alone, where a cold user gets popularity anyway."""
    train, test = split(task, seed)
    model = Popularity() if task.is_cold else AutoCross()
    return ndcg(model.fit(train[train["domain"] == task.target]), test, task.target)


def accuracy(*names: str) -> None:
    """Judge the tasks whose names contain one of `names`, by default all 16."""
    rows = {}
    for task in DEVELOPMENT + REPORTING:
        if names and not any(name in task.name for name in names):
            continue
        results = {}
        for seed in REPORTING_SPLITS:
            ours = auto_cross(task, seed).assign(alone=alone(task, seed))
            results[seed] = baselines(task, seed).join(ours)
        users = pd.concat(results, names=["split", "user"])
        means = users.mean(skipna=False)
        rows[task.name] = {
            **means,
            "ratio": means["AutoCross"] / means.drop(ours.columns).max(),
            "over popularity": lead(users["AutoCross"], users["popularity"]),
            "over alone": lead(users["AutoCross"], users["alone"]),
        }
        print(task.name, f"{rows[task.name]['ratio']:.3f}", file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).T
    scores = bold_best(table[["popularity", "ALS", "ALS alone", "ridge", "walk", "AutoCross"]])
    write("accuracy", "task", scores.assign(ratio=table["ratio"]).to_dict("index"), ".2f")
    show("Leads in standard errors", table[["over popularity", "over alone", "processor s"]])
    print(f"Geometric mean of the ratios: {gmean(table['ratio']):.3f}")


def noise() -> None:
    """Replace the sources by noise: their users stay, and each row gets a random item."""
    rows, rng = {}, np.random.default_rng(0)
    for task in DEVELOPMENT + REPORTING:
        train, test = split(task, REPORTING_SPLITS[0])
        own, sources = (train[(train["domain"] == task.target) == side] for side in (True, False))
        shuffled = sources.assign(item=rng.permutation(sources["item"]), domain="noise")
        model = AutoCross(task.target).fit(pd.concat([own, shuffled]))
        ours, without = ndcg(model, test, task.target), alone(task, REPORTING_SPLITS[0])
        rows[task.name] = {
            "trust": model.trust_.loc[task.target, "noise"],
            "with noise": ours.mean(),
            "alone": without.mean(),
            "over alone": lead(ours, without),
        }
    show("NDCG@10 with a source of noise, and the lead in standard errors", pd.DataFrame(rows).T)


def friends() -> None:
    from benchmarks.social import load
    from skcross import NSCR

    results = {}
    for name in ("lastfm", "yelp"):
        data = load(name)
        models = {
            "vote, 2 hops": FriendVote(data.friends, n_hops=2),
            "NSCR": NSCR(data.friends, random_state=0),
            "AutoCross": AutoCross(friends=data.friends),
        }
        cv = BridgeUserSplit(data.friends, n_splits=5, random_state=0)
        results[name] = compare(models, data.interactions, cv=cv).table["ndcg@10"]
    show("NDCG@10 of users known only by their friends", pd.DataFrame(results))


def tags() -> None:
    """Fit on the tags with no interactions, and then with those of the other listeners too."""
    from examples.tag_graph import lastfm_task
    from skcross import ESAMatcher, GoogleDistanceMatcher, GraphPropagation

    wiki, rows = Encyclopedia.from_frame(load_table("enwiki-leads")), []
    for task in map(lastfm_task, range(100, 105)):
        side = {"user_tags": task.user_tags, "item_tags": task.item_tags, "encyclopedia": wiki}
        models = {
            "ESA": ESAMatcher(**side),
            "Google distance": GoogleDistanceMatcher(**side),
            "graph over ESA": GraphPropagation(ESAMatcher(**side)),
            "AutoCross": AutoCross(**side),
        }
        others, test = task.interactions[~task.held_out], task.interactions[task.held_out]
        for name, model in models.items():
            rows.append((name, model.fit().score(test), model.fit(others).score(test)))
    results = pd.DataFrame(rows, columns=["model", "tags", "tags and others"])
    show("NDCG@10 of users known only by their tags", results.groupby("model").mean())


def side_data() -> None:
    """Add each kind of side data in turn. Last.fm's tags are those of the training rows."""
    from benchmarks.social import load

    lastfm, yelp, rows = load("lastfm"), load("yelp"), {}
    for name, data in {"Last.fm": lastfm, "Yelp": yelp}.items():
        X = data.interactions.drop(columns="rating", errors="ignore")
        train, test = (X.iloc[part] for part in next(WarmSplit(random_state=1).split(X)))
        tags = {"user_tags": data.user_tags, "item_tags": data.item_tags}
        if data is lastfm:
            given = data.tag_assignments.merge(train[["user", "item"]])
            tags = {"user_tags": given[["user", "tag"]], "item_tags": given[["item", "tag"]]}
        kinds = {"none": {}, "friends": {"friends": data.friends}, "both tags": tags}
        for kind, side in (kinds | {key: {key: table} for key, table in tags.items()}).items():
            model = AutoCross(n_rounds=4, **side).fit(train)
            users = test["user"].drop_duplicates()[:4000]
            summary = model.summary_.xs("warm", level="case").iloc[0]
            rows[f"{name}, {kind}"] = {
                "test": ndcg(model, test[test["user"].isin(users)], None).mean(),
                "summary_": summary["ndcg@10"],
                "claimed gain": summary["over_alone"],
            }
    show("NDCG@10 of warm users", pd.DataFrame(rows).T)


def large(*names: str) -> None:
    """Judge the tables beside the best single models, on large real sets."""

    def at_random(X: pd.DataFrame, target: str) -> list[pd.DataFrame]:
        X = X[["user", "item", "domain"]].drop_duplicates()
        return [X.iloc[part] for part in next(WarmSplit(target, random_state=1).split(X))]

    gowalla, journey = load_gowalla(), load_table("complete-journey")
    splits = {
        "Gowalla, published": lambda: [gowalla[gowalla["split"] == s] for s in ("train", "test")],
        "Gowalla, at random": lambda: at_random(gowalla, "places"),
        "grocery": lambda: at_random(journey, "grocery"),
        "drug gm": lambda: at_random(journey, "drug gm"),
    }
    for name in names or splits:
        train, test = splits[name]()
        users = test["user"].drop_duplicates().sample(frac=1, random_state=0)[:8000]
        test, target = test[test["user"].isin(users)], test["domain"].iloc[0]
        models = {"GraphFilter": GraphFilter(), "ALS": ALS(random_state=0), "EASE": EASE()}
        if name.startswith("Gowalla"):
            models["EASE"].set_params(retrieval="tables")  # its exact inverse would take 7 GB
        own = train[train["domain"] == target]
        tables = [train] if len(own) == len(train) else [train, own]
        row = {
            key: max(ndcg(model.fit(rows), test, target).mean() for rows in tables)
            for key, model in models.items()
        }
        ours = ndcg(AutoCross(target).fit(train), test, target).mean()
        write("large", "data", {name: row | {"AutoCross": ours, "ratio": ours / max(row.values())}})


def sequences(*names: str) -> None:
    """Judge the tasks with an order. Sports has only positions, which stand in for its times.

    A name may end in ":alone" for the target's rows alone, or in ":days" or ":positions".
    """
    for name in names or sequence_tasks.TASKS:
        key, _, variant = name.partition(":")
        task = sequence_tasks.TASKS[key]()
        if variant or key == "sports":
            task = task.alone() if variant == "alone" else task.with_clock(variant or "positions")
        start = process_time()
        model = AutoCross(task.target).fit(task.train)
        row = {"fit, processor s": round(process_time() - start), "AutoCross": task.ndcg(model)}
        published = {"highest published": PUBLISHED.get(name, "")}
        write("sequences", "task", {name: published | row}, {"AutoCross": ".4f"})


def sessions() -> None:
    """Fit before a cut in time, and ask for each of a user's first events after it."""
    logs = {
        "Deskdrop": load_table("deskdrop-events")[["user", "item", "domain", "time", "event"]],
        "Toys": load_table("amazon-seq").query("domain == 'toys'")[["user", "item", "time"]],
    }
    for name, X in logs.items():
        X = X.astype({"time": float}).sort_values("time", kind="stable")
        is_past = X["time"] < X["time"].quantile(0.96)
        train, later = X[is_past], X[~is_past]
        place = later.groupby("user").cumcount()
        is_asked = ~X.duplicated(["user", "item"])[~is_past] & later["item"].isin(train["item"])
        models, row = {"NextItem": NextItem(), "AutoCross": AutoCross()}, {}
        for key, model in models.items():
            model.fit(train)
            tests = {n: later[is_asked & (place == n)] for n in range(1, 9)}
            results = [
                evaluate(model.recommend(test["user"], history=later[place < n]), test, "ndcg@10")
                for n, test in tests.items()
            ]
            row[key] = np.average(np.ravel(results), weights=list(map(len, tests.values())))
        write("sessions", "data", {name: row})


def future() -> None:
    """Set what `summary_` predicts beside what happens after a cut in time, on Steam."""
    X, rows = load_table("steam")[["user", "item", "domain", "time"]], {}
    for target in "rpg", "action", "strategy":
        train, test = (X.iloc[part] for part in next(TemporalSplit(target).split(X)))
        test = test[test["user"].isin(train.loc[train["domain"] == target, "user"])]
        model = AutoCross(target).fit(train)
        rows[target] = {
            "summary_": model.summary_.loc[(target, "warm"), "ndcg@10"],
            "the future": model.score(test),
            "Trending": Trending().fit(train).score(test),
        }
    write("future", "target", rows)


def new_items(*names: str) -> None:
    """Hold out a fifth of the items, and rank only those."""
    for name in names or content_tasks.REPORTING:
        task = content_tasks.Task.load(name).new_items()
        model = AutoCross(task.target, item_features=task.products).fit(task.train)
        plain, ours = content.Plain(task).best_tfidf(), task.ndcg(model, n_users=content.N_USERS)
        write("new items", "target", {name: {"AutoCross": ours, "over TF-IDF": ours / plain}})


def all_items(*names: str) -> None:
    """Hold out a fifth of the items, and a fifth of the other items' rows, and rank all."""
    for name in names or content_tasks.REPORTING:
        task, rng = content_tasks.Task.load(name).new_items(), np.random.default_rng(0)
        kept, hidden = next(WarmSplit(task.target, random_state=0).split(task.train))
        tests = {"new": task.test, "old": task.train.iloc[hidden]}
        task = replace(task, train=task.train.iloc[kept], test=pd.concat(tests.values()))
        shuffled = task.products.assign(title=rng.permutation(task.products["title"].to_numpy()))
        noise = shuffled[["item", "domain", "title"]].assign(number=rng.random(len(shuffled)))
        row = {}
        for label, products in {"none": None, "noise": noise, "features": task.products}.items():
            model = AutoCross(task.target, item_features=products).fit(task.train)
            row[label] = task.ndcg(model, among_new=False)
        lists = model.recommend(task.users(None))
        new, old = (
            len(test.merge(lists)) / test["user"].isin(lists["user"]).sum()
            for test in tests.values()
        )
        write("all items", "target", {name: row | {"new over old": new / old}}, ".4f")


def new_domain(*shares: str) -> None:
    """Launch Kitchen with a share of its users, as ``benchmarks.content domain`` does."""
    for keep in map(float, shares or (0, 0.01, 0.03, 0.1, 0.3)):
        task = content_tasks.Task.load("kitchen").new_domain(keep)
        model = AutoCross(task.target, item_features=task.products).fit(task.train)
        row = {"AutoCross": task.ndcg(model, among_new=False, n_users=content.N_USERS)}
        write("new domain", "early users", {f"{keep:.0%}": row}, ".4f")


def speed() -> None:
    """Race against searches that use a single validation split and skip the refit."""
    task = Task("douban", "music", is_cold=False)
    X, (train, test) = task.load(), task.split()
    weights = [{"book": level} for level in (0, 0.5, 1)]
    walk = GraphFilter(low_pass=0, sharpening=0, trust=1)
    dampings = {"user_damping": [0.5, 1], "item_damping": [0.5, 1], "popularity_damping": [0, 0.25]}
    candidates = [
        *grid(ALS(random_state=0), n_factors=[16, 32, 64, 128], alpha=[1, 5, 10, 20, 60]),
        *grid(Ridge("music"), regularization=[100, 400, 2000], domain_weights=weights),
        *grid(walk, domain_weights=weights[1:], **dampings),
    ]

    def search() -> list[float]:
        return [clone(model).fit(train).score(test) for model in candidates]

    fitted = AutoCross("music", n_rounds=1).fit(X)
    fitted.recommend(X["user"].iloc[0])  # compiles the kernels
    contenders = {
        "searches for music": search,
        "AutoCross for music": lambda: AutoCross("music").fit(X),
        "AutoCross for both domains": lambda: AutoCross().fit(X),
        "AutoCross for both, time_budget=2": lambda: AutoCross(time_budget=2).fit(X),
        "its lists for all users": fitted.recommend,
    }
    show("Douban", race(contenders, repeats=2))


if __name__ == "__main__":
    parts = accuracy, noise, side_data, friends, tags, large, sequences, sessions, future
    {part.__name__: part for part in (*parts, new_items, all_items, new_domain, speed)}[
        sys.argv[1]
    ](*sys.argv[2:])
