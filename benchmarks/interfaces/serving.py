"""Batch serving beside the peers, on Gowalla's published split."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_info

from benchmarks.core import RECTOOLS_PYTHON
from benchmarks.interfaces.by_hand import our_als
from benchmarks.timing import race
from skcross.datasets import load_gowalla
from skcross.parallel import single_blas_thread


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


def measure() -> pd.DataFrame:
    """Only skcross pays for ids and a table; the peers return bare arrays."""
    model = our_als(64, 30.0, 10).fit(load_gowalla().query("split != 'test'")[["user", "item"]])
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
    table = pd.DataFrame({"seconds": seconds, "times skcross's": seconds / seconds["skcross"]})
    return table.rename_axis("library")
