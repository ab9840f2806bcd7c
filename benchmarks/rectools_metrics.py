"""Print rectools' best time and its NDCG, recall and MAP, for the tables in a folder."""

import sys
import timeit
from pathlib import Path

import pandas as pd
from rectools.metrics import MAP, NDCG, Recall, calc_metrics

if __name__ == "__main__":
    lists, truth = (
        pd.read_csv(Path(sys.argv[1], f"{name}.csv")).rename(
            columns={"user": "user_id", "item": "item_id"}
        )
        for name in ("lists", "truth")
    )
    metrics = {"ndcg": NDCG(10, divide_by_achievable=True), "recall": Recall(10), "map": MAP(10)}
    values = calc_metrics(metrics, lists, truth)
    seconds = min(timeit.repeat(lambda: calc_metrics(metrics, lists, truth), number=1, repeat=5))
    print(seconds, *(values[name] for name in metrics))
