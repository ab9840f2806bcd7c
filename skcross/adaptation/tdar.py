"""TDAR: adversarial alignment of two domains' factors, anchored by the words of reviews.

Each domain is a `TextCF`. A classifier g_U tells the target's users from the sources', and g_V the
items::

    L_s = Σ over source positives and negatives of cross-entropy(x_ui, y) + penalty
    L_t = Σ over target positives               of cross-entropy(x_ui, 1) + penalty
    L_U = Σ cross-entropy(g_U([U_u; E_u]), is the target's)        L_V likewise on [V_i; F_i]

Each batch makes four updates. The sources' factors descend L_s at the rate η_s, and the target's
L_t at η_t. The classifiers descend L_U + L_V at η+, and all the factors ascend it at η−.
"""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, softplus

from skcross.adaptation.base import PAPER_TRAINING, Cloned, Learned, ReviewRecommender
from skcross.adaptation.basis import anchor, to_equal_moments, to_principal_axes
from skcross.adaptation.domains import Domain, PairedBatches, check_target
from skcross.adaptation.logistic_mf import Factorization, LogisticMF, Optimizer
from skcross.adaptation.text_cf import TextCF
from skcross.neural.layers import Widths, mlp
from skcross.neural.loop import Update
from skcross.parameters import Count, Fraction, NonNegative, Seed, Whole

if TYPE_CHECKING:
    from skcross.adaptation.dann import DANN

#: How the authors' code aligns, with the rates that it has for their first target.
PAPER_ALIGNMENT = PAPER_TRAINING | {
    "stabilize": False,
    "match_moments": False,
    "restart_target": True,
    "hidden_layers": (64, 64, 64, 64),
    "alignment_rate": 0.0001,
    "classifier_learning_rate": 0.01,
    "source_learning_rate": 0.01,
    "learning_rate": 0.2,
    "regularization": 0.2,
    "patience": None,
}

# On inputs of unit variance, these keep a classifier from learning single vectors by heart.
_NOISE, _WEIGHT_DECAY = 0.5, 0.002
# Of η−: an item is in many more batches than a user, and its errors reach more lists.
_ITEM_RATE = 0.2


class DomainClassifier(nn.Module):
    """Tells target vectors, labelled 1, from source vectors."""

    def __init__(self, width: int, hidden_layers: Sequence[int]) -> None:
        super().__init__()
        widths = [width, *hidden_layers]
        self.layers = nn.Sequential(mlp(widths), nn.Linear(widths[-1], 1))

    def forward(self, target: Tensor, source: Tensor, counts: Tensor | None = None) -> Tensor:
        """Return the mean cross-entropy, the same with the labels swapped, and the accuracy.

        `counts` tells how many rows each vector stands for, the target's first.
        """
        logits = self.layers(torch.cat([target, source]))[:, 0]
        margins = torch.cat([logits[: len(target)], -logits[len(target) :]])
        counts = torch.ones_like(margins) if counts is None else counts.to(margins.dtype)
        terms = torch.stack([softplus(-margins), softplus(margins), margins > 0])
        return terms @ counts / counts.sum()


class Adversaries(nn.Module):
    """The factors of both sides, and the classifiers g_U and g_V."""

    def __init__(
        self, target: Factorization, source: Factorization, layers: Sequence[int], stabilize: bool
    ) -> None:
        super().__init__()
        self.target, self.source, self.stabilize = target, source, stabilize
        width = target.users.embedding_dim + target.parts[0].n_shared
        self.classifiers = nn.ModuleList(DomainClassifier(width, layers) for _ in range(2))
        self._noise = torch.empty(0)

    def loss(
        self, user: Tensor, item: Tensor, source_user: Tensor, source_item: Tensor
    ) -> dict[str, Tensor]:
        """Return L_s + L_t as ``loss`` and L_U + L_V as ``domain_loss``, with what to watch."""
        sides = (self.target, user, item), (self.source, source_user, source_item)
        judged = []
        for kind, classifier in zip(("user", "item"), self.classifiers, strict=True):
            (target, n_target), (source, n_source) = (self._inputs(kind, *side) for side in sides)
            judged.append(classifier(target, source, torch.cat([n_target, n_source])))
        return {
            "loss": self.target.loss(user, item) + self.source.loss(source_user, source_item),
            "domain_loss": judged[0][0] + judged[1][0],
            "swapped_loss": judged[0][1] + judged[1][1],
            "user_accuracy": judged[0][2],
            "item_accuracy": judged[1][2],
        }

    def _inputs(
        self, kind: str, side: Factorization, user: Tensor, item: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each distinct vector of a batch once, and the number of its rows."""
        item = item[:, :1] if self.stabilize else item  # positives alone keep the sides level
        owners = item if kind == "item" else user[:, None].expand_as(item)
        codes, counts = owners.unique(return_counts=True)
        factors, text = side.shared_view(kind, codes)
        if not self.stabilize:
            return torch.cat([factors, text], 1), counts
        inputs = torch.cat([_standardize(factors), _standardize(text) if text.numel() else text], 1)
        return inputs.add_(self._noise_like(inputs)), counts

    def _noise_like(self, inputs: Tensor) -> Tensor:
        """Cut noise from a store at a random place, as fresh draws cost a sixth of a step."""
        size = inputs.numel()
        if len(self._noise) < 4 * size:
            self._noise = inputs.new_empty(8 * size).normal_(std=_NOISE)
        start = int(torch.randint(len(self._noise) - size + 1, ()))
        return self._noise[start : start + size].view_as(inputs)


def _standardize(vectors: Tensor) -> Tensor:
    """Centre each column, and scale the whole to a mean square of 1."""
    centred = vectors + vectors.sum(0) / -len(vectors)
    return layer_norm(centred, centred.shape, eps=1e-12)


def align(
    model: "TDAR | DANN",
    stage: TextCF | LogisticMF,
    domains: Sequence[Domain],
    joint: bool = False,
    anchor_weight: float = 0.0,
) -> Learned:
    """Fit the earlier `stage`, and then make the four updates with the settings of `model`."""
    names = [domain.name for domain in domains]
    check_target(names, model.target)
    parts, earlier = model._run(stage, domains)
    place, matches_moments = names.index(model.target), model.match_moments and model.alignment_rate
    parts = [to_principal_axes(part) if matches_moments else part for part in parts]
    start, source_domains = parts.pop(place), [*domains[:place], *domains[place + 1 :]]

    with model._training() as rng:
        if model.restart_target:
            start = start.restarted(stage.n_factors, rng)
        if anchor_weight and model.alignment_rate:
            sources = list(zip(parts, source_domains, strict=True))
            start, parts = anchor(start, domains[place], sources, anchor_weight)
        target, source = Factorization([start], joint), Factorization(parts, joint)
        network = Adversaries(target, source, model.hidden_layers, model.stabilize)
        rows = domains[place].batches(model.batch_size, model.n_target_negatives, rng)
        batches = PairedBatches(rows, source_domains, stage.n_negatives, rng.spawn(1)[0])
        rule = model.optimizer
        classifiers, decay = network.classifiers.parameters(), _WEIGHT_DECAY * model.stabilize
        updates = [
            Update(source.parameters(), model.source_learning_rate, rule, stage.regularization),
            Update(target.parameters(), model.learning_rate, rule, model.regularization),
            Update(classifiers, model.classifier_learning_rate, "adam", decay, "domain_loss"),
        ]
        users, items = (
            [side.users.weight for side in (target, source)],
            [side.items.weight for side in (target, source)],
        )
        if model.stabilize:
            for tables, share in (users, 1), (items, _ITEM_RATE):
                rate = share * model.alignment_rate
                updates.append(Update(tables, rate, "adagrad", loss="swapped_loss"))
        else:
            rate = model.alignment_rate
            updates.append(Update(users + items, rate, loss="domain_loss", ascend=True))
        validate = domains[place].validator(lambda: target.result()[0].score)
        history = model._train(network, batches, updates, validate=validate)

    parts = source.result()
    parts.insert(place, target.result()[0])
    history = pd.concat([earlier, history.assign(stage=type(model).__name__)], ignore_index=True)
    return to_equal_moments(parts) if matches_moments else parts, history


@dataclass(eq=False, repr=False)
class TDAR(ReviewRecommender):
    """Adapt to a sparse target from domains that share only the words of their reviews.

    One `fit` trains word vectors, then a `TextMemoryNetwork` and a `TextCF` in each domain. Last,
    the target learns from its positives alone, while two classifiers try to tell its users and
    items from those of the sources, and the factors of both sides move to fool them. Every domain
    but `target` is a source, and equal ids in two domains are different entities to the networks.

    Choose it when no user or item is shared. Most of its accuracy comes from the text: compare it
    with ``alignment_rate=0`` to see what the sources add. The cost is linear in the words of
    the reviews, and the size of a weight plays no part. ``TDAR(target, **TDAR.PAPER)`` is the
    published form.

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
    alignment_rate : float, default=0.005
        The rate at which the factors fool the classifiers (η−). With 0 nothing is aligned.
    anchor_weight : float, default=8
        Before the classifiers start, draw each target item's factors towards those that its words
        would have in the sources, by ``exp(-its rows / anchor_weight)``. The paper has 0.
    classifier_learning_rate : float, default=0.003
        The rate of the classifiers (η+).
    source_learning_rate : float, default=0.002
        The rate at which the sources go on learning (η_s); `learning_rate` is the target's (η_t).
    regularization : float, default=0.02
        The L2 penalty on the target's factors, each time that they are used (λ_t).
    n_target_negatives : int, default=0
        The items drawn against each target row.
    restart_target : bool, default=False
        Start the target's factors at random, as the paper does, and not from its `TextCF`.
    hidden_layers : sequence of int, default=(64,)
        The widths of each classifier's ReLU layers.
    stabilize : bool, default=True
        Show the classifiers each side's vectors centred, scaled and with noise, and let the factors
        descend their loss with swapped labels, by Adagrad. The paper's plain ascent oscillates.
    match_moments : bool, default=True
        Turn each domain's factors to their principal axes, which changes no list, and in the end
        give all domains the same variances. That removes most of what tells them apart.
    optimizer : {"sgd", "adagrad", "adam"}, default="sgd"
        The rule of η_s and η_t, on losses summed over a batch.
    memory : str or joblib.Memory, optional
        Where to cache the earlier stages, so that a search over this one fits them once.
    {training_parameters}

    Attributes
    ----------
    embeddings_ : dict of Embeddings
        The vectors of each domain, with the attention and the word vectors behind them.
    history_ : pandas.DataFrame
        A row for each epoch of each ``stage``. ``train_user_accuracy`` and ``train_item_accuracy``
        are those of the classifiers. Guessing scores 0.5, or without `stabilize` the larger side's
        share of a batch, negatives included.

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

    #: The parameters of the published form.
    PAPER = Cloned(
        text_cf=TextCF(**TextCF.PAPER), anchor_weight=0.0, n_target_negatives=0, **PAPER_ALIGNMENT
    )

    target: Hashable | None = None
    _: KW_ONLY
    text_cf: TextCF | None = None
    n_factors: Count | None = None
    word_vectors: Any = None
    alignment_rate: NonNegative = 0.005
    anchor_weight: NonNegative = 8.0
    classifier_learning_rate: NonNegative = 0.003
    source_learning_rate: NonNegative = 0.002
    regularization: NonNegative = 0.02
    n_target_negatives: Whole = 0
    restart_target: bool = False
    hidden_layers: Widths = (64,)
    stabilize: bool = True
    match_moments: bool = True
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
        stage = self._prepare(self.text_cf, TextCF)
        return align(self, stage, domains, stage.joint, self.anchor_weight)
