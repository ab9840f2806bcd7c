"""Make every network train as it would in plain torch, as the baseline of its speed.

The layers, losses and settings stay. Rows are shuffled one by one and draw their own negatives,
every table has dense gradients and an optimiser of ``torch.optim``, words are padded, and nothing
is fused. Documents are still read once a batch, and a softmax shares 256 negatives.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter
from unittest import mock

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from skcross.adaptation import tdar
from skcross.adaptation.deep_conn import ConvolutionReader
from skcross.adaptation.text_memory_network import MemoryNetwork
from skcross.neural.batches import Batches
from skcross.neural.loop import as_tensors
from skcross.neural.ranking import RankingRows
from skcross.social.batches import RankingBatches, Rows

OPTIMIZERS = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad, "sgd": torch.optim.SGD}


def train(module, batches, updates, *, max_epochs, **_) -> pd.DataFrame:
    steps, decays = [], {}
    for update in updates:
        if parameters := [each for each in update.parameters if each.requires_grad]:
            optimizer = OPTIMIZERS[update.optimizer]
            steps.append(
                (
                    update,
                    parameters,
                    optimizer(parameters, update.learning_rate, maximize=update.ascend),
                )
            )

    def penalize(table, _, rows):
        values = rows.detach()
        if rows.requires_grad:
            rows.register_hook(lambda slope: slope.add(values, alpha=decays.get(table.weight, 0)))

    hooks = []
    for table in (each for each in module.modules() if isinstance(each, nn.Embedding)):
        table.sparse = False
        if any(update.weight_decay for update in updates):
            hooks.append(table.register_forward_hook(penalize))

    seconds = []
    module.train()
    for _ in range(max_epochs):
        start = perf_counter()
        for batch in batches:
            losses = module.loss(**as_tensors(batch, "cpu"))
            losses = losses if isinstance(losses, dict) else {"loss": losses}
            gradients = {}
            for key in {update.loss for update in updates}:
                decays = {p: u.weight_decay for u, ps, _ in steps if u.loss == key for p in ps}
                found = torch.autograd.grad(losses[key], list(decays), retain_graph=True)
                gradients[key] = dict(zip(decays, found, strict=True))
            for update, parameters, optimizer in steps:
                for parameter in parameters:
                    parameter.grad = gradients[update.loss][parameter]
                optimizer.step()
        seconds.append(perf_counter() - start)
    for hook in hooks:
        hook.remove()
    module.eval()
    return pd.DataFrame({"seconds": seconds})


class RowBatches(RankingBatches):
    def __init__(self, data, features, weight, batch_size, n_negatives, *more):
        # Every row is scored against each negative, so the default 2,048 would take many minutes.
        super().__init__(data, features, weight, batch_size, min(n_negatives, 256), *more)

    def epoch(self):
        for rows in np.array_split(self.rng.permutation(len(self.data)), self.n_batches):
            places = np.arange(len(rows)), self.data.item[rows]
            yield Rows(self.data.user[rows], sparse.coo_array((self.weight.data[rows], places)))


def dot_scores(users, items, user, item):
    return (users(user)[:, None] * items(item)).sum(-1)


def peaks(reader, codes, vectors):
    # Of torch's convolutions, that of images with the channels last is the fastest.
    images = functional.embedding(codes[:, None], vectors).permute(0, 3, 1, 2)
    filters = reader.filters
    responses = functional.conv2d(
        images, filters.weight[:, :, None], filters.bias, 1, (0, *filters.padding)
    )
    return functional.max_pool2d(responses, responses.shape[2:]).flatten(1)


def embed(network, memory, owners):
    starts, lengths = memory.starts[owners], memory.starts.diff()[owners]
    places = torch.arange(int(lengths.max()))
    is_word = places < lengths[..., None]
    entries = (starts[..., None] + places) * is_word
    words = memory.words[entries]
    match = (memory.keys(words) @ memory.queries(owners)[..., None])[..., 0]
    logits = memory.temperature * match + memory.log_prior[entries]
    attention = logits.masked_fill(~is_word, -1e9).softmax(-1) * is_word
    features = functional.embedding_bag(
        words.flatten(0, -2),
        network.word_vectors,
        mode="sum",
        per_sample_weights=attention.flatten(0, -2),
    )
    features = functional.normalize(features) if network.unit_length else features
    return features.view(*owners.shape, -1)


def standardize(vectors):
    centred = vectors - vectors.mean(0)
    return centred / (centred.square().mean() + 1e-12).sqrt()


def noise_like(_, inputs):
    return tdar._NOISE * torch.randn_like(inputs)


def paired_rows(rows, batch_size, rng):
    return Batches({"user": rows.user, "item": rows.item}, batch_size, rng)


@contextmanager
def plain_torch() -> Iterator[None]:
    patches = [
        mock.patch("skcross.neural.estimator.train", train),
        mock.patch("skcross.social.ranker.RankingBatches", RowBatches),
        mock.patch("skcross.adaptation.logistic_mf.dot_scores", dot_scores),
        mock.patch("skcross.adaptation.rec_dan._owner_batches", paired_rows),
        mock.patch.object(tdar, "_standardize", standardize),
        mock.patch.object(tdar.Adversaries, "_noise_like", noise_like),
        mock.patch.object(RankingRows, "reading_batches", RankingRows.batches),
        mock.patch.object(ConvolutionReader, "peaks", peaks),
        mock.patch.object(MemoryNetwork, "_embed", embed),
    ]
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield
