"""Matrix factorisation trained with the cross-entropy of sampled negatives.

``L = Σ cross-entropy(U_u · V_i, y) + λ/2 (‖U_u‖² + ‖V_i‖²)``, over positives and negatives.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from skcross.adaptation.base import PAPER_TRAINING, DomainwiseRecommender, Learned
from skcross.adaptation.domains import Domain
from skcross.adaptation.embeddings import Embeddings
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.data.features import take_rows
from skcross.data.growth import Growth
from skcross.neural.dot import dot_scores
from skcross.neural.loop import Update
from skcross.neural.losses import balanced_loss
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.ranking import Scorer

if TYPE_CHECKING:
    from skcross.adaptation.text_cf import TextCF

Optimizer = Literal["adagrad", "adam", "sgd"]

#: How the authors' code trains factors.
PAPER_FACTORS = PAPER_TRAINING | {
    "n_factors": 128,
    "n_negatives": 1,
    "optimizer": "sgd",
    "learning_rate": 0.02,
    "regularization": 0.01,
    "patience": None,
}


class Factorization(nn.Module):
    """Trains U and V, of one domain or of several stacked, and leaves all else as it is.

    Parameters
    ----------
    parts : sequence of Embeddings
        The starting point.
    joint : bool
        Whether E·F is part of the score that the loss sees.
    """

    user_text: Tensor
    item_text: Tensor
    item_bias: Tensor

    def __init__(self, parts: Sequence[Embeddings], joint: bool) -> None:
        super().__init__()

        def stack(name: str) -> Tensor:
            return torch.from_numpy(np.concatenate([getattr(part, name) for part in parts]))

        self.parts = parts
        self.joint = joint
        self.users = nn.Embedding.from_pretrained(stack("user_factors"), freeze=False, sparse=True)
        self.items = nn.Embedding.from_pretrained(stack("item_factors"), freeze=False, sparse=True)
        for name in ("user_text", "item_text", "item_bias"):
            self.register_buffer(name, stack(name))

    def loss(self, user: Tensor, item: Tensor) -> Tensor:
        """Return the summed cross-entropy. `item` has the positive first, and any negatives."""
        scores = dot_scores(self.users, self.items, user, item) + self.item_bias.take(item)
        if self.joint:
            scores = scores + (self.user_text[user, None] * self.item_text[item]).sum(-1)
        return balanced_loss(scores).sum()

    def shared_view(self, kind: str, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Return U and E of users, or V and F of items, less the topics of their domain.

        Those would tell a classifier at once which domain it is.
        """
        table = self.users if kind == "user" else self.items
        text = getattr(self, f"{kind}_text")[:, : self.parts[0].n_shared]
        return table(codes), text.index_select(0, codes)

    def result(self) -> list[Embeddings]:
        """Return the parts with their trained factors."""
        users = self.users.weight.split([len(part.members) for part in self.parts])
        items = self.items.weight.split([len(part.item_bias) for part in self.parts])
        return [
            replace(part, user_factors=U.numpy(force=True), item_factors=V.numpy(force=True))
            for part, U, V in zip(self.parts, users, items, strict=True)
        ]


def factorize(
    model: "LogisticMF | TextCF", domain: Domain, start: Embeddings, joint: bool = False
) -> tuple[Embeddings, pd.DataFrame]:
    """Train U and V in one domain with the settings of `model`, beside the rest of `start`."""
    with model._training() as rng:
        network = Factorization([start.restarted(model.n_factors, rng)], joint)
        rule = model.learning_rate, model.optimizer, model.regularization
        history = model._train(
            network,
            domain.batches(model.batch_size, model.n_negatives, rng),
            [Update(network.parameters(), *rule)],
            validate=domain.validator(lambda: network.result()[0].score),
        )
    return network.result()[0], history


@dataclass(eq=False, repr=False)
class LogisticMF(DomainwiseRecommender):
    """Factorise each domain on its own, with the loss of `TextCF` and none of its text.

    Choose it to measure what the reviews add to `TextCF`, or alignment to `DANN`. An epoch is
    linear in the rows, and the size of a weight plays no part.

    Parameters
    ----------
    n_factors : int, default=128
        The width of the factors.
    n_negatives : int, default=8
        The items drawn against each row.
    popularity_weight : float, default=1
        The scale of a bias, the logarithm of an item's number of users. The paper has none.
    regularization : float, default=0.08
        The L2 penalty on a user's or item's factors, each time that they are used.
    optimizer : {"adagrad", "adam", "sgd"}, default="adagrad"
        The update rule. Losses are summed over a batch.
    {training_parameters}

    Attributes
    ----------
    embeddings_ : dict of Embeddings
        The vectors of each domain.
    {training_attributes}

    References
    ----------
    The baseline MF of Yu, Lin, Ge, Ou and Qin, "Semi-supervised Collaborative Filtering by
    Text-enhanced Domain Adaptation", KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, random_state=0).interactions
    >>> LogisticMF(8, max_epochs=2, random_state=0).fit(X).embeddings_["book"].item_factors.shape
    (30, 8)
    """

    #: The parameters of the published form.
    PAPER: ClassVar[dict[str, Any]] = {**PAPER_FACTORS, "popularity_weight": 0.0}

    n_factors: Count = 128
    _: KW_ONLY
    n_negatives: Count = 8
    popularity_weight: NonNegative = 1.0
    regularization: NonNegative = 0.08
    optimizer: Optimizer = "adagrad"
    max_epochs: Count = 50
    batch_size: Count = 1024
    learning_rate: NonNegative = 0.05
    validation_fraction: Fraction = 0.0
    patience: Count | None = 5
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _learn(self, domains: Sequence[Domain]) -> Learned:
        learned = [
            factorize(self, domain, Embeddings.of_popularity(domain, self.popularity_weight))
            for domain in domains
        ]
        return self._join(domains, learned)

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Fold in the users who have fresh rows, and the new items. A new domain is trained."""
        data, parts = self.data_, {}
        known = growth.user_rows(growth.item_columns(before.matrix))
        for code in np.unique(data.domain):
            domain, span = Domain.of(data, code, 0, np.random.default_rng(0)), data.span(code)
            part = Embeddings.of_popularity(domain, self.popularity_weight)
            if (old := self.embeddings_.get(domain.name)) is None:
                parts[domain.name] = factorize(self, domain, part)[0]
                continue
            places = old.places(growth.previous_users[domain.members])
            users = take_rows(old.user_factors, places)
            items = growth.item_rows(self.item_factors_)[span, 1:]
            rows, old_rows = domain.matrix, known[domain.members][:, span]
            grown = np.flatnonzero(np.diff(rows.indptr) > np.diff(old_rows.indptr))
            new = np.flatnonzero(growth.previous_items[span] < 0)
            codes = np.where(places[grown] < 0, -1, grown)
            by_items = Folding(old_rows, users.copy(), items, self.settings_)
            by_users = Folding(old_rows.T.tocsr(), items, users, self.settings_)
            users[grown] = by_items.vectors(codes, rows[grown])
            items[new] = by_users.vectors(np.full(len(new), -1), rows[:, new].T.tocsr())
            users[grown] = by_items.vectors(codes, rows[grown])  # now with the new items
            parts[domain.name] = replace(part, user_factors=users, item_factors=items)
        self.embeddings_ = parts
        self.item_factors_ = np.concatenate([part.items() for part in parts.values()])

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        if source != domain:
            raise ValueError(
                "LogisticMF learns each domain on its own, so it cannot compare items across "
                "domains. TextCF can, by their reviews, and ALS by their users."
            )
        return super()._item_scorer(source, domain)
