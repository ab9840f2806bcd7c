"""Learn from held-out training rows how much popularity should count beside meaning."""

from dataclasses import replace

import numpy as np

from skcross.data import Interactions
from skcross.linalg.holdout import hold_out
from skcross.linalg.pruning import smallest_columns
from skcross.semantic.domain_model import DomainModel
from skcross.semantic.tags import TAGS_PER_OWNER, Profiles, user_profiles

_POWERS = (0.0, 0.25, 0.5, 1.0, 2.0, 3.0)
_MOST_USERS, _MOST_ITEMS = 800, 3000
_WARM_SHARE = 0.6  # of a warm user's rows that are hidden; a cold user loses all
_CUTOFF = 10
_STANDARD_ERRORS = 1.5  # by which another power must beat the default one


def choose_power(
    model: DomainModel, data: Interactions, domain: int, users: Profiles, default: float
) -> float:
    """Return the power of the prior under which hidden rows of `domain` rank best.

    `model` is the domain's model with no prior, and `users` the tags of the users of `data`.
    Where the rows show no clear difference, the answer is `default`.
    """
    rng, span = np.random.default_rng(0), data.span(domain)
    items = span.start + rng.permutation(span.stop - span.start)[:_MOST_ITEMS]
    keeps_tags = np.bincount(data.user, minlength=data.n_users) > 1
    if data.user_tags is not None:
        keeps_tags |= data.user_tags.matrix.sum(axis=1) > 0
    is_ranked = np.isin(data.item, items) & keeps_tags[data.user]
    tested = rng.permutation(np.unique(data.user[is_ranked]))[:_MOST_USERS]
    if not len(tested):
        return default
    is_tested = np.isin(data.user, tested)
    is_cold = rng.random(data.n_users) < 0.5
    is_held_out = is_cold[data.user] | hold_out(data.user, _WARM_SHARE, rng)
    hidden = is_tested & (data.domain == domain) & is_held_out

    # Tags that were given by pair go with the hidden rows only.
    kept = replace(data.take(~hidden), taggings={}).take(is_tested[~hidden])
    tags = user_profiles(kept, TAGS_PER_OWNER, users).weights[tested][:, : len(users.names)]
    scores = (model.item_factors[items - span.start] @ model.user_factors(tags).T).T
    truth = data.take(hidden).matrix[tested][:, items].toarray() > 0
    truth &= scores.any(axis=1, keepdims=True)  # the others would get the fallback
    scores = np.where(kept.matrix[tested][:, items].toarray(), -1, scores)
    n_users = np.bincount(data.item[~hidden], minlength=data.n_items)[span]
    popularity = model.prior(model.items, n_users)[items - span.start]

    k = min(_CUTOFF, 1 + len(items) // 10)  # a list of most items would suit every power

    def recall(power: float) -> np.ndarray:
        top = smallest_columns(-scores * popularity**power, k)
        return np.take_along_axis(truth, top, 1).sum(axis=1) / truth.sum(axis=1).clip(1, k)

    gains = np.array([recall(power) for power in _POWERS])
    gains -= gains[_POWERS.index(default)]
    best = best_lower_bound(gains, is_cold[tested])
    return default if best is None else _POWERS[best]


def best_lower_bound(gains: np.ndarray, is_cold: np.ndarray) -> int | None:
    """Return the row of `gains`, powers by users, that is surest to help cold and warm alike.

    One power serves both. The warm often do better with less, where that costs the cold dearly.
    """
    bounds = [
        group.sum(axis=1) - _STANDARD_ERRORS * np.linalg.norm(group, axis=1)
        for group in (gains[:, is_cold], gains[:, ~is_cold])
        if group.any()
    ]
    worst = np.min(bounds, axis=0) if bounds else np.zeros(1)
    return int(worst.argmax()) if worst.max() > 0 else None
