"""Load the HTTP service: ``python -m benchmarks.service [race | memory | MODEL]``.

race     ALS on Gowalla, against FastAPI and uvicorn written by hand over implicit; a worker each
memory   a worker's memory over 100,000 requests
MODEL    a saved model's top rate, and its latency at 500 requests a second
"""

import argparse
import tempfile
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import skcross
from benchmarks.results import write_table
from benchmarks.service.client import load, running
from skcross.datasets import load_gowalla
from skcross.nesting import unwrap


def one_user_each(model) -> list[dict]:
    data = unwrap(model)[1].data_
    users = data.users.decode(np.random.default_rng(0).integers(data.n_users, size=20_000))
    return [{"users": [user], "k": 10} for user in users.tolist()]


def sessions(model) -> list[dict]:
    """Return anonymous visits, each of up to five items that some user has."""
    data = unwrap(model)[1].data_
    rows = data.matrix[np.random.default_rng(0).integers(data.n_users, size=500)]
    visits = (own[:5] for own in np.split(rows.indices, rows.indptr[1:-1]) if len(own))
    return [{"history": data.catalogue.decode(own).to_dict("records")} for own in visits]


def assert_as_in_python(answer: dict, model, body: dict) -> None:
    tables = {"history": pd.DataFrame(body["history"])} if "history" in body else {}
    expected = skcross.recommend(model, **body | tables)
    lists = pd.DataFrame(answer["recommendations"])
    pd.testing.assert_frame_equal(
        lists[["item", "score"]].astype({"item": str}),
        expected[["item", "score"]].astype({"item": str}),
        check_dtype=False,
        rtol=1e-3,
    )


def save_als(folder: Path):
    model = skcross.ALS(64, regularization=30.0, max_epochs=3, random_state=0)
    skcross.save(model.fit(load_gowalla()[["user", "item"]]), folder / "model")
    data = model.data_
    ids = {"user_ids": data.users.values, "item_ids": data.catalogue.items[0].values}
    np.savez(folder / "factors", users=model.user_factors_, items=model.item_factors_, **ids)
    sparse.save_npz(folder / "seen", sparse.csr_matrix(data.matrix), compressed=False)
    return model


def race(folder: Path, n_requests: int) -> pd.DataFrame:
    model, rows = save_als(folder), {}
    bodies = one_user_each(model)
    by_hand = "uvicorn", "benchmarks.service.by_hand:app", "--no-access-log"
    with (
        running("skcross", "serve", str(folder / "model"), "--workers", "1") as (ours, _),
        running(*by_hand, FACTORS=str(folder)) as (theirs, _),
    ):
        routes = {
            "skcross": (ours, "/recommend"),
            "by hand, async def": (theirs, "/asynchronous"),
            "by hand, def": (theirs, "/threaded"),
        }
        for route in routes.values():
            assert_as_in_python(load(*route, bodies, 100, 4)[1], model, bodies[0])
        for connections in (1, 4, 32):
            # Turns even out the machine's changes of speed.
            turns = [
                {name: load(*to, bodies, n_requests, connections)[0] for name, to in routes.items()}
                for _ in range(3)
            ]
            rates = pd.DataFrame(turns).map(itemgetter("requests a second")).median()
            own, by_hand = rates.pop("skcross"), rates.max()
            rows[connections] = {"`skcross serve`": own, "by hand": by_hand, "ratio": own / by_hand}
    return pd.DataFrame(rows).T.rename_axis("connections")


def memory(folder: Path, n_requests: int) -> pd.DataFrame:
    model, used = save_als(folder), {}
    bodies = one_user_each(model)[:9500] + sessions(model)
    with running("skcross", "serve", str(folder / "model"), "--workers", "1") as (port, server):
        worker = max(server.children(), key=lambda child: child.memory_info().rss)
        for step in range(1, 11):
            load(port, "/recommend", bodies, n_requests // 10, 32)
            used[step * n_requests // 10] = worker.memory_full_info().uss / 2**20
    shown = {f"{count:,}": size for count, size in list(used.items())[::3]}
    return pd.DataFrame(shown, index=pd.Index(["private MiB"], name="after requests"))


def of_a_file(path: Path, n_requests: int, workers: int, domain: str | None) -> pd.DataFrame:
    model, rows = skcross.load(path), {}
    with running("skcross", "serve", str(path), "--workers", str(workers)) as (port, _):
        kinds = {"known users": one_user_each(model), "sessions": sessions(model)}
        kinds["known users with a dated history"] = [
            user | {"history": [row | {"time": "2026-03-01T12:00:00Z"} for row in visit["history"]]}
            for user, visit in zip(*kinds.values(), strict=False)
        ]
        for name, asked in kinds.items():
            bodies = [body | {"domain": domain} for body in asked]
            assert_as_in_python(load(port, "/recommend", bodies, 200, 8)[1], model, bodies[0])
            top, paced = (load(port, "/recommend", bodies, n_requests, 32, r)[0] for r in (0, 500))
            rows[name] = {"top rate": top["requests a second"]}
            rows[name] |= {"median ms": paced["median ms"], "99th percentile ms": paced["p99 ms"]}
    return pd.DataFrame(rows).T.rename_axis("requests for")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", nargs="?", default="race")
    parser.add_argument("--requests", type=int, help="in each run")
    parser.add_argument("--workers", type=int, default=1, help="for a MODEL")
    parser.add_argument("--domain", help="for a MODEL with no target")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "race":
            table = race(Path(folder), options.requests or 1500)
        elif options.what == "memory":
            table = memory(Path(folder), options.requests or 100_000)
        else:
            n_requests = options.requests or 5000
            table = of_a_file(Path(options.what), n_requests, options.workers, options.domain)
    write_table("service", options.what if options.what in ("race", "memory") else "model", table)
