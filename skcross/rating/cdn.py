"""The cross-domain network: DHCD without its reviews.

A user has one embedding v_u, and each domain d has its own items v_i and its own layers::

    z_0 = [v_u; v_i]      z_q = ReLU(W_q^d z_{q-1} + b_q^d)      r̂ = w^d · z_Q + b^d
    L = mean (r - r̂)² + λ ‖weights‖²

By default the layers correct a baseline's prediction, which is then one more entry of z_0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from skcross._typing import BoolArray
from skcross.data import Interactions
from skcross.neural.layers import Widths
from skcross.neural.pairs import PairMLP
from skcross.parameters import NonNegative
from skcross.rating.baseline import BaselineKind
from skcross.rating.network import RatingNetwork, Training
from skcross.rating.neural_rating import NeuralRating


class DomainLayers(nn.Module):
    """The rating head of CDN and DHCD: each domain has layers of its own."""

    layered = (True,)

    def __init__(self, n_domains: int, width: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.domains = nn.ModuleList(PairMLP(width, sizes) for _ in range(n_domains))
        self.from_baseline = nn.Parameter(0.3 * torch.randn(sizes[0]))

    def forward(self, user: Tensor, item: Tensor, domain: int, baseline: Tensor) -> Tensor:
        """Rate vectors in pairs."""
        return self.domains[domain](user, item, (baseline, self.from_baseline))

    def cross(self, users: Tensor, items: Tensor, domain: int, baseline: Tensor) -> Tensor:
        """Rate every item for every user."""
        layers = cast(PairMLP, self.domains[domain])
        return layers.cross(users, items, (baseline, self.from_baseline))


@dataclass(eq=False, repr=False, kw_only=True)
class CDN(NeuralRating):
    """Predict ratings from one vector per user, through separate layers for each domain.

    This is `DHCD` with ``review_weight=0`` and fewer steps: choose it when no review needs
    writing. An epoch takes time linear in the rows; ranking runs the layers on every pair.

    Parameters
    ----------
    n_factors : int, default=32
        The length of a user's vector, and of an item's.
    hidden_layers : sequence of int, default=(64, 32)
        The widths of each domain's ReLU layers.
    {rating_parameters}
    {training_parameters}

    Attributes
    ----------
    {rating_attributes}
    {training_attributes}

    References
    ----------
    Doan and Sahebi, "Review-Based Cross-Domain Collaborative Filtering: A Neural Framework",
    ComplexRec 2019.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(n_users=60, n_items=30, random_state=0).interactions
    >>> CDN(max_epochs=1, random_state=0).fit(X).predict(X[:3]).shape
    (3,)
    """

    hidden_layers: Widths = (64, 32)
    regularization: NonNegative = 0.2
    baseline: BaselineKind = "blend"

    def _prepare(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Training:
        head = DomainLayers(data.n_domains, self.n_factors, self.hidden_layers)
        return Training(RatingNetwork(data.take(~held), self.n_factors, head, self.regularization))
