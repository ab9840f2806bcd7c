"""Serving, evaluation and ALS training beside implicit and rectools.

rectools needs an environment of its own, which ``make benchmark`` creates.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.timing import peak_megabytes, race, show
from skcross import ALS
from skcross.metrics import evaluate
from skcross.parallel import for_each_block

RECTOOLS_PYTHON = Path(".venv-rectools/bin/python")


def make_rows(n_users: int, n_items: int, n_rows: int) -> pd.DataFrame:
    """Draw picks from 200 taste groups, in which every item appears and few are popular."""
    rng = np.random.default_rng(0)
    user = np.r_[np.arange(n_users), rng.integers(n_users, size=n_rows - n_users)]
    group = (user * 7 + rng.integers(3, size=n_rows)) % 200
    item = group + 200 * (rng.random(n_rows) ** 3 * (n_items // 200)).astype(int)
    item[-n_items:] = np.arange(n_items)
    return pd.DataFrame({"user": user * 11 + 5, "item": item * 13 + 7})


def serving() -> None:
    X = make_rows(20_000, 50_000, 400_000)
    model = ALS(64, regularization=1.0, random_state=0).fit(X)
    seen, users = sparse.csr_matrix(model.data_.matrix), np.arange(model.data_.n_users)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(64)
    peer.user_factors, peer.item_factors = model.user_factors_, model.item_factors_

    def with_implicit() -> np.ndarray:
        with threadpool_limits(1, "blas"):
            return peer.recommend(users, seen, N=10)[1]

    def bare_product() -> None:
        def multiply(rows: slice) -> None:
            for start in range(0, model.data_.n_items, 512):
                model.user_factors_[rows] @ model.item_factors_[start : start + 512].T

        for_each_block(multiply, len(users), 256)

    np.testing.assert_allclose(model.recommend()["score"], with_implicit().ravel(), atol=1e-5)
    rivals = {"skcross": model.recommend, "bare product": bare_product, "implicit": with_implicit}
    show("Top 10 for 20,000 users, 50,000 items, 64 trained factors", race(rivals))

    ids, memory = model.data_.users.values, {}
    for n_users in (2_000, 20_000):
        result = model.recommend(ids[:n_users]).memory_usage().sum() / 1e6
        memory[n_users] = peak_megabytes(lambda n=n_users: model.recommend(ids[:n])), result
    show("Memory by users", pd.DataFrame(memory, index=["peak MB", "result MB"]).T)

    # Vectors of one length and no structure are the worst case: no user can stop early.
    rng = np.random.default_rng(0)
    for factors in (model.user_factors_, model.item_factors_):
        factors[:] = rng.normal(size=factors.shape)
    model._cache_.clear()
    show("The same on random factors", race(rivals))


def evaluation() -> None:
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
        command = [RECTOOLS_PYTHON, Path(__file__).with_name("rectools_peer.py"), folder]
        seconds["rectools"], *values = map(float, subprocess.check_output(command).split())
    np.testing.assert_allclose(evaluate(lists, truth, metrics), values, atol=1e-9)
    table = pd.DataFrame({"seconds": seconds, "ratio": seconds / seconds["skcross"]})
    show("NDCG, recall and MAP at 10 for 100,000 users", table)


def training() -> None:
    X = make_rows(50_000, 20_000, 1_000_000)

    def with_implicit() -> None:
        pairs = pd.factorize(X["user"])[0], pd.factorize(X["item"])[0]
        matrix = sparse.csr_matrix((np.ones(len(X), dtype=np.float32), pairs))
        with threadpool_limits(1, "blas"):
            peer = AlternatingLeastSquares(64, 10, alpha=11, iterations=15, random_state=0)
            peer.fit(matrix, show_progress=False)

    ours = ALS(64, regularization=10, alpha=10, max_epochs=15, random_state=0)
    rivals = {"implicit and pandas": with_implicit, "skcross": lambda: ours.fit(X)}
    show("ALS on 1M rows, 64 factors, 15 epochs", race(rivals))


if __name__ == "__main__":
    for part in (serving, evaluation, training):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
