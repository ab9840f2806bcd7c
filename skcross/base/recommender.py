"""The calls that every estimator answers."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.base import audiences, pairs, serving, updates
from skcross.base.fallback import Trend, with_readable_times
from skcross.base.hooks import SETTINGS, Hooks
from skcross.base.request import read_filter, read_items
from skcross.base.results import to_table
from skcross.base.routes import Users, popularity_scorer
from skcross.base.serving import Request
from skcross.base.snapshots import on_snapshot, replacing
from skcross.data import Interactions, as_table, encode
from skcross.data.growth import Growth
from skcross.data.muting import unmute
from skcross.data.tables import read_ratings, read_weights, with_ratings
from skcross.exceptions import warn_of_unknown_users
from skcross.limits import require_memory
from skcross.metrics import ranking_scorer
from skcross.parameters import Count, check_parameters, check_value
from skcross.ranking import Scorer, start_numba


class Recommender(Hooks, BaseEstimator):
    """Base class of all models: it does the checks, ids, filters, fallback and top-k.

    A subclass stores its parameters in ``__init__`` and fills two hooks: ``_fit(data)`` learns
    from coded :class:`~skcross.data.Interactions`, and ``_score(users, domain)`` scores a block of
    coded users against one domain's items. :class:`~skcross.base.hooks.Hooks` lists the optional
    ones.

    Attributes
    ----------
    data_ : Interactions
        The coded training rows, without their times and reviews.
    trend_ : tuple
        If fading counts predict a ranking model's latest rows better than plain ones: those counts,
        their half-life, and the time at which they hold. Unknown users are served by them.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> class Rarest(Recommender):
    ...     def _fit(self, data):
    ...         self.rarity_ = 1 / data.item_degree
    ...
    ...     def _score(self, users, domain):
    ...         return np.tile(self.rarity_[self.data_.span(domain)], (len(users), 1))
    >>> X = pd.DataFrame({"user": [1, 2, 2, 3], "item": ["a", "a", "b", "c"]})
    >>> Rarest().fit(X).recommend(3)
       user item   domain  score  rank
    0     3    b  default    1.0     1
    1     3    a  default    0.5     2
    """

    def fit(self, X: Table = None, y: Any = None) -> Self:
        """Learn from a table of interactions, afresh.

        If fitting fails or is interrupted, the estimator stays as it was before the call. Other
        threads get the old model's answers until the new one is complete.

        Parameters
        ----------
        X : table
            A row per interaction: ``user, item`` and optionally ``domain, weight, rating, time,
            review``. A pandas, Polars or Arrow table, or an array of user, item[, domain].
            :class:`~skcross.data.Interactions` are taken as they are, with their own side data.
        y : array-like, optional
            The ratings, in place of the ``rating`` column. Ranking models ignore it.

        Returns
        -------
        self
        """
        check_parameters(self)
        with replacing(self) as model:
            if isinstance(X, Interactions):
                model._fit_data(X)
            elif X is None and self._fits_without_interactions:
                model._fit_table(pd.DataFrame({"user": [], "item": []}))
            else:
                model._fit_table(self._check_table(X, y))
        return self

    def partial_fit(
        self,
        X: Table = None,
        y: Any = None,
        *,
        item_features: Table = None,
        user_features: Table = None,
        item_tags: Table = None,
        user_tags: Table = None,
        friends: Table = None,
    ) -> Self:
        """Add new rows, users and items to a fitted model, at a fraction of the cost of a refit.

        Exports may overlap: a row with a time that the model has learned before is skipped, with a
        warning. Rows without times are skipped only if their whole table was learned before.

        If the update fails, the estimator stays as it was. A model that cannot be updated raises a
        ``ValueError``, and one that is not fitted yet is fitted.

        Parameters
        ----------
        X : table, optional
            The new interactions only, in the form that `fit` takes.
        y : array-like, optional
            The ratings, in place of the ``rating`` column.
        item_features, user_features, item_tags, user_tags, friends : table, optional
            New or changed rows of the side data that the model was fitted with.

        Returns
        -------
        self
        """
        side = {"item_features": item_features, "user_features": user_features}
        side |= {"item_tags": item_tags, "user_tags": user_tags, "friends": friends}
        side = {name: table for name, table in side.items() if table is not None}
        if not self._can_update():
            raise ValueError(
                f"{type(self).__name__} cannot be updated by partial_fit. Refit it on all the "
                "rows, pass fresh ones as history=, or use a model such as ALS or AutoCross."
            )
        check_parameters(self)
        with replacing(self, keep_fitted=True) as model:
            if not self.__sklearn_is_fitted__():
                model.fit(X, y)
                X = None
            if X is not None or side:
                model._update_table(None if X is None else self._check_table(X, y, True), side)
        return self

    @on_snapshot
    def predict(self, X: Table) -> FloatArray:
        """Score (user, item, domain) rows.

        Parameters
        ----------
        X : table
            ``user, item`` and, unless the model has a target or only one domain, ``domain``.

        Returns
        -------
        ndarray of shape (n_rows,)
            The scores that `recommend` reports. A ranking model gives an unknown item 0.
        """
        self._fitted_data()
        table = as_table(X, allow_empty=True)
        scores, unknown = self._predict_table(table)
        warn_of_unknown_users(table["user"][unknown].nunique(), self._fallback_answer)
        return scores

    @on_snapshot
    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        domain: Hashable | list[Hashable] | None = None,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        history: Any = None,
    ) -> pd.DataFrame:
        """List the best items for each user.

        Parameters
        ----------
        users : id or collection of ids, optional
            By default all known users, and those of `history`. A user of whom the model knows
            nothing gets the items that are popular now, with a warning.
        k : int, default=10
            The length of a list. It is shorter when the items run out.
        domain : hashable or list, optional
            By default the model's `target`, else the only domain. A list of domains gives one
            ranking of all their items, by score.
        exclude_seen : bool, default=True
            Whether to leave out the items of a user's training rows and `history`.
        candidates, exclude : collection of items or (user, item) table, optional
            The only items to offer, and items never to offer, to everyone or to each user.
        history : table or list of items, optional
            Fresh interactions of new or known users, used for this call only. A list of items,
            oldest first, or a table with no ``user`` column, is one session: that of the one user
            asked for, or an anonymous one, whose ``user`` comes back as ``None``.

        Returns
        -------
        pandas.DataFrame
            ``user, item, domain, score, rank``: users in the order asked, best item first.
        """
        data = self._fitted_data()
        request = Request.read(self, users, k, domain, exclude_seen, candidates, exclude, history)
        audience, lists = serving.best_items(self, request)
        return to_table(data, audience.ids, lists, request.domains, ("user", "item"))

    @on_snapshot
    def recommend_users(
        self, items: Any, k: int = 10, *, domain: Hashable | None = None, exclude_seen: bool = True
    ) -> pd.DataFrame:
        """List the users with the highest scores for each item: its audience.

        Users who would get the fallback are never listed. The first call indexes the users, which
        keeps a second copy of a factor model's user vectors.

        Parameters
        ----------
        items : id or collection of ids
            Known items of `domain`.
        k : int, default=10
            The length of a list.
        domain : hashable, optional
            By default the model's `target`, else the only domain.
        exclude_seen : bool, default=True
            Whether to leave out the users who have the item already.

        Returns
        -------
        pandas.DataFrame
            ``item, user, domain, score, rank``, with the scores that `predict` gives.
        """
        data, code = self._fitted_data(), self._find_domain(domain)
        check_value("k", k, Count)
        ids, codes = read_items(items, code, data.catalogue)
        lists = audiences.best_users(self, codes, code, k, exclude_seen)
        return to_table(data, ids, lists, [code], ("item", "user"))

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """Return NDCG@10 over all unseen items for a ranking model, and R² for a rating model.

        Parameters
        ----------
        X : table
            The held-out interactions.
        y : array-like, optional
            The ratings, in place of the ``rating`` column.
        sample_weight : array-like, optional
            The weight of each row in R². A ranking model leaves out the rows of weight 0.

        Returns
        -------
        float
        """
        table = as_table(X)
        weight: FloatArray = np.ones(len(table))
        if sample_weight is not None:
            weight = read_weights(table.assign(weight=np.asarray(sample_weight)), "sample_weight")
        if is_regressor(self):
            from sklearn.metrics import r2_score  # slow to load

            table = with_ratings(table, y)
            ratings = read_ratings(table)
            rated = np.isfinite(ratings)
            predicted = self.predict(table[rated])
            return float(r2_score(ratings[rated], predicted, sample_weight=weight[rated]))
        # A pipeline's filters choose what to learn from, not what to be judged on.
        return ranking_scorer("ndcg@10")(self, unmute(table)[weight > 0])

    @on_snapshot
    def count_rivals(self, X: Table) -> pd.DataFrame:
        """Place held-out rows in their users' full rankings, as AUC and sampled metrics need.

        Parameters
        ----------
        X : table
            Distinct (user, item, domain) rows.

        Returns
        -------
        pandas.DataFrame
            ``above, tied, below``, a row per row of `X`: how many of the domain's items, other
            than the user's own in training and in `X`, score so. All are NaN for an unknown item.
        """
        self._fitted_data()
        return pd.DataFrame(
            pairs.count_rivals(self, as_table(X)), columns=["above", "tied", "below"]
        )

    @available_if(lambda self: self._fills("_item_scorer"))
    @on_snapshot
    def similar_items(
        self,
        items: Any,
        k: int = 10,
        domain: Hashable | None = None,
        to_domain: Hashable | None = None,
        *,
        candidates: Any = None,
    ) -> pd.DataFrame:
        """List the items most like each of `items`, in their own domain or in another.

        Parameters
        ----------
        items : id or collection of ids
            Known items of `domain`.
        k : int, default=10
            The length of a list.
        domain : hashable, optional
            By default the model's `target`, else the only domain.
        to_domain : hashable, optional
            The domain to search; by default `domain`.
        candidates : collection of items, optional
            The only items to list.

        Returns
        -------
        pandas.DataFrame
            ``item, similar_item, domain, score, rank``, where ``domain`` is `to_domain`. A list
            ends where the similarity falls to 0, so an item that nothing relates has none.
        """
        data = self._fitted_data()
        check_value("k", k, Count)
        source = self._find_domain(domain)
        destination = source if to_domain is None else data.catalogue.find_domain(to_domain)
        ids, codes = read_items(items, source, data.catalogue)
        candidates = read_filter(candidates, "candidates", None, data, [destination])
        lists = serving.most_similar(self, codes, source, destination, k, candidates)
        return to_table(data, ids, lists, [destination], ("item", "similar_item"))

    @available_if(lambda self: self._fills("_explain"))
    @on_snapshot
    def explain(
        self, user: Hashable, item: Hashable, domain: Hashable | None = None, k: int | None = 10
    ) -> pd.DataFrame:
        """List the items, tags, friends or words that contributed most to a score.

        Parameters
        ----------
        user, item : id
            A known user, and a known item of `domain`.
        domain : hashable, optional
            By default the model's `target`, else the only domain.
        k : int or None, default=10
            The most rows to return; ``None`` returns all.

        Returns
        -------
        pandas.DataFrame
            ``kind, name, domain, contribution``, largest first.
        """
        data, code = self._fitted_data(), self._find_domain(domain)
        check_value("k", k, Count | None)
        user_code = int(data.users.require([user])[0])
        item_code = int(data.catalogue.require_in(code, [item])[0])
        if not Users(self, code).known[user_code]:
            raise ValueError(
                f"Nothing links user {user!r} to this domain, so they get {self._fallback_answer} "
                "and there is no personal score to explain."
            )
        parts = self._explain(user_code, item_code)
        parts = parts[parts["contribution"] != 0]
        parts = parts.sort_values("contribution", ascending=False, kind="stable")
        return parts.iloc[:k].reset_index(drop=True)

    def _check_table(self, X: Table, y: Any = None, allow_empty: bool = False) -> pd.DataFrame:
        table = as_table(X, allow_empty=allow_empty)
        if self._needs_ratings:
            read_ratings(table := with_ratings(table, y))
        return table

    def _fit_table(self, table: pd.DataFrame) -> None:
        details = (*self._details, "hashes") if self._can_update() else self._details
        if not self._needs_ratings and "time" in table.columns:
            details = (*details, "time")
            if {"time", "events"}.isdisjoint(self._details):
                table = with_readable_times(table)
        data = encode(table, self._side_tables(), details=details, target=self._target())
        if not self._needs_ratings and data.time is not None and (trend := Trend.find(data)):
            self.trend_ = tuple(trend)
        is_spare = data.time is not None and "time" not in self._details
        self._fit_data(replace(data, time=None) if is_spare else data)

    def _fit_data(self, data: Interactions) -> None:
        if not data.n_items:
            raise ValueError(f"{type(self).__name__} has no items: give it X or item_tags.")
        if self._target() is not None:
            data.catalogue.find_domain(self._target())
        if isinstance(n_factors := getattr(self, "n_factors", None), int | np.integer):
            require_memory(
                # In single precision, with room for a solver's copy.
                8.0 * n_factors * (data.n_users + data.n_items + n_factors),
                f"n_factors={n_factors:,} for {data.n_users:,} users and {data.n_items:,} items",
                "Lower n_factors: 32 to 512 is usual.",
            )
        self.settings_ = dict(SETTINGS)
        is_lean = data.time is None and data.review is None and data.trained is None
        self.data_ = data if is_lean else replace(data, time=None, review=None, trained=None)
        self._fit_coded(data)

    def _fit_coded(self, data: Interactions) -> None:
        """Run `_fit`; a base class puts its own steps around it."""
        self._fit(data)

    def _can_update(self) -> bool:
        return self._fills("_update")

    def _update_table(self, table: pd.DataFrame | None, side: dict[str, Table]) -> None:
        before = self.data_
        self.data_, growth = updates.extend(self, table, side)
        if growth is not None:
            self._update_coded(growth, before)

    def _update_coded(self, growth: Growth, before: Interactions) -> None:
        """Run `_update`; a base class puts its own steps around it."""
        self._update(growth, before)

    def _predict_table(self, table: pd.DataFrame) -> tuple[FloatArray, BoolArray]:
        """Return each row's score, and whether it came from the fallback."""
        return pairs.predict(self, table)

    def _fallback_scorer(self, domain: int) -> Scorer:
        """Return what ranks the users whom the model cannot score; their code may be -1."""
        return self._remember(("fallback", domain), lambda: popularity_scorer(self, domain))

    def _score_unknown_item(self, users: IntArray, domain: int) -> FloatArray:
        """Return what `predict` answers for an item that the model does not know."""
        return np.zeros(len(users))

    def _to_scale(self, scores: FloatArray, domain: int) -> FloatArray:
        """Turn the scores that were ranked into the ones to report, keeping their order."""
        return scores

    def __sklearn_is_fitted__(self) -> bool:
        return "data_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_cache_"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._cache_ = {}
            start_numba()
