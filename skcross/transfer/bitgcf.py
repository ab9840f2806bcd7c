"""Graph convolution in each domain, with shared users exchanging features at every layer."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from skcross._typing import FloatArray, IntArray
from skcross.base import FactorRecommender
from skcross.data import Interactions
from skcross.data.interactions import pair_matrix
from skcross.linalg.holdout import hold_out
from skcross.neural.batches import Batches, NegativeSampler
from skcross.neural.estimator import NeuralMixin
from skcross.neural.loop import Update
from skcross.neural.losses import RANKING_LOSSES
from skcross.neural.validation import MAX_VALIDATION_USERS, validation_ndcg
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.transfer.accounts import (
    Accounts,
    require_shared_users,
    trained_accounts,
)
from skcross.transfer.products import SparseMatrix, score_items

_FEWEST_STEPS_PER_EPOCH = 4


class BiTGCF(NeuralMixin, FactorRecommender):
    """Propagate features over each domain's graph, and mix each user's across their domains.

    A user has an embedding in each of their domains, and every domain helps every other. It is
    meant for warm users; a cold one is served by the mean of their features elsewhere. `CMF` is
    faster and mostly more accurate. Every step runs over the whole graph, in time proportional to
    ``rows * n_factors * n_layers``, so batches are large. It ignores the size of a weight.

    Parameters
    ----------
    n_factors : int, default=64
        The width of each layer. A score is the dot product of all the layers side by side.
    n_layers : int, default=2
        The rounds of propagation and transfer.
    retention : float, default=0.8
        The paper's λ. Half of a shared user's new features are their domains' features, weighted by
        their rows. The other half keeps this share of its own, and takes the rest from the others.
    loss : {"bpr", "logistic", "softmax"}, default="bpr"
        The authors' is ``"logistic"``, which learns more slowly.
    n_negatives : int, default=4
        The items drawn against each row, from its domain.
    regularization : float, default=2.0
        The L2 penalty on the embeddings, relative to the noise in a graph of this density.
    dropout : float, default=0.0
        The share of each layer's features that a step drops.
    {training_parameters}

    Attributes
    ----------
    account_factors_ : ndarray of shape (n_accounts, (n_layers + 1) * n_factors)
        The layers of each user in each of their domains, by domain and then by user.
    item_factors_ : ndarray of shape (n_items, (n_layers + 1) * n_factors)
        The layers of each item.
    {training_attributes}

    References
    ----------
    Liu, Li, Li and Pan, "Cross Domain Recommendation via Bi-directional Transfer Graph
    Collaborative Filtering Networks", CIKM 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(100, 40, random_state=0).interactions
    >>> BiTGCF(max_epochs=2, random_state=0).fit(X).recommend(0, k=3, domain="book").shape
    (3, 5)
    """

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {"n_layers": 3, "dropout": 0.1, "loss": "logistic"}

    def __init__(
        self,
        n_factors: Count = 64,
        *,
        n_layers: Count = 2,
        retention: Fraction = 0.8,
        loss: Literal["bpr", "logistic", "softmax"] = "bpr",
        n_negatives: Count = 4,
        regularization: NonNegative = 2.0,
        dropout: Fraction = 0.0,
        max_epochs: Count = 20,
        batch_size: Count = 100_000,
        learning_rate: NonNegative = 0.02,
        validation_fraction: Fraction = 0.05,
        patience: Count | None = 6,
        callbacks: Sequence[Any] | None = None,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_factors = n_factors
        self.n_layers = n_layers
        self.retention = retention
        self.loss = loss
        self.n_negatives = n_negatives
        self.regularization = regularization
        self.dropout = dropout
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.callbacks = callbacks
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def _fit(self, data: Interactions) -> None:
        require_shared_users(self)
        accounts, offsets = trained_accounts(self), data.catalogue.offsets
        (account, item), shape = accounts.matrix.nonzero(), accounts.matrix.shape
        with self._training() as rng:
            held = hold_out(account, self.validation_fraction, rng, MAX_VALIDATION_USERS)
            train, truth = (pair_matrix(account[rows], item[rows], shape) for rows in (~held, held))
            network = _Network(self, accounts, train)

            def validate() -> float:
                users, items = network()

                def score(block: IntArray, domain: int) -> Tensor:
                    return users[block] @ items[data.span(domain)].T

                return validation_ndcg(score, truth, train, offsets)

            size = min(self.batch_size, -(-train.nnz // _FEWEST_STEPS_PER_EPOCH))
            rows = {"user": account[~held], "item": item[~held]}
            # Random entries would give the graph singular values of up to twice this.
            noise = np.sqrt(train.nnz / np.array(shape)).mean()
            decay = self.regularization * noise / train.nnz
            self.history_ = self._train(
                network,
                Batches(rows, size, rng, NegativeSampler(train, offsets), self.n_negatives),
                [Update(network.parameters(), self.learning_rate, weight_decay=decay)],
                validate=validate if held.any() else None,
            )
        # The validation rows still serve as edges of the graph.
        edges = _edges(accounts.matrix, data.item_degree)
        embeddings = network.users.detach().numpy(), network.items.detach().numpy()
        layers = _layers(*embeddings, edges, edges.T, _transfer(accounts, self.retention))
        kept = [next(layers) for _ in range(self.n_layers + 1)]
        self.account_factors_, self.item_factors_ = map(np.hstack, zip(*kept, strict=True))

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            accounts, layers = trained_accounts(self), self.account_factors_
        else:
            accounts = Accounts.of(rows)
            layers = self._embed_fresh(accounts, self._trained_codes(rows))
        factors, own = _blend(accounts) @ layers, accounts.span(domain)
        factors[accounts.user[own]] = layers[own]
        return factors

    def _embed_fresh(self, accounts: Accounts, users: IntArray) -> FloatArray:
        """Propagate with the items fixed. A new account starts at the mean of its items."""
        edges = _edges(accounts.matrix, self.data_.item_degree)
        transfer = _transfer(accounts, self.retention)
        items = np.hsplit(self.item_factors_[np.unique(edges.indices)], self.n_layers + 1)
        edges = edges[:, np.unique(edges.indices)]
        before = trained_accounts(self).find(users[accounts.user], accounts.domain)
        learned = self.account_factors_[before, : self.n_factors]
        layers = [np.where(before[:, None] >= 0, learned, normalize(edges, "l1") @ items[0])]
        for layer in items[:-1]:
            layers.append(transfer @ _propagate(layers[-1], edges @ layer))
        return np.hstack(layers)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Follow each item's messages through the layers; the user's embeddings are the rest."""
        everyone = trained_accounts(self)
        own = np.flatnonzero(everyone.user == user)
        accounts = Accounts(np.zeros_like(own), everyone.domain[own], everyone.matrix[own])
        edges = _edges(accounts.matrix, self.data_.item_degree).tocoo()
        transfer = _transfer(accounts, self.retention).toarray()
        is_home = accounts.domain == self.data_.catalogue.item_domain[item]
        serving = is_home if is_home.any() else accounts.n_rows / accounts.n_rows.sum()

        shape = -1, self.n_layers + 1, self.n_factors
        receivers = self.account_factors_[own[edges.row]].reshape(shape)
        messages = (1 + receivers) * self.item_factors_[edges.col].reshape(shape)
        contributions = np.zeros(edges.nnz)
        for sent, met in combinations(range(self.n_layers + 1), 2):
            share = serving @ np.linalg.matrix_power(transfer, met - sent)
            meets = self.item_factors_[item].reshape(shape)[0, met]
            contributions += share[edges.row] * edges.data * (messages[:, sent] @ meets)
        return self._with_baseline(self._item_contributions(edges.col, contributions), user, item)


def _propagate(own: Any, neighbours: Any) -> Any:
    return own + neighbours + own * neighbours


def _layers(
    users: Any, items: Any, to_users: Any, to_items: Any, transfer: Any, drop: Any = lambda x: x
) -> Iterator[tuple[Any, Any]]:
    """Yield the features of accounts and items, layer after layer, as arrays or as tensors."""
    while True:
        yield users, items
        users, items = (
            transfer @ drop(_propagate(users, to_users @ items)),
            drop(_propagate(items, to_items @ users)),
        )


def _edges(matrix: sparse.csr_array, item_degree: IntArray) -> sparse.csr_array:
    """Weigh each edge by ``1 / √(the account's rows × the item's rows)``."""
    n_rows = np.diff(matrix.indptr)
    weights = (np.repeat(n_rows, n_rows) * item_degree[matrix.indices]) ** -0.5
    return sparse.csr_array((np.float32(weights), matrix.indices, matrix.indptr), matrix.shape)


def _blend(accounts: Accounts) -> sparse.csr_array:
    """Return users by accounts: each account's share of its user's rows."""
    pairs = accounts.user, np.arange(len(accounts))
    return normalize(sparse.csr_array((np.float32(accounts.n_rows), pairs)), "l1")


def _transfer(accounts: Accounts, retention: float) -> sparse.csr_array:
    """Return accounts by accounts: the mean of the user's mix and of the domain's mix."""
    mix = sparse.csr_array(_blend(accounts))[accounts.user]
    account, sibling = mix.nonzero()
    n_others = np.diff(mix.indptr)[account] - 1
    kept = np.where(n_others > 0, retention, 1)
    mix.data += np.where(account == sibling, kept, (1 - retention) / n_others.clip(1))
    return mix / np.float32(2)


class _Network(nn.Module):
    def __init__(self, model: BiTGCF, accounts: Accounts, train: sparse.csr_array) -> None:
        super().__init__()
        self.n_layers, self.row_loss = model.n_layers, RANKING_LOSSES[model.loss]
        # A user's embeddings start out equal, which keeps the domains' spaces aligned.
        start = torch.randn(accounts.user.max() + 1, model.n_factors)[accounts.user]
        self.users = nn.Parameter(0.05 * start)
        self.items = nn.Parameter(0.05 * torch.randn(train.shape[1], model.n_factors))
        edges = _edges(train, train.sum(axis=0))
        matrices = edges, edges.T.tocsr(), _transfer(accounts, model.retention)
        self.graph = nn.ModuleList(map(SparseMatrix, matrices))
        self.dropout = nn.Dropout(model.dropout)

    def forward(self) -> tuple[Tensor, Tensor]:
        to_users, to_items, transfer = self.graph
        layers = _layers(self.users, self.items, to_users, to_items, transfer, self.dropout)
        users, items = zip(*(next(layers) for _ in range(self.n_layers + 1)), strict=True)
        return torch.cat(users, dim=1), torch.cat(items, dim=1)

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        users, items = self()
        return self.row_loss(score_items(users, items, user, item)).mean()
