"""What AutoCross costs to fit, serve and update, on large tables and beside its peers.

    python -m benchmarks.deployment serving [N_ROWS [times]]   fit, lists and single requests
    python -m benchmarks.deployment largest                    20M rows, from Parquet to lists
    python -m benchmarks.deployment domains                    one domain of Ciao, and all 28
    python -m benchmarks.deployment catalogue [N_ITEMS]        with and without titles
    python -m benchmarks.deployment updates                    partial_fit beside a refit
    python -m benchmarks.deployment peer                       rectools' two-stage ranker

Run `serving` in an environment with an earlier release to compare the two.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import skcross
from benchmarks.core import RECTOOLS_PYTHON, make_rows
from benchmarks.interfaces.measuring import latencies, process_peak_megabytes
from benchmarks.largest import processor_time
from benchmarks.plain_baselines import ndcg, split
from benchmarks.results import write_table
from benchmarks.scale import from_parquet
from benchmarks.tasks import DEVELOPMENT
from benchmarks.timing import show, timed
from skcross import ALS, AutoCross
from skcross.datasets import load_table
from skcross.model_selection import TemporalSplit

SAVED = Path("build/auto_cross.skcross")
PEER_SETTINGS = {
    "AutoCross": {},
    "with tables": {"retrieval": "tables"},
    "with one fold": {"n_rounds": 1},
}


def write(table: str, label: str, rows: dict) -> None:
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis(label)
    write_table("auto_cross", table, frame)


def generated(n_rows: int) -> pd.DataFrame:
    X = make_rows(n_rows // 20, n_rows // 50, n_rows).sample(
        frac=1, random_state=0, ignore_index=True
    )
    return X.assign(domain=pd.Categorical.from_codes(X["item"] // 13 // 200 % 2, ["book", "music"]))


def warm_up(X: pd.DataFrame, **side: pd.DataFrame) -> None:
    """Compile the kernels."""
    model = AutoCross("music", retrieval="tables", n_rounds=1, **side).fit(X)
    model.explain(*model.recommend(X["user"][:2]).iloc[0, :2])


def serving(n_rows: str = "5000000", times: str = "") -> None:
    X = generated(int(n_rows))
    X = X.assign(time=X.index) if times else X
    warm_up(X[X["user"] < 22_000])
    als = np.nan if times else timed(partial(ALS(random_state=0).fit, X))[1]
    model, fit = timed(partial(AutoCross("music").fit, X))
    users, visit = X["user"].unique(), X[X["domain"] == "music"][["item", "domain"]]
    model.recommend(users[:1])
    row = {"ALS fit, s": als, "fit, s": fit}
    row["users a second"] = 20_000 / timed(partial(model.recommend, users[:20_000]))[1]
    row["one user, ms"] = np.median(latencies(model.recommend, users[:300]))
    sessions = [visit["item"][n : n + 10].tolist() for n in range(0, 3000, 10)]
    row["one session, ms"] = np.median(latencies(lambda s: model.recommend(history=s), sessions))
    with_history = [visit[n : n + 3].assign(user=user) for n, user in enumerate(users[:300])]
    row["history table, ms"] = np.median(
        latencies(lambda h: model.recommend(h["user"].iloc[0], history=h), with_history)
    )
    SAVED.parent.mkdir(exist_ok=True)
    skcross.save(model, SAVED)
    first = (
        "import skcross, timeit; load, models = skcross.load, []; "
        f"print(timeit.timeit(lambda: models.append(load('{SAVED}')), number=1)); "
        f"print(timeit.timeit(lambda: models[0].recommend({users[0]}), number=1))"
    )
    seconds = subprocess.check_output([sys.executable, "-c", first]).split()
    row["load, s"], row["first request, s"] = map(float, seconds)

    fresh = X.sample(len(X) // 100, random_state=0)
    fresh = fresh.assign(user=np.roll(fresh["user"], 1), **({"time": len(X)} if times else {}))
    row["1% update, s"] = timed(partial(model.partial_fit, fresh))[1]
    items = X.drop_duplicates("item")
    model.partial_fit(items[: min(50_000, len(items) // 2)].assign(user=users[0]))
    best = model.recommend(users[0])["item"][0]
    row["explain, s"] = timed(partial(model.explain, users[0], best))[1]
    write("costs", "rows", {f"{len(X):,}{' with times' if times else ''}": row})


def largest() -> None:
    def job(path: Path) -> dict[str, float]:
        model, fit = processor_time(lambda: AutoCross("music").fit(pd.read_parquet(path)))
        lists, serve = processor_time(model.recommend)
        assert len(lists) == 10 * model.data_.n_users
        return {"read and fit, processor s": fit, "all lists, processor s": serve}

    write_table("auto_cross", "largest", from_parquet(job, (10**6, 200_000, 20 * 10**6)))


def domains() -> None:
    X = load_table("ciao-interactions")[["user", "item", "domain"]]
    warm_up(generated(50_000))
    models = {
        "one": AutoCross("1"),
        "one, tables": AutoCross("1", retrieval="tables"),
        "all 28": AutoCross(),
    }
    seconds = {name: timed(partial(model.fit, X))[1] for name, model in models.items()}
    write("domains", "fit, s", {"Ciao": seconds})


def catalogue(n_items: str = "1000000") -> None:
    n, rng = int(n_items), np.random.default_rng(0)
    X = make_rows(n // 10, n, 3 * n).assign(domain="music")
    words = pd.Series(np.arange(200_000)).map("w{}".format).astype("string")
    columns = [words.take(rng.zipf(1.15, n) % len(words)).reset_index(drop=True) for _ in range(8)]
    products = pd.DataFrame(
        {"item": np.arange(n) * 13 + 7, "title": columns[0].str.cat(columns[1:], sep=" ")}
    )
    rows, users = {}, X["user"].unique()[:5000]
    for name, features in {"without features": None, "with titles": products}.items():
        model, fit = processor_time(partial(AutoCross(item_features=features).fit, X))
        model.recommend(users[:100])
        seconds = processor_time(partial(model.recommend, users))[1]
        rows[name] = {
            "fit, processor s": fit,
            "a list, processor µs": 1e6 * seconds / len(users),
            "peak GB": process_peak_megabytes() / 1e3,
        }
        del model
    write("catalogue", f"{n:,} items, {len(X):,} rows", rows)


def updates() -> None:
    """Add the last rows before a cut in time, at once or in 30 steps of 1% each."""
    X, rows = load_table("steam")[["user", "item", "domain", "time"]], {}
    train, test = (X.iloc[part] for part in next(TemporalSplit("rpg", test_size=0.1).split(X)))
    for name, columns in {"with times": X.columns, "without": X.columns.drop("time")}.items():
        known = train.sort_values("time")[columns]
        refit, seconds = timed(partial(AutoCross("rpg").fit, known))
        rows[name], step, best = {}, len(known) // 100, ndcg(refit, test, "rpg").mean()
        for n_steps in 1, 30:
            model = AutoCross("rpg").fit(known[: -n_steps * step])
            starts = range(len(known) - n_steps * step, len(known), step)
            spent = [timed(partial(model.partial_fit, known[n : n + step]))[1] for n in starts]
            rows[name][f"NDCG after {n_steps}"] = ndcg(model, test, "rpg").mean() / best
            rows[name][f"time of one of {n_steps}"] = np.mean(spent) / seconds
    show("Steam, as shares of a refit's", pd.DataFrame(rows).T)


def peer(*targets: str) -> None:
    rows = {}
    for retrieval in "exact", "tables":
        AutoCross("music", retrieval=retrieval, n_rounds=1).fit(generated(50_000)).recommend()
    for task in DEVELOPMENT:
        if task.is_cold or (targets and task.target not in targets):
            continue
        train, test = split(task, 1)
        for name, settings in PEER_SETTINGS.items():
            model, fit = timed(partial(AutoCross(task.target, **settings).fit, train))
            values, serve = timed(partial(ndcg, model, test, task.target))
            rows[f"{task.target}, {name}"] = values.mean(), fit, serve

        both = pd.concat([train, test])
        codes = {
            "user_id": both.groupby("user").ngroup(),
            "item_id": both.groupby(["domain", "item"]).ngroup(),
        }
        coded = pd.DataFrame(codes).assign(in_target=both["domain"] == task.target)
        own = coded[: len(train)]
        tables = {
            "train": own,
            "test": coded[len(train) :],
            "items": own[own["in_target"]].drop_duplicates("item_id"),
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, table in tables.items():
                table.to_csv(Path(folder, f"{name}.csv"), index=False)
            command = [RECTOOLS_PYTHON, Path(__file__).with_name("rectools_two_stage.py"), folder]
            rows[f"{task.target}, rectools"] = tuple(
                map(float, subprocess.check_output(command).split())
            )
    table = pd.DataFrame(rows, index=["NDCG@10", "fit, s", "lists, s"]).T
    write_table("auto_cross", "peer", table.rename_axis("warm users"))


if __name__ == "__main__":
    parts = serving, largest, domains, catalogue, updates, peer
    {part.__name__: part for part in parts}[sys.argv[1]](*sys.argv[2:])
