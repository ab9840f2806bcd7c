"""A weighted sum of signals: the model of `RatingBlend`, and what a rating network corrects.

Everything here is in standard deviations from the domain's mean rating. A training row's signals
are always estimated without that row, so that the weights suit new rows.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray, IntArray
from skcross.base.biases import Biases, fit_biases, relative_weight
from skcross.data import Interactions
from skcross.rating.factorization import ITEM_BIAS, USER_BIAS, factorize, refit_users
from skcross.rating.item_embeddings import embed_by_raters, embed_rows
from skcross.rating.signals import Signals, Tables, recency

BaselineKind: TypeAlias = Literal["blend", "bias", "mean"]

#: By how many standard errors a correction must help before it is applied.
STANDARD_ERRORS = 2.5

_N_FOLDS = 5
_N_FACTORS, _N_EPOCHS = 14, 20
_EMBEDDING_WIDTH = 24
_PENALTIES = np.array([0.05, 0.15, 0.5, 1.5, 5])  # a row; smaller ones fit quirks of the folds
_HALF_LIVES = 3  # of a row's weight in the blend, from a user's latest rating back to the first


@dataclass(frozen=True, eq=False)
class Baseline:
    """The model ``level · x + (x[0] + x[1]) * (slope · x)``, where ``x = user[u] * item[i]``.

    ``x[0]`` and ``x[1]`` are the two biases. Through `slope`, the other signals can count for less
    where the biases already put a rating near an end of the scale. `widths` names the signals and
    counts their columns. New users need `signals`, and the penalty on the user factors.
    """

    user: FloatArray
    item: FloatArray
    level: FloatArray
    slope: FloatArray
    widths: dict[str, int]
    signals: Signals
    factor_penalty: float | FloatArray

    def pairs(self, users: IntArray, items: IntArray) -> FloatArray:
        """Predict pairs."""
        x = self.user[users] * self.item[items]
        return x @ self.level + (x[:, 0] + x[:, 1]) * (x @ self.slope)

    def block(self, users: IntArray, items: slice) -> FloatArray:
        """Predict a range of items for each of `users`."""
        user, item = self.user[users], self.item[items].T
        return (user * self.level) @ item + (user[:, :2] @ item[:2]) * ((user * self.slope) @ item)

    def by_signal(self, columns: FloatArray) -> Tables:
        """Split the last axis of an array among the signals."""
        parts = np.split(columns, np.cumsum(list(self.widths.values()))[:-1], axis=-1)
        return dict(zip(self.widths, parts, strict=True))

    def refit_users(self, rows: Interactions, biases: Biases) -> Self:
        """Return this baseline for the users of `rows`, in place of the fitted ones."""
        biases, items = biases.refit_users(rows), self.by_signal(self.item)
        # Training rows have lost their times, and come first.
        times = np.zeros(len(rows)) if rows.time is None else np.nan_to_num(rows.time, nan=-np.inf)
        users = self.signals.of_users(replace(rows, time=times), biases, items, is_now=True)
        if "factors" in items:
            # The table's item biases are relative to `biases`, and so must the ratings be.
            ratings = rows.to_matrix(biases.standardize(rows) - biases.item[rows.item])
            weight, penalty = relative_weight(rows), self.factor_penalty
            users["factors"] = refit_users(ratings, weight, items["factors"], penalty)
            users["factors"][:, USER_BIAS] -= biases.user
        return replace(self, user=_join(users, self.widths, rows.n_users))


def fit_baseline(
    kind: BaselineKind,
    data: Interactions,
    biases: Biases,
    review_embeddings: FloatArray | None,
    rng: np.random.Generator,
) -> tuple[Baseline, FloatArray]:
    """Return a baseline, and its prediction of each training row as if that row were new.

    It is the `biases` with further signals, the biases alone, or 0, as `kind` says.
    """
    signals, embeddings, attributes = Signals(), {}, None
    if kind == "blend":
        embeddings["rater profile"] = embed_by_raters(data, _EMBEDDING_WIDTH, rng)
        if review_embeddings is not None:
            embeddings["review profile"] = review_embeddings
        if (attributes := _attributes(data)) is not None:
            embeddings["attribute profile"] = embed_rows(attributes, _EMBEDDING_WIDTH, rng, skip=0)

    def fit_signals(rows: Interactions, fitted: Biases) -> tuple[Tables, Tables, FloatArray]:
        if kind != "blend":
            return {"user bias": fitted.user}, {"item bias": fitted.item}, np.zeros(0)
        items = signals.of_items(rows, fitted, attributes) | embeddings
        users = signals.of_users(rows, fitted, items) | {"intercept": np.ones(rows.n_users)}
        ratings = rows.to_matrix(fitted.standardize(rows))
        users["factors"], items["factors"], penalty, _ = factorize(
            ratings, relative_weight(rows), _N_FACTORS, None, _N_EPOCHS, rng
        )
        users["factors"][:, USER_BIAS] -= fitted.user
        items["factors"][:, ITEM_BIAS] -= fitted.item
        return users, items, penalty

    users, items, factor_penalty = fit_signals(data, biases)
    widths = {"user bias": 1, "item bias": 1}
    widths |= {name: np.size(table[0]) for name, table in (users | items).items()}
    repeats = np.array(list(widths.values()))

    values = np.zeros((len(data), len(widths)))
    folds = rng.permutation(len(data)) % _N_FOLDS
    for fold in range(_N_FOLDS if kind != "mean" and len(data) > 1 else 0):
        rest, held = data.take(folds != fold), folds == fold
        refitted = fit_biases(rest, biases.user_damping, biases.item_damping)
        refitted = replace(refitted, mean=biases.mean, spread=biases.spread)
        of_users, of_items, _ = fit_signals(rest, refitted)
        products = _join(of_users, widths, data.n_users)[data.user[held]]
        products *= _join(of_items, widths, data.n_items)[data.item[held]]
        values[held] = np.add.reduceat(products, repeats.cumsum() - repeats, axis=1)

    bias = values[:, :2].sum(axis=1)
    terms = np.c_[values, bias[:, None] * values]
    weights = np.zeros(terms.shape[1])
    if kind == "blend" and len(data) > terms.shape[1]:
        errors, importance = biases.standardize(data) - bias, favour_recent(data).weight
        weights = _regress(terms, errors, importance)
        # Factors that the folds shrink away can take a large negative weight, and all the rows
        # may then revive them.
        if weights[at := list(widths).index("factors")] < 0:
            terms[:, [at, at + len(widths)]] = 0
            weights = _regress(terms, errors, importance)
    weights[:2] += kind != "mean"
    level, slope = np.repeat(weights.reshape(2, -1), repeats, axis=1).astype(np.float32)
    tables = _join(users, widths, data.n_users), _join(items, widths, data.n_items)
    return Baseline(*tables, level, slope, widths, signals, factor_penalty), terms @ weights


def favour_recent(data: Interactions) -> Interactions:
    """Weigh a user's later rows more, as they are more like the ratings to come."""
    return replace(data, weight=data.weight * 0.5 ** (_HALF_LIVES * (1 - recency(data))))


def _attributes(data: Interactions) -> sparse.csr_array | None:
    """Put the blocks of item features side by side, each of about the same length."""
    blocks = [sparse.csr_array(block.matrix) for block in data.item_features.values()]
    blocks = [normalize(block) for block in blocks if block.nnz]
    return sparse.hstack(blocks, "csr", np.float64) if blocks else None


def _join(tables: Tables, widths: dict[str, int], n_rows: int) -> FloatArray:
    columns = [tables.get(name, np.ones(n_rows)) for name in widths]
    return np.column_stack(columns).astype(np.float32)


def _regress(terms: FloatArray, errors: FloatArray, weights: FloatArray) -> FloatArray:
    """Regress `errors` on `terms`, with the penalty whose gain on left-out rows is surest."""
    scale = np.sqrt((terms**2).mean(axis=0)) + 0.02  # a signal that is nearly 0 stays so
    root = np.sqrt(weights / weights.mean())
    terms, errors = terms / scale * root[:, None], errors * root
    penalties = len(errors) * _PENALTIES
    ridge = RidgeCV(penalties, fit_intercept=False, store_cv_results=True).fit(terms, errors)
    gains = errors[:, None] ** 2 - ridge.cv_results_
    sure_gains = gains.mean(axis=0) - STANDARD_ERRORS * gains.std(axis=0) / np.sqrt(len(gains))
    if sure_gains.max() <= 0:
        return np.zeros(len(scale))
    penalty = penalties[sure_gains.argmax()] * np.eye(len(scale))
    return np.linalg.solve(terms.T @ terms + penalty, terms.T @ errors) / scale
