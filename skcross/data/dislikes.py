"""Tell dislikes from likings by the ``rating`` column, and leave counts alone."""

from collections.abc import Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, FloatArray
from skcross.data.rows import rank_by_recency
from skcross.data.tables import ratings_or_blanks, read_numbers, read_times, rows_by_domain
from skcross.parameters import Number, check_value

#: The annotation of a ``min_rating`` parameter.
RatingThreshold: TypeAlias = Literal["auto"] | Number | None

# The usual scales: the distance between two levels, and the top level in such steps.
_STEPS = (1, 0.5, 0.25, 0.1, 10, 25)
_TOPS = (1, 2, 3, 5, 7, 10)


def rating_thresholds(
    frame: pd.DataFrame, min_rating: RatingThreshold = "auto"
) -> dict[Hashable, float]:
    """Return the lowest rating that is no dislike, for each domain that has one.

    Parameters
    ----------
    frame : pandas.DataFrame
        The interactions.
    min_rating : "auto", float or None, default="auto"
        With "auto", a domain whose ratings are a scale of a few levels gets the scale's middle,
        rounded up to a level: 1 for 0/1, 0 for -1/1, 3 for five stars and 6 for 1 to 10. Counts,
        measurements and words get none. A number holds for every domain, and None for none.

    Returns
    -------
    dict

    Examples
    --------
    >>> rating_thresholds(pd.DataFrame({"domain": "film", "rating": [5, 4, 5, 2]}))
    {'film': 3.0}
    >>> rating_thresholds(pd.DataFrame({"domain": "plays", "rating": [1, 1, 1, 2, 2, 3]}))
    {}
    """
    check_value("min_rating", min_rating, RatingThreshold)
    if min_rating is None or (min_rating == "auto" and "rating" not in frame.columns):
        return {}
    if min_rating != "auto":
        if "rating" not in frame.columns:
            raise ValueError(f"min_rating={min_rating} needs a 'rating' column, and there is none.")
        return {domain: float(min_rating) for domain, _ in rows_by_domain(frame)}
    try:
        ratings = read_numbers(frame, "rating")
    except ValueError:
        return {}  # Words have no middle.
    found = {domain: _lowest_liking(ratings[rows]) for domain, rows in rows_by_domain(frame)}
    return {domain: threshold for domain, threshold in found.items() if threshold is not None}


def sole_ratings(frame: pd.DataFrame, min_rating: RatingThreshold) -> dict[Hashable, float]:
    """Return the one rating, or NaN, of each domain whose rows do not show a scale to "auto"."""
    if min_rating != "auto" or not len(frame):
        return {}
    ratings = ratings_or_blanks(frame)
    bounds = {
        domain: (np.fmin.reduce(ratings[rows]), np.fmax.reduce(ratings[rows]))
        for domain, rows in rows_by_domain(frame)
    }
    return {domain: float(low) for domain, (low, high) in bounds.items() if not low < high}


def find_likings(frame: pd.DataFrame, thresholds: Mapping[Hashable, float]) -> BoolArray:
    """Tell which rows a model may learn from: no dislike, and no row of a pair that ends in one."""
    return ~(find_dislikes(frame, thresholds) | find_disliked_pairs(frame, thresholds))


def find_dislikes(frame: pd.DataFrame, thresholds: Mapping[Hashable, float]) -> BoolArray:
    """Tell which rows are rated below their domain's threshold. An unrated row is no dislike."""
    is_dislike = np.zeros(len(frame), dtype=bool)
    if thresholds and "rating" in frame.columns:
        ratings = read_numbers(frame, "rating")
        for domain, rows in rows_by_domain(frame, default=next(iter(thresholds))):
            # The margin keeps a level that was stored in single precision at its threshold.
            is_dislike[rows] = ratings[rows] < thresholds.get(domain, -np.inf) - 1e-6
    return is_dislike


def find_disliked_pairs(frame: pd.DataFrame, thresholds: Mapping[Hashable, float]) -> BoolArray:
    """Tell which rows belong to a pair whose latest rating is a dislike, unrated rows included.

    As everywhere, a rating without a time is older than any that has one, and of two ratings with
    the same time the one further down the table is the later.
    """
    is_dislike = find_dislikes(frame, thresholds)
    if not is_dislike.any():
        return is_dislike
    ids = [column for column in ("user", "item", "domain") if column in frame.columns]
    pair = frame.groupby(ids, sort=False, observed=True).ngroup().to_numpy()
    if pair.max() + 1 == len(pair):
        return is_dislike
    has_times = "time" in frame.columns
    recency = rank_by_recency(read_times(frame)) if has_times else np.arange(len(frame))
    is_rated = frame["rating"].notna().to_numpy()
    latest = np.full(len(frame), -1)
    np.maximum.at(latest, pair[is_rated], recency[is_rated])
    return np.isin(pair, pair[is_dislike & (recency == latest[pair])], kind="table")


def _lowest_liking(ratings: FloatArray) -> float | None:
    levels, counts = np.unique(ratings[np.isfinite(ratings)], return_counts=True)
    if len(levels) < 2:
        return None
    if levels[0] < 0:
        # Far below the top, as -1 is beside 1 to 10, a negative number stands for "not rated".
        return 0.0 if 0 <= levels[-1] <= -2 * levels[0] else None
    for step in _STEPS:
        steps = np.rint(levels / step)
        if 1 <= steps[-1] <= _TOPS[-1] and np.allclose(steps * step, levels):
            # Not every level need occur: ratings of 3 and 4 are on a scale of 1 to 5.
            top = next(top for top in _TOPS if top >= steps[-1])
            middle = np.ceil((min(steps[0], 1) + top) / 2)
            shares = np.bincount(steps.astype(int), counts) / counts.sum()
            is_scale = top == 1 or steps[0] >= middle or not _look_like_counts(shares)
            return float(middle * step) if is_scale else None
    return None


def _look_like_counts(shares: FloatArray) -> bool:
    """Tell counts, which thin out as they rise, from ratings. `shares` starts at level 0."""
    used = np.trim_zeros(shares, "f")
    if shares[0] > max(0.25, 3 * shares[1]):  # so many zeros stand for "not rated"
        return True
    if len(used) == 2:  # 1 and 2
        return True
    if used[-1] >= 0.2 and used[-1] > used[-2]:  # harsh ratings have a second peak, at the top
        return False
    half = len(used) // 2
    return bool((np.diff(used) < 0).all() or used[:half].sum() >= 1.5 * used[-half:].sum())
