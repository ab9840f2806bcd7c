"""What the models share that fit each domain on its own and score by a dot product."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import ClassVar, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_memory

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.adaptation.attention import sum_by_owner
from skcross.adaptation.domains import Domain
from skcross.adaptation.embeddings import Embeddings
from skcross.base import FactorRecommender
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.data.interactions import take_rows
from skcross.data.scaling import scaled
from skcross.neural.estimator import NeuralMixin
from skcross.parameters import check_parameters
from skcross.text.vectors import SharedWordVectorsMixin

#: The embeddings of each domain, and the history of their training.
Learned = tuple[list[Embeddings], pd.DataFrame]

Stage = TypeVar("Stage", bound="DomainwiseRecommender")

_HANDED_DOWN = ("n_factors", "word_vectors", "memory", "device", "verbose", "random_state")


class DomainwiseRecommender(NeuralMixin, FactorRecommender):
    """Base class of models with separate vectors for each domain in which a user has rows.

    A subclass fills `_learn`, and may start from what another such model has learned.
    """

    embeddings_: dict[Hashable, Embeddings]

    def _learn(self, domains: Sequence[Domain]) -> Learned:
        raise NotImplementedError

    def _fit(self, data: Interactions) -> None:
        domains = []
        for code in np.unique(data.domain):
            # Every domain is seeded afresh, so that its draws do not depend on the others.
            with self._training() as rng:
                domains.append(Domain.of(data, code, self.validation_fraction, rng))
        parts, self.history_ = self._learn(domains)
        self.embeddings_ = {domain.name: part for domain, part in zip(domains, parts, strict=True)}
        self.item_factors_ = np.concatenate([part.items() for part in parts])

    def _prepare(self, given: Stage | None, default: type[Stage], keep: str = "") -> Stage:
        """Copy an earlier stage, and hand it this model's settings, except for `keep`."""
        if not isinstance(given, default | None):
            raise TypeError(f"Expected a {default.__name__} as earlier stage, not {given!r}.")
        stage = default() if given is None else clone(given)
        for name in _HANDED_DOWN:
            if name != keep and hasattr(stage, name) and getattr(self, name, None) is not None:
                setattr(stage, name, getattr(self, name))
        check_parameters(stage)
        return stage

    def _run(self, stage: "DomainwiseRecommender", domains: Sequence[Domain]) -> Learned:
        """Fit an earlier stage, or read its result from `memory`."""
        return check_memory(getattr(self, "memory", None)).cache(_learn)(stage, domains)

    def _join(
        self,
        domains: Sequence[Domain],
        learned: Sequence[tuple[Embeddings, pd.DataFrame]],
        *earlier: pd.DataFrame,
    ) -> Learned:
        """Gather what each domain has learned, and append its history to the `earlier` one."""
        histories = [
            history.assign(stage=f"{type(self).__name__} {domain.name}")
            for domain, (_, history) in zip(domains, learned, strict=True)
        ]
        return [part for part, _ in learned], pd.concat([*earlier, *histories], ignore_index=True)

    def _part(self, domain: int) -> Embeddings | None:
        return self.embeddings_.get(self.data_.catalogue.domains.values[domain])

    def _knows(self, domain: int) -> BoolArray:
        return self.data_.is_member(domain)

    def _user_factors(self, domain: int) -> FloatArray:
        factors = np.zeros((self.data_.n_users, self.item_factors_.shape[1]), np.float32)
        factors[:, 0] = 1
        if part := self._part(domain):
            factors[part.members] = part.users()
        return factors

    def _item_vectors(self) -> FloatArray:
        return self.item_factors_[:, 1:]

    def _folding(self, domain: int, part: Embeddings) -> Folding:
        def learn() -> Folding:
            rows = self.data_.training.matrix[part.members][:, self.data_.span(domain)]
            return Folding(rows, part.users() - part.own_words(), part.items())

        return self._remember_for_items(("folding", domain), learn)

    def _fold_in(self, users: IntArray) -> None:
        domains = map(self._find_domain, self.embeddings_)
        self.embeddings_ = {
            name: self._fold_domain(domain, part, users)
            for domain, (name, part) in zip(domains, self.embeddings_.items(), strict=True)
        }

    def _fold_domain(self, domain: int, part: Embeddings, users: IntArray) -> Embeddings:
        """Return a domain's embeddings with the fold-in's users in place of the trained ones."""
        members = np.flatnonzero(self.data_.is_member(domain))
        before = part.places(users[members])
        rows = self.data_.matrix[members][:, self.data_.span(domain)]
        return part.with_users(members, self._folding(domain, part).vectors(before, rows))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        part, start = self._part(domain), self.data_.span(domain).start
        assert part is not None
        own, parts = self._folding(domain, part).split(part.places(np.r_[user])[0], item - start)
        return self._with_baseline(self._item_contributions(start + own, parts), user, item)


class ReviewRecommender(SharedWordVectorsMixin, DomainwiseRecommender):
    """Base class of those models that have text features, and so can name words."""

    _details: ClassVar[tuple[str, ...]] = ("review",)

    def _knows(self, domain: int) -> BoolArray:
        has_words = np.diff(self._attention().indptr) > 0
        return super()._knows(domain) | has_words & (self._part(domain) is not None)

    def _user_factors(self, domain: int) -> FloatArray:
        """Also place the users who have no row in `domain`, by the words they wrote elsewhere."""
        factors = super()._user_factors(domain)
        if (part := self._part(domain)) and part.text:
            visitors = np.flatnonzero(~super()._knows(domain))
            features = part.text.embed(self._attention()[visitors])
            factors[visitors, -features.shape[1] :] = part.own_word_weight * features
        return factors

    def _fold_domain(self, domain: int, part: Embeddings, users: IntArray) -> Embeddings:
        """Also add each user's own words, old and fresh, in proportion to their numbers of rows."""
        assert part.text is not None
        data, text = self.data_, part.text
        folded = super()._fold_domain(domain, part, users)
        before = part.places(users[folded.members])
        n_old = np.append(np.diff(self._folding(domain, part).rows.indptr), 0)[before]
        attention = scaled(take_rows(text.user_attention, before), n_old)
        if data.review is not None and (rows := data.domain == domain).any():
            salience = self._remember_for_items(("salience", domain), text.salience)
            fresh = text.attend(data.review[rows], salience)
            attention += sum_by_owner(fresh, folded.places(data.user[rows]), len(before))
        text = replace(text, user_attention=scaled(attention, 1 / attention.sum(axis=1).clip(1e-9)))
        own_words = part.own_word_weight * text.embed(text.user_attention)
        return replace(folded, text=text, user_text=folded.user_text + own_words)

    def _attention(self) -> sparse.csr_array:
        """Return each user's attention, as a mean over the domains where they have words."""
        parts = self.embeddings_.values()
        rows = sparse.vstack([part.text.user_attention for part in parts if part.text])
        users = np.concatenate([part.members for part in parts])
        return normalize(sum_by_owner(rows, users, self.data_.n_users), "l1")

    def _item_vectors(self) -> FloatArray:
        parts = self.embeddings_.values()
        return np.concatenate([part.item_text[:, : part.n_shared] for part in parts])

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        part = self._part(domain)
        assert part is not None
        assert part.text is not None
        users = self._remember(("user_factors", domain), lambda: self._user_factors(domain))
        features = users[user, -part.item_text.shape[1] :]
        words, parts = part.text.split_by_word(features, item - self.data_.span(domain).start)
        return pd.DataFrame({"kind": "word", "name": words, "domain": None, "contribution": parts})


def _learn(stage: DomainwiseRecommender, domains: Sequence[Domain]) -> Learned:
    return stage._learn(domains)
