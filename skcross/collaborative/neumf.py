"""Neural matrix factorisation for implicit feedback."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from skcross._typing import FloatArray, IntArray
from skcross.base import Recommender
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import Widths, infer, with_parts
from skcross.neural.loop import Update
from skcross.neural.losses import balanced_loss
from skcross.neural.pairs import NeuMFNetwork
from skcross.neural.ranking import cut_for_validation, log_popularity
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.ranking import Scorer


@dataclass(eq=False, repr=False)
class NeuMF(NeuralMixin, Recommender):
    """Score a pair by a weighted product of embeddings plus an MLP on a second set of them.

    It is the usual neural baseline. `ALS` and `EASE` are faster and often more accurate, so choose
    it to compare with. An epoch is linear in the rows. A list, and so each user of a validation,
    costs one pass of the MLP for every item. Users are shared by all domains, and the size of a
    weight plays no part.

    Parameters
    ----------
    n_factors : int, default=128
        The width of the product's embeddings.
    mlp_width : int, default=32
        The width of the MLP's embeddings, for the user and for the item.
    hidden_layers : sequence of int, default=(32, 16)
        The widths of the ReLU layers.
    n_negatives : int, default=4
        The items drawn against each row, from its domain.
    regularization : float, default=0.08
        The L2 penalty on an embedding, each time that it is used.
    popularity_weight : float, default=1
        The scale of a bias, the logarithm of an item's number of users. The paper has none.
    layer_rate : float, default=0.05
        The share of `learning_rate` for all but the embeddings; the paper's is 1. Fast layers grow,
        so that the embeddings can shrink and escape their penalty, and the model overfits.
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

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {"popularity_weight": 0.0, "layer_rate": 1.0}

    n_factors: Count = 128
    _: KW_ONLY
    mlp_width: Count = 32
    hidden_layers: Widths = (32, 16)
    n_negatives: Count = 4
    regularization: NonNegative = 0.08
    popularity_weight: NonNegative = 1.0
    layer_rate: NonNegative = 0.05
    max_epochs: Count = 25
    batch_size: Count = 1024
    learning_rate: NonNegative = 0.005
    validation_fraction: Fraction = 0.0
    patience: Count | None = 8
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _fit(self, data: Interactions) -> None:
        with self._training() as rng:
            _, rows = cut_for_validation(data, self.validation_fraction, rng)
            self.module_ = network = _Network(
                data.n_users, data.n_items, self.n_factors, self.mlp_width, self.hidden_layers
            )
            bias = self.popularity_weight * log_popularity(rows.matrix, rows.offsets)
            network.register_buffer("item_bias", torch.from_numpy(bias).float())
            tables = [network.users.weight, network.items.weight]
            layers = [network.product_weights, *network.mlp.parameters()]
            updates = [
                Update(tables, self.learning_rate, weight_decay=self.regularization),
                Update(layers, self.layer_rate * self.learning_rate),
            ]
            batches = rows.batches(self.batch_size, self.n_negatives, rng)
            validate = rows.validator(lambda: network.score)
            self.history_ = self._train(network, batches, updates, validate=validate)

    def _user_state(self, rows: Interactions, domain: int) -> "_Network":
        """Return the network, with the embeddings of these users."""
        network = self.module_
        if rows is self.data_:
            return network
        tables = network.users.weight.numpy(force=True), network.items.weight.numpy(force=True)
        folding = self._remember(
            "folding", lambda: Folding(self.data_.matrix, *tables, self.settings_)
        )
        vectors = torch.from_numpy(folding.vectors(self._trained_codes(rows), rows.matrix))
        return with_parts(network, users=nn.Embedding.from_pretrained(vectors))

    def _user_scorer(self, state: "_Network", domain: int) -> Scorer:
        return self._block_scorer(
            domain,
            lambda users: state.score(users, self.data_.span(domain)),
            lambda users, items: infer(state, user=users, item=items),
        )

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        table = self.module_.items.weight
        return self._cosine_scorer(
            lambda: table.numpy(force=True)[:, : self.n_factors], source, domain
        )


class _Network(NeuMFNetwork):
    item_bias: Tensor

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        return super().forward(user, item) + self.item_bias[item]

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        return balanced_loss(self(user[:, None], item)).sum()

    @torch.no_grad()
    def score(self, users: IntArray, items: slice) -> FloatArray:
        user_factors, user_input = self.branches(self.users.weight[users])
        item_factors, item_input = self.branches(self.items.weight[items])
        scores = self.mlp.cross(user_input, item_input).add_(self.item_bias[items])
        return scores.addmm_(user_factors * self.product_weights, item_factors.T).numpy(force=True)
