"""The fitted components of one target, and the plan by which one kind of user is served."""

import copy
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.protocols import Component
from skcross.compose.auto.query import Query
from skcross.compose.auto.retrievers.popular import MostPopular
from skcross.compose.auto.target import Fold, Target
from skcross.data.growth import Growth

if TYPE_CHECKING:
    from skcross.compose.auto.ranker import Ranker

#: A user has rows in the target, rows only elsewhere, or nothing but side data. Where rows have
#: dates, a warm user whose last row has only just happened is a case apart.
CASES = ("warm", "cold", "no rows", "session")
WARM, COLD, NO_ROWS, SESSION = range(len(CASES))
USERS_PER_BLOCK = 64

#: Models that can order the candidates, beside each retriever.
RANKER, BLEND, POPULARITY, ALONE = "ranker", "blend", "popularity", "target alone"
#: The retriever that scores a user's own items.
REPEATS = "own items"
#: The retriever whose model also serves `similar_items` and `explain`, and so is always kept.
CONTENT = "content factors"
#: What no component may be called: those models, and the owners of the built-in features.
RESERVED_NAMES = RANKER, BLEND, ALONE, "item", "request", "domain"


@dataclass(frozen=True, eq=False)
class Plan:
    """How the users of one case are served in one domain.

    Attributes
    ----------
    weights : dict
        The retrievers by name, with their weights in the blend that picks the candidates. One of
        weight 0 is only a feature.
    feature_makers : tuple of str
        Those that the ranker needs.
    model : str
        What orders the candidates.
    ranker : Ranker or None
        The network, if the model is one.
    tail : dict or None
        The coefficients of a linear model that orders all other items, in place of the blend.
    n_unseen, n_new, n_seen : int
        The number of candidates among the items that the user does not have, among those that
        nobody has, and among the user's own.
    n_popular : int
        How many of the first kind are simply the most popular, so that popularity is a fair rival.
    n_proposed, fewest_proposed : int
        How many items a retriever of weight 1 or more proposes to the blend, and any at least.
    takes_roots : bool
        Whether the blend adds the square roots of the scores, which favours items that several
        retrievers agree on.
    """

    weights: dict[str, float]
    feature_makers: tuple[str, ...] = ()
    model: str = BLEND
    ranker: "Ranker | None" = None
    tail: dict[str, float] | None = None
    n_unseen: int = 128
    n_new: int = 0
    n_seen: int = 0
    n_popular: int = 10
    n_proposed: int = 128
    fewest_proposed: int = 16
    takes_roots: bool = False

    @property
    def components(self) -> list[str]:
        """The names of all that it uses."""
        return [*self.weights, *self.feature_makers]


@dataclass(frozen=True, eq=False)
class Stage:
    """Components fitted for one target.

    Attributes
    ----------
    components : dict
        Retrievers and feature makers, by name.
    span : slice
        The catalogue codes of the target's items.
    popular : MostPopular
        The source of the popular candidates.
    popularity, is_new : ndarray of shape (n_target_items,)
        Each item's number of users, and whether it has none.
    facts : dict
        Numbers about the domain, for a ranker that serves several.
    reusable : dict
        The tables and decompositions that an update may keep.
    n_tabled_rows : ndarray
        How many rows those were made from: in all domains, and in the target.
    """

    components: dict[str, Any]
    span: slice
    popular: MostPopular
    popularity: FloatArray
    is_new: BoolArray
    has_new_items: bool
    facts: dict[str, float]
    reusable: dict[Hashable, Any]
    n_tabled_rows: IntArray

    @classmethod
    def fit(
        cls, target: Target, components: Mapping[str, Component], plans: Collection[Plan]
    ) -> Self:
        """Fit copies of those `components` that the `plans` use."""
        names = dict.fromkeys(name for plan in plans for name in plan.components)
        names |= dict.fromkeys(components.keys() & {CONTENT} if names else ())
        fitted = {name: copy.copy(components[name]).fit(target) for name in names}
        facts = {
            "size": np.log1p(len(target.popularity)),
            "weight of sources": np.delete(target.source_weights, target.domain).max(initial=0),
        }
        arrays = target.popularity.astype(np.float32), target.is_new, bool(target.is_new.any())
        popular = MostPopular().fit(target)
        n_rows = np.array([len(target.data), target.popularity.sum()])
        return cls(
            fitted,
            target.span,
            popular,
            *arrays,
            {k: float(v) for k, v in facts.items()},
            target.reusable,
            n_rows,
        )

    def hand_on(self, growth: Growth, fold: Fold, domain: int) -> dict[Hashable, Any]:
        """Return what is `reusable` under the codes of an update, and update what `fold` shares."""
        for component in self.components.values():
            if hasattr(component, "hand_on"):
                component.hand_on(growth, fold)
        span = fold.data.span(domain)
        items = growth.items[self.span] - span.start
        return {k: v.moved(growth, items, span.stop - span.start) for k, v in self.reusable.items()}

    def used_by(self, plans: Collection[Plan]) -> Self:
        """Drop the components that none of the `plans` uses."""
        names = {CONTENT, *(name for plan in plans for name in plan.components)}
        return replace(self, components={k: v for k, v in self.components.items() if k in names})


def cases_of(query: Query, span: slice, plans: list[Plan]) -> IntArray:
    """Return the position in `CASES`, and so in `plans`, of each user."""
    cases = np.full(len(query), NO_ROWS)
    cases[query.pairs["user"]] = COLD
    cases[query.seen_in(span)[0]] = WARM
    if len(plans) > SESSION:
        cases[(cases == WARM) & query.in_session] = SESSION
    return cases
