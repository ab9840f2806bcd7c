"""The fit that the learned social models share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base.folding import FoldingRecommender
from skcross.data import Interactions
from skcross.neural.estimator import NeuralMixin
from skcross.neural.loop import Batch, Update
from skcross.neural.validation import MAX_VALIDATION_USERS, validation_ndcg
from skcross.social.batches import UserBatches, as_sparse_tensor
from skcross.social.features import Features
from skcross.social.network import FeatureNetwork
from skcross.social.ties import symmetric_ties

Loss: TypeAlias = Literal["softmax", "regression", "bpr"]

_BIAS_PSEUDO_COUNT = 0.3


@dataclass(frozen=True)
class Task:
    """What one run of training sees: the rows, the ties, who has rows, and all features."""

    data: Interactions
    ties: sparse.csr_array
    anchors: BoolArray
    features: Features


class SocialRanker(NeuralMixin, FoldingRecommender):
    """Base class of models that learn from users with rows and serve their friends too.

    A model says what its features are (`_features`), builds its network (`_network`), and extends
    the trained users' vectors to everybody (`_extend`). It may add to the batches (`_feed`).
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
        Whether each item has a bias.""",
        "{ranking_attributes}": """user_factors_, item_factors_ : ndarray
        The vectors, and in a last column the item's bias against a 1.
    reached_ : ndarray of bool
        The users who have a vector. The others get the popular items.""",
    }

    n_factors: int
    loss: Loss
    n_negatives: int | None
    regularization: float
    item_bias: bool

    def _features(self, data: Interactions, ties: sparse.csr_array, anchors: BoolArray) -> Features:
        raise NotImplementedError

    def _network(self, task: Task, **shared: Any) -> FeatureNetwork:
        raise NotImplementedError

    def _extend(self, task: Task, users: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Return everybody's vector, given the pooled ones, and who has one."""
        raise NotImplementedError

    def _feed(self, task: Task, network: Any, batches: UserBatches) -> Iterable[Batch]:
        return batches

    def _updates(self, network: FeatureNetwork) -> list[Update]:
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
            # The held-out users are anchors too good to lose, so train again with them. Replaying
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
        anchors = has_rows(data)
        task = Task(data, ties, anchors, self._features(data, ties, anchors))
        is_softmax = self.loss == "softmax"
        weight = _balanced_weight(data) if is_softmax else np.ones(len(data))
        # Under a softmax, log counts are the best biases for a model that knows nothing else.
        log_counts = np.log(np.bincount(data.item, weight, data.n_items) + _BIAS_PSEUDO_COUNT)
        network = self._network(
            task,
            n_features=task.features.items.shape[1],
            n_factors=self.n_factors,
            objective=self.loss,
            regularization=self.regularization,
            item_bias=torch.from_numpy(log_counts * is_softmax) if self.item_bias else None,
        )
        batches = UserBatches(data, task.features, weight, *self._batch_shape(), is_softmax, rng)

        def validate() -> float:
            self._adopt(task, network)
            return validation_ndcg(self._score, truth, None, data.catalogue.offsets)

        if truth is not None:
            settings["validate"] = validate
        updates = self._updates(network)
        history = self._train(network, self._feed(task, network, batches), updates, **settings)
        self._adopt(task, network)
        return history

    def _adopt(self, task: Task, network: Any) -> None:
        """Set the fitted attributes from the network as it stands."""
        users, self.reached_ = self._extend(task, self._user_vectors(task, network))
        self.user_factors_ = np.c_[users, np.ones(len(users), np.float32)]
        items, biases = pool_rows(network, task.features.items)
        # An item without rows was only ever a negative, so its id has learned to undo its tags.
        new = np.flatnonzero(task.data.item_degree == 0)
        ids = sparse.eye_array(*task.features.items.shape, format="csr")
        items[new] = pool_rows(network, task.features.items[new] - ids[new])[0]
        self.item_factors_ = np.c_[items, biases]
        self._cache_ = {}

    def _user_vectors(self, task: Task, network: Any) -> FloatArray:
        return pool_rows(network, task.features.users)[0]

    def _knows(self, domain: int) -> BoolArray:
        data = self.data_
        if data.item_tags or data.user_tags:  # tags can link anyone to any domain
            return self.reached_
        if data.friends is None:
            return data.reaches(domain)
        _, circle = connected_components(self._ties(data), directed=False)
        return self.reached_ & np.isin(circle, circle[data.reaches(domain)])

    def _fold_in(self, users: IntArray) -> None:
        super()._fold_in(np.where(self.reached_[users], users, -1))
        self.reached_ = np.ones(len(users), dtype=bool)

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

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        return {"n_factors": 8, "max_epochs": 1, "learning_rate": 0.2}


@torch.no_grad()
def pool_rows(network: FeatureNetwork, rows: sparse.csr_array) -> tuple[FloatArray, FloatArray]:
    """Return the vector and the bias of each row of features."""
    table = network.table.weight
    vectors, biases = network.pool(
        as_sparse_tensor(rows).to(table.device), table, network.bias.weight
    )
    return vectors.cpu().numpy(), biases.cpu().numpy()


def has_rows(data: Interactions) -> BoolArray:
    """Tell which users are anchors."""
    return np.diff(data.matrix.indptr) > 0


def _balanced_weight(data: Interactions) -> FloatArray:
    """Damp large weights and busy users, since ranking metrics count every user once."""
    weight = np.log1p(data.weight, dtype=np.float64)
    weight /= np.sqrt(np.bincount(data.user, weight))[data.user]
    return weight / weight.mean()
