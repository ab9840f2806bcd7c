"""Collaborative filtering with a generative concatenative network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from torch import nn

from skcross.parameters import Count, Fraction, NonNegative, Positive, Seed
from skcross.rating.joint import JointRating
from skcross.rating.network import Product
from skcross.rating.neural_rating import BaselineKind


@dataclass(eq=False, repr=False, kw_only=True)
class CFGCN(JointRating):
    """Factorise ratings with user and item vectors that also drive a review-writing LSTM.

    A baseline for `DHCD`, at the same cost: its rating head is a dot product, the same in every
    domain. "GCN" is a generative concatenative network, not a graph convolution. The paper's model
    has implicit feedback and characters; this one has ratings and words.

    Parameters
    ----------
    n_factors : int, default=32
        The length of a user's vector, and of an item's.
    {review_parameters}
    {rating_parameters}
    {training_parameters}

    Attributes
    ----------
    {rating_attributes}
    vocabulary_ : ndarray of str
        The tokens of the review head: ``<end>``, ``<unk>`` and then words, the commonest first.
    {training_attributes}

    References
    ----------
    Ni, Lipton, Vikram and McAuley, "Estimating Reactions and Recommending Products with Generative
    Models of Reviews", IJCNLP 2017.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(n_users=60, n_items=30, random_state=0).interactions
    >>> model = CFGCN(hidden_size=16, max_epochs=1, random_state=0).fit(X)
    >>> model.perplexity(X) < len(model.vocabulary_)
    True
    """

    n_factors: Count = 32
    rating_weight: NonNegative = 1.0
    review_weight: NonNegative = 1.0
    monitor: Literal["both", "rating"] = "both"
    embedding_size: Count = 64
    hidden_size: Count = 128
    vocabulary_size: Count | None = 10_000
    min_count: Count = 5
    max_length: Count = 100
    n_sampled: Count | None = 256
    regularization: NonNegative = 2.0
    baseline: BaselineKind = "bias"
    max_batches: Count | None = 500
    max_epochs: Count = 10
    batch_size: Count = 32
    learning_rate: Positive = 0.01
    validation_fraction: Fraction = 0.1
    patience: Count | None = 2
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _rating_head(self, n_domains: int) -> nn.Module:
        return Product()
