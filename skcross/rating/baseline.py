"""The prediction that a neural rating model starts from, and learns to correct.

Everything here is in standard deviations from the domain's mean rating. A training row's baseline
is always estimated without that row, so that a network sees the errors that new rows will have.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from skcross._typing import FloatArray, IntArray
from skcross.base.biases import Biases, fit_biases, relative_weight
from skcross.data import Interactions
from skcross.rating.factorization import ITEM_BIAS, factorize, refit_users
from skcross.rating.signals import N_SIMPLE_SIGNALS, Signal, bias_signals, further_signals

_N_FOLDS = 5
_N_FACTORS, _N_EPOCHS = 14, 20
_PENALTIES = np.array([0.05, 0.15, 0.5, 1.5, 5])  # a row; smaller ones fit quirks of the folds
_STANDARD_ERRORS = 2.5  # by which a correction must help before it is believed
_HALVINGS = 3  # of a row's say in the blend, from a user's latest rating back to the first


@dataclass(frozen=True, eq=False)
class Baseline:
    """The model ``level · x + (x[0] + x[1]) * (slope · x)``, where ``x = user[u] * item[i]``.

    ``x[0]`` and ``x[1]`` are the two biases. Through `slope`, the other signals can count for less
    where the biases already put a rating near an end of the scale. A blend also keeps what new
    users need: the widths of its descriptors, and the penalty on its user factors.
    """

    user: FloatArray
    item: FloatArray
    level: FloatArray
    slope: FloatArray
    descriptor_widths: tuple[int, ...]
    factor_penalty: float | FloatArray

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Predict pairs."""
        x = self.user[users] * self.item[items]
        return x @ self.level + (x[:, 0] + x[:, 1]) * (x @ self.slope)

    def block(self, users: IntArray, items: slice) -> FloatArray:
        """Predict a range of items for each of `users`."""
        user, item = self.user[users], self.item[items].T
        return (user * self.level) @ item + (user[:, :2] @ item[:2]) * ((user * self.slope) @ item)

    def refit_users(self, data: Interactions, biases: Biases) -> Self:
        """Return this baseline for the users of a fold-in, whose `biases` are refitted already."""
        signals = bias_signals(biases)
        if self.descriptor_widths:
            edges = np.cumsum([N_SIMPLE_SIGNALS, _N_FACTORS + 2, *self.descriptor_widths])
            _, items, *descriptors, by_time = np.split(self.item, edges, axis=1)
            items = items.copy()
            items[:, ITEM_BIAS] += biases.item
            ratings, weight = biases.standardize(data), relative_weight(data)
            users = refit_users(data.to_matrix(ratings), weight, items, self.factor_penalty)
            # Training rows have lost their times, and come first. All the users are here now.
            order = np.zeros(len(data)) if data.time is None else data.time
            recency = _recency(replace(data, time=np.nan_to_num(order, nan=-np.inf)))
            now = np.full(len(data), np.nan) if by_time.size else None
            rows = replace(data, rating=ratings, time=now)
            signals += further_signals(rows, biases, (users, items), descriptors, recency)
        return replace(self, user=np.hstack([user for user, _ in signals], dtype=np.float32))


def fit_baseline(
    kind: str,
    data: Interactions,
    biases: Biases,
    descriptors: Sequence[FloatArray],
    rng: np.random.Generator,
) -> tuple[Baseline, FloatArray]:
    """Return a baseline, and its prediction of each training row as if that row were new.

    Parameters
    ----------
    kind : {"blend", "bias", "mean"}
        The biases with further signals, the biases alone, or 0.
    data, biases
        The training rows and their biases.
    descriptors : sequence of ndarray
        Tables of unit vectors, a row an item, in which a blend looks for each user's taste.
    rng : numpy.random.Generator
        Draws the folds.
    """
    ratings, recency = biases.standardize(data), _recency(data)

    def signals_of(rows: IntArray, fitted: Biases) -> tuple[list[Signal], float | FloatArray]:
        if kind != "blend":
            return bias_signals(fitted), 0.0
        part = replace(data.take(rows), rating=ratings[rows])
        users, items, penalty = factorize(
            part.to_matrix(ratings[rows]), relative_weight(part), _N_FACTORS, None, _N_EPOCHS, rng
        )
        further = further_signals(part, fitted, (users, items), descriptors, recency[rows])
        return bias_signals(fitted) + further, penalty

    signals, factor_penalty = signals_of(np.arange(len(data)), biases)
    values = np.zeros((len(data), len(signals)))
    folds = rng.permutation(len(data)) % _N_FOLDS
    for fold in range(_N_FOLDS if kind != "mean" and len(data) > 1 else 0):
        kept, held = np.flatnonzero(folds != fold), folds == fold
        refitted = fit_biases(data.take(kept), biases.user_damping, biases.item_damping)
        for column, (user, item) in enumerate(signals_of(kept, refitted)[0]):
            values[held, column] = np.vecdot(user[data.user[held]], item[data.item[held]])

    bias = values[:, :2].sum(axis=1)
    terms = np.c_[values, bias[:, None] * values]
    weights = np.zeros(terms.shape[1])
    if kind == "blend" and len(data) > terms.shape[1]:
        weights = _blend(terms, ratings - bias, data.weight * 0.5 ** (_HALVINGS * (1 - recency)))
    weights[:2] += kind != "mean"
    widths = [user.shape[1] for user, _ in signals]
    users, items = (np.hstack(side, dtype=np.float32) for side in zip(*signals, strict=True))
    level, slope = np.repeat(weights.reshape(2, -1), widths, axis=1).astype(np.float32)
    described = tuple(table.shape[1] for table in descriptors if kind == "blend")
    return Baseline(users, items, level, slope, described, factor_penalty), terms @ weights


def trusted_share(corrections: FloatArray, errors: FloatArray, cautious: bool = True) -> float:
    """Return how much of `corrections` to apply, from 0 to 1, given the held-out `errors` to fix.

    This is the least-squares share. If `cautious`, it shrinks to 0 unless it stands out from its
    standard error.
    """
    agreement = corrections * errors
    if agreement.sum() <= 0:
        return 0.0
    doubt = cautious * _STANDARD_ERRORS**2 * (agreement @ agreement) / agreement.sum() ** 2
    return float(np.clip(agreement.sum() / (corrections @ corrections) * (1 - doubt), 0, 1))


def _recency(data: Interactions) -> FloatArray:
    """Place each row among its user's, from 0 for the first to 1 for the latest."""
    if data.time is None:
        return np.ones(len(data))
    return pd.Series(data.time).groupby(data.user).rank(pct=True).fillna(1).to_numpy()


def _blend(terms: FloatArray, errors: FloatArray, weights: FloatArray) -> FloatArray:
    """Regress `errors` on `terms`, with the penalty whose gain on left-out rows is surest."""
    scale = np.sqrt((terms**2).mean(axis=0)) + 0.02  # a signal that is nearly 0 stays so
    root = np.sqrt(weights / weights.mean())
    terms, errors = terms / scale * root[:, None], errors * root
    penalties = len(errors) * _PENALTIES
    ridge = RidgeCV(penalties, fit_intercept=False, store_cv_results=True).fit(terms, errors)
    gains = errors[:, None] ** 2 - ridge.cv_results_
    sure_gains = gains.mean(axis=0) - _STANDARD_ERRORS * gains.std(axis=0) / np.sqrt(len(gains))
    if sure_gains.max() <= 0:
        return np.zeros(len(scale))
    penalty = penalties[sure_gains.argmax()] * np.eye(len(scale))
    return np.linalg.solve(terms.T @ terms + penalty, terms.T @ errors) / scale
