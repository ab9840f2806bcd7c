"""The fit that the learned social models share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import FactorRecommender
from skcross.data import Interactions
from skcross.neural.estimator import NeuralMixin
from skcross.neural.loop import Batch, Update
from skcross.neural.validation import MAX_VALIDATION_USERS, validation_ndcg
from skcross.parameters import Count, Fraction, NonNegative, Positive, Seed
from skcross.social.batches import RankingBatches, as_sparse_tensor
from skcross.social.inputs import Inputs
from skcross.social.network import FeatureNetwork
from skcross.social.ties import has_rows, symmetric_ties

Loss: TypeAlias = Literal["softmax", "regression", "bpr"]

#: The training of the NSCR paper and its authors' code, which its baselines share.
PAPER_TRAINING: dict[str, Any] = {
    "loss": "regression",
    "regularization": 0.0,
    "item_bias": False,
    "init_std": 0.1,
    "max_epochs": 100,
    "batch_size": 1024,
    "batch_by": "row",
    "learning_rate": 0.01,
    "validation_fraction": 0.25,
    "patience": 10,
}
#: The paper's attributes are a few broad categories, and its pooling fails on hundreds of tags.
PAPER_TAGS: dict[str, Any] = {"max_tags": 19, "new_item_ids": True}

_BIAS_PSEUDO_COUNT = 0.3


class TrainingSet(NamedTuple):
    """The rows, the ties, who has rows, and the inputs."""

    data: Interactions
    ties: sparse.csr_array
    anchors: BoolArray
    inputs: Inputs


@dataclass(eq=False, repr=False, kw_only=True)
class SocialRanker(NeuralMixin, FactorRecommender):
    """Base class of models that learn from users with rows and serve their friends too.

    A model says what its inputs are (`_inputs`), builds its network (`_network`), and extends the
    trained users' vectors to everybody (`_extend`). It may add to the batches (`_batches`).
    """

    _docstring_slots = NeuralMixin._docstring_slots | {
        "{ranking_parameters}": """n_factors : int
        The length of every vector.
    loss : {"softmax", "regression", "bpr"}
        ``"regression"`` is the NSCR paper's (positive - negative - 1)². It and ``"bpr"`` draw
        uniform unseen negatives and count all rows alike. ``"softmax"`` ranks the top of a list
        far better. It shares popular negatives within a batch, weighs a row by log(1 + weight),
        and lets a user count as the square root of their total.
    n_negatives : int, optional
        Negatives for each row: by default up to 2,048 for ``"softmax"``, and otherwise 1.
    regularization : float
        The weight of the vectors' squared norm against the loss summed over all rows.
    item_bias : bool
        Whether each item has a bias.
    init_std : float
        The standard deviation of the vectors at the start.
    batch_by : {"user", "row"}
        What an epoch shuffles. Keeping a user's rows together is faster, above all with the
        softmax, but moves their vector only once an epoch.""",
        "{attribute_parameters}": """item_features, user_features : table, optional
        Further attributes: ``item[, domain]`` or ``user``, and columns of any kind.
    text_encoder : transformer or str, optional
        What reads their texts; by default their words.
    max_tags : int, optional
        Use only so many tags, those that the most users and items have.
    new_item_ids : bool
        Whether an item without rows keeps its id's vector and bias, which have only learned to
        undo its attributes. Otherwise such items are, on average, as popular as the others.""",
        "{ranking_attributes}": """user_factors_, item_factors_ : ndarray
        The vectors, and in a last column the item's bias against a 1.
    reached_ : ndarray of bool
        The users who have a vector. The others get the popular items.""",
    }

    n_factors: Count = 64
    loss: Loss = "softmax"
    n_negatives: Count | None = None
    regularization: NonNegative = 2.0
    item_bias: bool = True
    init_std: Positive = 0.03
    max_epochs: Count = 20
    batch_size: Count = 8192
    batch_by: Literal["user", "row"] = "user"
    learning_rate: Positive = 0.03
    validation_fraction: Fraction = 0.0
    patience: Count | None = 5
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _inputs(self, data: Interactions, ties: sparse.csr_array) -> Inputs:
        raise NotImplementedError

    def _network(self, train: TrainingSet, **shared: Any) -> FeatureNetwork:
        raise NotImplementedError

    def _extend(self, train: TrainingSet, users: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Return everybody's vector, given the pooled ones, and who has one."""
        raise NotImplementedError

    def _batches(
        self, train: TrainingSet, network: Any, batches: RankingBatches
    ) -> Iterable[Batch]:
        return batches

    def _updates(self, network: Any) -> list[Update]:
        return [Update([network.table.weight, network.bias.weight], self.learning_rate, "adagrad")]

    def _ties(self, data: Interactions) -> sparse.csr_array:
        return symmetric_ties(data.friends)

    def _batch_shape(self) -> tuple[int, int]:
        """Return the number of rows in a batch, and of negatives for each."""
        return self.batch_size, self.n_negatives or (2048 if self.loss == "softmax" else 1)

    def _fit(self, data: Interactions) -> None:
        ties = self._ties(data)
        with self._training() as rng:
            # Held-out rows of a known user would say nothing about users known only by friends.
            bridges = np.flatnonzero(has_rows(data) & (np.diff(ties.indptr) > 0))
            n_held = min(int(self.validation_fraction * len(bridges)), MAX_VALIDATION_USERS)
            if not n_held:
                self.history_ = self._run(data, ties, rng)
                return
            held = np.isin(data.user, rng.choice(bridges, n_held, replace=False))
            search = self._run(data.take(~held), ties, rng, truth=data.take(held).matrix)
            # The held-out users are needed as anchors, so train again with them. Replaying
            # the scores lets callbacks that monitor them act as they did the first time.
            scores = search["valid_score"][: search["best"].argmax() + 1].tolist()
            final = self._run(
                data, ties, rng, validate=iter(scores).__next__, max_epochs=len(scores)
            )
        final = final.drop(columns="valid_score").assign(stage="all users")
        self.history_ = pd.concat([search.assign(stage="validation"), final], ignore_index=True)

    def _run(
        self,
        data: Interactions,
        ties: sparse.csr_array,
        rng: np.random.Generator,
        truth: sparse.csr_array | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Train a new network on `data`, validating on `truth`, and adopt its vectors."""
        train = TrainingSet(data, ties, has_rows(data), self._inputs(data, ties))
        is_softmax = self.loss == "softmax"
        weight = _balanced_weight(data) if is_softmax else np.ones(len(data))
        # Under a softmax, log counts are the best biases for a model that knows nothing else.
        log_counts = np.log(np.bincount(data.item, weight, data.n_items) + _BIAS_PSEUDO_COUNT)
        network = self._network(
            train,
            n_features=train.inputs.items.shape[1],
            n_factors=self.n_factors,
            objective=self.loss,
            regularization=self.regularization,
            std=self.init_std,
            item_bias=torch.from_numpy(log_counts * is_softmax) if self.item_bias else None,
        )
        shape, by_user = self._batch_shape(), self.batch_by == "user"
        batches = RankingBatches(data, train.inputs, weight, *shape, is_softmax, by_user, rng)

        def score(users: IntArray, domain: int) -> FloatArray:
            return self._user_scorer(self.user_factors_, domain).block(users)

        def validate() -> float:
            self._set_factors(train, network)
            return validation_ndcg(score, truth, None, data.catalogue.offsets)

        if truth is not None:
            settings["validate"] = validate
        updates = self._updates(network)
        history = self._train(network, self._batches(train, network, batches), updates, **settings)
        self._set_factors(train, network)
        return history

    def _set_factors(self, train: TrainingSet, network: Any) -> None:
        """Set the fitted attributes from the network as it stands."""
        users, self.reached_ = self._extend(train, self._user_vectors(train, network))
        self.user_factors_ = np.c_[users, np.ones(len(users), np.float32)]
        items, biases = pool_rows(network, train.inputs.items)
        if not getattr(self, "new_item_ids", False):
            new = train.data.item_degree == 0
            attributes = (train.inputs.items - sparse.eye_array(*train.inputs.items.shape))[new]
            items[new], own = pool_rows(network, attributes)
            if (known := np.diff(attributes.indptr) > 0).any():
                shift = biases[~new].mean() - own[known].mean()
                biases[new] = np.where(known, own + shift, biases[new])
        self.item_factors_ = np.c_[items, biases]
        self._cache_ = {}

    def _user_vectors(self, train: TrainingSet, network: Any) -> FloatArray:
        return pool_rows(network, train.inputs.users)[0]

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            return self.user_factors_
        users = self._trained_codes(rows)
        return self._folding().vectors(np.where(self.reached_[users], users, -1), rows.matrix)

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        has_vector = self.reached_ if rows is self.data_ else has_rows(rows)
        if rows.item_features or rows.user_features:  # attributes can link anyone to any domain
            return has_vector
        if rows.friends is None:
            return rows.reaches(domain)
        _, component = connected_components(self._ties(rows), directed=False)
        return has_vector & np.isin(component, component[rows.reaches(domain)])

    def _anchor_shares(self, user: int) -> FloatArray | None:
        """Return each anchor's share in the vector of a user without rows, if it is their mix."""
        return None

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Split an anchor's score among their items, and anybody else's among the anchors."""
        if has_rows(self.data_)[user] or (shares := self._anchor_shares(user)) is None:
            return super()._explain(user, item)
        people, (*vector, bias) = np.flatnonzero(shares), self.item_factors_[item]
        friends = {
            "kind": "friend",
            "name": self.data_.users.decode(people).astype(object),
            "contribution": shares[people] * (self.user_factors_[people, :-1] @ vector),
        }
        return pd.concat(
            [self._item_contributions(np.r_[item], np.r_[bias]), pd.DataFrame(friends)]
        )

    def _item_vectors(self) -> FloatArray:
        return self.item_factors_[:, :-1]


@torch.no_grad()
def pool_rows(network: FeatureNetwork, rows: sparse.csr_array) -> tuple[FloatArray, FloatArray]:
    """Return the vector and the bias of each row of features."""
    table = network.table.weight
    vectors, biases = network.pool(
        as_sparse_tensor(rows).to(table.device), table, network.bias.weight
    )
    return vectors.cpu().numpy(), biases.cpu().numpy()


def _balanced_weight(data: Interactions) -> FloatArray:
    """Damp large weights and busy users, since ranking metrics count every user once."""
    weight = np.log1p(data.weight.astype(np.float64) / data.weight.min())
    weight /= np.sqrt(np.bincount(data.user, weight))[data.user]
    return weight / weight.mean()
