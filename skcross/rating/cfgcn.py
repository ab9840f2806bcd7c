"""Collaborative filtering with a generative concatenative network."""

from dataclasses import dataclass

from torch import nn

from skcross.parameters import NonNegative
from skcross.rating.joint import JointRating
from skcross.rating.network import Product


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

    regularization: NonNegative = 2.0

    def _rating_head(self, n_domains: int) -> nn.Module:
        return Product()
