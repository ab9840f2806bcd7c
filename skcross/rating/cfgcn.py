"""Collaborative filtering with a generative concatenative network.

It has the review head and the loss of `DHCD`, with one LSTM, and rates by matrix factorisation::

    r̂ = μ + b_u + b_i + v_u · v_i
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skcross._typing import BoolArray
from skcross.data import Interactions
from skcross.parameters import Fraction, NonNegative
from skcross.rating.dhcd import JOINT_SLOTS, JointTraining, Monitor
from skcross.rating.network import Product, Training
from skcross.rating.neural_rating import NeuralRating
from skcross.rating.writer import ReviewWriter


@dataclass(eq=False, repr=False, kw_only=True)
class CFGCN(ReviewWriter, NeuralRating):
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

    #: The parameters of the form that DHCD was compared with.
    PAPER: ClassVar[dict[str, Any]] = NeuralRating.PAPER | {
        "baseline": "bias",
        "trust": 1.0,
        "monitor": "rating",
        "context_dropout": 0.0,
        "n_sampled": None,
    }

    _details: ClassVar[tuple[str, ...]] = ("rating", "time", "review")
    _docstring_slots: ClassVar[dict[str, str]] = JOINT_SLOTS

    rating_weight: NonNegative = 1.0
    review_weight: NonNegative = 1.0
    monitor: Monitor = "each"
    context_dropout: Fraction = 0.2
    regularization: NonNegative = 2.0

    def _prepare(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Training:
        return JointTraining(self, Product(), np.zeros(data.n_domains, np.intp), data, held, rng)
