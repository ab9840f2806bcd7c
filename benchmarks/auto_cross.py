"""AutoCross against tuned baselines, with a source of noise, on side data alone, and its speed.

    python -m benchmarks.auto_cross [accuracy] [noise] [friends] [tags] [speed]

SKCROSS_DATA names the folder of the tables.
"""

import sys
from functools import cache
from time import process_time

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone

from benchmarks.plain_baselines import Ridge, baselines, grid, ndcg, split
from benchmarks.tasks import DEVELOPMENT, REPORTING, Task
from benchmarks.timing import race, show
from skcross import ALS, AutoCross, Encyclopedia, FriendVote, GraphFilter, Popularity
from skcross.datasets import load_table
from skcross.model_selection import BridgeUserSplit, compare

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
    from examples.nscr import load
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
    parts = {part.__name__: part for part in (accuracy, noise, friends, tags, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
