"""What the neural rating models share: a baseline, a network that corrects it, and validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import nn

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import RatingRecommender
from skcross.base.biases import relative_weight
from skcross.data import Interactions
from skcross.linalg.holdout import hold_out
from skcross.neural.estimator import NeuralMixin
from skcross.neural.layers import infer, with_parts
from skcross.parameters import Count, Fraction, NonNegative, Positive, Seed
from skcross.ranking import Scorer
from skcross.rating.baseline import (
    STANDARD_ERRORS,
    Baseline,
    BaselineKind,
    favour_recent,
    fit_baseline,
)
from skcross.rating.fold_in import UserPrior
from skcross.rating.network import RatingBatches, RatingNetwork, Training, decaying, group_rows

_MAX_VALIDATION_USERS = 20_000
# Of the epochs. Free embeddings learn a blend's errors by heart before the layers find anything.
_FROZEN_SHARE = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralRating(NeuralMixin, RatingRecommender):
    """Base class of the models that predict ``baseline + trust * network``.

    A subclass adds its own parameters, as fields, and fills `_prepare`.
    """

    #: The parameters of the published form: the network alone, from a random start.
    PAPER: ClassVar[dict[str, Any]] = {"baseline": "mean", "init": "random", "max_batches": None}

    _details: ClassVar[tuple[str, ...]] = ("rating", "time")
    _docstring_slots: ClassVar[dict[str, str]] = NeuralMixin._docstring_slots | {
        "{rating_parameters}": """regularization : float
        The penalty on all squared weights, against the summed losses.
    baseline : {"blend", "bias", "mean"}
        What the network corrects: `RatingBlend`, `Bias` or, as in the papers, each domain's mean.
        The first two also weigh errors in standard deviations of their domain. With the blend,
        a user's later rows count for more, and in the first half of the epochs the ratings train
        only the layers.
    trust : float, optional
        What the correction is multiplied by. By default it is as much as the validation rows
        support, and 1 with ``baseline="mean"`` or without validation.
    init : {"svd", "random"}
        Whether embeddings start from truncated SVDs of the training rows, or at random.
    max_batches : int or None
        The most steps in an epoch. On a larger table, each step takes more ratings.""",
        "{rating_attributes}": """module_ : torch.nn.Module
        The network, with its embeddings in ``users`` and ``items``.
    baseline_ : Baseline
        What it corrects.
    trust_ : float
        What the correction is multiplied by.
    network_share_ : float
        How much of a prediction is the network's, from 0 to 1: the mean square of its corrections
        against that plus the baseline's, about each domain's mean, on the validation rows.""",
    }

    n_factors: Count = 32
    regularization: NonNegative = 3.0
    baseline: BaselineKind = "bias"
    trust: Fraction | None = None
    init: Literal["svd", "random"] = "svd"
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

    def _prepare(self, data: Interactions, held: BoolArray, rng: np.random.Generator) -> Training:
        """Build the network. It must not learn from the rows that `held` marks."""
        raise NotImplementedError

    def _fit(self, data: Interactions) -> None:
        if self.baseline == "mean":  # the papers weigh an error alike in every domain
            data = replace(data, weight=data.weight * self.biases_.spread[data.domain] ** 2)
        with self._training() as rng:
            held = hold_out(data.user, self.validation_fraction, rng, _MAX_VALIDATION_USERS)
            training = self._prepare(data, held, rng)
            self.module_ = training.network
            if self.init == "svd":
                self.module_.init_embeddings(data.take(~held), training.review_embeddings, rng)
            self.baseline_, expected = fit_baseline(
                self.baseline, data, self.biases_, training.review_embeddings, rng
            )
            errors = self.biases_.standardize(data) - expected
            n_frozen = 0
            if self.baseline == "blend":
                data, n_frozen = favour_recent(data), int(_FROZEN_SHARE * self.max_epochs)
            train, valid = data.take(~held), data.take(held)

            def validate() -> dict[str, float]:
                # A test of significance would hide the small gains of the first epochs.
                _, corrections = self._correct(valid, expected[held], must_be_significant=False)
                error = float(np.average((errors[held] - corrections) ** 2, weights=valid.weight))
                return training.validate(error) | {"rating": error}

            batch_size = max(self.batch_size, -(-len(train) // (self.max_batches or len(train))))
            self.history_ = self._train(
                self.module_,
                RatingBatches(
                    train, expected[~held], errors[~held], batch_size, rng, training, n_frozen
                ),
                training.updates(self.learning_rate, len(train)),
                validate=validate if held.any() else None,
                callbacks=decaying(self.callbacks, self.max_epochs),
            )
        training.finish()
        is_validated = bool(held.any())
        rows = held if is_validated else ~held
        self.trust_, corrections = self._correct(
            data.take(rows), expected[rows], True, is_validated
        )
        own, rest = corrections @ corrections, expected[rows] @ expected[rows]
        self.network_share_ = float(own and own / (own + rest))
        # Items are alike if these users would rate them alike. By biases alone, all would be.
        self.similarity_users_ = np.argsort(-np.bincount(data.user), kind="stable")[:128]
        self.similarity_trust_ = max(self.trust_, 0.05)

    def _correct(
        self,
        rows: Interactions,
        baseline: FloatArray,
        must_be_significant: bool,
        is_held: bool = True,
    ) -> tuple[float, FloatArray]:
        """Return the trust in the network, and its corrections of the `baseline` at that trust."""
        outputs, root = np.empty(len(rows)), np.sqrt(relative_weight(rows))
        for group in group_rows(rows.domain, np.arange(len(rows))):
            user, item = rows.user[group], rows.item[group]
            outputs[group] = infer(self.module_, user=user, item=item, baseline=baseline[group])
        trust = 1.0 if self.trust is None else self.trust
        if self.trust is None and self.baseline != "mean" and is_held:
            errors = self.biases_.standardize(rows) - baseline
            trust = estimate_trust(root * outputs, root * errors, must_be_significant)
        return trust, trust * outputs

    def _user_state(self, rows: Interactions, domain: int) -> tuple[Baseline, RatingNetwork]:
        baseline, network = self.baseline_, self.module_
        if rows is not self.data_:
            baseline = baseline.refit_users(rows, self.biases_)
            if self.trust_:
                prior = self._remember(
                    "prior", lambda: UserPrior.of(network, self.data_, self.settings_)
                )
                expected = baseline.pairs(rows.user, rows.item)
                errors = self.biases_.standardize(rows) - expected
                vectors = torch.from_numpy(prior.update(network, rows, expected, errors))
                network = with_parts(network, users=nn.Embedding.from_pretrained(vectors))
        return baseline, network

    def _user_scorer(self, state: tuple[Baseline, RatingNetwork], domain: int) -> Scorer:
        (baseline, network), trust = state, self.trust_
        mean, spread = float(self.biases_.mean[domain]), float(self.biases_.spread[domain])

        def block(users: IntArray) -> FloatArray:
            expected = baseline.block(users, self.data_.span(domain))
            correction = trust and network.block(users, domain, expected)
            return mean + spread * (expected + trust * correction)

        def pairs(users: IntArray, items: IntArray) -> FloatArray:
            expected = baseline.pairs(users, items)
            correction = trust and infer(network, user=users, item=items, baseline=expected)
            return mean + spread * (expected + trust * correction)

        return self._block_scorer(domain, block, pairs)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        return self._cosine_scorer(self._predicted_ratings, source, domain)

    def _predicted_ratings(self) -> FloatArray:
        """Describe each item by which of the most active users would like it more than usual.

        The item embeddings would not do: each domain's layers may read them differently.
        """
        users, blocks = self.similarity_users_, []
        for domain in np.unique(self.data_.catalogue.item_domain):
            block = self.baseline_.block(users, self.data_.span(domain))
            block += self.similarity_trust_ * self.module_.block(users, domain, block)
            blocks.append(block.T - block.mean(axis=1))
        scores = np.vstack(blocks)
        return scores - scores.mean(axis=1, keepdims=True)


def estimate_trust(outputs: FloatArray, errors: FloatArray, must_be_significant: bool) -> float:
    """Return the least-squares multiple of `outputs`, from 0 to 1, that fixes held-out `errors`.

    If it must be significant, it shrinks to 0 unless it stands out from its standard error.
    """
    agreement = outputs * errors
    if agreement.sum() <= 0:
        return 0.0
    # Not by BLAS, whose threads would go on spinning while torch trains.
    noise = STANDARD_ERRORS**2 * np.square(agreement).sum() / agreement.sum() ** 2
    multiple = agreement.sum() / np.square(outputs).sum()
    return float(np.clip(multiple * (1 - must_be_significant * noise), 0, 1))
