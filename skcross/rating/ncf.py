"""Neural collaborative filtering for explicit ratings.

Each user and item has two embeddings, and all domains share the layers::

    r̂ = h · (v_u ⊙ v_i) + MLP([v'_u; v'_i])      L = mean (r - r̂)² + λ ‖weights‖²
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from skcross._typing import BoolArray
from skcross.data import Interactions
from skcross.neural.layers import Widths
from skcross.neural.pairs import PairMLP
from skcross.parameters import Count
from skcross.rating.network import RatingNetwork, Training
from skcross.rating.neural_rating import NeuralRating


class Fusion(nn.Module):
    """Weighs the product of the vectors' first halves, and adds layers on their second halves."""

    layered = (False, True)

    def __init__(self, width: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.product_weights = nn.Parameter(torch.ones(width))
        self.layers = PairMLP(width, sizes)

    def forward(self, user: Tensor, item: Tensor, *_: object) -> Tensor:
        """Rate paired vectors, alike in every domain."""
        user_factors, user_input = user.chunk(2, -1)
        item_factors, item_input = item.chunk(2, -1)
        product = (user_factors * item_factors) @ self.product_weights
        return product + self.layers(user_input, item_input)

    def cross(self, users: Tensor, items: Tensor, *_: object) -> Tensor:
        """Rate every item for every user."""
        user_factors, user_input = users.chunk(2, -1)
        item_factors, item_input = items.chunk(2, -1)
        product = (user_factors * self.product_weights) @ item_factors.T
        return product + self.layers.cross(user_input, item_input)


@dataclass(eq=False, repr=False, kw_only=True)
class NCF(NeuralRating):
    """Predict ratings from a weighted product of factors plus a multi-layer perceptron.

    A baseline: `NeuMF` with a linear output and squared error. It pools the domains and has no
    input that tells them apart. An epoch takes time linear in the rows.

    Parameters
    ----------
    n_factors : int, default=16
        The length of the vectors that are multiplied, and of the separate ones for the layers.
    hidden_layers : sequence of int, default=(64, 32)
        The widths of the ReLU layers.
    {rating_parameters}
    {training_parameters}

    Attributes
    ----------
    {rating_attributes}
    {training_attributes}

    References
    ----------
    He, Liao, Zhang, Nie, Hu and Chua, "Neural Collaborative Filtering", WWW 2017.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(n_users=60, n_items=30, random_state=0).interactions
    >>> NCF(max_epochs=1, random_state=0).fit(X).predict(X[:3]).shape
    (3,)
    """

    n_factors: Count = 16
    hidden_layers: Widths = (64, 32)
    max_batches: Count | None = 25

    def _prepare(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Training:
        head = Fusion(self.n_factors, self.hidden_layers)
        return Training(
            RatingNetwork(data.take(~held), 2 * self.n_factors, head, self.regularization)
        )
