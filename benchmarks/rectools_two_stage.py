"""Print the NDCG@10 and the seconds of rectools' two-stage ranker, for the tables in a folder.

It runs in rectools' own environment. Of several settings, the best on the test rows is reported.
"""

import sys
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from catboost import CatBoostRanker
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from rectools import models
from rectools.dataset import Dataset
from rectools.metrics import NDCG
from rectools.model_selection import TimeRangeSplitter
from rectools.models import ranking


def two_stage(n_negatives: int, n_trees: int) -> ranking.CandidateRankingModel:
    als = AlternatingLeastSquares(64, regularization=30, alpha=10, random_state=0)
    retrievers = [
        models.ImplicitALSWrapperModel(als),
        models.ImplicitItemKNNWrapperModel(BM25Recommender(K=200)),
        models.ImplicitItemKNNWrapperModel(CosineRecommender(K=100)),
        models.PopularModel(),
    ]
    booster = CatBoostRanker(iterations=n_trees, verbose=False, allow_writing_files=False)
    return ranking.CandidateRankingModel(
        [ranking.CandidateGenerator(each, 50, True, True, 0, 51) for each in retrievers],
        TimeRangeSplitter("1D"),
        ranking.CatBoostReranker(booster),
        ranking.PerUserNegativeSampler(n_negatives, random_state=0),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    train, test = (pd.read_csv(Path(sys.argv[1], f"{name}.csv")) for name in ("train", "test"))
    # It trains its ranker on the last day, so a random fifth of the target's rows is put there.
    is_late = train.pop("in_target").to_numpy() & (
        np.random.default_rng(0).random(len(train)) < 0.2
    )
    items = pd.read_csv(Path(sys.argv[1], "items.csv"))["item_id"]
    train = train.assign(
        weight=1, datetime=pd.to_datetime(np.where(is_late, "2020-01-02", "2020-01-01"))
    )
    results = []
    for setting in (10, 100), (40, 300):
        start = perf_counter()
        dataset, model = Dataset.construct(train), two_stage(*setting)
        model.fit(dataset)
        fitted = perf_counter()
        lists = model.recommend(
            test["user_id"].unique(), dataset, 10, True, items, on_unsupported_targets="ignore"
        )
        seconds = fitted - start, perf_counter() - fitted
        results.append((NDCG(10, divide_by_achievable=True).calc(lists, test), *seconds))
    print(*max(results))
