"""TDAR: adversarial alignment of two domains' factors, anchored by the words of reviews."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from skcross.adaptation.alignment import AligningRecommender
from skcross.adaptation.base import Learned, ReviewRecommender
from skcross.adaptation.domains import Domain
from skcross.adaptation.logistic_mf import Optimizer
from skcross.adaptation.text_cf import TextCF
from skcross.neural.layers import Widths
from skcross.parameters import Count, Fraction, NonNegative, Seed, Whole


@dataclass(eq=False, repr=False)
class TDAR(ReviewRecommender, AligningRecommender):
    """Adapt to a sparse target from domains that share only the words of their reviews.

    One `fit` trains word vectors, then a `TextMemoryNetwork` and a `TextCF` in each domain. Last,
    the target learns from its positives alone, while two classifiers try to tell its users and
    items from those of the sources, and the factors of both sides move to fool them. Every domain
    but `target` is a source, and equal ids in two domains are different entities to the networks.

    Choose it when no user or item is shared. Most of its accuracy comes from the text: compare it
    with ``alignment_rate=0`` to see what the alignment adds. The cost is linear in the words of
    the reviews, and the size of a weight plays no part.

    Parameters
    ----------
    target : hashable
        The sparse domain.
    text_cf : TextCF, optional
        The earlier stages, which are copied. They get this model's validation rows, `device` and
        `verbose`, and its `n_factors`, `word_vectors`, `memory` and `random_state` unless those
        are None. The sources keep that stage's `n_negatives` and `regularization`.
    n_factors : int, optional
        The width of U and V; by default that of `text_cf`.
    word_vectors : gensim KeyedVectors or WordVectors, optional
        Pretrained vectors, which clones share. By default word2vec is trained on the training
        reviews of all domains.
    alignment_rate : float, default=0.0001
        The rate at which the factors fool the classifiers (η−). With 0 nothing is aligned.
    classifier_learning_rate : float, default=0.001
        The rate of the classifiers (η+).
    source_learning_rate : float, default=0.002
        The rate at which the sources go on learning (η_s); `learning_rate` is the target's (η_t).
    regularization : float, default=0.2
        The L2 penalty on the target's factors, each time that they are used (λ_t).
    n_target_negatives : int, default=0
        The items drawn against each target row.
    restart_target : bool, default=False
        Start the target's factors at random, as the paper does, and not from its `TextCF`.
    hidden_layers : sequence of int, default=(64, 64, 64, 64)
        The widths of each classifier's ReLU layers.
    optimizer : {"sgd", "adagrad", "adam"}, default="sgd"
        The rule of η_s and η_t, on losses summed over a batch. The other two use Adam.
    memory : str or joblib.Memory, optional
        Where to cache the earlier stages, so that a search over this one fits them once.
    {training_parameters}

    Attributes
    ----------
    embeddings_ : dict of Embeddings
        The vectors of each domain, with the attention and the word vectors behind them.
    history_ : pandas.DataFrame
        A row for each epoch of each ``stage``. ``train_user_accuracy`` and ``train_item_accuracy``
        are those of the classifiers, for which 0.5 is guessing.

    References
    ----------
    Yu, Lin, Ge, Ou and Qin, "Semi-supervised Collaborative Filtering by Text-enhanced Domain
    Adaptation", KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, overlap=0, random_state=0).interactions
    >>> model = TDAR(target="music", max_epochs=2, random_state=0).fit(X)
    >>> model.history_.stage.unique().tolist()[-3:]
    ['TextCF book', 'TextCF music', 'TDAR']
    """

    target: Hashable | None = None
    _: KW_ONLY
    text_cf: TextCF | None = None
    n_factors: Count | None = None
    word_vectors: Any = None
    alignment_rate: NonNegative = 0.0001
    classifier_learning_rate: NonNegative = 0.001
    source_learning_rate: NonNegative = 0.002
    regularization: NonNegative = 0.2
    n_target_negatives: Whole = 0
    restart_target: bool = False
    hidden_layers: Widths = (64, 64, 64, 64)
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

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        return {
            "text_cf": TextCF(max_epochs=2, **TextCF._test_parameters(data)),
            "hidden_layers": (8,),
        }

    def _learn(self, domains: Sequence[Domain]) -> Learned:
        stage = self._prepare(self.text_cf, TextCF)
        return self._align(stage, domains, stage.joint)
