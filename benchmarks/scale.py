"""How each estimator's time and memory grow with the rows, the users and the items.

python -m benchmarks.scale [ESTIMATOR ...]
"""

import inspect
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.core import make_rows
from benchmarks.interfaces import estimators
from benchmarks.interfaces.measuring import in_own_process, process_peak_megabytes, seconds
from benchmarks.timing import show
from skcross.testing import all_estimators
from skcross.testing.case import TARGET

# Users, items in each domain, and picks of a user in a domain. Each growth has ten times the rows.
BASES = {"network": (700, 500, 5), "other": (3_500, 2_000, 5)}
GROWTHS = {"base": (1, 1, 1), "rows": (1, 1, 14), "users": (10, 1, 1), "items": (1, 10, 10)}


def shapes(base: str) -> dict[str, tuple]:
    return {name: tuple(np.multiply(BASES[base], by).tolist()) for name, by in GROWTHS.items()}


def cost(kind: type, shape: tuple) -> list[float]:
    """Return the processor seconds of a fit and of a few hundred lists, and the memory."""
    data = estimators.world(shape)
    X, model = data.interactions, estimators.build(kind, data)
    users = X["user"][X["domain"] == TARGET].unique()[: estimators.SAMPLE]
    with threadpool_limits(1):
        estimators.warm_up(kind)
        idle = process_peak_megabytes()
        fit = seconds(partial(model.fit, X), process_time, budget=1.0)
        serve = seconds(partial(model.recommend, users, domain=TARGET), process_time, least=2)
    return [fit, serve, process_peak_megabytes() - idle]


def growth(kind: type) -> pd.DataFrame:
    base = "network" if "batch_size" in inspect.signature(kind).parameters else "other"
    costs = {name: in_own_process(partial(cost, kind, each)) for name, each in shapes(base).items()}
    fit, serve, memory = costs.pop("base")
    row = {"base": f"{fit:.3g} s, {1e3 * serve:.3g} ms, {memory:.0f} MB"}
    for name, (grown_fit, grown_serve, memory) in costs.items():
        row[f"10x {name}"] = f"{grown_fit / fit:.1f}x, {grown_serve / serve:.1f}x, {memory:.0f} MB"
    return pd.DataFrame(row, index=pd.Index([kind.__name__], name="estimator"))


def write_rows(path: Path, n_users: int, n_items: int, n_rows: int) -> None:
    """Write shuffled rows of text ids, which cost the most to hold, in two domains."""
    X = make_rows(n_users, n_items, n_rows).sample(frac=1, random_state=0, ignore_index=True)
    domain = pd.Categorical.from_codes(X["item"] // 13 // 200 % 2, ["book", TARGET])
    X.astype("int64[pyarrow]").astype(str).assign(domain=domain).to_parquet(path)


def from_parquet(job: Callable[[Path], dict], shape: tuple[int, int, int]) -> pd.DataFrame:
    """Run `job` on a file that another process wrote, so that the peak memory is the job's."""
    with tempfile.TemporaryDirectory() as folder:
        in_own_process(partial(write_rows, path := Path(folder, "rows.parquet"), *shape))
        facts = job(path) | {"peak GB": process_peak_megabytes() / 1e3}
    name = "{:,} users, {:,} items, {:,} rows".format(*shape)
    return pd.DataFrame(facts, index=pd.Index([name], name="data"))


if __name__ == "__main__":
    for base in BASES:
        for shape in shapes(base).values():
            estimators.world(shape)  # once, for all the forks
    kinds = [kind for kind in all_estimators() if kind.__name__ in sys.argv[1:] or not sys.argv[1:]]
    show("A fit, 300 users' lists and the memory", pd.concat(map(growth, kinds)))
