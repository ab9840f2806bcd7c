"""TCF: matrix factorisation beside frozen text features.

E and F come from a `TextMemoryNetwork`. U and V are trained by `LogisticMF`'s module::

    x_ui = U_u · V_i + E_u · F_i        L = Σ cross-entropy(x_ui, y) + λ/2 (‖U_u‖² + ‖V_i‖²)
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from skcross.adaptation.base import Cloned, Learned, ReviewRecommender
from skcross.adaptation.domains import Domain
from skcross.adaptation.logistic_mf import PAPER_FACTORS, Optimizer, factorize
from skcross.adaptation.text_memory_network import TextMemoryNetwork
from skcross.parameters import Count, Fraction, NonNegative, Seed


@dataclass(eq=False, repr=False)
class TextCF(ReviewRecommender):
    """Add trained factors to the score of a `TextMemoryNetwork`: ``U·V + E·F``.

    Choose it for a sparse domain with reviews. Other domains help through the word vectors alone,
    and it needs none. It costs a `TextMemoryNetwork` and then epochs that are linear in the rows;
    the size of a weight plays no part.

    Parameters
    ----------
    n_factors : int, default=128
        The width of U and V.
    text_network : TextMemoryNetwork, optional
        The first stage, which is copied. It gets this model's validation rows, `device` and
        `verbose`, and its `word_vectors` and `random_state` unless they are None.
    word_vectors : gensim KeyedVectors or WordVectors, optional
        Pretrained vectors, which clones share.
    joint : bool, default=False
        Train U·V with E·F in the loss, as the paper does. A training pair's own review is in both
        E and F, so the text then seems to explain everything and the factors learn little.
    n_negatives : int, default=8
        The items drawn against each row. The paper has 1.
    regularization : float, default=0.08
        The L2 penalty on a user's or item's factors, each time that they are used.
    optimizer : {"adagrad", "adam", "sgd"}, default="adagrad"
        The update rule. Losses are summed over a batch.
    memory : str or joblib.Memory, optional
        Where to cache the first stage, so that a search over the other parameters fits it once.
    {training_parameters}

    Attributes
    ----------
    embeddings_ : dict of Embeddings
        The vectors of each domain, with the attention and the word vectors behind them.
    {training_attributes}

    References
    ----------
    Yu, Lin, Ge, Ou and Qin, "Semi-supervised Collaborative Filtering by Text-enhanced Domain
    Adaptation", KDD 2020.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(60, 30, overlap=1, random_state=0).interactions
    >>> TextCF(max_epochs=2, random_state=0).fit(X).recommend(0, k=3, domain="book").shape
    (3, 5)
    """

    #: The parameters of the published form.
    PAPER = Cloned(
        text_network=TextMemoryNetwork(**TextMemoryNetwork.PAPER), joint=True, **PAPER_FACTORS
    )

    n_factors: Count = 128
    _: KW_ONLY
    text_network: TextMemoryNetwork | None = None
    word_vectors: Any = None
    joint: bool = False
    n_negatives: Count = 8
    regularization: NonNegative = 0.08
    optimizer: Optimizer = "adagrad"
    memory: Any = None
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
        first_stage = self._prepare(self.text_network, TextMemoryNetwork, keep="n_factors")
        starts, earlier = self._run(first_stage, domains)
        learned = [
            factorize(self, domain, start, self.joint)
            for domain, start in zip(domains, starts, strict=True)
        ]
        return self._join(domains, learned, earlier)
