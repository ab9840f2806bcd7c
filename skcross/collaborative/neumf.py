"""Neural matrix factorisation for implicit feedback."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from skcross._typing import FloatArray, IntArray
from skcross.base import Recommender
from skcross.data import Interactions
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import infer
from skcross.neural.loop import Update
from skcross.neural.losses import logistic_loss
from skcross.neural.pairs import NeuMFNetwork, score_all_pairs
from skcross.neural.ranking import cut_for_validation
from skcross.parameters import Count, NonNegative, Seed


class NeuMF(NeuralMixin, Recommender):
    """Score a pair by a weighted product of embeddings plus an MLP on a second set of them.

    It is the usual neural baseline. `ALS` and `EASE` are faster and mostly more accurate, so choose
    it to compare with. An epoch is linear in the rows; a list costs one pass of the MLP for every
    item. Users are shared by all domains, and the size of a weight plays no part.

    Parameters
    ----------
    n_factors : int, default=32
        The width of the product's embeddings.
    mlp_width : int, default=32
        The width of the MLP's embeddings, for the user and for the item.
    hidden_layers : sequence of int, default=(32, 16)
        The widths of the ReLU layers.
    n_negatives : int, default=4
        The items drawn against each row, from its domain.
    regularization : float, default=0.1
        The L2 penalty on an embedding, each time that it is used.
    {training_parameters}

    Attributes
    ----------
    module_ : torch.nn.Module
        The network.
    {training_attributes}

    References
    ----------
    He, Liao, Zhang, Nie, Hu and Chua, "Neural Collaborative Filtering", WWW 2017.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(100, 40, random_state=0).interactions
    >>> NeuMF(max_epochs=2, random_state=0).fit(X).recommend(0, k=3, domain="book").shape
    (3, 5)
    """

    def __init__(
        self,
        n_factors: Count = 32,
        *,
        mlp_width: Count = 32,
        hidden_layers: Sequence[int] = (32, 16),
        n_negatives: Count = 4,
        regularization: NonNegative = 0.1,
        max_epochs: int = 40,
        batch_size: int = 1024,
        learning_rate: float = 0.005,
        validation_fraction: float = 0.05,
        patience: int | None = 8,
        callbacks: Sequence[Any] | None = None,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_factors = n_factors
        self.mlp_width = mlp_width
        self.hidden_layers = hidden_layers
        self.n_negatives = n_negatives
        self.regularization = regularization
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
        with self._training() as rng:
            _, rows = cut_for_validation(data, self.validation_fraction, rng)
            self.module_ = network = _Network(
                data.n_users, data.n_items, self.n_factors, self.mlp_width, self.hidden_layers
            )
            tables = [network.users.weight, network.items.weight]
            updates = [
                Update(tables, self.learning_rate, weight_decay=self.regularization),
                Update([network.product_weights, *network.mlp.parameters()], self.learning_rate),
            ]
            batches = rows.batches(self.batch_size, self.n_negatives, rng)
            validate = rows.validator(lambda: network.score)
            self.history_ = self._train(network, batches, updates, validate=validate)

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self.module_.score(users, self.data_.span(domain))

    def _score_pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        return infer(self.module_, user=users, item=items)


class _Network(NeuMFNetwork):
    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        return logistic_loss(self(user[:, None], item)).sum()

    def score(self, users: IntArray, items: slice) -> FloatArray:
        return score_all_pairs(self, users, np.r_[items])
