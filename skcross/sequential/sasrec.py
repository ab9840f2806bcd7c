"""SASRec: causal self-attention over a user's sequence in all domains."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from skorch.callbacks import LRScheduler
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.lr_scheduler import LinearLR

from skcross._typing import FloatArray, IntArray
from skcross.base import FactorRecommender, Recommender
from skcross.data import Interactions
from skcross.data.catalogue import Catalogue
from skcross.data.events import events_of
from skcross.exceptions import ParameterError
from skcross.neural.batches import EachEpoch
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import embedding
from skcross.neural.loop import Batch, Update, as_tensors
from skcross.neural.ranking import RankingRows, ScoreBlock
from skcross.neural.validation import MAX_VALIDATION_USERS
from skcross.parameters import Count, Fraction, NonNegative, Positive, Seed
from skcross.sequential.packing import Windows
from skcross.sequential.transitions import Steps

_FEWEST_BATCHES = 16
_STEPS_PER_BLOCK = 8192


@dataclass(eq=False, repr=False)
class SASRec(NeuralMixin, FactorRecommender):
    """Predict a user's next item by self-attention over their latest ones, in all domains.

    It is the usual neural baseline for sequences. `NextItem` fits far faster and is often as
    accurate, so choose this one to compare with, or for its vectors. Each step starts as its item's
    embedding plus that of its place from the end, and each block does::

        x ← x + Attention(LayerNorm(x))        over this step and the earlier ones
        x ← x + FeedForward(LayerNorm(x))

    A step's output scores the next item against the same item embeddings. The loss is a softmax
    over that item and negatives from its own domain, which a batch shares; the paper has a logistic
    loss on one negative. The learning rate falls linearly to 0 over `max_epochs`, and a small table
    gets smaller batches, so that an epoch has 16. An epoch is linear in the rows.

    Rows are ordered by ``time``, and then by their place in the table. A run of rows on one item is
    one step, and the size of a weight plays no part. `validation_fraction` is the share of the
    users, at most 1,000, whose last row is set aside.

    Parameters
    ----------
    n_factors : int, default=128
        The width of the embeddings and of every layer.
    n_blocks : int, default=1
        The number of attention blocks.
    n_heads : int, default=1
        The attention heads of a block. It must divide `n_factors`.
    history_length : int, default=50
        How many of a user's latest steps are read. Training cuts longer sequences into pieces.
    dropout : float, default=0.3
        The share of the inputs, and of each layer's outputs, that is dropped in training.
    n_negatives : int, default=512
        The items drawn uniformly from each domain for each batch.
    temperature : float or None, default=0.1
        A score is the cosine divided by this. ``None`` gives the paper's dot product, which needs
        more epochs.
    layer_rate : float, default=0.4
        The share of `learning_rate` for all but the items' embeddings, which move less often.
    {training_parameters}

    Attributes
    ----------
    module_ : torch.nn.Module
        The network.
    user_factors_, item_factors_ : ndarray
        The output at each user's last step, and the items' vectors. Their product is the score.
    {training_attributes}

    References
    ----------
    Kang and McAuley, "Self-Attentive Sequential Recommendation", ICDM 2018.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(100, 40, random_state=0).interactions
    >>> SASRec(max_epochs=1, random_state=0).fit(X).recommend(0, k=3, domain="book").shape
    (3, 5)
    """

    #: The network of the paper, which is still trained with the softmax.
    PAPER: ClassVar[dict[str, Any]] = {
        "n_factors": 50,
        "n_blocks": 2,
        "dropout": 0.5,
        "temperature": None,
        "layer_rate": 1.0,
        "learning_rate": 0.001,
        "max_epochs": 200,
    }

    n_factors: Count = 128
    _: KW_ONLY
    n_blocks: Count = 1
    n_heads: Count = 1
    history_length: Count = 50
    dropout: Fraction = 0.3
    n_negatives: Count = 512
    temperature: Positive | None = 0.1
    layer_rate: NonNegative = 0.4
    max_epochs: Count = 14
    batch_size: Count = 3072
    learning_rate: NonNegative = 0.007
    validation_fraction: Fraction = 0.0
    patience: Count | None = 5
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    _details = ("events",)

    # A score does not split into parts.
    _explain = Recommender._explain

    def _fit(self, data: Interactions) -> None:
        if self.n_factors % self.n_heads:
            raise ParameterError(f"n_heads={self.n_heads} must divide n_factors={self.n_factors}.")
        with self._training() as rng:
            train, rows = _cut_last_rows(data, self.validation_fraction, rng)
            steps = Steps.of(events_of(train))
            windows = Windows.covering(steps.starts, self.history_length)
            if not len(windows.stops):
                raise ValueError("SASRec needs a user with two items, to learn what comes next.")
            self.module_ = network = SASRecNetwork(self, data.n_items)

            def make_scorer() -> ScoreBlock:
                items = network.item_vectors()
                return lambda users, span: network.user_vectors(steps, users) @ items[span].T

            table = network.items.weight
            layers = [each for each in network.parameters() if each is not table]
            rates = self.learning_rate, self.layer_rate * self.learning_rate
            slowing = LRScheduler(
                LinearLR, start_factor=1, end_factor=0, total_iters=self.max_epochs
            )
            self.history_ = self._train(
                network,
                EachEpoch(lambda _: self._batches(steps.item, windows, data.catalogue, rng)),
                [Update([table], rates[0]), Update(layers, rates[1])],
                validate=rows.validator(make_scorer),
                callbacks=[("slowing", slowing), *(self.callbacks or [])],
            )
        self.item_factors_ = network.item_vectors()
        self.user_factors_ = network.user_vectors(
            Steps.of(events_of(data)), np.arange(data.n_users)
        )

    def _batches(
        self, items: IntArray, windows: Windows, catalogue: Catalogue, rng: np.random.Generator
    ) -> Iterator[Batch]:
        n_steps = min(self.batch_size, -(-windows.lengths.sum() // _FEWEST_BATCHES))
        for batch in windows.take(rng.permutation(len(windows.stops))).batches(n_steps):
            places, layout = batch.pack()
            targets = items[places + 1]
            order = np.argsort(catalogue.item_domain[targets], kind="stable")
            domains, n_targets = np.unique(catalogue.item_domain[targets], return_counts=True)
            negatives = [
                first + rng.choice(size, min(size, self.n_negatives), replace=False)
                for first, size in np.c_[catalogue.offsets[:-1], np.diff(catalogue.offsets)][
                    domains
                ]
            ]
            yield layout | {
                "item": np.concatenate([items[places], targets[order], *negatives]),
                "order": order,
                "sizes": [*n_targets.tolist(), *map(len, negatives)],
            }

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            return self.user_factors_
        return self.module_.user_vectors(Steps.of(events_of(rows)), np.arange(rows.n_users))


class SASRecNetwork(nn.Module):
    """The layers of `SASRec`, on steps that `Windows.pack` has laid end to end."""

    def __init__(self, model: SASRec, n_items: int) -> None:
        super().__init__()
        width, self.temperature = model.n_factors, model.temperature
        self.items = embedding(n_items, width, std=0.02)
        self.ages = nn.Parameter(0.02 * torch.randn(model.history_length, width))
        self.dropout = model.dropout
        blocks = (SASRecBlock(width, model.n_heads, model.dropout) for _ in range(model.n_blocks))
        self.blocks, self.norm = nn.ModuleList(blocks), nn.LayerNorm(width)

    def forward(self, embedded: Tensor, age: Tensor, slot: Tensor, mask: Tensor) -> Tensor:
        """Return the vector with which each step scores its next item."""
        x = _drop(self, (embedded + self.ages.index_select(0, age)) * embedded.shape[1] ** 0.5)
        for block in self.blocks:
            x = block(x, slot, mask)
        return self._directions(self.norm(x)) / (self.temperature or 1)

    def loss(self, item: Tensor, order: Tensor, sizes: list[int], **layout: Tensor) -> Tensor:
        """Return the mean of -ln softmax(next item), each among the negatives of its domain.

        `item` holds the steps, then their next items in `order`, which groups them by domain, and
        then each domain's negatives. `sizes` are those of the groups of the last two.
        """
        n_steps, n_domains = len(order), len(sizes) // 2
        inputs, outputs = self.items(item).split([n_steps, len(item) - n_steps])
        queries = self(inputs, **layout).index_select(0, order).split(sizes[:n_domains])
        vectors, codes = self._directions(outputs).split(sizes), item[n_steps:].split(sizes)
        margins = []
        for positives, query in enumerate(queries):
            negatives = n_domains + positives
            is_target = codes[positives][:, None] == codes[negatives]
            logits = (query @ vectors[negatives].T).masked_fill_(is_target, -1e9)
            margins.append(logits.logsumexp(1) - (query * vectors[positives]).sum(1))
        return functional.softplus(torch.cat(margins)).mean()

    @torch.no_grad()
    def item_vectors(self) -> FloatArray:
        """Return the vectors that the steps' outputs are multiplied with."""
        return self._directions(self.items.weight).numpy(force=True)

    @torch.no_grad()
    def user_vectors(self, steps: Steps, users: IntArray) -> FloatArray:
        """Return the output at the last step of each of `users`, or 0 for one with no steps."""
        stops = steps.starts[users + 1]
        lengths = np.minimum(stops - steps.starts[users], len(self.ages))
        vectors = np.zeros((len(users), self.ages.shape[1]), np.float32)
        active, done = np.flatnonzero(lengths), 0
        for batch in Windows(stops, lengths).take(active).batches(_STEPS_PER_BLOCK):
            places, layout = batch.pack()
            inputs = as_tensors(layout | {"item": steps.item[places]}, self.ages.device)
            outputs = self(self.items(inputs.pop("item")), **inputs).numpy(force=True)
            vectors[active[done : done + len(batch.stops)]] = outputs[layout["age"] == 0]
            done += len(batch.stops)
        return vectors

    def _directions(self, vectors: Tensor) -> Tensor:
        return vectors if self.temperature is None else functional.normalize(vectors)


class SASRecBlock(nn.Module):
    """Causal self-attention and a feed-forward layer, each added to its input."""

    def __init__(self, width: int, n_heads: int, dropout: float) -> None:
        super().__init__()
        self.n_heads, self.dropout = n_heads, dropout
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, x: Tensor, slot: Tensor, mask: Tensor) -> Tensor:
        """Transform the steps `x`, which only attention sees in their grid."""
        n_rows, _, n_slots, _ = mask.shape
        grid = x.new_zeros(n_rows * n_slots, 3 * x.shape[1]).index_copy_(0, slot, self.project(x))
        queries, keys, values = grid.view(n_rows, n_slots, 3, self.n_heads, -1).permute(
            2, 0, 3, 1, 4
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values, mask)
        x = x + _drop(self, attended.transpose(1, 2).reshape(len(grid), -1).index_select(0, slot))
        return x + _drop(self, self.feed_forward(x))


def _drop(layer: SASRecNetwork | SASRecBlock, x: Tensor) -> Tensor:
    """Apply the layer's dropout. torch's own takes over twice as long on a CPU."""
    if not layer.training or not layer.dropout:
        return x
    return x * torch.rand_like(x).ge_(layer.dropout).div_(max(1 - layer.dropout, 1e-9))


def _cut_last_rows(
    data: Interactions, fraction: float, rng: np.random.Generator
) -> tuple[Interactions, RankingRows]:
    """Set aside the last row of some users with three items, and return the rest and the cut."""
    users = rng.permutation(np.flatnonzero(np.diff(data.matrix.indptr) > 2))
    users = users[: min(round(fraction * len(users)), MAX_VALIDATION_USERS)]
    held = np.zeros(len(events_of(data)), dtype=bool)
    held[events_of(data).starts[users + 1] - 1] = True
    train = data.take_events(~held) if held.any() else data
    return train, RankingRows(train.matrix, data.take_events(held).matrix, data.catalogue.offsets)
