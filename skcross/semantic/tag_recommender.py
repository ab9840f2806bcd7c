"""What the matchers and graph propagation share: tags in, scores and explanations out."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.base import Recommender
from skcross.data import Interactions, SideTables
from skcross.ranking import FactorScorer, ItemIndex, Scorer
from skcross.semantic import tags
from skcross.semantic.bridge import trust_in_usage
from skcross.semantic.crossing import Affinity, Crossing, Prior
from skcross.semantic.prior_power import choose_power
from skcross.semantic.pruning import keep_largest
from skcross.semantic.tag_graph import inverse
from skcross.semantic.tags import Profiles

if TYPE_CHECKING:
    from skcross.semantic.matcher import Matcher

_NEIGHBORS_OF_NEW_TAG = 10
_PAIRS_WITH_CONCEPTS = 1000


class TagRecommender(Recommender):
    """Base class of models that score ``user's tags @ affinity @ item's tags``, rescaled.

    Attributes
    ----------
    users_ : Profiles
        The tags of every user.
    user_scale_ : ndarray of shape (n_users,)
        What each user's scores are multiplied by.
    crossings_ : list of Crossing
        The model of each domain, or None where no item has a tag.
    """

    _details: ClassVar[tuple[str, ...]] = ("review",)
    _fits_without_interactions: ClassVar[bool] = True

    #: How much of the typical item's score every item gets, since its tags tell only part of it.
    _smoothing: ClassVar[float] = 0.0

    def _matcher(self) -> "Matcher":
        """Return what holds the tags and knows their meaning."""
        raise NotImplementedError

    def _is_literal(self) -> bool:
        return self._matcher().literal

    def _is_pairwise(self) -> bool:
        """Tell whether the affinity of two tags is just their similarity."""
        return False

    def _affinity(self, users: Profiles, items: Profiles, popularity: FloatArray) -> Affinity:
        """Return what each user tag gives to each item tag."""
        raise NotImplementedError

    def _lengths(self, profiles: Profiles) -> FloatArray:
        """Return what the scores of each user or item are divided by."""
        return profiles.weights.sum(axis=1)

    def with_tags(self, user_tags: Table = None, item_tags: Table = None) -> Self:
        """Return a copy that also knows these tags, of new or known users and items, unrefitted.

        New users and items change no other score. A tag that the fit did not see is placed by its
        meaning alone. The copy keeps the parameters, so a refit forgets these tags.

        Parameters
        ----------
        user_tags, item_tags : table, optional
            In the form of the parameters of those names.

        Returns
        -------
        estimator
        """
        fitted, extended = self._fitted_data(), copy.copy(self)
        extended.data_ = data = tags.add_tags(fitted, user_tags, item_tags)
        extended._cache_ = {}
        extended._fold_in(fitted.users.find(data.users.values))
        for domain, crossing in enumerate(extended.crossings_):
            items = tags.item_profiles(data, domain, crossing.items if crossing else None)
            if crossing is not None:
                crossing = self._widen(crossing, extended.users_, items)
                n_users = data.item_degree[data.span(domain)]
                extended.crossings_[domain] = self._weigh_items(crossing, n_users)
            elif items.weights.nnz:
                name = data.catalogue.domains.values[domain]
                raise ValueError(f"Domain {name!r} had no tags at the fit; refit with them.")
        return extended

    def _side_tables(self) -> SideTables:
        matcher = self._matcher()
        return tags.side_tables(matcher.user_tags, matcher.item_tags)

    def _fit(self, data: Interactions) -> None:
        if data.item_tags is None:
            self.data_ = data = replace(self.data_, item_tags=tags.review_tags(data))
        if not data.n_users:
            raise ValueError("No user has a tag: give user_tags, or an X with tagged items.")
        self._set_users(tags.user_profiles(data))
        items = [tags.item_profiles(data, domain) for domain in range(data.n_domains)]
        if not any(profiles.weights.nnz for profiles in items):
            raise ValueError("No item has a tag: every weight in item_tags is 0.")
        if not self.users_.weights.nnz:
            raise ValueError("No user has a tag, of their own or from a tagged item in X.")
        covered = self._matcher()._coverage(self.users_, [p for p in items if p.weights.nnz])
        self.coverage_ = float(covered.mean())
        self.uncovered_tags_ = covered.index[~covered].to_numpy(dtype=object)
        self.crossings_ = [self._cross(profiles, domain) for domain, profiles in enumerate(items)]

    def _set_users(self, users: Profiles) -> None:
        self.users_ = users
        self.user_scale_ = inverse(self._lengths(users))

    def _cross(self, items: Profiles, domain: int) -> Crossing | None:
        if not items.weights.nnz:
            return None
        n_users = self.data_.item_degree[self.data_.span(domain)]
        prior = Prior.of(items, n_users)
        popularity = prior(items, n_users)
        flattened = items if self._is_literal() else prior.flatten(items)
        affinity = self._affinity(self.users_, flattened, popularity)

        def with_power(power: float) -> Crossing:
            unset = np.empty(0)
            crossing = Crossing(items, unset, unset, unset, prior, affinity, chosen_power=power)
            crossing = self._weigh_items(crossing, n_users)
            scale = crossing.item_scale
            total = (popularity[scale > 0] ** self._prior_power(crossing)).sum()
            return replace(crossing, typical_item=scale @ items.weights / total)

        power = self._matcher()._usual_popularity
        if self._is_literal():
            return with_power(0)
        if self._matcher().popularity is None and n_users.any():
            power = choose_power(with_power(0), self.data_, domain, self.users_, power)
        crossing = with_power(power)
        typical_user = self.user_scale_ @ self.users_.weights / np.count_nonzero(self.user_scale_)
        typical_score = crossing.user_features(sparse.csr_array(typical_user[None]))[0, -1]
        return replace(crossing, unit=float(typical_score) or 1.0)

    def _prior_power(self, crossing: Crossing) -> float:
        given = 0 if self._is_literal() else self._matcher().popularity
        return crossing.chosen_power if given is None else given

    def _weigh_items(self, crossing: Crossing, n_users: IntArray) -> Crossing:
        """Set the factors of each item's own tags, and of the typical item's."""
        lengths = self._lengths(crossing.items)
        prior = crossing.prior(crossing.items, n_users) ** self._prior_power(crossing)
        smoothing = self._smoothing * trust_in_usage(crossing.affinity.shape[1])
        # An untagged item is taken to be typical.
        share = 0 if self._is_literal() else smoothing + (lengths == 0)
        return replace(crossing, item_scale=prior * inverse(lengths), typical_share=prior * share)

    def _fold_in(self, users: IntArray) -> None:
        self._set_users(tags.user_profiles(self.data_, self.users_))
        self.crossings_ = [c and self._widen(c, self.users_, c.items) for c in self.crossings_]

    def _widen(self, crossing: Crossing, users: Profiles, items: Profiles) -> Crossing:
        """Give an affinity to the tags of `users` and `items` that `crossing` has not met."""
        met_users, met_items = crossing.shape
        if crossing.shape == (len(users.names), len(items.names)):
            return crossing if items is crossing.items else replace(crossing, items=items)

        def edges(new: Profiles, n_met: int, others: Profiles) -> sparse.csr_array:
            names = new.names[n_met:]
            similar = sparse.csr_array(self._matcher().similarity(names, others.names))
            if self._is_pairwise() or not similar.nnz:
                return similar
            nearest = keep_largest(similar, _NEIGHBORS_OF_NEW_TAG)
            return crossing.typical_peak * normalize(nearest, "max")

        earlier = crossing.later_affinity
        earlier = sparse.csr_array(crossing.shape) if earlier is None else earlier
        upper = sparse.hstack([earlier, edges(items, met_items, users)[:, :met_users].T])
        later = sparse.vstack([upper, edges(users, met_users, items)], format="csr")
        return replace(crossing, items=items, later_affinity=later)

    def _knows(self, domain: int) -> BoolArray:
        crossing = self.crossings_[domain]
        if crossing is None:
            return np.zeros(self.data_.n_users, dtype=bool)
        if self._is_literal():
            return self.users_.weights.sum(axis=1) > 0
        return self.users_.weights @ crossing.leads_somewhere() > 0

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        crossing = self.crossings_[domain]
        assert crossing is not None
        features = crossing.user_features(self.users_.weights[users])
        features *= self.user_scale_[users, None]
        return (crossing.item_features @ features.T).T

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        crossing = self.crossings_[domain]
        if crossing is None:
            return np.zeros((len(items), len(self.data_.catalogue.items[domain])))

        def compare() -> tuple[sparse.csr_array, ...]:
            everything = tags.item_profiles(self.data_)
            # Squared, a loose relation counts for little beside the same tag.
            related = self._matcher()._nearest_tags(everything, crossing.items).power(2)
            return everything.tf_idf(), related, crossing.items.tf_idf()

        own, related, others = self._remember(("likeness", domain), compare)
        return (others @ normalize(own[items] @ related).T.toarray()).T

    def _popularity(self, domain: int) -> FloatArray:
        trained = self.data_.training
        crossing, n_users = self.crossings_[domain], trained.item_degree[trained.span(domain)]
        if crossing is None or n_users.any():
            return n_users.astype(np.float64)
        return crossing.items.weights.sum(axis=1)

    def _fallback_scorer(self, domain: int) -> Scorer:
        index = self._remember(
            ("fallback", domain), lambda: ItemIndex(self._popularity(domain)[:, None])
        )
        ones = np.broadcast_to(np.float32(1), (self.data_.n_users + 1, 1))
        return FactorScorer(ones, index, self._n_jobs)

    def _tie_rank(self, domain: int) -> IntArray:
        # Ties are common here, and catalogues are often sorted by popularity: were the smaller id
        # to win, the literal methods would get a prior by accident.
        popularity = self._popularity(domain)
        shuffled = pd.util.hash_array(1 + np.arange(len(popularity)))
        keys = [shuffled] if self._is_literal() else [-popularity]
        return np.argsort(np.lexsort(keys))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        crossing = self.crossings_[domain]
        assert crossing is not None
        mine = self.users_.weights[[user]]
        each_tag = sparse.diags_array(mine.toarray()[0], format="csr")[mine.indices]
        its = crossing.item_features[[item - self.data_.span(domain).start]].toarray()[0]
        parts = self.user_scale_[user] * crossing.user_features(each_tag) * its

        rows, columns = np.nonzero(parts[:, :-1])
        order = np.argsort(-parts[rows, columns], kind="stable")
        rows, columns = rows[order], columns[order]
        user_tags, item_tags = self.users_.names[mine.indices[rows]], crossing.items.names[columns]
        concepts = np.full(len(rows) + 1, None)
        named = slice(min(len(rows), _PAIRS_WITH_CONCEPTS))
        concepts[named] = self._matcher()._shared_concepts(user_tags[named], item_tags[named])
        return pd.DataFrame(
            {
                "kind": ["tag"] * len(rows) + ["popularity"],
                "name": [*user_tags, None],
                "domain": self.data_.catalogue.domains.decode(np.full(len(rows) + 1, domain)),
                "contribution": [*parts[rows, columns], parts[:, -1].sum()],
                "item_tag": [*item_tags, None],
                "concept": concepts,
            }
        )
