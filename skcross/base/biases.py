"""Domain means with user and item biases: what every rating model falls back on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.data import Interactions

_MAX_SWEEPS = 50
_TOLERANCE = 1e-5
_DAMPING_RANGE = (0.5, 100.0)


@dataclass(frozen=True, eq=False)
class Biases:
    """The model ``rating = mean[d] + spread[d] * (user[u] + item[i])``.

    Biases are in units of their domain's standard deviation, so that one user bias serves domains
    that are rated on different scales.

    Attributes
    ----------
    mean, spread : ndarray of shape (n_domains,)
        The mean and standard deviation of each domain's ratings.
    user : ndarray of shape (n_users,)
        The user biases.
    item : ndarray of shape (n_items,)
        The item biases.
    user_damping, item_damping : float
        How many average ratings were added to each user's and each item's own.
    """

    mean: FloatArray
    spread: FloatArray
    user: FloatArray
    item: FloatArray
    user_damping: float
    item_damping: float

    def predict(self, users: IntArray, items: IntArray, domains: IntArray) -> FloatArray:
        """Return the ratings of coded rows."""
        return self.mean[domains] + self.spread[domains] * (self.user[users] + self.item[items])

    def user_factors(self, *, with_unknown: bool = False) -> FloatArray:
        """Return two factors per user; `with_unknown` adds a last row for the code -1."""
        bias = np.append(self.user, 0) if with_unknown else self.user
        return np.c_[np.ones(len(bias)), bias]

    def item_factors(self, data: Interactions) -> FloatArray:
        """Return two factors per item, whose products with `user_factors` are the ratings."""
        domains = data.catalogue.item_domain
        return np.c_[self.mean[domains] + self.spread[domains] * self.item, self.spread[domains]]

    def standardize(self, data: Interactions) -> FloatArray:
        """Return the ratings of `data` in standard deviations from their domains' means."""
        return _standardize(data, self.mean, self.spread)

    def refit_users(self, data: Interactions) -> Self:
        """Return these biases with the users of `data` in place of the fitted ones."""
        residual = self.standardize(data) - self.item[data.item]
        weight = relative_weight(data)
        user = _damped_mean(data.user, residual, weight, data.n_users, self.user_damping)
        return replace(self, user=user)

    def refit_items(self, data: Interactions) -> Self:
        """Return these biases with the items' solved again, given the users'."""
        residual = self.standardize(data) - self.user[data.user]
        weight = relative_weight(data)
        item = _damped_mean(data.item, residual, weight, data.n_items, self.item_damping)
        return replace(self, item=item)


def fit_biases(
    data: Interactions, user_damping: float | None = None, item_damping: float | None = None
) -> Biases:
    """Fit biases by weighted ridge regression, alternating between items and users.

    A damping of ``None`` is learned, as the ratio of the noise's variance to the biases' (MacKay's
    evidence updates). The best value differs tenfold between data sets.
    """
    assert data.rating is not None
    domain, weight = data.domain, relative_weight(data)
    overall = np.average(data.rating, weights=weight)
    mean = overall + _damped_mean(domain, data.rating - overall, weight, data.n_domains, 0)
    variance = _damped_mean(domain, (data.rating - mean[domain]) ** 2, weight, data.n_domains, 0)
    spread = np.sqrt(np.where(variance > 1e-20, variance, 1))

    rating = _standardize(data, mean, spread)
    weights, weighted = data.to_matrix(weight), data.to_matrix(weight * rating)
    users = _Side(weights.sum(axis=1), weighted.sum(axis=1), user_damping)
    items = _Side(weights.sum(axis=0), weighted.sum(axis=0), item_damping)
    total_square = weighted.data @ rating
    for _ in range(_MAX_SWEEPS):
        previous = users.bias
        items.solve(weights.T @ users.bias)
        users.solve(from_items := weights @ items.bias)
        if np.abs(users.bias - previous).max() < _TOLERANCE:
            break
        error = total_square + 2 * users.bias @ from_items - users.gain() - items.gain()
        noise = max(error, 0) / max(len(data) - users.freedom() - items.freedom(), 1)
        users.adapt(noise)
        items.adapt(noise)
    return Biases(mean, spread, users.bias, items.bias, users.damping, items.damping)


class _Side:
    """The biases of the users, or of the items, while they are being fitted."""

    def __init__(self, count: FloatArray, total: FloatArray, damping: float | None) -> None:
        self.count, self.total = count, total
        self.is_learned = damping is None
        self.damping = 5.0 if damping is None else damping
        self.bias = np.zeros(len(count))

    def solve(self, from_other_side: FloatArray) -> None:
        self.bias = (self.total - from_other_side) / self._shrinkage()

    def gain(self) -> float:
        """Return by how much these biases alone lower the squared error."""
        return float(self.bias @ (2 * self.total - self.count * self.bias))

    def freedom(self) -> float:
        """Return the effective number of parameters."""
        return float((self.count / self._shrinkage()).sum())

    def adapt(self, noise: float) -> None:
        if self.is_learned:
            variance = float(self.bias @ self.bias) / self.freedom()
            self.damping = float(np.clip(noise / max(variance, 1e-12), *_DAMPING_RANGE))

    def _shrinkage(self) -> FloatArray:
        return np.maximum(self.count + self.damping, 1e-30)


def relative_weight(data: Interactions) -> FloatArray:
    """Scale the weights to a mean of 1 in training, so that damping counts ratings."""
    trained = data.training
    return data.weight / trained.weight.mean(dtype=np.float64)


def _standardize(data: Interactions, mean: FloatArray, spread: FloatArray) -> FloatArray:
    assert data.rating is not None
    domain = data.domain
    return (data.rating - mean[domain]) / spread[domain]


def _damped_mean(
    groups: IntArray, values: FloatArray, weight: FloatArray, n_groups: int, damping: float
) -> FloatArray:
    total = np.bincount(groups, weight, n_groups) + damping
    return np.bincount(groups, weight * values, n_groups) / np.where(total > 0, total, 1)
