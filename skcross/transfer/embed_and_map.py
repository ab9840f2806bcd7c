"""The base of models that give each domain its own space, and then learn to map between them."""

from collections.abc import Hashable
from itertools import permutations

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base import FactorRecommender
from skcross.data import Interactions
from skcross.parallel import single_blas_thread
from skcross.parameters import Seed, draw_seed
from skcross.ranking import ItemIndex, Scorer
from skcross.transfer.accounts import Accounts, require_shared_users, trained_accounts
from skcross.transfer.mapping import Mapping


class EmbedAndMap(FactorRecommender):
    """Serve users by their own vector in a domain, and by those mapped from their other domains.

    The papers have one source and only cold users. Here a mapping predicts how a user differs from
    the destination's average user. The predictions from a user's ``m`` sources are summed and
    divided by ``√m``, which lies between treating them as independent and as copies.

    Attributes
    ----------
    account_vectors_ : ndarray of shape (n_accounts, n_factors)
        A vector for each user and domain in which they have rows, by domain and then by user.
    centres_ : ndarray of shape (n_domains, n_factors)
        The average user of each domain.
    mappings_ : dict
        A `Mapping` for each (source, destination) pair of domain codes that share users.
    """

    target: Hashable | None
    mapped_weight: float
    random_state: Seed

    def _embed(self, accounts: Accounts, rng: np.random.Generator) -> FloatArray:
        """Set ``item_factors_`` and ``account_vectors_``; return the vectors to learn to map."""
        raise NotImplementedError

    def _learn_mapping(
        self, bridges: IntArray, inputs: FloatArray, outputs: FloatArray, rng: np.random.Generator
    ) -> Mapping:
        """Learn to turn `inputs`, the vectors of the accounts `bridges`, into `outputs`."""
        raise NotImplementedError

    def _embed_fresh(self, accounts: Accounts, users: IntArray) -> FloatArray:
        """Return vectors for the accounts of ``history=``, whose trained codes are `users`."""
        raise NotImplementedError

    def _split(self, account: int) -> FloatArray:
        """Return the part of an account's vector that comes from each of its items."""
        raise NotImplementedError

    def _as_factors(self, vectors: FloatArray) -> FloatArray:
        """Turn users' vectors into what meets ``item_factors_``."""
        return vectors

    def _fit(self, data: Interactions) -> None:
        require_shared_users(self)
        rng = np.random.default_rng(draw_seed(self.random_state))
        accounts = trained_accounts(self)
        self._learn_mappings(self._embed(accounts, rng), rng)

    def _learn_mappings(self, vectors: FloatArray, rng: np.random.Generator) -> None:
        data, accounts = self.data_, trained_accounts(self)
        by_domain = [vectors[accounts.span(domain)] for domain in range(data.n_domains)]
        self.centres_ = np.stack([own.sum(axis=0) / max(len(own), 1) for own in by_domain])
        self.mappings_: dict[tuple[int, int], Mapping] = {}
        for source, destination in permutations(range(data.n_domains), 2):
            if self.target is None or destination == self._find_domain(None):
                here, there = accounts.bridges(source, destination)
                if len(here):
                    outputs = vectors[there] - self.centres_[destination]
                    with single_blas_thread():  # so that threads do not change the result
                        mapping = self._learn_mapping(here, vectors[here], outputs, rng)
                    self.mappings_[source, destination] = mapping

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return rows.activity[:, [domain, *self._sources(domain)]].sum(axis=1) > 0

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            accounts, embedded = trained_accounts(self), self.account_vectors_
        else:
            accounts = Accounts.of(rows)
            embedded = self._embed_fresh(accounts, self._trained_codes(rows))
        own_share, mapped_share, scale = self._shares(rows, domain)
        vectors = mapped_share[:, None] * self.centres_[domain]
        for source in self._sources(domain):
            there = accounts.span(source)
            with single_blas_thread():
                mapped = self.mappings_[source, domain](embedded[there])
            vectors[accounts.user[there]] += scale[accounts.user[there], None] * mapped
        users = accounts.user[accounts.span(domain)]
        vectors[users] += own_share[users, None] * embedded[accounts.span(domain)]
        return self._as_factors(vectors)

    def _shares(self, rows: Interactions, domain: int) -> FloatArray:
        """Return each user's weights of their own vector, of the centre and of each mapping."""
        n_rows = rows.activity[:, [domain]].sum(axis=1)
        n_sources = rows.activity[:, self._sources(domain)].astype(bool).sum(axis=1)
        evidence = n_rows + self.mapped_weight * (n_sources > 0)
        own = np.divide(n_rows, evidence, out=np.zeros(len(n_rows)), where=n_rows > 0)
        return np.array([own, 1 - own, (1 - own) / np.sqrt(n_sources.clip(1))], np.float32)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Give what the score loses without each item's part, and the rest as the baseline."""
        accounts, domain = trained_accounts(self), int(self.data_.catalogue.item_domain[item])
        shares = self._remember(("shares", domain), lambda: self._shares(self.data_, domain))
        own_share, _, scale = shares
        tables = []
        for account in np.flatnonzero(accounts.user == user).tolist():
            source, vector = int(accounts.domain[account]), self.account_vectors_[[account]]
            if source == domain:
                parts = own_share[user] * self._split(account)
            elif (mapping := self.mappings_.get((source, domain))) is not None:
                without = mapping(np.subtract(vector, self._split(account)))
                parts = scale[user] * (mapping(vector) - without)
            else:
                continue
            changes = self._as_factors(parts) - self._as_factors(np.zeros_like(vector))
            items = accounts.matrix[[account]].indices
            tables.append(self._item_contributions(items, changes @ self.item_factors_[item]))
        return self._with_baseline(pd.concat(tables, ignore_index=True), user, item)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        space = domain if source == domain or self.target is None else self._find_domain(None)
        index = self._remember(
            ("similar", domain, space), lambda: ItemIndex(self._directions(domain, space))
        )
        return index.scorer(self._directions(source, space), self._n_jobs)

    def _directions(self, domain: int, space: int) -> FloatArray:
        """Return the unit vectors of a domain's items, mapped like users if `space` is another."""
        if domain != space and (domain, space) not in self.mappings_:
            names = self.data_.catalogue.domains.values[[domain, space]].tolist()
            raise ValueError(f"The domains {names} share no user, so no mapping links their items.")

        def compute() -> FloatArray:
            vectors = self._item_vectors()[self.data_.span(domain)]
            return normalize(vectors if domain == space else self.mappings_[domain, space](vectors))

        return self._remember(("directions", domain, space), compute)

    def _sources(self, domain: int) -> list[int]:
        return [source for source, destination in self.mappings_ if destination == domain]
