"""DANN: adversarial alignment of two domains' factors, with nothing to anchor them.

The module and the losses are those of `TDAR` without E and F, and L_t has negatives too.
"""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from skcross.adaptation.base import Cloned, DomainwiseRecommender, Learned
from skcross.adaptation.domains import Domain
from skcross.adaptation.logistic_mf import LogisticMF, Optimizer
from skcross.adaptation.tdar import PAPER_ALIGNMENT, align
from skcross.neural.layers import Widths
from skcross.parameters import Count, Fraction, NonNegative, Seed, Whole


@dataclass(eq=False, repr=False)
class DANN(DomainwiseRecommender):
    """Factorise each domain, then move the factors until classifiers confuse the domains.

    It is `TDAR` without the text and with negatives in the target. Choose it as that model's
    baseline: it reads no review, and nothing tells it which parts of two domains belong together.
    An epoch is linear in the rows, and the size of a weight plays no part.

    Parameters
    ----------
    target : hashable
        The sparse domain. Every other domain is a source.
    factorization : LogisticMF, optional
        The first stage, which is copied and gets this model's settings as in `TDAR`.
    n_factors : int, optional
        The width of the factors; by default that of `factorization`.
    alignment_rate, classifier_learning_rate, source_learning_rate, regularization : float
        As in `TDAR`.
    n_target_negatives, restart_target, hidden_layers, stabilize, match_moments, optimizer, memory
        As in `TDAR`, but by default the target has 8 negatives a row, and moments are not matched:
        without an anchor, that magnifies a sparse target's noise.
    {training_parameters}

    Attributes
    ----------
    embeddings_ : dict of Embeddings
        The vectors of each domain.
    history_ : pandas.DataFrame
        As in `TDAR`.

    References
    ----------
    Ganin et al., "Domain-Adversarial Training of Neural Networks", JMLR 2016, as applied to
    recommendation by Yu, Lin, Ge, Ou and Qin, KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, overlap=0, random_state=0).interactions
    >>> model = DANN(target="music", max_epochs=2, random_state=0).fit(X)
    >>> model.history_.dropna(subset="train_item_accuracy").epoch.tolist()
    [1, 2]
    """

    #: The parameters of the form that TDAR was compared with.
    PAPER = Cloned(
        factorization=LogisticMF(**LogisticMF.PAPER), n_target_negatives=1, **PAPER_ALIGNMENT
    )

    target: Hashable | None = None
    _: KW_ONLY
    factorization: LogisticMF | None = None
    n_factors: Count | None = None
    alignment_rate: NonNegative = 0.001
    classifier_learning_rate: NonNegative = 0.003
    source_learning_rate: NonNegative = 0.002
    regularization: NonNegative = 0.08
    n_target_negatives: Whole = 8
    restart_target: bool = False
    hidden_layers: Widths = (64,)
    stabilize: bool = True
    match_moments: bool = False
    optimizer: Optimizer = "sgd"
    memory: Any = None
    max_epochs: Count = 10
    batch_size: Count = 1024
    learning_rate: NonNegative = 0.002
    validation_fraction: Fraction = 0.0
    patience: Count | None = 5
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    def _learn(self, domains: Sequence[Domain]) -> Learned:
        return align(self, self._prepare(self.factorization, LogisticMF), domains)
