"""AutoCross against tuned baselines, with a source of noise, on side data alone, and its speed.

    python -m benchmarks.auto_cross [accuracy] [noise] [friends] [tags] [speed]

SKCROSS_DATA names the folder of the tables.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.plain_baselines import baselines, fit, grid, ndcg, searches, split
from benchmarks.tasks import DEVELOPMENT, REPORTING, Task
from benchmarks.timing import race, show, timed
from skcross import ALS, AutoCross, Encyclopedia, FriendVote, Popularity
from skcross.datasets import load_table
from skcross.model_selection import BridgeUserSplit, compare

REPORTING_SPLITS = (1, 2, 3)  # the design was chosen on others


def lead(first: pd.Series, second: pd.Series) -> float:
    """Return the mean paired difference in standard errors; a user in two splits counts once."""
    difference = (first - second).groupby(level="user").mean()
    return difference.mean() / difference.sem()


def auto_cross(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    model, seconds = timed(lambda: AutoCross(task.target).fit(train))
    return pd.DataFrame({"AutoCross": ndcg(model, test, task.target), "seconds": seconds})


def alone(task: Task, train: pd.DataFrame, test: pd.DataFrame) -> pd.Series:
    """Judge AutoCross on the target's rows alone, where a cold user gets popularity anyway."""
    model = Popularity() if task.is_cold else AutoCross()
    return ndcg(model.fit(train[train["domain"] == task.target]), test, task.target)


def accuracy() -> None:
    rows = {}
    for task in DEVELOPMENT + REPORTING:
        results = {}
        for seed in REPORTING_SPLITS:
            parts = split(task, seed)
            ours = auto_cross(task, *parts).assign(alone=alone(task, *parts))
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
    print(f"\nGeometric mean of the ratios: {gmean(table['ratio']):.3f}")


def noise() -> None:
    """Replace the sources by noise: their users stay, and each row gets a random item."""
    rows, rng = {}, np.random.default_rng(0)
    for task in [task for task in DEVELOPMENT + REPORTING if task.table in ("douban", "steam")]:
        train, test = split(task, REPORTING_SPLITS[0])
        own, sources = (train[(train["domain"] == task.target) == side] for side in (True, False))
        shuffled = sources.assign(item=rng.permutation(sources["item"]), domain="noise")
        model = AutoCross(task.target).fit(pd.concat([own, shuffled]))
        ours, without = ndcg(model, test, task.target), alone(task, train, test)
        rows[task.name] = {
            "trust": model.trust_.loc[task.target, "noise"],
            "with noise": ours.mean(),
            "alone": without.mean(),
            "over alone": lead(ours, without),
        }
    show("NDCG@10 with a source of noise, and the lead in standard errors", pd.DataFrame(rows).T)


def friends() -> None:
    """Use the splits of `benchmarks.social`, which measures the neural models on them."""
    from examples.nscr import load

    results = {}
    for name in ("lastfm", "yelp"):
        data = load(name)
        models = {
            "vote": FriendVote(data.friends),
            "vote, 2 hops": FriendVote(data.friends, n_hops=2),
            "AutoCross": AutoCross(friends=data.friends),
        }
        cv = BridgeUserSplit(data.friends, n_splits=5, random_state=0)
        results[name] = compare(models, data.interactions, cv=cv).table["ndcg@10"]
    show("NDCG@10 of users known only by their friends", pd.DataFrame(results))


def tags() -> None:
    """Fit on the tags with no interactions, and then with those of the other listeners too."""
    from examples.tag_graph import lastfm_task
    from skcross import ESAMatcher, GraphPropagation

    wiki, task = Encyclopedia.from_frame(load_table("enwiki-leads")), lastfm_task(100)
    side = {"user_tags": task.user_tags, "item_tags": task.item_tags, "encyclopedia": wiki}
    models = {
        "ESA": ESAMatcher(**side),
        "graph over ESA": GraphPropagation(ESAMatcher(**side)),
        "AutoCross": AutoCross(**side),
    }
    others, test = task.interactions[~task.held_out], task.interactions[task.held_out]
    results = {
        name: {"tags": model.fit().score(test), "tags and others": model.fit(others).score(test)}
        for name, model in models.items()
    }
    show("NDCG@10 of users known only by their tags", pd.DataFrame(results).T)


def speed() -> None:
    """Race against searches that use a single validation split and skip the refit."""
    task = Task("douban", "music", is_cold=False)
    X, (train, test) = task.load(), task.split()
    families = searches(task, train)
    candidates = families["ridge"] + families["walk"]
    candidates += grid(ALS(random_state=0), n_factors=[16, 32, 64, 128], alpha=[1, 5, 10, 20, 60])

    def search() -> list[float]:
        return [fit("joined", model, task, train).score(test) for model in candidates]

    fitted = AutoCross("music", n_rounds=1).fit(X)
    fitted.recommend(X["user"].iloc[0])  # compiles the kernels
    contenders = {
        "searches for music": search,
        "AutoCross for music": lambda: AutoCross("music").fit(X),
        "AutoCross for both domains": lambda: AutoCross().fit(X),
        "AutoCross for both, time_budget=2": lambda: AutoCross(time_budget=2).fit(X),
        "its lists for all users": fitted.recommend,
    }
    show("Douban", race(contenders, repeats=1))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, noise, friends, tags, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
