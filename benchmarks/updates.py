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
OTHER_MODELS = ("ALS", "BPR", "CMF", "EMCDR", "EASE", "GraphFilter", "ContentFilter", "Popularity")
# The table, its catalogue, the target and the models. Beauty has no times, so it arrives last.
TASKS = {
    "Steam": ("steam", "steam-games", "rpg", (*TIME_MODELS, *OTHER_MODELS)),
    "Food": ("amazon-food-kitchen", "amazon-food-kitchen-items", "food", ("ALS", "GraphFilter")),
    "Beauty": ("amazon-toys-beauty", None, "beauty", ("ALS",)),
}


def measure(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Return the NDCG@10 and the time of updates, as shares of a refit's."""
    # BuyAgain offers nothing but a user's own items.
    scorer = ranking_scorer("ndcg@10", exclude_seen=not isinstance(model, skcross.BuyAgain))
    day = len(train) // 100
    daily = clone(model).fit(train[: -N_DAYS * day])  # It also loads the kernels.
    not_updated = scorer(daily, test)
    days = np.split(np.arange(len(train) - N_DAYS * day, len(train)), N_DAYS)
    daily_seconds = [timed(partial(daily.partial_fit, train.iloc[rows]))[1] for rows in days]

    refit, refit_seconds = timed(partial(clone(model).fit, train))
    best, before = scorer(refit, test), clone(model).fit(train[:-day])
    updates = [timed(partial(copy.copy(before).partial_fit, train[-day:])) for _ in range(3)]
    seconds = np.median([seconds for _, seconds in updates])
    print(f"{model!r:.40}: NDCG@10 {best:.4f}, refit {refit_seconds:.2f} s, update {seconds:.3f} s")
    return {
        "after 1%": scorer(updates[0][0], test) / best,
        "its time": seconds / refit_seconds,
        "after 30 days": scorer(daily, test) / best,
        "their mean time": np.mean(daily_seconds[1:]) / refit_seconds,
        "never updated": not_updated / best,
    }


def split(X: pd.DataFrame, splitter: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = (X.iloc[np.sort(rows)] for rows in next(splitter.split(X)))
    users = test["user"].drop_duplicates().sample(frac=1, random_state=0)[:N_TEST_USERS]
    return train, test[test["user"].isin(users)]


def main(task: str = "Steam", *names: str) -> None:
    warnings.simplefilter("ignore", UnknownUserWarning)
    table, catalogue, target, usual = TASKS[task]
    X = load_table(table)[["user", "item", "domain", "time"]]
    X = X.sample(frac=1, random_state=0).sort_values("time", kind="stable")
    for name in names or usual:
        model = getattr(skcross, name)()
        options: dict[str, Any] = {"random_state": 0}
        if name == "AutoCross":
            options["target"] = target
        if name == "ContentFilter" and catalogue:
            options["item_features"] = load_table(catalogue)
        model.set_params(**{key: v for key, v in options.items() if key in model.get_params()})
        splitter = (
            TemporalSplit(target) if name in TIME_MODELS else WarmSplit(target, random_state=0)
        )
        row = pd.DataFrame([measure(model, *split(X, splitter))], [f"{task}, `{name}`"])
        write_table("updates", "updates", row.rename_axis("task"), ".2f")


if __name__ == "__main__":
    main(*sys.argv[1:])
