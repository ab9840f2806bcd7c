"""The first stage at work: retrieve and blend, pick the candidates, and describe them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.query import Query
from skcross.compose.auto.scores import DenseScores, Scores, Wanted
from skcross.compose.auto.stage import BLEND, POPULARITY, REPEATS, Plan, Stage
from skcross.linalg.pruning import smallest_columns
from skcross.parallel import kernel

_REACHING_NEW_ITEMS = "side data", "attributes"


@dataclass(frozen=True, eq=False)
class Candidates:
    """The features of a list of equal length for each of some users.

    Attributes
    ----------
    is_filled : ndarray of bool, of shape (n_users, length)
        False at the places for which no item was left.
    pairs : ndarray of shape (n_users, n_pair_features, length)
        The features of the listed items. Each retriever has one of its own name.
    users : ndarray of shape (n_users, n_user_features)
        The features of the users. Each retriever has "<name>: level".
    pair_names, user_names : dict
        The position of each feature. Other names are "<feature maker>: <feature>".
    """

    is_filled: BoolArray
    pairs: FloatArray
    users: FloatArray
    pair_names: dict[str, int]
    user_names: dict[str, int]

    def order_of(self, model: str) -> FloatArray:
        """Return logits that follow one retriever, and break its ties by the blend."""
        own = self.pair_names["item: popularity" if model == POPULARITY else model]
        return self.pairs[:, own] + 1e-5 * self.pairs[:, self.pair_names[BLEND]]

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        """Join the lists of several blocks of users."""
        names = "is_filled", "pairs", "users"
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in names
        }
        return replace(parts[0], **arrays)


class Retrieval:
    """The retrievers' scores for some users of one case, and the candidates that their blend picks.

    The blend is taken over a pool: what the retrievers propose, or the whole domain if one of them
    scores it all anyway. Each retriever is scaled to a best unseen score of 1.

    Parameters
    ----------
    stage : Stage
        The fitted components.
    plan : Plan
        Which of them to use.
    query : Query
        The users.
    is_offered : ndarray of bool, optional
        Which of the target's items may be candidates; by default all.
    without : collection of str
        Retrievers whose scores are replaced by 0.

    Attributes
    ----------
    items : ndarray of shape (n_users, length)
        The candidates: unseen items, then new ones, then the user's own, each filled up with -1.
    scales : dict
        By retriever, what each user's scores are multiplied by.
    """

    def __init__(
        self,
        stage: Stage,
        plan: Plan,
        query: Query,
        is_offered: BoolArray | None = None,
        without: Collection[str] = (),
    ) -> None:
        self.stage, self.plan, self.query, self.without = stage, plan, query, without
        self.scores: dict[str, Scores] = {
            name: stage.components[name].score(query) for name in plan.weights
        }
        self._wanted = Wanted(stage.is_new, False, query.parts, stage.span.start)
        # Without places of their own, new items compete with the others.
        self._n_new = min(plan.n_new, len(stage.is_new)) if stage.has_new_items else 0
        self._popular = stage.popular.score(query).best(plan.n_popular, self._wanted)

        is_dense = any(isinstance(scores, DenseScores) for scores in self.scores.values())
        self._pool = None if is_dense else self._propose()
        self._is_open = self.is_unseen() if self._pool is None else self._pool >= 0
        if is_offered is not None:
            self._is_open &= is_offered if self._pool is None else is_offered[self._pool]
        self._values = {name: self.values(name, self._pool) for name in self._blended}
        self.scales = {
            name: _scale_to_best(values, self._is_open) for name, values in self._values.items()
        }
        self._places = self._pick_places(plan.weights)
        self.items = self._items_at(self._places)
        if plan.n_seen:
            nothing_seen = np.zeros(len(query) + 1, np.int64), *query.parts[1:]
            own = self.scores[REPEATS].best(plan.n_seen, self._wanted._replace(seen=nothing_seen))
            self.items = np.hstack([self.items, own])

    @property
    def _blended(self) -> list[str]:
        return [name for name, weight in self.plan.weights.items() if weight]

    def values(self, name: str, items: IntArray | None) -> FloatArray:
        """Return one retriever's scores for each user's row of `items`, or for the whole domain."""
        scores = self.scores[name]
        values = scores.everywhere() if items is None else scores.at(items)
        return np.zeros_like(values) if name in self.without else values

    def is_unseen(self) -> BoolArray:
        """Return users by the target's items, laid out like the retrievers' blocks."""
        is_unseen = np.ones((len(self.stage.is_new), len(self.query)), dtype=bool).T
        is_unseen[self.query.seen_in(self.stage.span)] = False
        return is_unseen

    def blend(self, values: dict[str, FloatArray], weights: dict[str, float]) -> FloatArray:
        """Add up those `values` that have one of `weights`, each scaled for its user."""
        blend = np.zeros_like(next(iter(values.values())))
        for name, own in values.items():
            if weights.get(name):
                _add_scaled(blend, own, self.scales[name], weights[name], self.plan.takes_roots)
        return blend

    def pick(self, weights: dict[str, float]) -> IntArray:
        """Return the unseen and the new items that a blend with these `weights` picks."""
        return self._items_at(self._pick_places(weights))

    def _items_at(self, places: IntArray) -> IntArray:
        if self._pool is None:
            return places
        return np.where(places < 0, -1, self._pool[np.arange(len(places))[:, None], places])

    def _pick_places(self, weights: dict[str, float]) -> IntArray:
        """Return the places of those items in the pool, or -1."""
        priority = np.where(self._is_open, -self.blend(self._values, weights), np.float32(np.inf))
        priority = np.ascontiguousarray(priority)
        users, places = np.nonzero(self._popular >= 0)
        priority[users, self._popular[users, places] if self._pool is None else places] = -np.inf
        n_unseen = min(self.plan.n_unseen, len(self.stage.is_new))
        if not self.plan.n_new:
            return self._first(priority, n_unseen)
        new: IntArray = np.full(
            (len(priority), min(self.plan.n_new, len(self.stage.is_new))), -1, np.int32
        )
        if self._n_new:
            is_new = self.stage.is_new if self._pool is None else self.stage.is_new[self._pool]
            new = self._first(np.where(is_new, priority, np.inf), self._n_new)
            priority = np.where(is_new, np.inf, priority)
        return np.hstack([self._first(priority, n_unseen), new])

    def _first(self, priority: FloatArray, length: int) -> IntArray:
        places = smallest_columns(priority, length)
        places[priority[np.arange(len(places))[:, None], places] == np.inf] = -1
        return places

    def _propose(self) -> IntArray:
        """Return the popular items and then the retrievers' best, with -1 for a repeated one."""
        plan, proposals = self.plan, [self._popular]
        for name in self._blended:
            n = max(round(plan.n_proposed * min(plan.weights[name], 1.0)), plan.fewest_proposed)
            proposals.append(self.scores[name].best(n, self._wanted))
            if self.stage.has_new_items and self.stage.components[name].side in _REACHING_NEW_ITEMS:
                proposals.append(self.scores[name].best(n // 2, self._wanted._replace(new=True)))
        n_missing = max(plan.n_unseen, plan.n_new) - sum(each.shape[1] for each in proposals)
        proposals.append(np.full((len(self.query), max(n_missing, 0)), -1, np.int32))
        return _without_repeats(np.hstack(proposals), len(self.stage.is_new))

    def _listed_values(self, name: str) -> FloatArray:
        if self._pool is None or self.plan.n_seen or name not in self._values:
            return self.values(name, self.items)
        return _take(self._values[name], self._places)

    def describe(self, users: IntArray | None = None) -> Candidates:
        """Return the features of the candidates of all users, or of some."""
        stage, plan = self.stage, self.plan
        values = {name: self._listed_values(name) for name in plan.weights}
        values[BLEND] = self.blend(values, plan.weights)
        scores, items, query = np.array(list(values.values())), self.items, self.query
        if users is not None:
            scores, items, query = scores[:, users], items[users], query.take(users)

        # The ranker sees how an item stands in the list, and apart from that the list's level.
        levels = np.abs(scores[:, :, : min(plan.n_unseen, len(stage.is_new))]).mean(axis=2)
        levels[levels < 1e-30] = np.inf
        scores /= levels[:, :, None]
        features = dict(zip(values, np.copysign(np.log1p(2 * np.abs(scores)), scores), strict=True))
        levels = np.log(np.where(levels < np.inf, levels, np.nan))
        features |= {f"{name}: level": level for name, level in zip(values, levels, strict=True)}

        popularity = stage.popularity[items]
        features |= {"item: popularity": np.log1p(popularity), "item: rarity": 1 / (1 + popularity)}
        if plan.n_new:
            features["item: is new"] = popularity == 0
        if plan.n_seen:
            is_seen = np.arange(items.shape[1]) >= items.shape[1] - plan.n_seen
            features["item: is seen"] = np.broadcast_to(is_seen, items.shape)
        features["request: in session"] = query.in_session
        for name, value in stage.facts.items():
            features[f"domain: {name}"] = np.full(len(items), value)
        for maker in plan.feature_makers:
            made = stage.components[maker].transform(query, items)
            features |= {f"{maker}: {name}": column for name, column in made.items()}

        of_pairs, of_users = ({k: v for k, v in features.items() if v.ndim == n} for n in (2, 1))
        return Candidates(
            items >= 0,
            np.array(list(of_pairs.values()), np.float32).transpose(1, 0, 2),
            np.array(list(of_users.values()), np.float32).T,
            *({name: n for n, name in enumerate(each)} for each in (of_pairs, of_users)),
        )


# A pool lies in memory by user, and a whole domain by item. The inner loops run along the memory.


@kernel(fastmath={"nnan", "nsz"})
def _scale_to_best(scores: FloatArray, is_open: BoolArray) -> FloatArray:
    """Return 1 over the best open score in each row of users by items, or 0 without one."""
    n_users, n_items = scores.shape
    best = np.zeros(n_users, np.float32)
    if scores.flags.c_contiguous:
        for user in range(n_users):
            peak = np.float32(0)
            for item in range(n_items):
                peak = max(peak, scores[user, item] * np.float32(is_open[user, item]))
            best[user] = peak
    else:
        for item in range(n_items):
            for user in range(n_users):
                best[user] = max(best[user], scores[user, item] * np.float32(is_open[user, item]))
    for user in range(n_users):
        best[user] = 1 / best[user] if best[user] > 1e-12 else 0
    return best


@kernel(fastmath={"nnan", "nsz"}, error_model="numpy")
def _add_scaled(
    blend: FloatArray, scores: FloatArray, scales: FloatArray, weight: float, takes_roots: bool
) -> None:
    def add(user: int, item: int) -> None:
        value = scores[user, item] * scales[user]
        root = np.copysign(np.sqrt(np.abs(value)), value)
        blend[user, item] += np.float32(weight) * (root if takes_roots else value)

    if scores.flags.c_contiguous:
        for user in range(scores.shape[0]):
            for item in range(scores.shape[1]):
                add(user, item)
    else:
        for item in range(scores.shape[1]):
            for user in range(scores.shape[0]):
                add(user, item)


@kernel()
def _take(values: FloatArray, places: IntArray) -> FloatArray:
    taken = np.zeros(places.shape, np.float32)
    for user in range(len(places)):
        for column, place in enumerate(places[user]):
            if place >= 0:
                taken[user, column] = values[user, place]
    return taken


@kernel()
def _without_repeats(pool: IntArray, n_items: int) -> IntArray:
    last_user = np.zeros(n_items + 1, np.uint16)
    for user, items in enumerate(pool):
        for place, item in enumerate(items):
            if last_user[item] == user + 1:
                items[place] = -1
            last_user[item] = user + 1
    return pool
