"""Filters set a row's weight to 0 and never drop it, so ``y`` stays aligned and it stays seen."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skcross._typing import BoolArray, Table
from skcross.data import Ids, as_table, encode
from skcross.data.dislikes import find_disliked_pairs
from skcross.data.muting import mute, mute_dislikes
from skcross.data.tables import rows_by_domain, with_ratings
from skcross.parameters import Number, Whole, check_parameters


class MinInteractions(TransformerMixin, BaseEstimator):
    """Give weight 0 to the rows of users and items that have too few interactions.

    Interactions are distinct pairs of positive weight, and a user's are counted over all domains.
    The filter repeats until both minimums hold at once, which gives the "k-core" of the data.

    Parameters
    ----------
    per_user : int, default=1
        The fewest items that a user may have.
    per_item : int, default=1
        The fewest users that an item may have.

    Attributes
    ----------
    rare_users_ : pandas.Index
        The users who were filtered out.
    rare_items_ : pandas.DataFrame
        The ``item, domain`` pairs that were filtered out.

    Examples
    --------
    >>> X = pd.DataFrame({"user": [1, 2, 2], "item": ["a", "a", "b"]})
    >>> MinInteractions(per_item=2).fit_transform(X)["weight"].tolist()
    [1.0, 1.0, 0.0]
    """

    def __init__(self, per_user: Whole = 1, per_item: Whole = 1) -> None:
        self.per_user = per_user
        self.per_item = per_item

    def fit(self, X: Table, y: Any = None) -> Self:
        """Find the rare users and items of `X`."""
        check_parameters(self)
        data = encode(as_table(X))
        user, item = data.user, data.item
        while True:
            is_rare_user = np.bincount(user, minlength=data.n_users) < self.per_user
            is_rare_item = np.bincount(item, minlength=data.n_items) < self.per_item
            kept = ~(is_rare_user[user] | is_rare_item[item])
            if kept.all():
                break
            user, item = user[kept], item[kept]
        if not len(user):
            raise ValueError(
                f"No row is left with per_user={self.per_user} and per_item={self.per_item}: "
                "every weight would be 0. Lower them."
            )
        self.rare_users_ = data.users.decode(np.flatnonzero(is_rare_user))
        self.rare_items_ = data.catalogue.decode(np.flatnonzero(is_rare_item))
        return self

    def transform(self, X: Table) -> pd.DataFrame:
        """Return `X` with weight 0 in the rows of the users and items that `fit` found rare.

        The column ``unfiltered_weight`` keeps the given weights, which ``score`` judges by.
        """
        check_is_fitted(self)
        table = as_table(X, allow_empty=True)
        return mute(table, self._is_rare(table), reversibly=True)

    def fit_transform(self, X: Table, y: Any = None) -> pd.DataFrame:
        """Fit and transform."""
        table = as_table(X)
        return mute(table, self.fit(table)._is_rare(table))

    def transform_history(self, history: Table) -> Table:
        """Let fresh rows pass: they are what a user who had too few was missing."""
        return history

    def _is_rare(self, table: pd.DataFrame) -> BoolArray:
        is_rare = Ids("user", self.rare_users_).find(table["user"]) >= 0
        rare_in = dict(rows_by_domain(self.rare_items_))
        for domain, rows in rows_by_domain(table):
            if domain in rare_in:
                rare = Ids.factorize("item", self.rare_items_["item"].iloc[rare_in[domain]])[0]
                is_rare[rows] |= rare.find(table["item"].iloc[rows]) >= 0
        return is_rare


class MinRating(TransformerMixin, BaseEstimator):
    """Give weight 0 to the rows that are rated below a threshold.

    A ranking model then learns only from what users liked, and never offers what they disliked.
    Of a repeated pair the latest rating counts. Rows with no rating are kept.

    Parameters
    ----------
    threshold : float, default=4
        The lowest rating that counts as liking.

    Attributes
    ----------
    threshold_ : float
        The threshold in use.

    Examples
    --------
    >>> X = pd.DataFrame({"user": 1, "item": ["a", "b", "c"], "rating": [5, 2, None]})
    >>> MinRating(4).fit_transform(X)["weight"].tolist()
    [1.0, 0.0, 1.0]
    """

    def __init__(self, threshold: Number = 4) -> None:
        self.threshold = threshold

    def fit(self, X: Table, y: Any = None) -> Self:
        """Check that there are ratings, in `X` or as `y`."""
        check_parameters(self)
        if "rating" not in with_ratings(as_table(X), y).columns:
            raise ValueError("MinRating needs a 'rating' column in X, or the ratings as y.")
        self.threshold_ = self.threshold
        return self

    def transform(self, X: Table) -> pd.DataFrame:
        """Return `X` with weight 0 in the low-rated rows.

        The column ``unfiltered_weight`` keeps the given weights, which ``score`` judges by.
        """
        check_is_fitted(self)
        table = as_table(X, allow_empty=True)
        return mute(table, self._is_low(table), reversibly=True)

    def fit_transform(self, X: Table, y: Any = None) -> pd.DataFrame:
        """Fit and transform, reading the ratings from `y` if it is given.

        The column ``is_disliked`` marks the muted rows, so that the model can keep them muted
        when a later row of the pair has no rating.
        """
        table = as_table(X)
        return mute_dislikes(table, self.fit(table, y)._is_low(with_ratings(table, y)))

    def transform_history(self, history: Table) -> pd.DataFrame:
        """Mute the low-rated fresh rows, and mark them, so that they cancel an earlier liking."""
        check_is_fitted(self)
        table = as_table(history, name="history", allow_empty=True)
        return mute_dislikes(table, self._is_low(table))

    def _is_low(self, table: pd.DataFrame) -> BoolArray:
        thresholds = {domain: self.threshold_ for domain, _ in rows_by_domain(table)}
        return find_disliked_pairs(table, thresholds)
