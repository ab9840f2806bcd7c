"""The deep hybrid cross-domain model: ratings and reviews from the same vectors."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from skcross._typing import IntArray
from skcross.neural.layers import Widths
from skcross.parameters import NonNegative
from skcross.rating.cdn import DomainLayers
from skcross.rating.joint import JointRating
from skcross.rating.neural_rating import BaselineKind


@dataclass(eq=False, repr=False, kw_only=True)
class DHCD(JointRating):
    """Predict ratings in every domain, and write the review that a user might give.

    A user has one vector for all domains. With an item's vector it goes through the layers of the
    item's domain, which give the rating, and into each step of an LSTM, which gives the review.
    Reviews are only targets: `predict` needs no text, and a row without one still teaches ratings.

    Choose it when you want the text. An epoch passes over all ratings and at most
    ``max_batches * batch_size`` reviews, drawn afresh, and nearly all of its time goes to those.

    Parameters
    ----------
    n_factors : int, default=32
        The length of a user's vector, and of an item's.
    hidden_layers : sequence of int, default=(64, 32)
        The widths of each domain's ReLU layers.
    lstm_per_domain : bool, default=False
        Whether each domain has an LSTM of its own, as well as its own rating layers.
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
    Doan and Sahebi, "Review-Based Cross-Domain Collaborative Filtering: A Neural Framework",
    ComplexRec 2019.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(n_users=60, n_items=30, random_state=0).interactions
    >>> model = DHCD(hidden_size=16, max_epochs=1, random_state=0).fit(X)
    >>> [len(review.split()) for review in model.generate(X[:2], max_length=1)]
    [1, 1]
    >>> model.perplexity(X) < len(model.vocabulary_)
    True
    """

    hidden_layers: Widths = (64, 32)
    lstm_per_domain: bool = False
    regularization: NonNegative = 0.2
    baseline: BaselineKind = "blend"

    def _rating_head(self, n_domains: int) -> nn.Module:
        return DomainLayers(n_domains, self.n_factors, self.hidden_layers)

    def _lstm_of_domain(self) -> IntArray:
        return np.arange(self.data_.n_domains) * bool(self.lstm_per_domain)
