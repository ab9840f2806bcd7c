"""What the matchers and graph propagation share: tags in, scores and explanations out."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.base import Recommender
from skcross.base.snapshots import replacing
from skcross.data import Growth, Interactions, SideTables
from skcross.data.features import TAGS
from skcross.docstrings import DocstringSlots
from skcross.exceptions import warn
from skcross.linalg.pruning import keep_largest
from skcross.linalg.scaling import reciprocal
from skcross.ranking import Scorer
from skcross.semantic import tags
from skcross.semantic.bridge import sample_confidence
from skcross.semantic.domain_model import Affinity, DomainModel
from skcross.semantic.prior import Prior
from skcross.semantic.prior_power import choose_power
from skcross.semantic.tags import Profiles

if TYPE_CHECKING:
    from skcross.semantic.matcher import Matcher

_PAIRS_WITH_CONCEPTS = 1000
_DOCSTRING_SLOTS = {
    "{tag_parameters}": """user_tags : table, optional
        ``user, tag[, weight]``, or ``user, text``. Users also get the tags of their rows in `X`.
    item_tags : table, optional
        ``item, tag[, weight][, domain]``, or with ``text`` for ``tag``. By default, the words
        of highest tf-idf in each item's reviews in `X`.""",
    "{scoring_parameters}": """n_neighbors : int or None, default=100
        The edges kept for each tag, to its most related tags of the other side; None keeps all.
    popularity : float or None, default=None
        The power of an item's popularity by which its score is multiplied; 0 is no prior. None is
        1 (lexical 0.5), unless another predicts held-out rows of `X` clearly better.
    literal : bool, default=False
        Use no prior, and the similarities as they are, as the tag-graph paper's baselines do.""",
    "{tag_attributes}": """coverage_ : float
        The share of the distinct tags whose meaning is known.
    uncovered_tags_ : ndarray of str
        The other tags.""",
}


class _State(NamedTuple):
    """Some users' tags, the factor of their scores, and a model that knows all those tags."""

    users: Profiles
    scale: FloatArray
    model: DomainModel | None


class TagRecommender(DocstringSlots, Recommender):
    """Base class of models that score ``user's tags @ affinity @ item's tags``, rescaled."""

    #: Our reconstruction of the method, or of a baseline, of Yang et al. (CIKM 2015).
    PAPER: ClassVar[dict[str, Any]] = {"literal": True}

    _docstring_slots = _DOCSTRING_SLOTS
    _details: ClassVar[tuple[str, ...]] = ("review",)
    _fits_without_interactions: ClassVar[bool] = True

    #: The `DomainModel`'s smoothing, where there are many tags.
    _smoothing: ClassVar[float] = 0.0

    user_tags: Table
    item_tags: Table
    users_: Profiles
    user_scale_: FloatArray  #: What each user's scores are multiplied by.
    max_history_tags_: int  #: How many tags a user gets from their items.
    models_: list[DomainModel | None]  #: None for a domain in which no item has a tag.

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
        check_is_fitted(self)
        with replacing(extended := copy.copy(self), keep_fitted=True) as model:
            model.data_, growth = self.data_.extended(None, tags.side_tables(user_tags, item_tags))
            model._update(growth, self.data_)
        return extended

    def _update(self, growth: Growth, before: Interactions) -> None:
        data, fitted, self.models_ = self.data_, self.models_, []
        self.users_ = users = tags.user_profiles(data, self.max_history_tags_, self.users_)
        self.user_scale_ = reciprocal(self._lengths(users))
        for domain, previous in enumerate(growth.previous_domains):
            model = fitted[previous] if previous >= 0 else None
            items = tags.item_profiles(data, domain, model.items if model else None)
            if model is not None:
                n_users = data.item_degree[data.span(domain)]
                model = self._with_item_scales(self._with_new_tags(model, users, items), n_users)
            elif items.weights.nnz:
                name = data.catalogue.domains.values[domain]
                raise ValueError(f"Domain {name!r} had no tags at the fit; refit with them.")
            self.models_.append(model)

    def _side_tables(self) -> SideTables:
        return tags.side_tables(self.user_tags, self.item_tags)

    def _fit(self, data: Interactions) -> None:
        if data.item_tags is None:
            blocks = data.item_features | {TAGS: tags.review_tags(data)}
            self.data_ = data = replace(self.data_, item_features=blocks)
        if not data.n_users:
            raise ValueError("No user has a tag: give user_tags, or an X with tagged items.")
        self.max_history_tags_ = tags.TAGS_PER_OWNER
        self.users_ = tags.user_profiles(data, self.max_history_tags_)
        self.user_scale_ = reciprocal(self._lengths(self.users_))
        items = [tags.item_profiles(data, domain) for domain in range(data.n_domains)]
        if not any(profiles.weights.nnz for profiles in items):
            raise ValueError("No item has a tag: every weight in item_tags is 0.")
        if not self.users_.weights.nnz:
            raise ValueError("No user has a tag, of their own or from a tagged item in X.")
        covered = self._matcher()._coverage(self.users_, [p for p in items if p.weights.nnz])
        self.coverage_ = float(covered.mean())
        self.uncovered_tags_ = covered.index[~covered].to_numpy(dtype=object)
        self.models_ = [
            self._fit_domain(profiles, domain) if profiles.weights.nnz else None
            for domain, profiles in enumerate(items)
        ]

    def _fit_domain(self, items: Profiles, domain: int) -> DomainModel:
        matcher, is_literal = self._matcher(), self._is_literal()
        n_users = self.data_.item_degree[self.data_.span(domain)]
        prior = Prior.of(items, n_users)
        popularity = prior(items, n_users)
        flattened = items if is_literal else prior.flatten(items)
        affinity = self._affinity(self.users_, flattened, popularity)
        smoothing, unset = self._smoothing * sample_confidence(len(items.names)), np.empty(0)

        def with_power(power: float) -> DomainModel:
            model = DomainModel(items, unset, unset, unset, prior, affinity, power, smoothing)
            model = self._with_item_scales(model, n_users)
            total = (popularity[model.item_scale > 0] ** power).sum()
            return replace(model, typical_item=model.item_scale @ items.weights / total)

        model = with_power(0)
        if not model.linked_tags().any():
            warn(
                f"No tag of a user, such as {self.users_.names[:3].tolist()}, is related to one of "
                f"an item, such as {items.names[:3].tolist()}, so the lists are not personal. Give "
                "each tag a row of its own, or use an encyclopedia or embedding that links them."
            )
        if is_literal:
            return model
        power = matcher._default_power if matcher.popularity is None else matcher.popularity
        if matcher.popularity is None and n_users.any():
            power = choose_power(model, self.data_, domain, self.users_, power)
        model = with_power(power)
        typical_user = self.user_scale_ @ self.users_.weights / np.count_nonzero(self.user_scale_)
        typical_score = model.user_factors(sparse.csr_array(typical_user[None]))[0, -1]
        return replace(model, unit=float(typical_score) or 1.0)

    def _with_item_scales(self, model: DomainModel, n_users: IntArray) -> DomainModel:
        """Set the factors of each item's own tags, and of the typical item's."""
        lengths = self._lengths(model.items)
        prior = model.prior(model.items, n_users) ** model.power
        # An untagged item is taken to be typical.
        share = 0 if self._is_literal() else model.smoothing + (lengths == 0)
        return replace(model, item_scale=prior * reciprocal(lengths), typical_share=prior * share)

    def _with_new_tags(self, model: DomainModel, users: Profiles, items: Profiles) -> DomainModel:
        """Give an affinity to the tags of `users` and `items` that `model` does not know."""
        n_user_tags, n_item_tags = model.shape
        if model.shape == (len(users.names), len(items.names)):
            return model if items is model.items else replace(model, items=items)

        def edges(side: Profiles, n_known: int, others: Profiles) -> sparse.csr_array:
            new = side.columns(slice(n_known, None))
            if not len(new.names):
                return sparse.csr_array((0, len(others.names)))
            similarity = self._matcher()._tag_similarity(new, others)
            similar = sparse.csr_array(similarity(np.arange(len(new.names))))
            if self._is_pairwise() or not similar.nnz:
                return similar
            return model.typical_peak * normalize(keep_largest(similar, model.n_related), "max")

        earlier = model.later_affinity
        earlier = sparse.csr_array(model.shape) if earlier is None else earlier
        upper = sparse.hstack([earlier, edges(items, n_item_tags, users)[:, :n_user_tags].T])
        later = sparse.vstack([upper, edges(users, n_user_tags, items)], format="csr")
        return replace(model, items=items, later_affinity=later)

    def _user_state(self, rows: Interactions, domain: int) -> _State:
        model = self.models_[domain]
        if rows is self.data_:
            return _State(self.users_, self.user_scale_, model)
        rows = replace(rows, item_features=self.data_.item_features)  # they may be the reviews'
        users = tags.user_profiles(rows, self.max_history_tags_, self.users_)
        model = model and self._with_new_tags(model, users, model.items)
        return _State(users, reciprocal(self._lengths(users)), model)

    def _serves(self, rows: Interactions, state: _State, domain: int) -> BoolArray:
        if state.model is None:
            return np.zeros(rows.n_users, dtype=bool)
        if self._is_literal():
            return state.users.weights.sum(axis=1) > 0
        return state.users.weights @ state.model.linked_tags() > 0

    def _user_scorer(self, state: _State, domain: int) -> Scorer:
        model, fitted = state.model, self.models_[domain]
        assert model
        assert fitted  # whose item factors are cached

        def score(users: IntArray) -> FloatArray:
            factors = model.user_factors(state.users.weights[users])
            factors *= state.scale[users, None]
            return (fitted.item_factors @ factors.T).T

        return self._block_scorer(domain, score)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        model, start = self.models_[domain], self.data_.span(source).start
        if model is None:
            n_items = len(self.data_.catalogue.items[domain])
            return self._block_scorer(domain, lambda items: np.zeros((len(items), n_items)))

        def compare() -> tuple[sparse.csr_array, ...]:
            catalogue = tags.item_profiles(self.data_, known=model.items.columns(slice(0)))
            related = self._matcher()._nearest_tags(catalogue, model.items, model.n_related)
            # Squared, a loose relation counts for little beside the same tag.
            return catalogue.tf_idf(), related.power(2), model.items.tf_idf()

        own, related, others = self._remember(("related tags", domain), compare)
        return self._block_scorer(
            domain, lambda items: (others @ normalize(own[start + items] @ related).T.toarray()).T
        )

    def _popularity(self, domain: int) -> FloatArray:
        model, n_users = self.models_[domain], super()._popularity(domain)
        return n_users if model is None or n_users.any() else model.items.weights.sum(axis=1)

    def _tie_rank(self, domain: int) -> IntArray:
        # Ties are common here, and catalogues are often sorted by popularity: were the smaller id
        # to win, the literal methods would get a prior by accident.
        popularity = self._popularity(domain)
        shuffled = pd.util.hash_array(1 + np.arange(len(popularity)))
        return np.argsort(np.lexsort([shuffled if self._is_literal() else -popularity]))

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        domain = int(self.data_.catalogue.item_domain[item])
        model = self.models_[domain]
        assert model is not None
        mine = self.users_.weights[[user]]
        each_tag = sparse.diags_array(mine.toarray()[0], format="csr")[mine.indices]
        its = model.item_factors[[item - self.data_.span(domain).start]].toarray()[0]
        parts = self.user_scale_[user] * model.user_factors(each_tag) * its

        rows, columns = np.nonzero(parts[:, :-1])
        order = np.argsort(-parts[rows, columns], kind="stable")
        rows, columns = rows[order], columns[order]
        user_tags, item_tags = self.users_.names[mine.indices[rows]], model.items.names[columns]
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
