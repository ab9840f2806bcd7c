"""Weigh the rows of an update against the ratings that a model has learned."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, IntArray
from skcross.data.dislikes import find_disliked_pairs, rating_thresholds, sole_ratings
from skcross.data.ids import Ids, as_column
from skcross.data.interactions import Interactions
from skcross.data.muting import DISLIKED, marked_dislikes
from skcross.data.rows import (
    Rows,
    pair_keys,
    ranges,
    read_details,
    select,
)
from skcross.data.tables import ratings_or_blanks, rows_by_domain


def with_thresholds(data: Interactions, X: pd.DataFrame) -> Interactions:
    """Find the rating scale of each new domain, and of each whose old ratings were all alike."""
    if data.min_rating is None or not len(X):
        return data
    thresholds, sole = dict(data.rating_thresholds), dict(data.sole_ratings or {})
    fresh = ratings_or_blanks(X)
    for name, rows in rows_by_domain(X):
        if (domain := data.catalogue.domains.find([name])[0]) >= 0 and name not in sole:
            continue
        level = sole.pop(name, np.nan)
        n_old = data.item_degree[data.span(domain)].sum() if domain >= 0 else 0
        values = np.append(np.full(n_old, level), fresh[rows])
        ratings = pd.DataFrame({"domain": pd.Series([name]).repeat(len(values)), "rating": values})
        if alike := sole_ratings(ratings, data.min_rating):
            sole |= alike
        elif found := rating_thresholds(ratings, data.min_rating):
            # The old rows were learned as likings, and stay so.
            thresholds[name] = float(np.fmin(found[name], level))
    return replace(data, rating_thresholds=thresholds, sole_ratings=sole)


def find_dropped(data: Interactions, X: pd.DataFrame) -> BoolArray:
    """Tell which fresh rows belong to a disliked pair, by the model's rule or by a filter's."""
    return _ends_disliked(data, X) | _ends_marked(data, X)


def _ends_disliked(data: Interactions, X: pd.DataFrame) -> BoolArray:
    """Tell which fresh rows belong to a pair whose latest rating, old or fresh, is a dislike."""
    if not data.rating_thresholds or not len(X):
        return np.zeros(len(X), dtype=bool)
    fresh = X[["user", "item", "domain"]].assign(**read_details(X, ("rating", "time"), None))
    rows = pd.concat([*_earlier_ratings(data, X), fresh], ignore_index=True)
    if "time" not in X.columns:  # Then the fresh rows are the latest.
        rows = rows.drop(columns="time", errors="ignore")
    return find_disliked_pairs(rows, data.rating_thresholds)[-len(X) :]


def _ends_marked(data: Interactions, X: pd.DataFrame) -> BoolArray:
    """Tell which fresh rows a filter marks as disliked, or marked before and nobody has rated."""
    is_marked = marked_dislikes(X)
    if data.muted is None or data.muted.is_disliked is None or not len(X):
        return is_marked
    earlier = pd.concat(_earlier_ratings(data, X), ignore_index=True)
    ids = ["user", "item", "domain"]
    rows = pd.concat([X[ids], earlier.loc[marked_dislikes(earlier), ids]], ignore_index=True)
    pair = rows.groupby(ids, sort=False, observed=True).ngroup().to_numpy()
    fresh, old = pair[: len(X)], pair[len(X) :]
    return is_marked | np.isin(fresh, np.setdiff1d(old, fresh[~np.isnan(ratings_or_blanks(X))]))


def _earlier_ratings(data: Interactions, X: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield tables of the old rows that the pairs of `X` have, and perhaps of a few others."""
    user, item = data.users.match(X["user"]), data.catalogue.find(X)
    is_liked = data.find_pairs(user, item) >= 0

    def decode(rows: Rows, users: Ids, keys: IntArray) -> pd.DataFrame:
        rows = select(rows, pd.Index(pair_keys(rows["user"], rows["item"])).isin(keys))
        details = {name: rows[name] for name in ("rating", "time", DISLIKED) if name in rows}
        table = data.catalogue.decode(rows["item"])
        return table.assign(user=as_column(users.decode(rows["user"])), **details)

    if (events := data.events) is not None and is_liked.any():
        users = np.unique(user[is_liked])
        positions, owner = ranges(events.starts, users)
        rows = select(events.columns, positions) | {"user": users[owner]}
        yield decode(rows, data.users, pair_keys(user, item)[is_liked])
    if (muted := data.muted) is not None:
        # A pair that is liked now has outlived its dislikes.
        keys = pair_keys(muted.everyone.find(X["user"]), item)[~is_liked & (item >= 0)]
        yield decode(muted.columns, muted.everyone, keys)
        if len(muted.lost):
            yield muted.lost
