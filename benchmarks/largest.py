"""From 100 million rows of Parquet to everyone's top 10, and that top 10 beside faiss's HNSW.

python -m benchmarks.largest [als] [index] [--scale 0.01]

Times are processor seconds. The rows and the model are kept in build/largest/.
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import skcross
from benchmarks.core import import_faiss, make_rows
from benchmarks.interfaces.measuring import in_own_process, process_peak_megabytes
from benchmarks.results import write_table
from skcross.datasets import read_interactions

FOLDER = Path("build/largest")
N_USERS, N_ITEMS, N_ROWS = 5 * 10**6, 10**6, 10**8
N_FILES = 5
RECALL = 0.95


def write_rows(scale: float) -> None:
    """Write a partition of shuffled rows for each month."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    shape = [round(scale * size) for size in (N_USERS, N_ITEMS, N_ROWS // N_FILES)]
    for month in range(N_FILES):
        X = make_rows(*shape, seed=month).sample(frac=1, random_state=month)
        seconds = np.linspace(month, month + 1, len(X)) * 30 * 86_400 + 1.7e9
        X["time"] = seconds.astype("datetime64[s]")
        (partition := FOLDER / "rows" / f"month={month}").mkdir(parents=True)
        X.to_parquet(partition / "part-0.parquet", index=False)


def processor_time(work: Callable[[], Any]) -> tuple[Any, float]:
    start = process_time()
    return work(), process_time() - start


def als(scale: float) -> None:
    """Another process writes the rows, so that the peak memory is the job's alone."""
    in_own_process(partial(write_rows, scale))
    steps = {}

    def step(name: str, work: Callable[[], Any]) -> Any:
        result, seconds = processor_time(work)
        steps[name] = {"processor s": seconds, "peak GB so far": process_peak_megabytes() / 1e3}
        print(name, steps[name], flush=True)
        return result

    X = step("`read_interactions`", partial(read_interactions, FOLDER / "rows"))
    model = step("`fit`", partial(skcross.ALS(random_state=0).fit, X))
    del X
    step("`save`", partial(skcross.save, model, FOLDER / "als.skcross"))
    lists = step("`recommend`", model.recommend)
    assert len(lists) == 10 * round(scale * N_USERS)
    print(model.data_, f"{lists['item'].nunique():,} items are in some list")
    write_table("speed", "largest", pd.DataFrame(steps).T.rename_axis("step"))


def first_unseen(found: np.ndarray, seen: sparse.csr_array) -> np.ndarray:
    """Blank all but the first ten unseen items of each row."""
    is_new = (found >= 0) & (seen[np.arange(len(found))[:, None], found].toarray() == 0)
    return np.where(is_new & (is_new.cumsum(axis=1) <= 10), found, -1)


def index() -> None:
    """Time a sample of users. faiss is not charged for dropping the seen items, or for ids."""
    faiss, model = import_faiss(), skcross.load(FOLDER / "als.skcross")
    data, items = model.data_, np.array(model.item_factors_)
    users = np.random.default_rng(0).choice(data.n_users, 2_000, replace=False)
    ids, queries, seen = data.users.values[users], model.user_factors_[users], data.matrix[users]

    flat = faiss.IndexFlatIP(items.shape[1])
    _, build = processor_time(partial(flat.add, items))
    depth = 10 + int(np.diff(seen.indptr).max())
    (_, found), seconds = processor_time(partial(flat.search, queries, depth))
    best = first_unseen(found, seen)
    best = best[best >= 0].reshape(-1, 10)

    def recall(found: np.ndarray) -> float:
        return (best[:, :, None] == found[:, None, :]).any(axis=2).mean()

    rows = {"faiss, flat": [recall(best), build, seconds]}
    _, build = processor_time(partial(model.recommend, ids))
    lists, seconds = processor_time(partial(model.recommend, ids))
    found = data.catalogue.encode_in(0, lists["item"]).reshape(-1, 10)
    rows["skcross"] = [recall(found), build, seconds]

    hnsw = faiss.IndexHNSWFlat(items.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    _, build = processor_time(partial(hnsw.add, items))
    for depth in (16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 2048):
        hnsw.hnsw.efSearch = depth
        (_, found), seconds = processor_time(partial(hnsw.search, queries, depth))
        reached = recall(first_unseen(found, seen))
        print(f"efSearch={depth}: recall {reached:.3f} in {seconds:.3f} s", flush=True)
        if reached >= RECALL:
            break
    rows[f"HNSW, M=16, efSearch={depth}"] = [reached, build, seconds]

    table = pd.DataFrame(rows, ["recall", "set-up, s", "µs a user"]).T
    table["µs a user"] *= 1e6 / len(users)
    table["everyone, s"] = table["set-up, s"] + table["µs a user"] * data.n_users / 1e6
    write_table("speed", "index", table.rename_axis("top 10"), keep=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["als", "index"])
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full size")
    options = parser.parse_args()
    if "als" in options.parts:
        als(options.scale)
    if "index" in options.parts:
        index()
