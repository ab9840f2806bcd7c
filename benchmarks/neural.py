"""The shared training loop against a plain torch loop, on matrix factorisation with BPR.

Run as ``python -m benchmarks.neural``, with SKCROSS_DATA naming the folder of the tables.
"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks.timing import show, timed
from skcross.data import Interactions, encode
from skcross.datasets import load_table
from skcross.linalg.holdout import hold_out
from skcross.neural.batches import Batches, NegativeSampler
from skcross.neural.dot import dot_scores
from skcross.neural.layers import embedding
from skcross.neural.loop import Update, train
from skcross.neural.losses import bpr_loss
from skcross.neural.validation import validation_ndcg

N_FACTORS, BATCH_SIZE, N_EPOCHS = 64, 2048, 20
RATES = (0.001, 0.003, 0.01)


class MF(nn.Module):
    def __init__(self, n_users: int, n_items: int) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.users, self.items = embedding(n_users, N_FACTORS), embedding(n_items, N_FACTORS)

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        return bpr_loss(dot_scores(self.users, self.items, user, item)).mean()


def shared_loop(model: MF, data: Interactions, rate: float, n_epochs: int) -> pd.DataFrame:
    sampler = NegativeSampler(data.matrix)
    columns = {"user": data.user, "item": data.item}
    batches = Batches(columns, BATCH_SIZE, np.random.default_rng(0), sampler)
    return train(model, batches, [Update(model.parameters(), rate)], max_epochs=n_epochs)


def plain_loop(model: MF, data: Interactions, rate: float, n_epochs: int) -> None:
    """Index tensors, dense gradients, default Adam, and negatives that are not even checked."""
    model.users.sparse = model.items.sparse = False
    optimizer = torch.optim.Adam(model.parameters(), lr=rate)
    users, items = torch.tensor(data.user).long(), torch.tensor(data.item).long()
    for _ in range(n_epochs):
        for rows in torch.randperm(len(data)).split(BATCH_SIZE):
            negatives = torch.randint(data.n_items, rows.shape)
            vectors = model.items(torch.column_stack([items[rows], negatives]))
            scores = (model.users(users[rows])[:, None] * vectors).sum(-1)
            optimizer.zero_grad()
            bpr_loss(scores).mean().backward()
            optimizer.step()


def measure(loop, rate: float, training: Interactions, test: Interactions) -> dict[str, float]:
    model = MF(training.n_users, training.n_items)
    _, seconds = timed(lambda: loop(model, training, rate, N_EPOCHS))
    users, items = model.users.weight.detach(), model.items.weight.detach()
    ndcg = validation_ndcg(
        lambda block, domain: users[block] @ items[training.span(domain)].T,
        test.matrix,
        training.matrix,
        training.catalogue.offsets,
    )
    return {"positives a second": N_EPOCHS * len(training) / seconds, "ndcg@10": ndcg}


def epoch_seconds(loop, data: Interactions, growth: int) -> float:
    """Time an epoch of the same rows, with tables that hold `growth` times as many."""
    model = MF(growth * data.n_users, growth * data.n_items)
    return timed(lambda: loop(model, data, RATES[0], 1))[1]


def main() -> None:
    data = encode(load_table("douban"))
    held = hold_out(data.user, 0.2, np.random.default_rng(0))
    training, test = data.take(~held), data.take(held)
    loops = {"shared": shared_loop, "plain": plain_loop}
    for loop in loops.values():
        epoch_seconds(loop, training, 1)  # warms up

    results = {
        f"{name}, rate {rate}": measure(loop, rate, training, test)
        for rate in RATES
        for name, loop in loops.items()
    }
    show(f"Douban, {N_EPOCHS} epochs", pd.DataFrame(results).T)
    growths = {
        f"{growth * (data.n_users + data.n_items):,} rows": {
            name: epoch_seconds(loop, training, growth) for name, loop in loops.items()
        }
        for growth in (1, 10, 20)
    }
    show("Seconds an epoch, by the size of the tables", pd.DataFrame(growths).T)


if __name__ == "__main__":
    main()
