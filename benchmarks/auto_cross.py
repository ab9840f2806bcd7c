"""The accuracy of AutoCross, on each kind of data that it takes.

    python -m benchmarks.auto_cross PART [TASK ...]

PART is one of the functions that the last lines list. SKCROSS_DATA names the folder of the tables.
"""

import sys
from dataclasses import replace
from functools import cache
from time import process_time

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone

from benchmarks import content_tasks, sequence_tasks
from benchmarks.plain_baselines import Ridge, baselines, grid, ndcg, split
from benchmarks.tasks import DEVELOPMENT, REPORTING, Task
from benchmarks.timing import race, show
from skcross import (
    ALS,
    EASE,
    AutoCross,
    Encyclopedia,
    FriendVote,
    GraphFilter,
    Popularity,
    Trending,
)
from skcross.datasets import load_gowalla, load_table
from skcross.model_selection import BridgeUserSplit, TemporalSplit, WarmSplit, compare

REPORTING_SPLITS = (1, 2, 3)  # the design was chosen on others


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


def accuracy() -> None:
    rows = {}
    for task in DEVELOPMENT + REPORTING:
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
    show("NDCG@10, the ratio to the best baseline, and leads in standard errors", table)
    for name, tasks in {"all": DEVELOPMENT + REPORTING, "reporting": REPORTING}.items():
        ratios = table.loc[[task.name for task in tasks], "ratio"]
        print(f"Geometric mean of the ratios, {name} tasks: {gmean(ratios):.3f}")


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


def large() -> None:
    """Judge the tables beside the best single models, on two large real sets."""
    gowalla, rows = load_gowalla(), {}
    groceries = load_table("complete-journey")[["user", "item", "domain"]].drop_duplicates()
    splits = {
        "places": [gowalla[gowalla["split"] == part] for part in ("train", "test")],
        "grocery": [
            groceries.iloc[part]
            for part in next(WarmSplit("grocery", random_state=1).split(groceries))
        ],
    }
    for target, (train, test) in splits.items():
        users = test["user"].drop_duplicates().sample(frac=1, random_state=0)[:8000]
        models = [
            AutoCross(target),
            GraphFilter(),
            GraphFilter(retrieval="tables"),
            ALS(random_state=0),
        ]
        models += [EASE()] * (target == "grocery")
        test = test[test["user"].isin(users)]
        rows[target] = {
            repr(m).replace(repr(target), ""): ndcg(m.fit(train), test, target).mean()
            for m in models
        }
    show("NDCG@10", pd.DataFrame(rows))


def sequences(*names: str) -> None:
    """Judge the tasks with an order. Sports has only positions, which stand in for its times."""
    for name in names or sequence_tasks.TASKS:
        name, _, variant = name.partition(":")
        task = sequence_tasks.TASKS[name]()
        if variant or name == "sports":
            task = task.alone() if variant == "alone" else task.with_clock(variant or "positions")
        start = process_time()
        model = AutoCross(task.target).fit(task.train)
        seconds = process_time() - start
        print(
            f"{name} {variant}: NDCG@10 {task.ndcg(model):.4f}, fit {seconds:.0f} processor s",
            flush=True,
        )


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
    show("NDCG@10 of warm users", pd.DataFrame(rows).T)


def new_items(*names: str) -> None:
    """Hold out a fifth of the items, and a fifth of the other items' rows."""
    from benchmarks import content

    rows = {}
    for name in names or content_tasks.REPORTING:
        task = content_tasks.Task.load(name).new_items()
        model = AutoCross(task.target, item_features=task.products).fit(task.train)
        rows[name] = {
            "among new: TF-IDF": content.Plain(task).best_tfidf(),
            "among new: AutoCross": task.ndcg(model, n_users=content.N_USERS),
        }
        kept, hidden = next(WarmSplit(task.target, random_state=0).split(task.train))
        tests = {"new": task.test, "old": task.train.iloc[hidden]}
        task = replace(task, train=task.train.iloc[kept], test=pd.concat(tests.values()))
        for label, products in {"without": None, "with": task.products}.items():
            model.set_params(item_features=products).fit(task.train)
            rows[name][f"all, {label} features"] = task.ndcg(
                model, among_new=False, n_users=content.N_USERS
            )
        lists = model.recommend(task.users(content.N_USERS))
        for age, test in tests.items():
            rows[name][f"{age} found"] = (
                len(test.merge(lists)) / test["user"].isin(lists["user"]).sum()
            )
        show("NDCG@10, and the share of held-out rows in the lists", pd.DataFrame(rows).T)


def new_domain() -> None:
    from benchmarks import content

    rows, options = {}, {"among_new": False, "n_users": content.N_USERS}
    for keep in 0, 0.01, 0.03, 0.1, 0.3:
        task = content_tasks.Task.load("kitchen").new_domain(keep)
        model = AutoCross(task.target, item_features=task.products).fit(task.train)
        rows[keep] = {"AutoCross": task.ndcg(model, **options)}
    show("Food to Kitchen, by the share of early users", pd.DataFrame(rows).T)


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
    parts = accuracy, noise, side_data, friends, tags, large, sequences, future, new_items
    {part.__name__: part for part in (*parts, new_domain, speed)}[sys.argv[1]](*sys.argv[2:])
