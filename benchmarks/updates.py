"""`partial_fit` beside a refit: once with 1% of new rows, and after 30 daily updates.

The rows arrive in the order of their times where the table has them, and otherwise at random. The
test rows are a fifth of the target's. Times are CPU seconds, so the ratio holds on a busy machine.

    python -m benchmarks.updates [table target] [MODEL ...]
"""

import sys
from collections.abc import Callable
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import skcross
from benchmarks.timing import show
from skcross.datasets import load_table
from skcross.metrics import ranking_scorer
from skcross.model_selection import WarmSplit

N_DAYS = 30
N_TEST_USERS = 4000


def cpu_seconds(work: Callable[[pd.DataFrame], object], rows: pd.DataFrame) -> float:
    start = process_time()
    work(rows)
    return process_time() - start


def measure(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    def ndcg(fitted: Any) -> float:
        return ranking_scorer("ndcg@10")(fitted, test)

    day = len(train) // 100
    clone(model).fit(train.sample(2000, random_state=0)).partial_fit(train[-50:])  # compiles
    refit = clone(model)
    refit_seconds, best = cpu_seconds(refit.fit, train), ndcg(refit)
    once = clone(model).fit(train[:-day])
    row = {"refit NDCG@10": best, "1%: not updated": ndcg(once) / best}
    seconds = cpu_seconds(once.partial_fit, train[-day:])
    row |= {"1%: updated": ndcg(once) / best, "1%: time": seconds / refit_seconds}

    daily = clone(model).fit(train[: -N_DAYS * day])
    row["30 days: not updated"] = ndcg(daily) / best
    for rows in np.split(np.arange(len(train) - N_DAYS * day, len(train)), N_DAYS):
        daily.partial_fit(train.iloc[rows])
    return row | {"30 days: updated": ndcg(daily) / best}


def main(table: str = "steam", target: str = "rpg", *names: str) -> None:
    X = load_table(table).sample(frac=1, random_state=0)
    if "time" in X.columns:
        X = X.sort_values("time", kind="stable")
    X = X[["user", "item", "domain"]]
    split = next(WarmSplit(target, random_state=0).split(X))
    train, test = (X.iloc[np.sort(rows)] for rows in split)
    test = test[
        test["user"].isin(
            test["user"].drop_duplicates().sample(frac=1, random_state=0)[:N_TEST_USERS]
        )
    ]
    rows = {
        name: measure(getattr(skcross, name)(random_state=0), train, test)
        for name in names or ("ALS", "BPR", "CMF", "EMCDR")
    }
    show(f"{table}: {len(train):,} rows; shares of the refit's figure", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main(*sys.argv[1:])
