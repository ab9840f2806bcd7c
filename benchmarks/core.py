"""Batch serving and ranking metrics beside implicit, faiss and rectools, whose answers must agree.

rectools needs an environment of its own, which ``make benchmark`` creates.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_info

from benchmarks.interfaces.by_hand import our_als
from benchmarks.results import write_table
from benchmarks.timing import race
from skcross import ALS
from skcross.datasets import load_gowalla
from skcross.metrics import evaluate
from skcross.parallel import single_blas_thread

RECTOOLS_PYTHON = Path(".venv-rectools/bin/python")


def make_rows(n_users: int, n_items: int, n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Draw picks from 200 taste groups, in which every item appears and few are popular."""
    rng = np.random.default_rng(seed)
    user = np.r_[np.arange(n_users), rng.integers(n_users, size=n_rows - n_users)]
    group = (user * 7 + rng.integers(3, size=n_rows)) % 200
    item = group + 200 * (rng.random(n_rows) ** 3 * (n_items // 200)).astype(int)
    item[-n_items:] = np.arange(n_items)
    return pd.DataFrame({"user": user * 11 + 5, "item": item * 13 + 7})


def import_faiss():
    """Its own OpenBLAS takes new processors for old ones, and is then five times slower."""
    for library in threadpool_info():
        if library.get("architecture"):
            os.environ.setdefault("OPENBLAS_CORETYPE", library["architecture"])
    import faiss

    return faiss


def with_faiss(users: np.ndarray, items: np.ndarray, seen: sparse.csr_matrix) -> np.ndarray:
    """Search deep enough to drop the seen items, in batches of users with like numbers of them."""
    index, n_seen = import_faiss().IndexFlatIP(items.shape[1]), np.diff(seen.indptr)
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
        command = [RECTOOLS_PYTHON, Path(__file__).with_name("rectools_ranker.py"), folder]
        seconds = float(subprocess.check_output(command))
        return np.load(Path(folder, "scores.npy")), seconds


def serving(model: ALS) -> pd.Series:
    """Only skcross pays for ids and a table; the peers return bare arrays."""
    arrays = users, items, seen = (
        model.user_factors_,
        model.item_factors_,
        sparse.csr_matrix(model.data_.matrix),
    )
    scores = {}

    def with_implicit() -> np.ndarray:
        with single_blas_thread():
            solver = AlternatingLeastSquares(items.shape[1])
            solver.user_factors, solver.item_factors = users, items
            return solver.recommend(np.arange(len(users)), seen)[1]

    rivals = {
        "skcross": lambda: model.recommend()["score"],
        "implicit": with_implicit,
        "faiss": lambda: with_faiss(*arrays),
    }
    keeping = {name: lambda n=name: scores.update({n: rivals[n]()}) for name in rivals}
    seconds = race(keeping, repeats=2)["seconds"]
    scores["rectools"], seconds["rectools"] = with_rectools(*arrays)
    for each in scores.values():
        np.testing.assert_allclose(np.ravel(each), scores["skcross"], rtol=1e-5, atol=1e-5)
    return seconds


def evaluation() -> pd.Series:
    rng, n_users = np.random.default_rng(0), 100_000
    items = (rng.integers(50_000, size=(n_users, 1)) + 997 * np.arange(30)) % 50_000
    users = np.arange(n_users)
    lists = pd.DataFrame({"user": users.repeat(10), "item": items[:, :10].ravel()})
    lists["rank"] = np.tile(np.arange(1, 11), n_users)
    truth = pd.DataFrame(
        {"user": users.repeat(5), "item": rng.permuted(items, axis=1)[:, :5].ravel()}
    )
    metrics = ["ndcg@10", "recall@10", "map@10"]
    seconds = race({"skcross": lambda: evaluate(lists, truth, metrics)}, repeats=5)["seconds"]

    with tempfile.TemporaryDirectory() as folder:
        lists.to_csv(Path(folder, "lists.csv"), index=False)
        truth.to_csv(Path(folder, "truth.csv"), index=False)
        command = [RECTOOLS_PYTHON, Path(__file__).with_name("rectools_metrics.py"), folder]
        seconds["rectools"], *values = map(float, subprocess.check_output(command).split())
    np.testing.assert_allclose(evaluate(lists, truth, metrics), values, atol=1e-9)
    return seconds


def main() -> None:
    model = our_als(64, 30.0, 10).fit(load_gowalla().query("split != 'test'")[["user", "item"]])
    rows = {"top 10, trained factors": serving(model)}
    # Vectors of one length and no structure are the worst case: no user can stop early.
    rng = np.random.default_rng(0)
    for factors in (model.user_factors_, model.item_factors_):
        factors[:] = rng.normal(size=factors.shape)
    model._cache_.clear()
    rows |= {"top 10, random factors": serving(model), "metrics": evaluation()}
    table = pd.DataFrame(rows).T[["skcross", "implicit", "faiss", "rectools"]]
    write_table("speed", "peers", table.rename_axis("seconds"), ".2f")


if __name__ == "__main__":
    main()
