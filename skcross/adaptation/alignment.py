"""Adversarial alignment of a target's factors with those of its sources."""

from collections.abc import Hashable, Sequence

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from skcross.adaptation.base import DomainwiseRecommender, Learned
from skcross.adaptation.domains import Domain, PairedBatches, check_target
from skcross.adaptation.embeddings import Factorization
from skcross.adaptation.logistic_mf import FactorStage, Optimizer
from skcross.data import Interactions
from skcross.neural.layers import mlp
from skcross.neural.loop import Update


class DomainClassifier(nn.Module):
    """Tells target vectors, labelled 1, from source vectors."""

    def __init__(self, width: int, hidden_layers: Sequence[int]) -> None:
        super().__init__()
        widths = [width, *hidden_layers]
        self.layers = nn.Sequential(mlp(widths), nn.Linear(widths[-1], 1))

    def forward(
        self, target: Tensor, source: Tensor, counts: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the summed cross-entropy, the accuracy, and the target's logits.

        `counts` tells how many rows each vector stands for, the target's first.
        """
        logits = self.layers(torch.cat([target, source]))[:, 0]
        margins = torch.cat([logits[: len(target)], -logits[len(target) :]])
        counts = torch.ones_like(margins) if counts is None else counts.to(margins.dtype)
        accuracy = counts @ (margins > 0).to(counts.dtype) / counts.sum()
        return counts @ softplus(-margins), accuracy, logits[: len(target)]


class Adversaries(nn.Module):
    """The factors of both sides, and a classifier each for ``[U; E]`` and for ``[V; F]``."""

    def __init__(
        self, target: Factorization, source: Factorization, hidden_layers: Sequence[int]
    ) -> None:
        super().__init__()
        self.target = target
        self.source = source
        width = target.users.embedding_dim + target.parts[0].n_shared
        self.classifiers = nn.ModuleList(DomainClassifier(width, hidden_layers) for _ in range(2))

    def loss(
        self, user: Tensor, item: Tensor, source_user: Tensor, source_item: Tensor
    ) -> dict[str, Tensor]:
        """Return L_s + L_t as ``loss`` and L_U + L_V as ``domain_loss``, with what to watch."""
        losses = {"loss": self.target.loss(user, item) + self.source.loss(source_user, source_item)}
        watched = {}
        for kind, classifier, codes in zip(
            ("user", "item"),
            self.classifiers,
            ((user, source_user), (item[:, 0], source_item[:, 0])),
            strict=True,
        ):
            (targets, n_targets), (sources, n_sources) = map(_distinct, codes)
            target = self.target.shared_view(kind, targets)
            source = self.source.shared_view(kind, sources)
            loss, accuracy, _ = classifier(target, source, torch.cat([n_targets, n_sources]))
            norms = target.detach()[:, : self.target.users.embedding_dim].norm(dim=1)
            losses["domain_loss"] = losses.get("domain_loss", 0) + loss
            watched[f"{kind}_accuracy"] = accuracy
            watched[f"{kind}_norm"] = (norms * n_targets).sum() / len(user)
        return losses | watched


def _distinct(codes: Tensor) -> tuple[Tensor, Tensor]:
    """Count the rows of each code, so that a classifier sees its vector once."""
    return codes.unique(return_counts=True)


class AligningRecommender(DomainwiseRecommender):
    """Base class of models that align the factors of an earlier stage across domains."""

    target: Hashable | None
    alignment_rate: float
    classifier_learning_rate: float
    source_learning_rate: float
    regularization: float
    n_target_negatives: int
    restart_target: bool
    hidden_layers: Sequence[int]
    optimizer: Optimizer

    def _fit(self, data: Interactions) -> None:
        check_target(data, self.target)
        super()._fit(data)

    def _align(self, stage: FactorStage, domains: Sequence[Domain], joint: bool = False) -> Learned:
        parts, earlier = self._run(stage, domains)
        place = [domain.name for domain in domains].index(self.target)
        source_domains = [*domains[:place], *domains[place + 1 :]]
        domain, start = domains[place], parts.pop(place)

        with self._training() as rng:
            if self.restart_target:
                start = start.restarted(stage.n_factors, rng)
            target, source = Factorization([start], joint), Factorization(parts, joint)
            network = Adversaries(target, source, self.hidden_layers)
            rows = domain.batches(self.batch_size, self.n_target_negatives, rng)
            batches = PairedBatches(rows, source_domains, stage.n_negatives, rng.spawn(1)[0])
            factors = [*target.parameters(), *source.parameters()]
            classifiers = network.classifiers.parameters()
            rule = self.optimizer
            updates = [
                Update(source.parameters(), self.source_learning_rate, rule, stage.regularization),
                Update(target.parameters(), self.learning_rate, rule, self.regularization),
                Update(classifiers, self.classifier_learning_rate, loss="domain_loss"),
                Update(factors, self.alignment_rate, loss="domain_loss", ascend=True),
            ]
            validate = domain.validator(lambda: target.result()[0].score)
            history = self._train(network, batches, updates, validate=validate)

        parts = source.result()
        parts.insert(place, target.result()[0])
        history = history.assign(stage=type(self).__name__)
        return parts, pd.concat([earlier, history], ignore_index=True)
