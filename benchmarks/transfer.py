"""The transfer models' accuracy and speed, and the audit of Cloth and Sport.

Run as ``python -m benchmarks.transfer [accuracy] [speed] [twins]``, with SKCROSS_DATA naming the
folder of the tables.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.contests import shared_users
from benchmarks.tasks import REPORTING
from benchmarks.timing import race, show
from skcross.datasets import load_table
from skcross.diagnostics import audit
from skcross.model_selection import compare

MODELS = ["CMF", "EMCDR", "SSCDR", "BiTGCF"]


def accuracy() -> None:
    """Use the reporting tasks that the leaderboard leaves out."""
    columns = {}
    for task in REPORTING:
        if task.table not in ("douban", "amazon-toys-beauty"):
            setup = shared_users(task)
            models = {name: setup.make(name) for name in ("ALS", *MODELS)}
            report = compare(models, setup.X, cv=[setup.split], metrics="ndcg@10")
            columns[task.name] = report.table["ndcg@10"]
            print(task.name, columns[task.name].round(4).to_dict(), report.errors, flush=True)
    table = pd.DataFrame(columns).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    show("NDCG@10 with the defaults", table)


def torch_loop(train: pd.DataFrame, n_epochs: int) -> None:
    """Train plain matrix factorisation, the stand-in for RecBole-CDR, which cannot be installed."""
    import torch

    user = torch.tensor(pd.factorize(train["user"])[0])
    item = torch.tensor(train.groupby(["domain", "item"]).ngroup().to_numpy())
    users, items = (torch.nn.Embedding(int(codes.max()) + 1, 64) for codes in (user, item))
    optimizer = torch.optim.Adam([users.weight, items.weight], fused=True)
    for _ in range(n_epochs):
        for rows in torch.randperm(len(user)).split(2048):
            other = torch.randint(items.num_embeddings, rows.shape)
            margins = (users(user[rows]) * (items(item[rows]) - items(other))).sum(1)
            optimizer.zero_grad()
            torch.nn.functional.softplus(-margins).mean().backward()
            optimizer.step()


def speed() -> None:
    setup = shared_users(REPORTING[1])
    train = setup.X.iloc[setup.split[0]]
    fits = {"a plain torch loop, 20 epochs": partial(torch_loop, train, 20)}
    fits |= {name: partial(setup.make(name).fit, train) for name in ("ALS", *MODELS)}
    show(f"Whole fits on {len(train):,} rows of Douban", race(fits, repeats=2))


def twins() -> None:
    X = load_table("amazon-cloth-sport")
    report = audit(X[X["split"] == "train"], X[X["split"] == "test"])
    print(f"{report}\n\n{report.twins.value_counts(['domain', 'twin_domain'])}")


if __name__ == "__main__":
    for part in (accuracy, speed, twins):
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
