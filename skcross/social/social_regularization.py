"""Matrix factorisation that keeps friends close.

::

    loss = ranking loss of e_u · e_i  +  β/2 Σ_u Σ_{f friend of u} sim(u, f) ‖e_u - e_f‖²
"""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from torch import Tensor

from skcross._typing import BoolArray, FloatArray, Table
from skcross.data import Interactions
from skcross.linalg.scaling import scaled
from skcross.neural.batches import EachEpoch
from skcross.neural.loop import Batch
from skcross.parameters import NonNegative, Positive
from skcross.social.batches import RankingBatches
from skcross.social.inputs import Inputs, build_inputs
from skcross.social.network import FeatureNetwork, Targets
from skcross.social.propagation import first_anchors, interpolate
from skcross.social.ranker import PAPER_TRAINING, SocialRanker, TrainingSet
from skcross.social.ties import has_rows, row_shares

_TIES_PER_BLOCK = 100_000


class SRNetwork(FeatureNetwork):
    """Matrix factorisation in which each user is pulled towards the mean of their friends."""

    def batch_loss(
        self, people: Tensor, items: Tensor, biases: Tensor, targets: Targets, /, **social: Any
    ) -> Tensor:
        """Add a term with the gradient of ``β/2 Σ_u Σ_f sim(u, f) ‖e_u - e_f‖²``."""
        distances = (people - social["friends_mean"]).square().sum(1)
        return super().batch_loss(people, items, biases, targets) + social["pull"] @ distances


@dataclass(eq=False, repr=False)
class SocialRegularization(SocialRanker):
    """Matrix factorisation with a penalty on the distance between friends.

    A user without interactions gets the vector that makes the penalty least: the weighted mean of
    their friends'. Choose it as a baseline for `NSCR`, or to steady users who have few
    interactions. An epoch takes time linear in the rows and the friendships.

    Parameters
    ----------
    friends : table
        ``user, friend[, weight]``, read as in `NSCR`.
    user_tags : table, optional
        A tie between two tagged users counts (1 + Jaccard) / 2 of its weight; without tags this is
        the NSCR paper's SR-a. The tags of a user who has no interactions are not used.
    social_weight : float
        β, the weight of the penalty against the loss summed over all rows. A tie of
        average weight counts 1.
    {ranking_parameters}
    {training_parameters}

    Attributes
    ----------
    {ranking_attributes}
    {training_attributes}

    References
    ----------
    Ma, Zhou, Liu, Lyu and King, "Recommender Systems with Social Regularization", WSDM 2011.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": ["ann", "ann", "bo", "bo"], "item": [1, 2, 3, 4]})
    >>> friends = pd.DataFrame({"user": ["cy", "di"], "friend": ["ann", "bo"]})
    >>> model = SocialRegularization(friends, regularization=0.01, random_state=0).fit(X)
    >>> sorted(model.recommend("di", k=2)["item"])
    [3, 4]
    """

    #: The NSCR paper's SR.
    PAPER: ClassVar[dict[str, Any]] = dict(PAPER_TRAINING)

    friends: Table = None
    user_tags: Table = None
    _: KW_ONLY
    social_weight: NonNegative = 0.3
    learning_rate: Positive = 0.04

    def _inputs(self, data: Interactions, ties: sparse.csr_array) -> Inputs:
        return build_inputs(data, tags=None)

    def _network(self, train: TrainingSet, **shared: Any) -> SRNetwork:
        return SRNetwork(**shared)

    def _batches(
        self, train: TrainingSet, network: SRNetwork, batches: RankingBatches
    ) -> Iterable[Batch]:
        ties = train.ties
        similarity = _similarity(train.data, ties / ties.data.mean() if ties.nnz else ties)
        pull, shares = self.social_weight * similarity.sum(axis=1), row_shares(similarity)

        def epoch(number: int) -> Iterator[Batch]:
            # Users without rows are solved for, since gradient steps would reach them slowly.
            own = self._user_vectors(train, network)
            everyone, _ = interpolate(similarity, own, train.anchors, tolerance=1e-2)
            for rows in batches.epoch():
                users = rows.users
                in_batch = np.bincount(rows.weights.row) / batches.n_rows[users]
                social = {"pull": in_batch * pull[users], "friends_mean": shares[users] @ everyone}
                yield batches.batch(rows) | social

        return EachEpoch(epoch)

    def _extend(self, train: TrainingSet, users: FloatArray) -> tuple[FloatArray, BoolArray]:
        return interpolate(_similarity(train.data, train.ties), users, train.anchors)

    def _anchor_shares(self, user: int) -> FloatArray:
        similarity = _similarity(self.data_, self._ties(self.data_))
        return first_anchors(similarity, has_rows(self.data_), user)


def _similarity(data: Interactions, ties: sparse.csr_array) -> sparse.csr_array:
    """Scale each tie by (1 + Jaccard) / 2 of its users' tags, if both have some."""
    if data.user_tags is None:
        return ties
    tags = scaled(data.user_tags.matrix.sign(), has_rows(data))
    counts, similarity = tags.sum(axis=1), ties.copy()
    users, friends = similarity.tocoo().coords
    tagged = np.flatnonzero(counts[users] * counts[friends])
    for block in np.array_split(tagged, len(tagged) // _TIES_PER_BLOCK + 1):
        user, friend = users[block], friends[block]
        common = tags[user].multiply(tags[friend]).sum(axis=1)
        jaccard = common / (counts[user] + counts[friend] - common)
        similarity.data[block] *= (1 + jaccard) / 2
    return similarity
