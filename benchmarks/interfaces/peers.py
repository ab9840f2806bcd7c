"""Batch serving and a whole tuning job beside the peers, on Gowalla's published split."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn.model_selection import GridSearchCV, ParameterGrid, PredefinedSplit
from threadpoolctl import threadpool_info

from benchmarks.core import RECTOOLS_PYTHON
from benchmarks.interfaces.by_hand import ByHand, our_als
from benchmarks.timing import race, timed
from skcross.datasets import load_gowalla
from skcross.metrics import ranking_scorer
from skcross.parallel import single_blas_thread

GRID = {"n_factors": [32, 64], "regularization": [5.0, 30.0], "max_epochs": [10]}


def gowalla() -> tuple[pd.DataFrame, np.ndarray]:
    X = load_gowalla()
    return X[["user", "item"]], (X["split"] == "test").to_numpy()


def with_faiss(users: np.ndarray, items: np.ndarray, seen: sparse.csr_matrix) -> np.ndarray:
    """Search deep enough to drop the seen items, in batches of users with like numbers of them."""
    # Its own OpenBLAS takes new processors for old ones, and is then five times slower.
    for library in threadpool_info():
        if library.get("architecture"):
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
    import faiss

    index, n_seen = faiss.IndexFlatIP(items.shape[1]), np.diff(seen.indptr)
    index.add(items)
    best, depth = np.empty((len(users), 10), np.float32), np.log2(n_seen + 10).astype(int)
    for rows in pd.Series(depth).groupby(depth).indices.values():
        scores, found = index.search(users[rows], 10 + int(n_seen[rows].max()))
        is_new = seen[rows[:, None], found].toarray() == 0
        best[rows] = scores[is_new & (is_new.cumsum(axis=1) <= 10)].reshape(-1, 10)
    return best


def with_rectools(
    users: np.ndarray, items: np.ndarray, seen: sparse.csr_matrix
) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "factors"), users=users, items=items)
        sparse.save_npz(Path(folder, "seen"), seen, compressed=False)
        command = [RECTOOLS_PYTHON, "-m", "benchmarks.interfaces.rectools_ranker", folder]
        seconds = float(subprocess.check_output(command))
        return np.load(Path(folder, "scores.npy")), seconds


def serving() -> pd.DataFrame:
    """Only skcross pays for ids and a table; the peers return bare arrays."""
    X, is_test = gowalla()
    model = our_als(64, 30.0, 10).fit(X[~is_test])
    users, seen = model.user_factors_, sparse.csr_matrix(model.data_.matrix)
    arrays = users, model.item_factors_, seen
    with single_blas_thread():
        solver, scores = model._fitted_solver(), {}
    solver.user_factors = users

    def with_implicit() -> np.ndarray:
        with single_blas_thread():
            return solver.recommend(np.arange(len(users)), seen)[1]

    rivals = {
        "skcross": lambda: model.recommend()["score"],
        "implicit": with_implicit,
        "faiss, exact": lambda: with_faiss(*arrays),
    }
    keeping = {name: lambda n=name: scores.update({n: rivals[n]()}) for name in rivals}
    seconds = race(keeping, repeats=2)["seconds"]
    scores["rectools"], seconds["rectools"] = with_rectools(*arrays)
    for each in scores.values():
        np.testing.assert_allclose(np.ravel(each), scores["skcross"], atol=1e-5)
    return _beside_ours(seconds)


def tuning() -> pd.DataFrame:
    """Go from the table to each candidate's NDCG@10, with no refit."""
    X, is_test = gowalla()
    cv = PredefinedSplit(np.where(is_test, 0, -1))
    our_als(8, 1.0, 1).fit(X[:1000]).recommend()  # loads the kernels

    def search(n_jobs: int | None) -> float:
        options = {"scoring": ranking_scorer(), "cv": cv, "refit": False, "n_jobs": n_jobs}
        return GridSearchCV(our_als(8, 1.0, 1), GRID, **options).fit(X).best_score_

    def by_hand() -> float:
        peer = ByHand(X[~is_test])
        truth = peer.truth(X[is_test])
        return max(peer.fit(**settings).ndcg(truth) for settings in ParameterGrid(GRID))

    jobs = {
        "skcross": partial(search, None),
        "skcross, `n_jobs=-1`, from cold": partial(search, -1),
        "implicit, by hand": by_hand,
    }
    runs = pd.DataFrame({name: timed(job) for name, job in jobs.items()}).T
    get_reusable_executor().shutdown()  # or this process would wait for joblib's idle workers
    return _beside_ours(runs[1]).assign(**{"best NDCG@10": runs[0].map("{:.4f}".format)})


def _beside_ours(seconds: pd.Series) -> pd.DataFrame:
    table = pd.DataFrame({"seconds": seconds, "times skcross's": seconds / seconds["skcross"]})
    return table.rename_axis("library")
