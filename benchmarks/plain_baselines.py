"""The plain baselines that AutoCross is held against, each tuned per task."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from benchmarks.tasks import Task
from skcross import ALS, EASE, GraphFilter, Popularity
from skcross.exceptions import expecting_unknown_users
from skcross.linalg.scaling import scaled
from skcross.metrics import evaluate

TUNING_SPLIT = 0
MAX_TUNING_USERS = 1000
MAX_TEST_USERS = 2500

#: The baselines' results are kept between runs. Delete the folder after changing one of them.
remember = Memory("build/plain_baselines", verbose=0).cache


class Ridge(EASE):
    """A ridge regression from whole rows to the target, on the users who have rows there."""

    def __init__(self, target=None, regularization=250.0, *, domain_weights=None, solver="auto"):
        super().__init__(regularization, domain_weights=domain_weights, solver=solver, trust=1)
        self.target = target

    def _trained_signals(self) -> sparse.csr_array:
        in_target = self.data_.is_member(self._find_domain(None))
        return scaled(super()._trained_signals(), rows=in_target)

    def _fit_filter(self, signals: sparse.csr_array) -> None:
        super()._fit_filter(self._trained_signals())
        self.diagonal_ = np.full_like(self.diagonal_, 1 / self.regularization)


def split(task: Task, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training rows, and the held-out rows of a sample of the users."""
    train, test = task.split(seed)
    users = test["user"].drop_duplicates().sample(frac=1, random_state=seed)
    most = MAX_TUNING_USERS if seed == TUNING_SPLIT else MAX_TEST_USERS
    return train, test[test["user"].isin(users[:most])]


def ndcg(model: Any, test: pd.DataFrame, domain: str) -> pd.Series:
    """Return each held-out user's NDCG@10."""
    with expecting_unknown_users():
        lists = model.recommend(test["user"].unique(), domain=domain)
    return evaluate(lists, test, "ndcg@10", per_user=True)["ndcg@10"]


def grid(model: Any, **values: list[Any]) -> list[Any]:
    return [clone(model).set_params(**point) for point in ParameterGrid(values)]


def searches(task: Task, train: pd.DataFrame) -> dict[str, list[Any]]:
    """Return the settings to try for each family; one that ends in "alone" gets no source rows."""
    sources = sorted(set(train["domain"]) - {task.target})
    levels = [1] if task.is_cold else [0, 0.5, 1]
    weights = [dict.fromkeys(sources, level) for level in levels]
    als = ALS(random_state=0)
    als_grid = grid(als, n_factors=[32, 128], alpha=[5, 20, 60]) + grid(als, alpha=[200])
    als_grid += grid(als, n_factors=[256], alpha=[20])
    solver = "iterative" if train["user"].nunique() > 3000 else "auto"
    families = {
        "popularity": [Popularity()],
        "ALS": als_grid,
        "ridge": grid(
            Ridge(task.target, solver=solver),
            regularization=[40, 150, 500, 2000, 10_000],
            domain_weights=weights,
        ),
        "walk": grid(
            GraphFilter(low_pass=0, sharpening=0, trust=1),
            user_damping=[0.5, 0.75, 1],
            item_damping=[0.25, 0.5, 1],
            popularity_damping=[0, 0.25],
            domain_weights=weights[-2:],
        ),
    }
    return families if task.is_cold else families | {"ALS alone": als_grid}


def fit(family: str, model: Any, task: Task, train: pd.DataFrame) -> Any:
    alone = family.endswith("alone")
    return clone(model).fit(train[train["domain"] == task.target] if alone else train)


@remember
def tune(task: Task) -> dict[str, int]:
    """Return the position of each family's best setting on the tuning split's held-out rows."""
    train, test = split(task, TUNING_SPLIT)
    return {
        family: int(
            np.argmax([ndcg(fit(family, m, task, train), test, task.target).mean() for m in models])
        )
        for family, models in searches(task, train).items()
    }


@remember
def baselines(task: Task, seed: int) -> pd.DataFrame:
    """Return each user's NDCG@10 under each tuned family."""
    train, test = split(task, seed)
    best, results = tune(task), {}
    for family, models in searches(task, train).items():
        results[family] = ndcg(fit(family, models[best[family]], task, train), test, task.target)
    return pd.DataFrame(results)
