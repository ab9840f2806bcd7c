"""Let `compare` measure models that are not skcross's."""

import inspect
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder

from skcross._typing import FloatArray
from skcross.data import as_table, encode
from skcross.data.tables import in_domain, read_ratings, read_weights
from skcross.metrics.measuring import ANSWERS

_PAIR = ["user", "item"]


class ForeignRecommender:
    """Hold a fitted model that has only ``recommend(users, k)`` to the rules of a comparison.

    It gets `domain` and `exclude_seen` if it takes them. Its lists are filtered here, and asked for
    again at a greater length while that leaves them short.
    """

    def __init__(self, model: Any, train: pd.DataFrame) -> None:
        self.model = model
        self.data_ = encode(train)
        self._train = train

    def recommend(
        self,
        users: pd.Index,
        k: int,
        *,
        domain: Hashable | None,
        exclude_seen: bool = True,
        candidates: pd.DataFrame | None = None,
        exclude: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Return ``user, item, rank``."""
        options = {"domain": domain, "exclude_seen": exclude_seen}
        accepted = inspect.signature(self.model.recommend).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
            options = {name: value for name, value in options.items() if name in accepted}
        barred = [self._train.iloc[: None if exclude_seen else 0], exclude]
        barred_pairs = _pairs(
            pd.concat(in_domain(rows, domain) for rows in barred if rows is not None)
        )

        parts, length = [], k
        while len(users):
            given = _as_lists(self.model.recommend(users.tolist(), length, **options))
            self.data_.everyone.match(given["user"])  # raises for ids of the wrong type
            lists = in_domain(given, domain)
            lists = lists[~_pairs(lists).isin(barred_pairs)]
            if candidates is not None:
                lists = lists[lists["item"].isin(in_domain(candidates, domain)["item"])]
            may_grow = (_lengths(lists, users) < k) & (_lengths(given, users) >= length)
            users, length = users[may_grow & (length < self.data_.n_items)], 4 * length
            parts.append(lists[~lists["user"].isin(users)])
        lists = pd.concat(parts, ignore_index=True)
        rank = lists.groupby("user", sort=False, observed=True).cumcount() + 1
        return lists.assign(rank=rank)[rank <= k]

    def predict(self, X: pd.DataFrame) -> FloatArray:
        """Pass the call on."""
        return self.model.predict(X)

    def count_rivals(self, X: pd.DataFrame) -> pd.DataFrame:
        """Refuse, since lists do not show where every item stands."""
        raise ValueError("AUC and n_negatives need a skcross model; ask for a metric of lists.")

    def _target(self) -> None:
        return None


class ForeignRegressor(BaseEstimator):
    """Fit a scikit-learn regressor on interactions.

    A pipeline gets the table, without the columns that give the rating away. A bare regressor gets
    the smoothed mean rating of each row's user, item and domain.
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn from the rows of positive weight."""
        X = X[read_weights(X) > 0]
        self.data_, ratings = encode(X), read_ratings(X)
        features, self.encoder_ = X.drop(columns=ANSWERS, errors="ignore"), None
        if not isinstance(getattr(self.regressor, "estimator", self.regressor), Pipeline):
            codes, self.encoder_ = self._codes(X), TargetEncoder(target_type="continuous")
            # A row's features come from other rows, or they would give its rating away.
            features = np.empty(codes.shape)
            for others, own in KFold(5, shuffle=True, random_state=0).split(codes):
                encoder = self.encoder_.fit(codes[others], ratings[others])
                features[own] = encoder.transform(codes[own])
            self.encoder_.fit(codes, ratings)
        self.regressor_ = clone(self.regressor).fit(features, ratings)
        return self

    def predict(self, X: pd.DataFrame) -> FloatArray:
        """Predict a rating for each row."""
        if self.encoder_ is None:
            return self.regressor_.predict(X.drop(columns=ANSWERS, errors="ignore"))
        return self.regressor_.predict(self.encoder_.transform(self._codes(X)))

    def _codes(self, X: pd.DataFrame) -> np.ndarray:
        return np.c_[self.data_.users.find(X["user"]), *self.data_.catalogue.encode(X)]


def _as_lists(answer: Any) -> pd.DataFrame:
    if isinstance(answer, Mapping):
        items = pd.Series(answer, dtype=object).explode().dropna().infer_objects()
        answer = pd.DataFrame({"user": items.index, "item": items.array})
    lists = as_table(answer, name="What recommend returned", allow_empty=True)
    return lists.sort_values("rank", kind="stable") if "rank" in lists.columns else lists


def _pairs(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[_PAIR])


def _lengths(lists: pd.DataFrame, users: pd.Index) -> np.ndarray:
    return lists["user"].value_counts().reindex(users, fill_value=0).to_numpy()
