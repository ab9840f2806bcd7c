"""The transfer models' accuracy and speed.

Run as ``python -m benchmarks.transfer [accuracy] [speed]``, with SKCROSS_DATA naming the
folder of the tables.
"""

import sys
from functools import partial

import pandas as pd
import torch

from benchmarks.contests import shared_users
from benchmarks.results import write_table
from benchmarks.tasks import REPORTING
from benchmarks.timing import race
from skcross.base import FactorRecommender
from skcross.data import Interactions
from skcross.model_selection import compare

MODELS = ["CMF", "EMCDR", "SSCDR", "BiTGCF"]

#: Training that is cut short, to meet the torch loop at about its own accuracy.
BRIEFLY = {
    "CMF": {"max_epochs": 2},
    "EMCDR": {"max_epochs": 2},
    "SSCDR": {"max_epochs": 8},
    "BiTGCF": {"max_epochs": 2, "learning_rate": 0.05, "validation_fraction": 0},
}


def accuracy() -> None:
    """Use the published Amazon sets, which the leaderboard leaves out."""
    columns = {}
    for task in REPORTING:
        if task.table in ("amazon-cloth-sport", "amazon-game-video-cold"):
            setup = shared_users(task)
            models = {name: setup.make(name) for name in ("ALS", *MODELS)}
            report = compare(models, setup.X, cv=[setup.split], metrics="ndcg@10")
            columns[task.name] = report.table["ndcg@10"]
            print(task.name, columns[task.name].round(4).to_dict(), report.errors, flush=True)
    table = pd.DataFrame(columns).T[["popularity", "ALS", *MODELS]]
    write_table("transfer", "accuracy", table.rename_axis("task"), ".4f")


class TorchLoop(FactorRecommender):
    """Plain matrix factorisation: the stand-in for RecBole-CDR, which cannot be installed."""

    def _fit(self, data: Interactions) -> None:
        torch.manual_seed(0)
        user, item = torch.tensor(data.user), torch.tensor(data.item)
        users, items = (
            torch.nn.Embedding.from_pretrained(0.01 * torch.randn(n_rows, 64), freeze=False)
            for n_rows in (data.n_users, data.n_items)
        )
        optimizer = torch.optim.Adam([users.weight, items.weight], lr=0.003, fused=True)
        for _ in range(20):
            for rows in torch.randperm(len(user)).split(2048):
                other = torch.randint(data.n_items, rows.shape)
                margins = (users(user[rows]) * (items(item[rows]) - items(other))).sum(1)
                optimizer.zero_grad()
                torch.nn.functional.softplus(-margins).mean().backward()
                optimizer.step()
        self.user_factors_, self.item_factors_ = (x.weight.detach().numpy() for x in (users, items))


def speed() -> None:
    setup = shared_users(REPORTING[1])
    train, test = (setup.X.iloc[rows] for rows in setup.split)
    models = {"torch loop": TorchLoop()} | {name: setup.make(name) for name in ("ALS", *MODELS)}
    for name, settings in BRIEFLY.items():
        models[f"{name}, {settings['max_epochs']} epochs"] = setup.make(name).set_params(**settings)
    table = race({name: partial(model.fit, train) for name, model in models.items()}, repeats=2)
    table["NDCG@10"] = [model.score(test) for model in models.values()]
    table = table[["ratio", "NDCG@10"]].rename_axis("model")
    write_table("transfer", "speed", table, {"ratio": ".2f"})


if __name__ == "__main__":
    for part in (accuracy, speed):
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
