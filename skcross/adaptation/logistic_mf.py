"""Matrix factorisation trained with the cross-entropy of sampled negatives."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import pandas as pd
from sklearn.metrics.pairwise import cosine_similarity

from skcross._typing import FloatArray, IntArray
from skcross.adaptation.base import DomainwiseRecommender, Learned
from skcross.adaptation.domains import Domain
from skcross.adaptation.embeddings import Embeddings, Factorization
from skcross.base.hooks import Hooks
from skcross.neural.loop import Update
from skcross.parameters import Count, Fraction, NonNegative, Seed
from skcross.ranking import Scorer

Optimizer = Literal["adagrad", "adam", "sgd"]


class FactorStage(DomainwiseRecommender):
    """Base class of models that train U and V in each domain, beside what they start from."""

    n_factors: int
    n_negatives: int
    regularization: float
    optimizer: Optimizer

    def _factorize(
        self, domain: Domain, start: Embeddings, joint: bool = False
    ) -> tuple[Embeddings, pd.DataFrame]:
        with self._training() as rng:
            network = Factorization([start.restarted(self.n_factors, rng)], joint)
            rule = self.learning_rate, self.optimizer, self.regularization
            history = self._train(
                network,
                domain.batches(self.batch_size, self.n_negatives, rng),
                [Update(network.parameters(), *rule)],
                validate=domain.validator(lambda: network.result()[0].score),
            )
        return network.result()[0], history


@dataclass(eq=False, repr=False)
class LogisticMF(FactorStage):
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
        starts = [Embeddings.of_popularity(domain, self.popularity_weight) for domain in domains]
        return self._join(domains, list(map(self._factorize, domains, starts)))

    def _similarity_scorer(self, domain: int) -> Scorer:
        return Hooks._similarity_scorer(self, domain)

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        if (self.data_.catalogue.item_domain[items] != domain).any():
            raise ValueError(
                "LogisticMF learns each domain on its own, so it cannot compare items across "
                "domains. TextCF can, by their reviews, and ALS by their users."
            )
        vectors = self._item_vectors()
        return cosine_similarity(vectors[items], vectors[self.data_.span(domain)])
