"""The whole job of tuning `ALS`, beside the same grid written by hand over implicit."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, ParameterGrid, PredefinedSplit

from benchmarks.interfaces.by_hand import ByHand, our_als
from benchmarks.timing import timed
from skcross.datasets import load_gowalla, load_table
from skcross.metrics import ranking_scorer

GRID = {"n_factors": [32, 64], "regularization": [5.0, 30.0], "max_epochs": [10]}
TABLES = ("gowalla", "amazon-toys-beauty", "steam", "douban")


def split(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return rows of one domain, and which are held out: Gowalla's published ones, or a fifth."""
    if name == "gowalla":
        X = load_gowalla()
        return X[["user", "item"]], (X["split"] == "test").to_numpy()
    X = load_table(name)
    X = X[["user"]].assign(item=X.groupby(["domain", "item"]).ngroup()).drop_duplicates()
    is_test = np.random.default_rng(0).random(len(X)) < 0.2
    # implicit cannot be judged on users and items that it has not met.
    is_known = X["user"].isin(X["user"][~is_test]) & X["item"].isin(X["item"][~is_test])
    return X[is_known], is_test[is_known]


def measure(name: str) -> pd.DataFrame:
    """Go from the table to each candidate's NDCG@10, with no refit."""
    X, is_test = split(name)
    our_als(8, 1.0, 1).fit(X[:1000]).recommend()  # loads the kernels

    def search() -> float:
        cv = PredefinedSplit(np.where(is_test, 0, -1))
        options = {"scoring": ranking_scorer(), "cv": cv, "refit": False}
        return GridSearchCV(our_als(8, 1.0, 1), GRID, **options).fit(X).best_score_

    def by_hand() -> float:
        peer = ByHand(X[~is_test])
        truth = peer.truth(X[is_test])
        return max(peer.fit(**settings).ndcg(truth) for settings in ParameterGrid(GRID))

    (ndcg, seconds), (peer_ndcg, peer_seconds) = timed(search), timed(by_hand)
    row = {"seconds": seconds, "speed-up": peer_seconds / seconds}
    row |= {"NDCG@10": ndcg, "by hand": peer_ndcg}
    return pd.DataFrame(row, index=pd.Index([name], name="data"))
