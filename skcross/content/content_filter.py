"""Recommend by features, with what the rows say of each.

    score(u, i) = scale_i · (p_u · f_i + z_u · e_i) + prior / (1 + n_u)³ · share_i

``f_i`` holds an item's features, each weighted by its rarity and its log lift: how much likelier a
user is to take an item with that feature if they have one already. ``e_i`` is a ridge regression
from the features to the leading singular vectors of the interactions, so features that go to the
same users lie together. ``p_u`` and ``z_u`` are sums over the user's items, and ``z_u`` also has a
regression from the user's own features. ``scale_i`` grows with an item's popularity and falls with
its hubness, since an item that resembles all others would otherwise be in every list.

The last term leads for a user who has few items, ``n_u``, in the domain. ``share_i`` is the share
of the domain's users who have the item, which a third regression predicts for an item with no rows.
"""

from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.base import Recommender
from skcross.content.matching import FeatureIndex, Queries
from skcross.content.weighting import Weighting, median_length, side_by_side
from skcross.data import Growth, Interactions
from skcross.data.features import take_rows
from skcross.linalg.blocks import leading_directions, times
from skcross.linalg.scaling import damping, scaled, unit_rows
from skcross.linalg.solvers import conjugate_gradients
from skcross.parameters import Count, Jobs, NonNegative, Positive
from skcross.ranking import Scorer

_MAX_EXAMPLES = 100_000
_MOST_GROWTH = 1.1  # of the rows, before an update learns everything again
_N_STEPS = 8
_LEAST_USERS, _PRIOR_USERS = 0.001, 100  # which keep a domain's first rows from deciding everything
_USER_PENALTY = 10
_HUB_POWER, _HUB_PRIOR = 0.3, 0.25


class _Users(NamedTuple):
    """The weight of each item in each user's sums, and what their features and the prior add."""

    items: sparse.csr_array
    prior: FloatArray
    own: FloatArray | None


@dataclass(eq=False, repr=False)
class ContentFilter(Recommender):
    """Recommend new items, to new users and in new domains, from tables of features.

    It learns from the rows of every domain which features matter, which go together and which make
    an item popular. There are no epochs: fitting takes counts, one truncated SVD and three ridge
    regressions, in time and memory that are linear in the rows and the features.

    Parameters
    ----------
    item_features : table, optional
        ``item[, domain]`` and any other columns: text, categories, lists, numbers, dates or
        vectors. Items and domains that only this table names can be recommended.
    user_features : table, optional
        ``user`` and any other columns. A user that only this table names gets a personal list.
    item_tags, user_tags : table, optional
        Tags, which count as one more column.
    text_encoder : transformer or str, optional
        A scikit-learn transformer that reads text in place of the words, or the name of a sentence
        model whose vectors are used beside them.
    n_factors : int, default=64
        The number of directions in which features can go together.
    association_weight : float, default=0.05
        How much features that go together count, beside features that are the same.
    source_weight : float, default=0.5
        What a user's item counts if it lies outside the domain of the list.
    popularity_weight : float, default=0.3
        The power of an item's popularity in its score.
    popularity_prior : float, default=10
        How much popularity counts for a user who is new to a domain. Raise it where everyone takes
        the same few items, as with groceries.
    regularization : float, default=1.0
        The penalty of the regressions.
    n_jobs : int, optional
        The number of threads.

    Attributes
    ----------
    columns_ : pandas.DataFrame
        How each column was read: ``table, column, read_as, n_features``.
    weighting_ : Weighting
        Its ``weights`` hold, for each block of item features, the weight of each column.
    features_ : scipy.sparse.csr_array of shape (n_items, n_features)
        The weighted features, apart from vectors.
    item_factors_ : ndarray of shape (n_items, width)
        Where each item lies among those that go together, followed by its weighted vectors.
    popularity_ : ndarray of shape (n_items,)
        Each item's number of users, or the number expected of a new one.
    hubness_ : ndarray of shape (n_items,)
        How much each item resembles the others of its domain; 1 is usual.

    Examples
    --------
    >>> titles = ["green tea", "espresso beans", "tea pot", "espresso cups"]
    >>> domains = ["food", "food", "kitchen", "kitchen"]
    >>> products = pd.DataFrame({"item": list("abcd"), "domain": domains, "title": titles})
    >>> X = pd.DataFrame({"user": [1, 2], "item": ["a", "b"], "domain": "food"})
    >>> ContentFilter(products).fit(X).recommend(k=1, domain="kitchen")["item"].tolist()
    ['c', 'd']
    """

    _fits_without_interactions: ClassVar[bool] = True

    item_features: Table = None
    user_features: Table = None
    _: KW_ONLY
    item_tags: Table = None
    user_tags: Table = None
    text_encoder: Any = None
    n_factors: Count = 64
    association_weight: NonNegative = 0.05
    source_weight: Positive = 0.5
    popularity_weight: NonNegative = 0.3
    popularity_prior: NonNegative = 10.0
    regularization: Positive = 1.0
    n_jobs: Jobs = None

    @property
    def columns_(self) -> pd.DataFrame:
        """How each column of the tables of features was read."""
        tables = {f"{k}_features": v.summary() for k, v in self._fitted_data().encoders.items()}
        if not tables:
            return pd.DataFrame(columns=["table", "column", "read_as", "n_features"])
        return pd.concat(tables, names=["table"]).reset_index("table").reset_index(drop=True)

    def _fit(self, data: Interactions) -> None:
        if not data.item_features and not data.user_features:
            raise ValueError(
                "ContentFilter needs item_features, user_features or tags, with a column in which "
                "some rows share a value."
            )
        self.weighting_ = Weighting.of(data)
        self.features_ = self.weighting_.features(data)
        vectors = self.weighting_.vectors(data)
        inputs = _inputs(self.features_, vectors)
        warm = np.flatnonzero(data.item_degree)
        directions = self._directions(data, warm)
        targets = directions - directions.sum(axis=0) / max(len(warm), 1)
        coefficients = _ridge(inputs, warm, targets, self.regularization)
        factors = times(inputs, coefficients)
        usual_length = median_length(factors[warm])
        self.coefficients_ = coefficients / usual_length
        factors = _shortened(factors / usual_length)
        factors[warm] = unit_rows(factors[warm] + unit_rows(directions))
        self.item_factors_ = self._joined(factors, vectors)
        self._fit_popularity(data, warm)
        self._fit_users(data)
        self.n_fitted_pairs_ = len(data)

    def _update(self, growth: Growth, before: Interactions) -> None:
        data = self.data_
        if len(data) > _MOST_GROWTH * self.n_fitted_pairs_ or _widths(data) != _widths(before):
            return self._fit(data)
        old_features, self.features_ = self.features_, self.weighting_.features(data)
        self.item_factors_ = growth.item_rows(self.item_factors_)
        vectors, n_factors = self.weighting_.vectors(data), self.coefficients_.shape[1]
        is_changed = np.diff((self.features_ != growth.item_rows(old_features)).indptr) > 0
        is_changed |= (vectors != self.item_factors_[:, n_factors:]).any(axis=1)
        changed = np.flatnonzero(is_changed)
        inputs = _inputs(self.features_[changed], vectors[changed])
        factors = _shortened(times(inputs, self.coefficients_))
        self.item_factors_[changed] = self._joined(factors, vectors[changed])
        return self._count_popularity(data, _unweighted_inputs(data))

    def _joined(self, factors: FloatArray, vectors: FloatArray) -> FloatArray:
        return np.c_[factors * np.float32(self.association_weight**0.5), vectors]

    def _directions(self, data: Interactions, warm: IntArray) -> FloatArray:
        """Return the leading singular vectors of the interactions, for the items with rows."""
        if not len(warm):
            return np.empty((0, 0), np.float32)
        matrix = scaled(_item_weights(data), columns=damping(data.item_degree, 0.5))
        return leading_directions(matrix[:, warm], self.n_factors, n_rounds=1)

    def _fit_popularity(self, data: Interactions, warm: IntArray) -> None:
        """Regress the log of an item's popularity within its domain on its features."""
        log_degree = pd.Series(np.log(data.item_degree[warm]))
        log_degree -= log_degree.groupby(data.catalogue.item_domain[warm]).transform("mean")
        inputs = _unweighted_inputs(data)
        targets = log_degree.to_numpy()[:, None]
        self.popularity_coefficients_ = _ridge(inputs, warm, targets, self.regularization)
        self._count_popularity(data, inputs)

    def _count_popularity(self, data: Interactions, inputs: sparse.csr_array) -> None:
        appeal = times(inputs, self.popularity_coefficients_)[:, 0]
        degree, domain = data.item_degree, data.catalogue.item_domain
        # Where most items have no row, having none is a sign of being unpopular, not of being new.
        means = np.bincount(domain, np.log1p(degree)) / np.bincount(domain).clip(min=1)
        typical = np.expm1(means).clip(min=_LEAST_USERS)[domain]
        self.popularity_ = np.where(degree > 0, degree, typical * np.exp(appeal))
        relative = (1 + self.popularity_) / (1 + typical)
        self.hubness_ = _hubness(self.features_, data)
        self.scale_ = (relative**self.popularity_weight / self.hubness_**_HUB_POWER).astype("f")
        n_members = np.bincount(data.activity.indices, minlength=data.n_domains)
        self.share_ = (self.popularity_ / (n_members[domain] + _PRIOR_USERS)).astype(np.float32)

    def _fit_users(self, data: Interactions) -> None:
        """Regress the users' factors on their features."""
        self.user_coefficients_ = None
        inputs = side_by_side(data.user_features, data.n_users)
        examples = np.flatnonzero(np.diff(inputs.indptr) * np.diff(data.matrix.indptr))
        if len(examples := examples[:: 1 + len(examples) // _MAX_EXAMPLES]):
            targets = unit_rows(times(_item_weights(data)[examples], self.item_factors_))
            targets -= targets.mean(axis=0)  # what all users share is popularity
            self.user_coefficients_ = _ridge(inputs, examples, targets, _USER_PENALTY)

    def _user_state(self, rows: Interactions, domain: int) -> _Users:
        own = None
        if self.user_coefficients_ is not None:
            own = times(side_by_side(rows.user_features, rows.n_users), self.user_coefficients_)
            own /= (0.1 + np.diff(rows.matrix.indptr))[:, None]  # rows soon say more
        n_items = np.bincount(rows.user, rows.domain == domain, rows.n_users)
        prior = (self.popularity_prior / (1 + n_items) ** 3).astype(np.float32)
        items = _item_weights(rows, np.where(rows.domain == domain, 1, self.source_weight))
        return _Users(items, prior, own)

    def _serves(self, rows: Interactions, state: _Users, domain: int) -> BoolArray:
        span = self.data_.span(domain)

        def find_linked() -> tuple[BoolArray, bool]:
            has_factors = np.count_nonzero(self.item_factors_, axis=1) > 0
            is_placed = bool(has_factors[span].any())
            shares_features = abs(self.features_) @ abs(self.features_[span]).sum(axis=0) > 0
            return shares_features | (has_factors & is_placed), is_placed

        is_linked, is_placed = self._remember(("linked", domain), find_linked)
        serves = np.bincount(rows.user, is_linked[rows.item], rows.n_users) > 0
        return serves if state.own is None else serves | (state.own.any(axis=1) & is_placed)

    def _user_scorer(self, state: _Users, domain: int) -> Scorer:
        def queries(users: IntArray) -> Queries:
            items = take_rows(state.items, users)
            factors = times(items, self.item_factors_)
            if state.own is not None:
                factors += state.own[users]
            return items @ self.features_, np.c_[factors, state.prior[users]]

        def index() -> FeatureIndex:
            span = self.data_.span(domain)
            factors = np.c_[self.item_factors_[span], self.share_[span] / self.scale_[span]]
            return FeatureIndex(self.features_[span], factors, self.scale_[span])

        return self._remember(("index", domain), index).scorer(queries, self._n_jobs)

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        start, span = self.data_.span(source).start, self.data_.span(domain)

        def queries(items: IntArray) -> Queries:
            return self.features_[items + start], self.item_factors_[items + start]

        def index() -> FeatureIndex:
            ones = np.ones_like(self.scale_[span])
            return FeatureIndex(self.features_[span], self.item_factors_[span], ones)

        return self._remember(("similarity", domain), index).scorer(queries, self._n_jobs)

    def _popularity(self, domain: int) -> FloatArray:
        return self.popularity_[self.data_.span(domain)]

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        catalogue = self.data_.catalogue
        state = self._trained_state(int(catalogue.item_domain[item]))
        items, scale = state.items[[user]], self.scale_[item]
        shared = ((items @ self.features_) * self.features_[[item]]).tocoo()
        features = self._item_contributions(np.full(shared.nnz, item), scale * shared.data)
        features = features.assign(
            kind="feature", name=self.weighting_.names(self.data_, shared.col)
        )
        likeness = self.item_factors_[items.indices] @ self.item_factors_[item]
        parts = [features, self._item_contributions(items.indices, scale * items.data * likeness)]
        if state.own is not None:
            own = scale * state.own[[user]] @ self.item_factors_[item]
            parts.append(self._item_contributions(np.r_[item], own).assign(kind="user", name=None))
        return self._with_baseline(pd.concat(parts, ignore_index=True), user, item)


def _item_weights(rows: Interactions, factors: FloatArray | float = 1.0) -> sparse.csr_array:
    """Return users by items, with rows of length 1 in which large weights are damped."""
    weight = factors * np.log1p(rows.weight, dtype=np.float64)
    length = np.sqrt(np.bincount(rows.user, weight**2, rows.n_users))
    return rows.to_matrix((weight / length[rows.user]).astype(np.float32))


def _hubness(features: sparse.csr_array, data: Interactions) -> FloatArray:
    """Return how much each item resembles all those of its domain, over the mean of that."""
    hubness = np.ones(data.n_items, np.float32)
    for span in map(data.span, range(data.n_domains)):
        own = features[span]
        totals = (own @ own.sum(axis=0)).clip(min=0)
        if totals.any():
            hubness[span] = _HUB_PRIOR + (1 - _HUB_PRIOR) * totals / totals.mean()
    return hubness


def _shortened(factors: FloatArray) -> FloatArray:
    """Cut rows to length 1. A short one stays short: little is known of that item's features."""
    return factors / row_norms(factors).clip(min=1)[:, None]


def _inputs(features: sparse.csr_array, vectors: FloatArray) -> sparse.csr_array:
    return unit_rows(sparse.hstack([features, sparse.csr_array(vectors)], "csr"))


def _unweighted_inputs(data: Interactions) -> sparse.csr_array:
    return unit_rows(side_by_side(data.item_features, data.n_items))


def _widths(data: Interactions) -> list[dict[str, int]]:
    sides = data.user_features, data.item_features
    return [{name: len(block.names) for name, block in blocks.items()} for blocks in sides]


def _ridge(
    inputs: sparse.csr_array, rows: IntArray, targets: FloatArray, penalty: float
) -> FloatArray:
    """Regress `targets` on those `rows` of `inputs`, or on a sample of them."""
    step = 1 + len(rows) // _MAX_EXAMPLES
    inputs, targets = inputs[rows[::step]], targets[::step]
    transposed = inputs.T.tocsr()
    steps = conjugate_gradients(
        lambda block: times(transposed, times(inputs, block)), penalty, times(transposed, targets)
    )
    return next(islice(steps, _N_STEPS - 1, None))[0]
