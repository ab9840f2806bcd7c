"""What the models share that fit each domain on its own and score by a dot product."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_memory

from skcross._typing import BoolArray, FloatArray
from skcross.adaptation.domains import Domain
from skcross.adaptation.embeddings import Embeddings
from skcross.base import FactorRecommender
from skcross.base.folding import Folding
from skcross.data import Interactions
from skcross.data.features import sum_by_owner, take_rows
from skcross.linalg.scaling import scaled
from skcross.neural.estimator import NeuralMixin
from skcross.parameters import check_parameters
from skcross.text.vectors import SharedWordVectorsMixin

#: The embeddings of each domain, and the history of their training.
Learned = tuple[list[Embeddings], pd.DataFrame]

Stage = TypeVar("Stage", bound="DomainwiseRecommender")

#: The authors train for at most 200 epochs, and keep the best on a tenth of the rows.
PAPER_TRAINING: dict[str, Any] = {"max_epochs": 200, "batch_size": 1024, "validation_fraction": 0.1}

_HANDED_DOWN = ("n_factors", "word_vectors", "memory", "device", "verbose", "random_state")


class Cloned:
    """Parameters that hold estimators. Each reader gets clones, which `set_params` may change."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters

    def __get__(self, *_: Any) -> dict[str, Any]:
        return clone(self.parameters, safe=False)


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

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        state = np.zeros((rows.n_users, self.item_factors_.shape[1]), np.float32)
        state[:, 0] = 1
        if (part := self._part(domain)) and rows is self.data_:
            state[part.members] = part.users()
        elif part:
            members = np.flatnonzero(rows.is_member(domain))
            before = part.places(self._trained_codes(rows)[members])
            items = rows.matrix[members][:, rows.span(domain)]
            state[members] = self._domain_folding(domain, part).vectors(before, items)
        return state

    def _serves(self, rows: Interactions, state: FloatArray, domain: int) -> BoolArray:
        return rows.is_member(domain) | state[:, 1:].any(axis=1)

    def _item_vectors(self) -> FloatArray:
        return self.item_factors_[:, 1:]

    def _domain_folding(self, domain: int, part: Embeddings) -> Folding:
        def learn() -> Folding:
            rows = self.data_.matrix[part.members][:, self.data_.span(domain)]
            return Folding(rows, part.users() - part.own_words(), part.items(), self.settings_)

        return self._remember(("folding", domain), learn)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        part, start = self._part(domain), self.data_.span(domain).start
        assert part is not None
        folding = self._domain_folding(domain, part)
        own, parts = folding.split(part.places(np.r_[user])[0], item - start)
        return self._with_baseline(self._item_contributions(start + own, parts), user, item)


class ReviewRecommender(SharedWordVectorsMixin, DomainwiseRecommender):
    """Base class of those models that have text features, and so can name words."""

    _details: ClassVar[tuple[str, ...]] = ("review",)

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        """Add each user's own words. Without a row in `domain`, those written elsewhere serve."""
        state = super()._user_state(rows, domain)
        if (part := self._part(domain)) and part.text:
            outsiders = ~rows.is_member(domain)
            codes = map(self._find_domain, self.embeddings_) if outsiders.any() else [domain]
            attention = {code: self._attention(rows, code) for code in codes}
            words = scaled(normalize(sum(attention.values()), "l1"), outsiders)
            if rows is not self.data_:  # the trained members' states have their words already
                words += attention[domain]
            words.eliminate_zeros()
            features = part.own_word_weight * part.text.embed(words)
            state[:, -features.shape[1] :] += features
        return state

    def _attention(self, rows: Interactions, domain: int) -> sparse.csr_array:
        """Return each user's attention in a domain: old and fresh, by their numbers of rows."""
        part = self._part(domain)
        assert part is not None
        assert part.text is not None
        trained = self._trained_codes(rows)
        attention = take_rows(part.text.user_attention, part.places(trained))
        if rows.review is None or not (own := rows.domain == domain).any():
            return attention
        n_old = np.diff(take_rows(self.data_.matrix, trained)[:, rows.span(domain)].indptr)
        salience = self._remember(("salience", domain), part.text.salience)
        fresh = part.text.attend(rows.review[own], salience)
        fresh = sum_by_owner(fresh, rows.user[own], rows.n_users)
        return normalize(scaled(attention, n_old) + fresh, "l1")

    def _item_vectors(self) -> FloatArray:
        parts = self.embeddings_.values()
        return np.concatenate([part.item_text[:, : part.n_shared] for part in parts])

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        part = self._part(domain)
        assert part is not None
        assert part.text is not None
        features = self._trained_state(domain)[user, -part.item_text.shape[1] :]
        words, parts = part.text.split_by_word(features, item - self.data_.span(domain).start)
        return pd.DataFrame({"kind": "word", "name": words, "domain": None, "contribution": parts})


def _learn(stage: DomainwiseRecommender, domains: Sequence[Domain]) -> Learned:
    return stage._learn(domains)
