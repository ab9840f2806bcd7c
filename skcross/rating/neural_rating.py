"""What the neural rating models share: a baseline, a network that corrects it, and validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import nn

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import RatingRecommender
from skcross.base.biases import relative_weight
from skcross.data import Interactions
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import infer, with_parts
from skcross.neural.loop import Update
from skcross.neural.validation import hold_out
from skcross.parameters import Count, Fraction, NonNegative, Positive, Seed
from skcross.ranking import ItemIndex, Scorer
from skcross.rating.baseline import Baseline, fit_baseline, trusted_share
from skcross.rating.descriptors import describe_by_users
from skcross.rating.fold_in import UserPrior
from skcross.rating.network import START_NORM, RatingBatches, RatingNetwork, SideBatches, group_rows
from skcross.rating.schedule import decaying

BaselineKind: TypeAlias = Literal["blend", "bias", "mean"]

_MAX_VALIDATION_USERS = 5000
_DESCRIPTOR_WIDTH = 24
_N_JUDGES = 128
_LEAST_TRUST_IN_LIKENESS = 0.05


@dataclass
class Plan:
    """A network, with what it learns from besides ratings."""

    network: RatingNetwork
    side_batches: SideBatches | None = None
    #: Returns a loss to add to the validation score, and values to log.
    side_validation: Callable[[], tuple[float, dict[str, float]]] | None = None
    #: A unit vector for each item, from its reviews.
    themes: FloatArray | None = None
    #: Over how many terms the side loss is a mean, if not over the rows.
    n_side_terms: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralRating(NeuralMixin, RatingRecommender):
    """Base class of the models that predict ``baseline + trust * network``.

    A subclass adds its own parameters, as fields, and fills `_plan`.
    """

    _details: ClassVar[tuple[str, ...]] = ("rating", "time")
    _docstring_slots: ClassVar[dict[str, str]] = NeuralMixin._docstring_slots | {
        "{rating_parameters}": """regularization : float
        The penalty on all squared weights, against the summed losses.
    baseline : {"blend", "bias", "mean"}
        What the network corrects: the biases blended with other cheap signals, the biases alone,
        or, as in the papers, only each domain's mean rating, with vectors that start at random.
    max_batches : int or None
        The most steps in an epoch. On a larger table, each step takes more ratings.""",
        "{rating_attributes}": """module_ : torch.nn.Module
        The network, with its vectors in ``users`` and ``items``.
    baseline_ : Baseline
        What it corrects.
    trust_ : float
        The share of the correction that is applied: as much as the validation rows support. It is
        1 with ``baseline="mean"`` and without validation.""",
    }

    n_factors: Count = 32
    regularization: NonNegative = 3.0
    baseline: BaselineKind = "bias"
    max_batches: Count | None = 100
    max_epochs: Count = 10
    batch_size: Count = 32
    learning_rate: Positive = 0.01
    validation_fraction: Fraction = 0.1
    patience: Count | None = 2
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    module_: RatingNetwork = field(init=False)
    baseline_: Baseline = field(init=False)
    trust_: float = field(init=False)

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        return {"n_factors": 4, "max_epochs": 1, "max_batches": 3}

    def _plan(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Plan:
        """Build the network. It must not learn from the rows that `held` marks."""
        raise NotImplementedError

    def _fit(self, data: Interactions) -> None:
        with self._training() as rng:
            held = hold_out(data.user, self.validation_fraction, rng, _MAX_VALIDATION_USERS)
            plan = self._plan(data, held, rng)
            train, valid = data.take(~held), data.take(held)
            self.module_ = plan.network
            if self.baseline != "mean":
                self.module_.start_at_tastes(train, plan.themes, rng)
            elif plan.themes is not None:  # an item has few reviews to learn them from by gradients
                self.module_.items.weight.data += START_NORM * torch.from_numpy(plan.themes)
            descriptors = [] if plan.themes is None else [plan.themes]
            if self.baseline == "blend":
                descriptors.append(describe_by_users(data, _DESCRIPTOR_WIDTH, rng))
            self.baseline_, expected = fit_baseline(
                self.baseline, data, self.biases_, descriptors, rng
            )
            errors = self.biases_.standardize(data) - expected

            def validate() -> dict[str, float]:
                # Caution would hide the small gains of the first epochs, and so stop training.
                _, squared_error = self._judge(valid, errors[held], cautious=False)
                loss, logged = plan.side_validation() if plan.side_validation else (0.0, {})
                loss += self.module_.rating_weight * squared_error
                return {"score": -loss, "rating": squared_error, **logged}

            batch_size = max(self.batch_size, -(-len(train) // (self.max_batches or len(train))))
            self.history_ = self._train(
                self.module_,
                RatingBatches(train, errors[~held], batch_size, rng, plan.side_batches),
                self._updates(len(train), plan.n_side_terms or len(train)),
                validate=validate if held.any() else None,
                callbacks=decaying(self.callbacks, self.max_epochs),
            )
            self.trust_ = self._judge(valid, errors[held], cautious=True)[0] if held.any() else 1.0

    def _updates(self, n_rows: int, n_side_terms: int) -> list[Update]:
        """Leave the tables to the network's own penalty, and let the other weights decay.

        The losses are means, so each part's penalty is divided by the number of terms in its loss.
        """
        network, penalty = self.module_, 2 * self.regularization
        tables = [each.weight for each in network.modules() if isinstance(each, nn.Embedding)]
        head = list(network.head.parameters())
        side = [each for each in network.parameters() if each not in {*tables, *head}]
        return [
            Update(tables, self.learning_rate),
            Update(head, self.learning_rate, weight_decay=penalty / n_rows),
            Update(side, self.learning_rate, weight_decay=penalty / n_side_terms),
        ]

    def _judge(
        self, valid: Interactions, errors: FloatArray, cautious: bool
    ) -> tuple[float, float]:
        """Return the trust that held-out rows give the network, and the squared error then left."""
        corrections, root = np.empty(len(valid)), np.sqrt(relative_weight(valid))
        for rows in group_rows(valid.domain, np.arange(len(valid))):
            corrections[rows] = infer(self.module_, user=valid.user[rows], item=valid.item[rows])
        corrections, errors = root * corrections, root * errors
        trust = 1.0 if self.baseline == "mean" else trusted_share(corrections, errors, cautious)
        return trust, float(np.mean((errors - trust * corrections) ** 2))

    def _score_pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        scores = self.baseline_.pairs(users, items)
        if self.trust_:
            scores += self.trust_ * infer(self.module_, user=users, item=items)
        return self._in_rating_units(scores, self.data_.catalogue.item_domain[items[0]])

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._in_rating_units(self._block(users, domain, self.trust_), domain)

    def _block(self, users: IntArray, domain: int, trust: float) -> FloatArray:
        scores = self.baseline_.block(users, self.data_.span(domain))
        if trust:
            scores += trust * self.module_.block(users, domain)
        return scores

    def _fold_in(self, users: IntArray) -> None:
        data, network = self.data_, self.module_
        self.biases_ = self.biases_.refit_users(data)
        self.baseline_ = self.baseline_.refit_users(data, self.biases_)
        if self.trust_:
            prior = self._remember_for_items("prior", lambda: UserPrior.of(network, data.training))
            errors = self.biases_.standardize(data) - self.baseline_.pairs(data.user, data.item)
            vectors = torch.from_numpy(prior.update(network, data, errors))
            self.module_ = with_parts(network, users=nn.Embedding.from_pretrained(vectors))

    def _similarity_scorer(self, domain: int) -> Scorer:
        tastes, span = self._remember("likeness", self._likeness), self.data_.span(domain)
        index = self._remember(("likeness", domain), lambda: ItemIndex(tastes[span]))
        return index.scorer(tastes, self._n_jobs)

    def _likeness(self) -> FloatArray:
        """Describe each item by which of the most active users would like it more than usual.

        The item vectors would not do: each domain's layers may read them differently.
        """
        judges = np.argsort(-np.bincount(self.data_.user), kind="stable")[:_N_JUDGES]
        trust = max(self.trust_, _LEAST_TRUST_IN_LIKENESS)  # biases alone make all items alike
        domains = np.unique(self.data_.catalogue.item_domain)
        blocks = [self._block(judges, domain, trust).T for domain in domains]
        scores = np.vstack([block - block.mean(axis=0) for block in blocks])
        return normalize(scores - scores.mean(axis=1, keepdims=True))

    def _in_rating_units(self, scores: FloatArray, domain: int) -> FloatArray:
        return float(self.biases_.mean[domain]) + float(self.biases_.spread[domain]) * scores
