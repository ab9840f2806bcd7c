"""The models of order and time beside plain baselines and rectools.

Run as ``python -m benchmarks.sequences PART``, with SKCROSS_DATA naming the folder of the tables.
The parts are ``next_item``, ``counts`` and ``sasrec [task ...]`` for accuracy, and ``ridge [task
...]`` and ``epochs`` for speed. ``epochs`` needs rectools' environment, which ``make benchmark``
creates; a second argument names another Python.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import skcross
from benchmarks.plain_sequences import BUY_AGAIN, TRANSITIONS, TRENDING, DenseRidge, tuned
from benchmarks.results import write_table
from benchmarks.sequence_tasks import TASKS
from benchmarks.timing import race, timed
from skcross import BuyAgain, NextItem, Trending

_AMAZON = ["beauty", "toys", "sports", "beauty, shuffled", "toys, shuffled"]
_PUBLISHED_SASREC = {"beauty": 0.0531, "toys": 0.0580, "sports": 0.0314}


def _write(table: str, rows: dict[str, dict[str, float]], **formats: str) -> None:
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("task")
    write_table("sequences", table, frame, {c: formats.get(c, ".4f") for c in frame})


def next_item() -> None:
    results = {}
    for name in [*_AMAZON, "food", "kitchen", "deskdrop, last"]:
        task = TASKS[name]()
        results[name] = {"tuned transitions": tuned(TRANSITIONS, task)}
        forms = {"NextItem": task, "no times": task.with_clock("none")}
        results[name]["tie_weight=0.1"] = task.ndcg(NextItem(tie_weight=0.1).fit(task.train))
        if task.train["domain"].nunique() > 1:
            forms["target alone"] = task.alone()
        for label, form in forms.items():
            results[name][label] = form.ndcg(NextItem().fit(form.train))
    _write("next_item", results)


def counts() -> None:
    contests = {
        "deskdrop, cut": (TASKS["deskdrop, cut"](), Trending(), TRENDING),
        "groceries": (TASKS["groceries"]().alone(), BuyAgain(), BUY_AGAIN),
    }
    results = {
        name: {
            "popularity": task.ndcg(skcross.Popularity().fit(task.train)),
            "tuned by hand": tuned(plain, task),
            "model": task.ndcg(model.fit(task.train)),
            "days": model.half_life_ / 86_400,
        }
        for name, (task, model, plain) in contests.items()
    }
    _write("counts", results, days=".1f")


def sasrec(*names: str) -> None:
    for name in names or _AMAZON:
        task = TASKS[name]()
        ndcg = task.ndcg(skcross.SASRec(random_state=0).fit(task.train))
        _write("sasrec", {name: {"SASRec": ndcg, "published": _PUBLISHED_SASREC.get(name, np.nan)}})


def ridge(*names: str) -> None:
    for name in names or ("toys", "toys, shuffled", "beauty", "beauty, shuffled"):
        task, model = TASKS[name](), NextItem()
        seconds = race({"NextItem": partial(model.fit, task.train)})["seconds"].item()
        dense, dense_seconds = timed(partial(DenseRidge().fit, task.train))
        row = {"NextItem": task.ndcg(model), "dense ridge": task.ndcg(dense)}
        row |= {"seconds": seconds, "speedup": dense_seconds / seconds}
        _write("ridge", {name: row}, seconds=".2f", speedup=".0f")


def epochs(python: str = ".venv-rectools/bin/python", n_users: str = "2000", n: str = "3") -> None:
    X = TASKS["toys"]().train[["user", "item"]]
    X = X[X["user"].isin(X["user"].unique()[: int(n_users)])]
    model = skcross.SASRec(max_epochs=int(n))
    ours = race({"skcross": lambda: model.fit(X)}, 2)["seconds"].item()
    with TemporaryDirectory() as folder:
        X.to_csv(path := Path(folder, "rows.csv"), index=False)
        command = [python, Path(__file__).with_name("rectools_sasrec.py"), path, n]
        theirs = float(subprocess.check_output(command).split()[-1])
    row = {"skcross": ours, "rectools": theirs, "speedup": theirs / ours}
    label = f"{n} epochs on {int(n_users):,} users of Toys"
    _write("epochs", {label: row}, **dict.fromkeys(row, ".1f"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (next_item, counts, sasrec, ridge, epochs)}
    parts[sys.argv[1]](*sys.argv[2:])
