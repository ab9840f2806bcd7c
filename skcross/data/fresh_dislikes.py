"""Weigh the rows of an update against the ratings that a model has learned."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, IntArray
from skcross.data.dislikes import find_disliked_pairs, rating_thresholds, sole_ratings
from skcross.data.ids import Ids, as_column
from skcross.data.interactions import Interactions
from skcross.data.muting import DISLIKED, marked_dislikes
from skcross.data.rows import Rows, pair_keys, ranges, read_details, select
from skcross.data.tables import ratings_or_blanks, rows_by_domain

_PAIR = ["user", "item", "domain"]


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
    is_dropped = marked_dislikes(X)
    has_marks = data.muted is not None and data.muted.is_disliked is not None
    if not len(X) or not (data.rating_thresholds or has_marks):
        return is_dropped
    earlier = list(_earlier_ratings(data, X))
    if data.rating_thresholds:
        is_dropped = is_dropped | _ends_disliked(earlier, X, data.rating_thresholds)
    if has_marks:
        is_dropped = is_dropped | _stays_marked(earlier, X)
    return is_dropped


def _ends_disliked(
    earlier: list[pd.DataFrame], X: pd.DataFrame, thresholds: Mapping[Hashable, float]
) -> BoolArray:
    """Tell which fresh rows belong to a pair whose latest rating, old or fresh, is a dislike."""
    fresh = X[_PAIR].assign(**read_details(X, ("rating", "time"), None))
    rows = pd.concat([*earlier, fresh], ignore_index=True)
    if "time" not in X.columns:  # Then the fresh rows are the latest.
        rows = rows.drop(columns="time", errors="ignore")
    return find_disliked_pairs(rows, thresholds)[-len(X) :]


def _stays_marked(earlier: list[pd.DataFrame], X: pd.DataFrame) -> BoolArray:
    """Tell which fresh rows belong to a pair that a filter marked before, and `X` does not rate."""
    # The filter judges the fresh ratings itself, so here each counts as 1 and an old mark as 0.
    marked = [rows.loc[marked_dislikes(rows), _PAIR].assign(rating=0.0) for rows in earlier]
    fresh = X[_PAIR].assign(rating=np.where(np.isnan(ratings_or_blanks(X)), np.nan, 1.0))
    return _ends_disliked(marked, fresh, {domain: 1 for domain, _ in rows_by_domain(X)})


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
