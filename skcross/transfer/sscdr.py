"""Semi-supervised mapping between the metric spaces of domains."""

from collections.abc import Hashable
from typing import Any, ClassVar

import numba
import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.data.features import take_rows
from skcross.neural.batches import Batches, NegativeSampler
from skcross.parallel import kernel
from skcross.parameters import Count, NonNegative, Positive, Seed, Whole
from skcross.transfer.accounts import Accounts, trained_accounts
from skcross.transfer.embed_and_map import EmbedAndMap
from skcross.transfer.mapping import Mapping

_ROWS_PER_CALL = 2**16


class SSCDR(EmbedAndMap):
    """Place users near their items in each domain, and map both users and items between domains.

    It is meant for domains that share few users: the mapping also learns from their items, which
    should land nearer to the user than other items do. `EMCDR` is usually more accurate. An epoch
    takes time proportional to ``rows * n_negatives * n_factors``, and each pair of domains trains a
    small network. It needs no torch, and ignores the size of a weight.

    Parameters
    ----------
    n_factors : int, default=64
        The dimension of each domain's space. Points stay in the unit ball.
    target : hashable, optional
        The domain to map into. By default each domain is mapped into every other.
    margin : float, default=0.5
        How much nearer, in squared distance, a user's item should be than another.
    n_negatives : int, default=4
        The items drawn against each row. The first that is within the margin is pushed away.
    unsupervised_weight : float, default=0.1
        The weight of the items' triplet loss in a mapping, the paper's λ.
    n_hops : int, default=1
        How often a point is averaged with its neighbours before it is served, the paper's H.
    mapping_regularization : float, default=1.0
        The L2 penalty on a mapping's weights.
    mapped_weight : float, default=0.2
        For a user who has rows in the target too, the mapped point counts as much as this many of
        them. With 0, as in the paper, only cold users are mapped.
    learning_rate : float, default=0.2
        The first step in the metric spaces. It falls linearly to 0.
    max_epochs : int, default=20
        The number of passes over the rows.
    random_state : int, RandomState or None
        Fixes the result.

    Attributes
    ----------
    item_factors_ : ndarray of shape (n_items, n_factors + 1)
        Each item's point and its squared length. A score is the negative squared distance, plus a
        constant for each user.
    account_vectors_ : ndarray of shape (n_accounts, n_factors)
        A point for each user and domain in which they have rows, after the hops.
    neighbours_ : ndarray of shape (n_items, n_factors)
        The items' points before the last hop. Users of ``history=`` take that hop with them.
    mappings_ : dict
        A mapping for each (source, destination) pair of domain codes that share users.

    References
    ----------
    Kang, Hwang, Lee and Yu, "Semi-Supervised Learning for Cross-Domain Recommendation to Cold-Start
    Users", CIKM 2019.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(overlap=0.2, random_state=0).interactions
    >>> SSCDR(target="music", random_state=0).fit(X).recommend(0, k=3).shape
    (3, 5)
    """

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {"mapped_weight": 0.0}

    def __init__(
        self,
        n_factors: Count = 64,
        *,
        target: Hashable | None = None,
        margin: Positive = 0.5,
        n_negatives: Count = 4,
        unsupervised_weight: NonNegative = 0.1,
        n_hops: Whole = 1,
        mapping_regularization: Positive = 1.0,
        mapped_weight: NonNegative = 0.2,
        learning_rate: Positive = 0.2,
        max_epochs: Count = 20,
        random_state: Seed = None,
    ) -> None:
        self.n_factors = n_factors
        self.target = target
        self.margin = margin
        self.n_negatives = n_negatives
        self.unsupervised_weight = unsupervised_weight
        self.n_hops = n_hops
        self.mapping_regularization = mapping_regularization
        self.mapped_weight = mapped_weight
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.random_state = random_state

    def _embed(self, accounts: Accounts, rng: np.random.Generator) -> FloatArray:
        spread = 0.1 / self.n_factors**0.5
        users, items = (
            spread * rng.standard_normal((n_points, self.n_factors), np.float32)
            for n_points in accounts.matrix.shape
        )
        rows = dict(zip(("user", "item"), accounts.matrix.nonzero(), strict=True))
        batches = Batches(rows, _ROWS_PER_CALL, rng, self._sampler(), self.n_negatives)
        for rate in np.linspace(self.learning_rate, 0, self.max_epochs, False, dtype=np.float32):
            for batch in batches:
                _descend(users, items, batch["user"], batch["item"], self.margin, rate)
        self.item_factors_ = np.column_stack([items, np.square(items).sum(axis=1)])

        links = accounts.matrix.sign()
        user_sizes, item_sizes = 1 + links.sum(axis=1)[:, None], 1 + links.sum(axis=0)[:, None]
        self.account_vectors_, self.neighbours_ = users, items
        for _ in range(self.n_hops):
            self.neighbours_, before = items, self.account_vectors_
            self.account_vectors_ = (before + links @ items) / user_sizes
            items = (items + links.T @ before) / item_sizes
        return users

    def _learn_mapping(
        self, bridges: IntArray, inputs: FloatArray, outputs: FloatArray, rng: np.random.Generator
    ) -> Mapping:
        accounts, points, sampler = trained_accounts(self), self._item_vectors(), self._sampler()
        starts, sizes = accounts.matrix.indptr[bridges], accounts.n_rows[bridges]

        def triplet_gradients(mapping: Mapping, batch: IntArray) -> list[FloatArray]:
            own = accounts.matrix.indices[starts[batch] + rng.integers(sizes[batch])]
            other = sampler.draw(bridges[batch], own, 1, rng)[:, 0]
            near, far = (mapping(points[items]) - outputs[batch] for items in (own, other))
            is_close = (far**2 - near**2).sum(axis=1) < self.margin
            vectors = points[np.r_[own[is_close], other[is_close]]]
            errors = np.vstack([near[is_close], -far[is_close]])
            return mapping.gradients(vectors, np.float32(self.unsupervised_weight) * errors)

        extra = triplet_gradients if self.unsupervised_weight else None
        return Mapping.perceptron(inputs, outputs, self.mapping_regularization, rng, extra)

    def _as_factors(self, vectors: FloatArray) -> FloatArray:
        # -|u - v|² = 2 u·v - |v|² - |u|², and the last term does not change a user's order.
        return np.column_stack([2 * vectors, -np.ones(len(vectors), np.float32)])

    def _embed_fresh(self, accounts: Accounts, users: IntArray) -> FloatArray:
        """Average fresh items into a known account's point; a new one is at their mean."""
        trained = trained_accounts(self)
        before = trained.find(users[accounts.user], accounts.domain)
        fresh = accounts.matrix.sign() - take_rows(trained.matrix, before).sign()
        n_averaged = np.where(before >= 0, 1 + trained.n_rows[before], 0)[:, None]
        total = n_averaged * self.account_vectors_[before] + fresh @ self.neighbours_
        points = total / (n_averaged + fresh.sum(axis=1)[:, None])
        return points.astype(np.float32)

    def _split(self, account: int) -> FloatArray:
        items = trained_accounts(self).matrix[[account]].indices
        return self.neighbours_[items] / (len(items) + 1)

    def _item_vectors(self) -> FloatArray:
        return self.item_factors_[:, :-1]

    def _sampler(self) -> NegativeSampler:
        matrix, offsets = trained_accounts(self).matrix, self.data_.catalogue.offsets
        return self._remember("sampler", lambda: NegativeSampler(matrix, offsets))


@kernel(fastmath=True, error_model="numpy")
def _descend(users, items, user_of, items_of, margin, rate):  # type: ignore[no-untyped-def]
    """Take a step on ``max(0, margin + |u - own|² - |u - other|²)`` for each row."""
    for row in range(len(user_of)):
        user, own = users[user_of[row]], items[items_of[row, 0]]
        reach = margin + _squared_distance(user, own)
        for drawn in items_of[row, 1:]:
            other = items[drawn]
            if drawn != items_of[row, 0] and _squared_distance(user, other) < reach:
                for k in range(len(user)):
                    pull, push = rate * (own[k] - user[k]), rate * (other[k] - user[k])
                    user[k] += pull - push
                    own[k] -= pull
                    other[k] += push
                _clip(user)
                _clip(own)
                _clip(other)
                break


@numba.njit(inline="always")
def _squared_distance(left, right):  # type: ignore[no-untyped-def]
    total = np.float32(0)
    for k in range(len(left)):
        total += (left[k] - right[k]) ** 2
    return total


@numba.njit(inline="always")
def _clip(point):  # type: ignore[no-untyped-def]
    total = np.float32(0)
    for k in range(len(point)):
        total += point[k] ** 2
    if total > 1:
        scale = np.float32(1) / np.sqrt(total)
        for k in range(len(point)):
            point[k] *= scale
