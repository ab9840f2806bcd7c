"""Embedding and mapping: factorise each domain alone, then map users between the spaces."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray, IntArray
from skcross.base.updates import find_stale, stale_codes
from skcross.data import Interactions
from skcross.data.features import take_rows
from skcross.data.growth import Growth
from skcross.parameters import Count, Jobs, NonNegative, Positive, Seed, draw_seed
from skcross.transfer.accounts import Accounts, trained_accounts
from skcross.transfer.embed_and_map import EmbedAndMap
from skcross.transfer.least_squares import LeastSquares
from skcross.transfer.mapping import Mapping


class EMCDR(EmbedAndMap):
    """Factorise each domain alone, and learn from the shared users to map vectors between them.

    Choose it when the domains may be unlike: no source can spoil the target's factors, and a
    mapping that predicts nothing leaves a new user with the average user's list. It costs as much
    as `CMF`, plus a small regression for each pair of domains, and needs no torch.

    The factors come from weighted least squares, where the paper has rating MF or BPR. Users'
    vectors are scaled to length 1, so that the mapping learns tastes and not how active people are.

    Parameters
    ----------
    n_factors : int, default=96
        The length of a user's or an item's vector.
    target : hashable, optional
        The domain to map into. By default each domain is mapped into every other.
    mapping : {"linear", "mlp"}, default="linear"
        The paper's two mappings: a matrix, or a tanh layer of ``2 * n_factors`` units.
    mapping_regularization : float, default=1.0
        The L2 penalty on a mapping's weights.
    mapped_weight : float, default=1.0
        For a user who has rows in the target too, the mapped vector counts as much as this many of
        them. With 0, as in the paper, only cold users are mapped.
    regularization : float, default=1.0
        The L2 penalty on the factors, relative to the noise in a matrix of the domain's density.
    alpha : float, default=8.0
        How much more an average row counts than a missing pair. It grows with ``log(1 + weight)``.
    max_epochs : int, default=12
        The number of alternations between users and items.
    n_jobs : int, optional
        The number of threads; by default all. It does not change the result.
    random_state : int, RandomState or None
        Fixes the result.

    Attributes
    ----------
    item_factors_ : ndarray of shape (n_items, n_factors)
        The items' vectors, each in the space of its domain.
    account_vectors_ : ndarray of shape (n_accounts, n_factors)
        A unit vector for each user and domain in which they have rows.
    mappings_ : dict
        A mapping for each (source, destination) pair of domain codes that share users.
    objectives_ : dict
        The penalties of each domain, by its code.

    References
    ----------
    Man, Shen, Jin and Cheng, "Cross-Domain Recommendation: An Embedding and Mapping Approach",
    IJCAI 2017.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> model = EMCDR(target="music", random_state=0).fit(X)
    >>> model.similar_items(7, k=2, domain="book", to_domain="music")["domain"].tolist()
    ['music', 'music']
    """

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {"mapping": "mlp", "mapped_weight": 0.0}

    def __init__(
        self,
        n_factors: Count = 96,
        *,
        target: Hashable | None = None,
        mapping: Literal["linear", "mlp"] = "linear",
        mapping_regularization: Positive = 1.0,
        mapped_weight: NonNegative = 1.0,
        regularization: Positive = 1.0,
        alpha: Positive = 8.0,
        max_epochs: Count = 12,
        n_jobs: Jobs = None,
        random_state: Seed = None,
    ) -> None:
        self.n_factors = n_factors
        self.target = target
        self.mapping = mapping
        self.mapping_regularization = mapping_regularization
        self.mapped_weight = mapped_weight
        self.regularization = regularization
        self.alpha = alpha
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _embed(self, accounts: Accounts, rng: np.random.Generator) -> FloatArray:
        self.item_factors_ = np.zeros((self.data_.n_items, self.n_factors), np.float32)
        self.objectives_: dict[int, LeastSquares] = {}
        for domain in np.unique(accounts.domain).tolist():
            self._factorize(self._matrix(accounts, domain), domain, rng)
        self.account_vectors_ = self._embed_fresh(accounts, np.arange(self.data_.n_users))
        return self.account_vectors_

    def _factorize(self, matrix: sparse.csr_array, domain: int, rng: np.random.Generator) -> None:
        objective = LeastSquares.scaled_to(matrix, self.alpha, self.regularization)
        self.objectives_[domain] = objective
        self.item_factors_[self.data_.span(domain)] = objective.factorize(
            matrix, self.n_factors, self.max_epochs, rng, self.n_jobs
        )

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Improve the accounts and items whose rows have grown, and learn the mappings again."""
        accounts, old = trained_accounts(self), Accounts.of(before)
        previous = old.find(
            growth.previous_users[accounts.user], growth.previous_domains[accounts.domain]
        )
        vectors = take_rows(self.account_vectors_, previous)
        amounts = take_rows(old.matrix.sum(axis=1), previous), accounts.matrix.sum(axis=1)
        stale_items = stale_codes(before, self.data_, growth)[1]
        self.item_factors_ = growth.item_rows(self.item_factors_)
        self.objectives_ = {int(growth.domains[d]): each for d, each in self.objectives_.items()}
        rng = np.random.default_rng(draw_seed(self.random_state))

        for domain in np.unique(accounts.domain).tolist():
            matrix, own = self._matrix(accounts, domain), accounts.span(domain)
            if domain not in self.objectives_:
                self._factorize(matrix, domain, rng)
            objective = replace(self.objectives_[domain], offsets=np.r_[0, matrix.shape[1]])
            self.objectives_[domain], span = objective, self.data_.span(domain)
            items = stale_items[(stale_items >= span.start) & (stale_items < span.stop)]
            stale = find_stale(amounts[0][own], amounts[1][own]), items - span.start
            # Only the directions of the accounts were kept.
            vectors[own] *= objective.lengths(matrix, vectors[own], self.item_factors_[span])
            objective.update(matrix, vectors[own], self.item_factors_[span], stale, self.n_jobs)
        self.account_vectors_ = normalize(vectors)
        self._learn_mappings(self.account_vectors_, rng)

    def _learn_mapping(
        self, bridges: IntArray, inputs: FloatArray, outputs: FloatArray, rng: np.random.Generator
    ) -> Mapping:
        if self.mapping == "linear":
            return Mapping.linear(inputs, outputs, self.mapping_regularization)
        return Mapping.perceptron(inputs, outputs, self.mapping_regularization, rng)

    def _embed_fresh(self, accounts: Accounts, users: IntArray) -> FloatArray:
        vectors = [
            self.objectives_[domain].solve(
                self._matrix(accounts, domain), *self._space(domain), self.n_jobs
            )
            for domain in np.unique(accounts.domain).tolist()
        ]
        return normalize(np.vstack(vectors))

    def _split(self, account: int) -> FloatArray:
        domain = int(trained_accounts(self).domain[account])
        row = trained_accounts(self).matrix[account : account + 1, self.data_.span(domain)]
        parts = self.objectives_[domain].split(row, *self._space(domain))
        return parts / (np.linalg.norm(parts.sum(axis=0)) or 1)

    def _item_vectors(self) -> FloatArray:
        return normalize(self.item_factors_)

    def _matrix(self, accounts: Accounts, domain: int) -> sparse.csr_array:
        return accounts.matrix[accounts.span(domain), self.data_.span(domain)]

    def _space(self, domain: int) -> tuple[FloatArray, FloatArray]:
        """Return a domain's item vectors and their Gram matrix."""
        items, objective = self.item_factors_[self.data_.span(domain)], self.objectives_[domain]
        return items, self._remember(("grams", domain), lambda: objective.grams(items))
