"""Neural social collaborative ranking.

A user p or an item q pools the vector e of its id with the vectors g of its tags::

    pool = Σ_t e ⊙ g_t + Σ_{t<t'} g_t ⊙ g_t'                                      NSCRNetwork.pool
    z_0 = p ⊙ q,   z_l = ReLU(W_l z_{l-1} + b_l),   ŷ = w · z_L                   Tower
    loss = Σ (ŷ(u, i) - ŷ(u, j) - 1)²,   for each row (u, i) and an unseen j      regression_loss

The vectors P⁰ of the anchors, the users who have rows, then spread over the normalised graph of
friends S, and everybody else is scored with their row of P in place of p::

    P = (1 - α)(I - αS)⁻¹ P⁰                                                      propagate
"""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from skcross._typing import BoolArray, FloatArray, Table
from skcross.data import Interactions
from skcross.neural.batches import EachEpoch
from skcross.neural.layers import infer, mlp
from skcross.neural.loop import Batch, Update
from skcross.parameters import Count, Fraction, NonNegative, Positive, ProperFraction, Whole
from skcross.ranking import Scorer
from skcross.social.batches import RankingBatches, as_sparse_tensor, compact
from skcross.social.inputs import Inputs, build_inputs
from skcross.social.network import FeatureNetwork, Targets, dot_products, pairwise_products
from skcross.social.propagation import propagate
from skcross.social.ranker import PAPER_TAGS, PAPER_TRAINING, SocialRanker, TrainingSet
from skcross.social.ties import RandomWalks, has_rows, row_shares

_PAIRS_PER_BLOCK = 4096  # their hidden layers fit in the cache


class Tower(nn.Module):
    """Scores the element-wise product of a user and an item through hidden layers."""

    def __init__(
        self, n_factors: int, n_layers: int = 0, dropout: float = 0.0, init: str = "dot"
    ) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.hidden = mlp([n_factors] * (n_layers + 1), dropout)
        with torch.random.fork_rng(devices=[]):  # its weights are set below, so it uses no draws
            self.output = nn.Linear(n_factors, 1, bias=False)
        if init == "random":
            nn.init.xavier_normal_(self.output.weight)
        else:
            self._start_as_dot_product()

    @torch.no_grad()
    def _start_as_dot_product(self) -> None:
        """Let each pair of units carry the positive and the negative part of two terms' sum."""
        if not self.hidden:
            # Alone, output weights would only rescale the vectors and so evade their penalty.
            self.output.weight.fill_(1).requires_grad_(False)
            return
        units = torch.arange(self.output.in_features)
        signs = 1 - 2 * (units % 2)
        first, *later = (layer for layer in self.hidden if isinstance(layer, nn.Linear))
        first.weight.copy_(signs[:, None] * (units[:, None] // 2 == units // 2))
        for layer in later:
            nn.init.eye_(layer.weight)
        self.output.weight.copy_(signs)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Score each user against a row of items of their own, or against one shared set."""
        users = self.dropout(users)  # drops the same terms of the product, without forming it
        if not self.hidden:
            return dot_products(users * self.output.weight, items)
        return self.output(self.hidden(users[:, None] * items))[..., 0]

    @torch.no_grad()
    def score_all(self, users: FloatArray, items: FloatArray) -> FloatArray:
        """Score every user against every item, a few pairs at a time to bound the memory."""
        blocks = torch.tensor(items).split(max(1, _PAIRS_PER_BLOCK // len(users)))
        return torch.hstack([self(torch.tensor(users), block) for block in blocks]).numpy()


class NSCRNetwork(FeatureNetwork):
    """Pairwise pooling, and the loss of each user's rows from their own and their friends' side."""

    offsets: Tensor

    def __init__(self, n_users: int, pooling: str, head: Tower, **shared: Any) -> None:
        super().__init__(**shared)
        self.pooling, self.head = pooling, head
        self.register_buffer("offsets", torch.zeros(n_users, self.table.embedding_dim))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Score through the tower."""
        return self.head(users, items)

    def pool(self, bags: Tensor, vectors: Tensor, biases: Tensor) -> tuple[Tensor, Tensor]:
        """Sum the products of all pairs among the id and the tags."""
        total, bias = super().pool(bags, vectors, biases)
        pairs = pairwise_products(bags, vectors, total)
        if self.pooling == "residual":
            return total + pairs, bias
        # An id without tags is in no pair, and would be the zero vector.
        return torch.where(bags.square() @ torch.ones_like(biases) == 1, total, pairs), bias

    def batch_loss(
        self, people: Tensor, items: Tensor, biases: Tensor, targets: Targets, /, **social: Any
    ) -> Tensor:
        """Rank each row by its user's vector, and by the vector that their friends give them."""
        people = people + self.offsets[social["people"]]
        n_users = social["n_users"]
        loss = super().batch_loss(people[:n_users], items, biases, targets)
        if "shares" not in social:
            return loss
        from_friends = social["shares"] @ people[n_users:]
        as_newcomers = self.ranking_loss(from_friends, items, biases, targets)
        return loss + as_newcomers @ (targets.weight * social["social_weight"][targets.user])


@dataclass(eq=False, repr=False)
class NSCR(SocialRanker):
    """Recommend to people who are known only by their friends.

    It learns a vector for each user who has interactions, and spreads those vectors over the graph
    of friends. Choose it when some of your users are also in a social network and you want to serve
    the rest of that network. An epoch takes time linear in the rows, and the spreading linear in
    the friendships. Hidden layers make training and serving many times slower.

    The defaults depart from the paper, and rank better. ``NSCR(friends, **NSCR.PAPER)`` is the
    published form, with two hidden layers. Where most items have only a few users, give it
    ``loss="bpr"``: under the paper's loss its layers score all well-known items alike.

    Parameters
    ----------
    friends : table
        ``user, friend[, weight]``. A tie is mutual, with the larger weight of its two directions;
        a tie to oneself is ignored.
    item_tags, user_tags : table, optional
        The attributes; without them this is the paper's NSCR-a. No attribute of a user who has no
        interactions is used.
    {attribute_parameters}
    {ranking_parameters}
    n_layers : int
        Hidden layers on the product of a user's and an item's vectors. With any, a softmax has by
        default 128 negatives, in batches of at most 2,048 rows.
    layer_init : {"dot", "random"}
        ``"dot"`` starts the layers as the dot product, and without hidden ones fixes the output
        weights at 1. From Glorot's ``"random"`` weights, a penalty can shrink the vectors to zero
        before any signal gets through.
    layer_rate : float
        The hidden layers' share of `learning_rate`. Fast ones grow, so that the vectors can shrink
        and escape their penalty, and the model overfits.
    dropout : float
        The share of that product, and of each hidden layer, that training drops.
    pooling : {"residual", "pairwise"}
        ``"pairwise"`` sums the products of all pairs among the id and the tags. ``"residual"``
        adds the vectors themselves, and scales the attributes to length 0.35.
    alpha : float
        How far vectors spread: each hop counts this much. The paper's μ is 1 / alpha - 1.
    rescale : bool
        Give a user the weighted mean of the anchors' vectors, where the paper's sum shrinks with
        distance.
    social_weight : float
        The weight of a second loss, in which each user's rows are ranked by the vector that their
        friends alone would give them. It fits the vectors to the use that newcomers make of them.
    n_rounds : int
        The epochs are divided into so many rounds. Each after the first resumes from the anchors'
        propagated vectors.
    {training_parameters}

    Attributes
    ----------
    {ranking_attributes}
    tower_ : torch.nn.Module or None
        The hidden layers.
    {training_attributes}

    References
    ----------
    Wang, He, Nie and Chua, "Item Silk Road: Recommending Items from Information Domains to Social
    Users", SIGIR 2017.

    Examples
    --------
    >>> X = pd.DataFrame({"user": ["ann", "ann", "bo", "bo"], "item": [1, 2, 3, 4]})
    >>> friends = pd.DataFrame({"user": ["cy", "di"], "friend": ["ann", "bo"]})
    >>> model = NSCR(friends, regularization=0.01, random_state=0).fit(X)
    >>> sorted(model.recommend("di", k=2)["item"])
    [3, 4]
    """

    #: The method as published. Where the paper is silent, it follows the authors' code.
    PAPER: ClassVar[dict[str, Any]] = {
        **PAPER_TRAINING,
        **PAPER_TAGS,
        "pooling": "pairwise",
        "n_layers": 2,
        "layer_init": "random",
        "layer_rate": 1.0,
        "dropout": 0.2,
        "alpha": 0.5,
        "rescale": False,
        "social_weight": 0.0,
    }

    friends: Table = None
    item_tags: Table = None
    user_tags: Table = None
    _: KW_ONLY
    item_features: Table = None
    user_features: Table = None
    text_encoder: Any = None
    max_tags: Count | None = None
    new_item_ids: bool = False
    n_layers: Whole = 0
    layer_init: Literal["dot", "random"] = "dot"
    layer_rate: Positive = 0.02
    dropout: Fraction = 0.0
    pooling: Literal["residual", "pairwise"] = "residual"
    alpha: ProperFraction = 0.4
    rescale: bool = True
    social_weight: NonNegative = 1.0
    n_rounds: Count = 1

    def _inputs(self, data: Interactions, ties: sparse.csr_array) -> Inputs:
        is_pairwise = self.pooling == "pairwise"
        return build_inputs(data, "binary" if is_pairwise else "damped", self.max_tags)

    def _network(self, train: TrainingSet, **shared: Any) -> NSCRNetwork:
        if self.n_rounds > self.max_epochs:
            raise ValueError(f"n_rounds={self.n_rounds} needs max_epochs of at least as many.")
        head = Tower(self.n_factors, self.n_layers, self.dropout, self.layer_init)
        return NSCRNetwork(train.data.n_users, self.pooling, head, **shared)

    def _updates(self, network: NSCRNetwork) -> list[Update]:
        layers = Update(network.head.parameters(), self.layer_rate * self.learning_rate, "adagrad")
        return [*super()._updates(network), layers]

    def _batch_shape(self) -> tuple[int, int]:
        if self.n_layers and self.loss == "softmax" and self.n_negatives is None:
            # Hidden layers see each pair of a user and a negative, so draw fewer, more often.
            return min(self.batch_size, 2048), 128
        return super()._batch_shape()

    def _batches(
        self, train: TrainingSet, network: NSCRNetwork, batches: RankingBatches
    ) -> Iterable[Batch]:
        walks = RandomWalks(train.ties, train.anchors, self.alpha)
        round_starts = np.arange(1, self.n_rounds) * self.max_epochs // self.n_rounds

        def epoch(number: int) -> Iterator[Batch]:
            if number in round_starts:
                own = self._user_vectors(train, network)
                change = self._propagate(train, own)[0] - own
                network.offsets += torch.from_numpy(change).to(network.offsets)
            for rows in batches.epoch():
                users, others, social = rows.users, rows.users[:0], {}
                if self.social_weight:
                    shares = walks.shares(users, batches.rng)
                    others, shares = compact(row_shares(shares) if self.rescale else shares)
                    social["shares"] = as_sparse_tensor(shares)
                    social["social_weight"] = float(self.social_weight) * (shares.sum(axis=1) > 0)
                people = {"people": np.r_[users, others], "n_users": len(users)}
                yield batches.batch(rows, others) | people | social

        return EachEpoch(epoch)

    def _user_vectors(self, train: TrainingSet, network: NSCRNetwork) -> FloatArray:
        return super()._user_vectors(train, network) + network.offsets.cpu().numpy()

    def _propagate(self, train: TrainingSet, users: FloatArray) -> tuple[FloatArray, BoolArray]:
        means, mass = propagate(train.ties, users, train.anchors, self.alpha)
        if not self.rescale:
            means *= mass[:, None]
        return means, np.count_nonzero(means, axis=1) > 0

    def _extend(self, train: TrainingSet, users: FloatArray) -> tuple[FloatArray, BoolArray]:
        spread, reached = self._propagate(train, users)
        spread[train.anchors] = users[train.anchors]
        return spread, reached | train.anchors

    def _set_factors(self, train: TrainingSet, network: NSCRNetwork) -> None:
        super()._set_factors(train, network)
        self.tower_ = copy.deepcopy(network.head).cpu().eval() if self.n_layers else None
        if self.tower_ is None:
            self.item_factors_[:, :-1] *= network.head.output.weight.numpy(force=True)

    def _user_scorer(self, state: FloatArray, domain: int) -> Scorer:
        if (tower := self.tower_) is None:
            return super()._user_scorer(state, domain)
        span = self.data_.span(domain)
        people, items, biases = state[:, :-1], self.item_factors_[:, :-1], self.item_factors_[:, -1]
        return self._block_scorer(
            domain,
            lambda users: tower.score_all(people[users], items[span]) + biases[span],
            lambda users, chosen: (
                infer(tower, users=people[users], items=items[chosen, None])[:, 0] + biases[chosen]
            ),
        )

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        if self.tower_ is not None:
            raise ValueError("Hidden layers do not split into parts: explain needs n_layers=0.")
        return super()._explain(user, item)

    def _anchor_shares(self, user: int) -> FloatArray:
        # The kernel is symmetric, so what reaches the user is what spreads from them.
        data = self.data_
        nothing, is_user = np.zeros((data.n_users, 0)), np.arange(data.n_users) == user
        shares = has_rows(data) * propagate(self._ties(data), nothing, is_user, self.alpha)[1]
        return shares / shares.sum() if self.rescale else shares
