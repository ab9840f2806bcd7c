"""The factorisation machine, over ids, tags and friends.

With x the features of a user and an item together, and a weight w and a vector v for each::

    ŷ = Σ_a w_a x_a + Σ_{a<b} (v_a · v_b) x_a x_b
"""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from torch import Tensor

from skcross._typing import BoolArray, FloatArray, Table
from skcross.data import Interactions
from skcross.linalg.scaling import scaled
from skcross.neural.batches import EachEpoch
from skcross.neural.loop import Batch
from skcross.parameters import Count, Fraction, NonNegative
from skcross.social.batches import RankingBatches
from skcross.social.inputs import Inputs, build_inputs
from skcross.social.network import FeatureNetwork, pairwise_products
from skcross.social.ranker import PAPER_TAGS, PAPER_TRAINING, SocialRanker, TrainingSet
from skcross.social.ties import row_shares


class FMNetwork(FeatureNetwork):
    """A factorisation machine, split into a user's and an item's side.

    Pairs across the two sides add up to a dot product, and pairs within the item's side to a bias.
    Terms of the user's side alone are left out, since they change no ranking.
    """

    def pool(self, bags: Tensor, vectors: Tensor, biases: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sum of each row's vectors, and its linear and pairwise terms."""
        total, linear = super().pool(bags, vectors, biases)
        return total, linear + pairwise_products(bags, vectors, total).sum(1)


@dataclass(eq=False, repr=False)
class FactorizationMachine(SocialRanker):
    """Score a user and an item by all pairs among their ids, attributes and friends.

    With `friends` it is the social factorisation machine, SFM. Choose it to serve users and items
    that have few rows or none by their attributes, or as a baseline for `NSCR`, which reaches
    further than the friends of friends. An epoch takes time linear in the rows and the attributes.

    Parameters
    ----------
    friends : table, optional
        ``user, friend[, weight]``, read as in `NSCR`. A user's friends are features whose values
        add up to 1.
    item_tags, user_tags : table, optional
        The attributes.
    {attribute_parameters}
    cold_user_tags : bool
        Use the tags of users who have no interactions. Leave it off when evaluating on held-out
        users whose tags come from their activity, for those would give the answer away.
    newcomer_share : float
        The share of the users whom an epoch shows as if they had no interactions: without their id
        and, unless `cold_user_tags`, their tags. With 0, as in the paper, the model leans on what
        newcomers lack, and can serve them worse than popularity does.
    tag_values : {"damped", "binary"}
        A tag's feature is the logarithm of its weight, scaled to length 0.35 for each user or
        item, or else 1.
    {ranking_parameters}
    {training_parameters}

    Attributes
    ----------
    {ranking_attributes}
    {training_attributes}

    References
    ----------
    Rendle, "Factorization Machines", ICDM 2010.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": ["ann", "ann", "bo", "bo"], "item": [1, 2, 3, 4]})
    >>> friends = pd.DataFrame({"user": ["ann", "bo", "cy"], "friend": ["jo", "max", "max"]})
    >>> model = FactorizationMachine(friends, regularization=0.01, random_state=0).fit(X)
    >>> sorted(model.recommend("cy", k=2)["item"])
    [3, 4]
    """

    #: The NSCR paper's SFM. Without side data, and with ``item_bias=False``, it is that paper's MF.
    PAPER: ClassVar[dict[str, Any]] = PAPER_TRAINING | PAPER_TAGS
    PAPER |= {"item_bias": True, "tag_values": "binary", "newcomer_share": 0.0}

    friends: Table = None
    item_tags: Table = None
    user_tags: Table = None
    _: KW_ONLY
    item_features: Table = None
    user_features: Table = None
    text_encoder: Any = None
    cold_user_tags: bool = False
    newcomer_share: Fraction = 0.5
    tag_values: Literal["damped", "binary"] = "damped"
    max_tags: Count | None = None
    new_item_ids: bool = False
    regularization: NonNegative = 0.3

    def _ties(self, data: Interactions) -> sparse.csr_array:
        nobody = sparse.csr_array((data.n_users, data.n_users), dtype=np.float32)
        return nobody if data.friends is None else super()._ties(data)

    def _inputs(self, data: Interactions, ties: sparse.csr_array) -> Inputs:
        friends = row_shares(ties)
        return build_inputs(data, self.tag_values, self.max_tags, friends, self.cold_user_tags)

    def _network(self, train: TrainingSet, **shared: Any) -> FMNetwork:
        return FMNetwork(**shared)

    def _batches(
        self, train: TrainingSet, network: FMNetwork, batches: RankingBatches
    ) -> Iterable[Batch]:
        inputs = train.inputs
        personal = scaled(inputs.users, columns=~inputs.of_newcomers)
        has_others = abs(inputs.users) @ inputs.of_newcomers > 0

        def epoch(number: int) -> Iterator[Batch]:
            hidden = has_others & (batches.rng.random(len(has_others)) < self.newcomer_share)
            batches.set_inputs(inputs.items, inputs.users - scaled(personal, hidden))
            return iter(batches)

        return EachEpoch(epoch)

    def _extend(self, train: TrainingSet, users: FloatArray) -> tuple[FloatArray, BoolArray]:
        return users, np.diff(train.inputs.users.indptr) > 0
