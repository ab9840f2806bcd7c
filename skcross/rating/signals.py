"""Cheap estimates of a rating, each the dot product of a user's row and an item's row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skcross._typing import FloatArray
from skcross.base.biases import Biases, relative_weight
from skcross.data import Interactions
from skcross.rating.factorization import ITEM_BIAS, USER_BIAS, ridge_rows

#: A table with a row for each user, and one as wide with a row for each item.
Signal = tuple[FloatArray, FloatArray]

#: The bias signals and the simple further ones come first, with a column each.
N_SIMPLE_SIGNALS = 9

_FEW = 4.0  # ratings: what an average is damped by
_TASTE_PENALTY = 10.0
_N_PERIODS = 16
_PERIODS_AHEAD, _PERIODS_BACK = 4.0, 1.0  # over which another rating's relevance falls by 1/e


def bias_signals(biases: Biases) -> list[Signal]:
    """Return the user's bias and the item's."""
    return [_of_user(biases.user, len(biases.item)), _of_item(biases.item, len(biases.user))]


def further_signals(
    data: Interactions,
    biases: Biases,
    factors: Signal,
    descriptors: Sequence[FloatArray],
    recency: FloatArray,
) -> list[Signal]:
    """Return what biases miss. `data` holds standardised ratings, and `factors` fit them."""
    assert data.rating is not None
    n_users, n_items, weight = data.n_users, data.n_items, relative_weight(data)
    errors = data.rating - biases.user[data.user] - biases.item[data.item]
    user_count = np.bincount(data.user, weight, n_users) + _FEW
    item_count = np.bincount(data.item, weight, n_items) + _FEW

    # People who pick good items differ from the rest, as do items picked by generous people.
    picks = np.bincount(data.user, weight * biases.item[data.item], n_users) / user_count
    raters = np.bincount(data.item, weight * biases.user[data.user], n_items) / item_count
    of_users = [np.ones(n_users), picks, _FEW / user_count, biases.user * _FEW / user_count]
    of_items = [raters, _FEW / item_count, biases.item * _FEW / item_count]
    signals = [_of_user(values, n_items) for values in of_users]
    signals += [_of_item(values, n_users) for values in of_items]

    users, items = (table.copy() for table in factors)
    users[:, USER_BIAS] -= biases.user
    items[:, ITEM_BIAS] -= biases.item
    signals.append((users, items))

    for table in descriptors:
        tastes = ridge_rows(data.to_matrix(errors), weight, table, _TASTE_PENALTY, n_steps=4)
        signals.append((tastes, table))

    if data.time is not None:
        lately = weight * 0.5 ** (4 * (1 - recency))
        mood = np.bincount(data.user, lately * errors, n_users)
        signals.append(_of_user(mood / (np.bincount(data.user, lately, n_users) + _FEW), n_items))
        signals.append(_reception(data, errors, weight))
    return signals


def _reception(data: Interactions, errors: FloatArray, weight: FloatArray) -> Signal:
    """Return how each item was received around, and mostly after, each user's latest rating."""
    quantile = pd.Series(data.time).rank(pct=True).fillna(1).to_numpy()
    period = np.ceil(quantile * _N_PERIODS).astype(np.intp) - 1
    latest = np.zeros(data.n_users, np.intp)
    np.maximum.at(latest, data.user, period)

    gap = np.subtract.outer(np.arange(_N_PERIODS), np.arange(_N_PERIODS))
    relevance = np.exp(-np.maximum(gap / _PERIODS_AHEAD, -gap / _PERIODS_BACK))
    cells, n_cells = data.item.astype(np.intp) * _N_PERIODS + period, data.n_items * _N_PERIODS
    total, count = (
        np.bincount(cells, values, n_cells).reshape(-1, _N_PERIODS) @ relevance
        for values in (weight * errors, weight)
    )
    return np.eye(_N_PERIODS, dtype=np.float32)[latest], total / (count + _TASTE_PENALTY)


def _of_user(values: FloatArray, n_items: int) -> Signal:
    return values[:, None], np.ones((n_items, 1))


def _of_item(values: FloatArray, n_users: int) -> Signal:
    return np.ones((n_users, 1)), values[:, None]
