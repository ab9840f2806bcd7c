"""The models of order and time beside plain baselines and rectools.

Run as ``python -m benchmarks.sequences PART``, with SKCROSS_DATA naming the folder of the tables.
The parts are ``next_item``, ``counts`` and ``sasrec`` for accuracy, and ``ridge``, ``requests`` and
``epoch`` for speed. ``epoch`` needs rectools' environment, which ``make benchmark`` creates; a
second argument names another Python.
"""

import copy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import skcross
from benchmarks.plain_sequences import BUY_AGAIN, TRANSITIONS, TRENDING, DenseRidge, tuned
from benchmarks.sequence_tasks import TASKS
from benchmarks.timing import race, show, timed
from skcross import BuyAgain, NextItem, Trending

_AMAZON = ["beauty", "toys", "sports", "beauty, shuffled", "toys, shuffled"]


def next_item() -> None:
    results = {}
    for name in [*_AMAZON, "food", "kitchen", "deskdrop, last"]:
        task = TASKS[name]()
        results[name] = {"tuned transitions": tuned(TRANSITIONS, task)}
        forms = {"NextItem": task, "no times": task.with_clock("none")}
        if task.train["domain"].nunique() > 1:
            forms["target alone"] = task.alone()
        for label, form in forms.items():
            results[name][label] = form.ndcg(NextItem().fit(form.train))
        results[name]["tie_weight=0.1"] = task.ndcg(NextItem(tie_weight=0.1).fit(task.train))
    show("NDCG@10", pd.DataFrame(results).T)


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
            "its half-life in days": model.half_life_ / 86_400,
        }
        for name, (task, model, plain) in contests.items()
    }
    show("NDCG@10", pd.DataFrame(results).T)


def sasrec() -> None:
    results = {}
    for name in _AMAZON:
        task = TASKS[name]()
        results[name] = task.ndcg(skcross.SASRec(random_state=0).fit(task.train))
    show("NDCG@10", pd.Series(results, name="SASRec").to_frame())


def ridge() -> None:
    task, results = TASKS["toys"](), {}
    models = {"NextItem": NextItem(), "tie_weight=0.1": NextItem(tie_weight=0.1)}
    models["dense ridge"] = DenseRidge()
    NextItem().fit(task.train.head(1000))  # loads the compiled loops
    for name, model in models.items():
        _, seconds = timed(lambda model=model: model.fit(task.train))
        results[name] = {"seconds to fit": seconds, "ndcg@10": task.ndcg(model)}
    show("Toys", pd.DataFrame(results).T)


def requests() -> None:
    X = TASKS["groceries"]().train.sort_values("time", kind="stable")
    old, fresh = X[: -len(X) // 100], X[-len(X) // 100 :]
    for kind in (NextItem, Trending, BuyAgain):
        model = kind().fit(old)
        work = {
            "refit": lambda kind=kind: kind().fit(X),
            "partial_fit": lambda model=model: copy.copy(model).partial_fit(fresh),
        }
        show(f"{kind.__name__} on groceries, after 1% new rows", race(work, 2))

    X = TASKS["toys"]().train
    model, session = NextItem().fit(X), X["item"].head(5).tolist()
    work = {"sessions": lambda: [model.recommend(history=session) for _ in range(1000)]}
    show("NextItem on Toys, 1,000 sessions of five items", race(work))


def epoch(python: str = ".venv-rectools/bin/python", n_users: str = "1000") -> None:
    X = TASKS["toys"]().train[["user", "item"]]
    X = X[X["user"].isin(X["user"].unique()[: int(n_users)])]
    model = skcross.SASRec(max_epochs=1)
    seconds = {"skcross": race({"skcross": lambda: model.fit(X)})["seconds"].item()}
    with TemporaryDirectory() as folder:
        X.to_csv(path := Path(folder, "rows.csv"), index=False)
        command = [python, Path(__file__).with_name("rectools_sasrec.py"), path]
        seconds["rectools"] = float(subprocess.check_output(command).split()[-1])
    table = pd.Series(seconds, name="seconds").to_frame()
    show(f"A fit of one epoch on {n_users} users of Toys", table.assign(ratio=table / table.min()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (next_item, counts, sasrec, ridge, requests, epoch)}
    parts[sys.argv[1]](*sys.argv[2:])
