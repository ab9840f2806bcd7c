"""`partial_fit` beside a refit: once with 1% of new rows, and after 30 daily updates.

The rows arrive in the order of their times. Models of time are judged on the target's latest rows,
and the others on a random fifth of them.

    python -m benchmarks.updates [TASK [MODEL ...]]
"""

import copy
import sys
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import skcross
from benchmarks.results import write_table
from benchmarks.timing import timed
from skcross.datasets import load_table
from skcross.exceptions import UnknownUserWarning
from skcross.metrics import ranking_scorer
from skcross.model_selection import TemporalSplit, WarmSplit

N_DAYS = 30
N_TEST_USERS = 4000
TIME_MODELS = ("AutoCross", "Trending", "BuyAgain", "NextItem")
FACTOR_MODELS = ("ALS", "BPR", "CMF", "EMCDR")
# The table, the target and the models. Beauty has no times, so it arrives last.
TASKS = {
    "Steam": ("steam", "rpg", ("AutoCross", *FACTOR_MODELS, "EASE", "GraphFilter", "NextItem")),
    "Food": ("amazon-food-kitchen", "food", ("ALS", "GraphFilter", "ContentFilter")),
    "Groceries": ("complete-journey", "produce", (*TIME_MODELS[1:], "Popularity")),
    "Beauty": ("amazon-toys-beauty", "beauty", ("ALS",)),
}


def accuracy(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Return the NDCG@10 after updates, as shares of a refit's."""
    # BuyAgain offers nothing but a user's own items.
    scorer = ranking_scorer("ndcg@10", exclude_seen=not isinstance(model, skcross.BuyAgain))
    day = len(train) // 100
    best = scorer(clone(model).fit(train), test)
    once = clone(model).fit(train[:-day]).partial_fit(train[-day:])
    daily = clone(model).fit(train[: -N_DAYS * day])
    not_updated = scorer(daily, test)
    for rows in np.split(np.arange(len(train) - N_DAYS * day, len(train)), N_DAYS):
        daily.partial_fit(train.iloc[rows])
    return {
        "1%": scorer(once, test) / best,
        "30 days": scorer(daily, test) / best,
        "stale": not_updated / best,
    }


def cost(model: Any, train: pd.DataFrame) -> dict[str, float]:
    """Return the time of an update with the last 1% of the rows, as a share of the fit's."""
    day = len(train) // 100
    clone(model).fit(train[: 5 * day]).partial_fit(train[-100:])  # loads the kernels
    fitted, seconds = timed(partial(clone(model).fit, train[:-day]))
    updates = [timed(partial(copy.copy(fitted).partial_fit, train[-day:]))[1] for _ in range(3)]
    print(f"{type(model).__name__}: fit {seconds:.2f} s, update {np.median(updates):.3f} s")
    return {"time": float(np.median(updates)) / seconds}


def prepare(task: str, name: str) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """Return a model with its training and test rows."""
    table, target, _ = TASKS[task]
    X = load_table(table)[["user", "item", "domain", "time"]]
    X = X.sample(frac=1, random_state=0).sort_values("time", kind="stable")
    splitter = TemporalSplit(target) if name in TIME_MODELS else WarmSplit(target, random_state=0)
    train, test = (X.iloc[np.sort(rows)] for rows in next(splitter.split(X)))
    users = test["user"].drop_duplicates().sample(frac=1, random_state=0)[:N_TEST_USERS]

    model = skcross.AutoCross(target) if name == "AutoCross" else getattr(skcross, name)()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    if name == "ContentFilter":
        model.set_params(item_features=load_table(f"{table}-items"))
    return model, train, test[test["user"].isin(users)]


def main(task: str | None = None, *names: str) -> None:
    warnings.simplefilter("ignore", UnknownUserWarning)
    for each in [task] if task else TASKS:
        for name in names or TASKS[each][2]:
            model, train, test = prepare(each, name)
            row = {"task": f"{each}, `{name}`"} | cost(model, train) | accuracy(model, train, test)
            write_table("updates", "updates", pd.DataFrame([row]), ".2f")


if __name__ == "__main__":
    main(*sys.argv[1:])
