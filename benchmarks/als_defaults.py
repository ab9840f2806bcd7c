"""NDCG@10 of untuned ALS, beside implicit's ALS at its defaults and tuned on each task.

The peer is tuned on the held-out rows themselves, which flatters it.
"""

from itertools import product

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from tqdm import tqdm

from benchmarks.tasks import REPORTING
from benchmarks.timing import show
from skcross import ALS, BPR, Popularity
from skcross.base import FactorRecommender
from skcross.parallel import single_blas_thread

GRID = [
    {"factors": factors, "alpha": alpha, "regularization": alpha * ratio, "iterations": 10}
    for factors, alpha, ratio in product((32, 128), (3, 10, 30), (2, 6, 12))
]


class Implicit(FactorRecommender):
    def __init__(self, settings: dict[str, float]) -> None:
        self.settings = settings

    def _fit(self, data) -> None:
        with single_blas_thread():
            peer = AlternatingLeastSquares(**self.settings, random_state=0)
            peer.fit(sparse.csr_matrix(data.matrix), show_progress=False)
        self.user_factors_, self.item_factors_ = peer.user_factors, peer.item_factors


def measure(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    def score(model) -> float:
        return model.fit(train).score(test)

    return {
        "popularity": score(Popularity()),
        "BPR()": score(BPR(random_state=0)),
        "implicit, defaults": score(Implicit({"factors": 64})),
        "implicit, tuned": max(score(Implicit(settings)) for settings in GRID),
        "ALS()": score(ALS(random_state=0)),
    }


if __name__ == "__main__":
    table = pd.DataFrame({task.name: measure(*task.split()) for task in tqdm(REPORTING)}).T
    shares = np.exp(np.log(table.div(table["implicit, tuned"], axis=0)).mean())
    table.loc["share of tuned, geometric mean"] = shares
    show("NDCG@10 on tasks that chose no default", table)
