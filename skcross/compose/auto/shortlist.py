"""The items worth ranking for each user, and what the experts say about them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.collaborative.blocks import as_block
from skcross.compose.auto.cases import Roster, target_alone
from skcross.compose.auto.panel import Panel, Query
from skcross.parallel import kernel

BLEND, POPULARITY = "blend", "popularity"
LENGTH = 128
_POPULAR_PLACES = 10


@dataclass(frozen=True, eq=False)
class Shortlists:
    """A list of equal length for each of some users.

    Attributes
    ----------
    items : ndarray of shape (n_users, length)
        The items, numbered within the domain.
    unseen : ndarray of bool, of the same shape
        False where a small catalogue left only the user's own items to fill the list with.
    pair_features : dict
        By name, arrays of that shape.
    user_features : dict
        By name, arrays of shape (n_users,), with NaN for what does not apply. An expert has both
        a pair feature of its name, and the user feature "<name> level".
    """

    items: IntArray
    unseen: BoolArray
    pair_features: dict[str, FloatArray]
    user_features: dict[str, FloatArray]

    @property
    def experts(self) -> list[str]:
        """The names of the features that are scores, the blend among them."""
        return [name for name in self.pair_features if f"{name} level" in self.user_features]

    def order_of(self, expert: str) -> FloatArray:
        """Return logits that follow one expert, and break its ties by the blend."""
        name = "target popularity" if expert == POPULARITY else expert
        return self.pair_features[name] + 1e-5 * self.pair_features[BLEND]

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        """Join the lists of several blocks of users."""

        def join(features: list[dict[str, FloatArray]]) -> dict[str, FloatArray]:
            return {name: np.concatenate([part[name] for part in features]) for name in features[0]}

        return cls(
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.unseen for part in parts]),
            join([part.pair_features for part in parts]),
            join([part.user_features for part in parts]),
        )


class Draft:
    """The experts' scores for some users, their blend, and the shortlists that it gives.

    Attributes
    ----------
    blend : ndarray of shape (n_users, n_items)
        The sum of the weighted experts, each scaled to a best unseen score of 1.
    items : ndarray of shape (n_users, length)
        The shortlists.
    """

    def __init__(
        self, panel: Panel, query: Query, roster: Roster, is_offered: BoolArray | None = None
    ) -> None:
        self.panel, self.query, self.scores = panel, query, panel.scores(query, roster)
        self.roster = roster
        self.is_unseen = as_block(query.rows[:, panel.span]) == 0
        if is_offered is not None:
            self.is_unseen &= is_offered[:, None]
        self.blend = _blend(self.scores, roster, self.is_unseen)
        self.items = _best_unseen(self.blend, self.is_unseen.T, panel.facts.popularity)

    def describe(self, users: IntArray, closely: bool = True) -> Shortlists:
        """Return the lists of some `users`; only a ranker needs them inspected `closely`."""
        query, items, facts = self.query.take(users), self.items[users], self.panel.facts
        cells = items * len(self.items) + users[:, None]
        unseen = self.is_unseen.take(cells)
        pairs = {name: values[items] for name, values in facts.items.items()}
        about_users = facts.users(query.rows, query.codes)

        listed = {name: block.take(cells) for name, block in self.scores.items()}
        listed[BLEND] = self.blend[users[:, None], items]
        for name, values in listed.items():
            # The ranker sees how an item stands in the list, and apart from that the level.
            values = values * unseen
            level = np.abs(values).mean(axis=1)
            level[level < 1e-30] = np.nan
            standing = np.nan_to_num(values / level[:, None])
            pairs[name] = np.sign(standing) * np.log1p(2 * np.abs(standing))
            about_users[f"{name} level"] = np.log(level)
        if closely:
            pairs |= self.panel.inspect(query, items)
        return Shortlists(items, unseen, pairs, about_users)

    def by_target_alone(self) -> BoolArray:
        """Tell which listed items the target's own experts would have listed too."""
        blend = _blend(self.scores, target_alone(self.roster), self.is_unseen)
        is_listed = np.zeros(blend.shape, dtype=bool)
        items = _best_unseen(blend, self.is_unseen.T, self.panel.facts.popularity)
        np.put_along_axis(is_listed, items, True, axis=1)
        return np.take_along_axis(is_listed, self.items, axis=1)


def score_catalogue(
    lists: Shortlists, logits: FloatArray, blend: FloatArray, seen: sparse.csr_array
) -> FloatArray:
    """Score every item: the listed ones by the softmax of their `logits`, the rest by the blend.

    The blend is shifted and scaled so that unlisted items come after the list, and seen ones fall
    among it.
    """
    listed = np.arange(len(blend))[:, None], lists.items
    shares = softmax(np.where(lists.unseen, logits, -1e4), axis=1).clip(min=1e-30)
    unlisted = blend.copy()
    unlisted[listed] = unlisted[seen.nonzero()] = 0
    floor = unlisted.max(axis=1, keepdims=True)
    height = (blend[listed] * lists.unseen).max(axis=1, keepdims=True) - floor
    stretch = shares.max(axis=1, keepdims=True) / height.clip(min=1e-3)
    scores = (blend - floor) * stretch.astype(np.float32)
    scores[listed] = np.where(lists.unseen, shares, scores[listed])
    return scores


def _blend(scores: dict[str, FloatArray], roster: Roster, is_unseen: BoolArray) -> FloatArray:
    blend = np.zeros(is_unseen.shape, dtype=np.float32)
    for name, weight in roster.items():
        if weight and name in scores:
            _add_scaled(blend, scores[name], weight, is_unseen)
    return np.ascontiguousarray(blend.T)


@kernel(fastmath={"nnan", "nsz"})
def _add_scaled(blend: FloatArray, scores: FloatArray, weight: float, is_unseen: BoolArray) -> None:
    """Add each user's `scores`, scaled so that the best unseen one is `weight`."""
    n_items, n_users = scores.shape
    best, scale = np.zeros(n_users, np.float32), np.empty(n_users, np.float32)
    for item in range(n_items):
        for user in range(n_users):
            best[user] = max(best[user], scores[item, user] * np.float32(is_unseen[item, user]))
    for user in range(n_users):
        scale[user] = weight / best[user] if best[user] > 1e-12 else 0
    for item in range(n_items):
        for user in range(n_users):
            blend[item, user] += scores[item, user] * scale[user]


def _best_unseen(blend: FloatArray, is_unseen: BoolArray, popularity: FloatArray) -> IntArray:
    """Pick by the blend, but keep the most popular items, so that popularity stays a fair rival."""
    priority = np.where(is_unseen, -blend, np.inf)
    most_seen = (~is_unseen).sum(axis=1).max()
    popular = np.argsort(-popularity, kind="stable")[: _POPULAR_PLACES + most_seen]
    offered = is_unseen[:, popular] & (popularity[popular] > 0)
    users, places = np.nonzero(offered & (offered.cumsum(axis=1) <= _POPULAR_PLACES))
    priority[users, popular[places]] = -np.inf
    length = min(LENGTH, blend.shape[1])
    return np.sort(np.argpartition(priority, length - 1, axis=1)[:, :length], axis=1)
