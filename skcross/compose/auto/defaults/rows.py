"""The components that learn from who has what."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from skcross.compose.auto.defaults.design import ALL_CASES, WITH_ROWS, Design
from skcross.compose.auto.features.activity import Activity, Ratings
from skcross.compose.auto.features.cosines import Cosines
from skcross.compose.auto.features.matches import ExactMatches, TableMatches
from skcross.compose.auto.query import History
from skcross.compose.auto.retrievers.estimators import Fitted, LatentFactors
from skcross.compose.auto.retrievers.item_tables import CoOccurrence, ItemNeighbours, TwoHops
from skcross.compose.auto.retrievers.low_rank import Embedding, LowPass
from skcross.compose.auto.retrievers.neighbours import (
    LongWalk,
    UserNeighbours,
    UserRidge,
    UserSimilarity,
)
from skcross.compose.auto.retrievers.popular import MostPopular, PopularAmongPeers
from skcross.compose.auto.retrievers.residuals import Residuals
from skcross.compose.auto.stage import COLD, NO_ROWS, POPULARITY, WARM
from skcross.compose.auto.timeline import has_order
from skcross.transfer.cmf import CMF

#: Embeddings by name, with the cases in which users are placed in them.
Spaces: TypeAlias = dict[str, tuple[Embedding, Collection[int]]]

_CLOSE_TRUST = 0.5
_LEAST_SHARED_USERS = 50
_CHEAP_SIZE = 2_500_000
_FEW_TARGETS = 4
_TARGET_SPACE = Embedding("members", "target", 0.25, n_iterations=2)


def add_popularity(design: Design) -> None:
    """Add what is popular, and how active users are."""
    design.retrieve(POPULARITY, MostPopular(), cold=0.1, no_rows=0.01)
    warm = 0.1 if design.has_sources else None
    design.retrieve("popular among peers", PopularAmongPeers(), warm, cold=0.2, no_rows=0.6)
    for side in ("target", "sources") if design.has_sources else ("target",):
        design.describe(f"{side} activity", Activity(side))


def add_exact(design: Design, trust: float) -> tuple[CoOccurrence, Spaces]:
    """Add the retrievers of small data. Return the table and the spaces that others build on."""
    add, everyone, members = design.retrieve, Embedding("all"), Embedding("members")
    users = UserSimilarity("target")
    table = CoOccurrence("target", 30, exponent=2, longest_history=100)
    add("target user neighbours", UserNeighbours(users), warm=1.0)
    add("target closest users", UserNeighbours(users, exponent=3), warm=0.0)
    add("target item neighbours", ItemNeighbours(table, History("target")), warm=0.7)
    add("target short ridge", UserRidge(users), warm=0.7)
    add("members' low pass 16", LowPass(members, 16), warm=0.5)
    add("members' low pass 64", LowPass(members, 64), warm=1.0)
    design.describe("target matches", ExactMatches(users), [WARM])
    spaces: Spaces = {
        "members'": (members, [WARM]),
        "target": (_TARGET_SPACE, [WARM, NO_ROWS]),
        "all": (everyone, [COLD, NO_ROWS]),
    }
    if design.has_sources:
        spaces["shared users'"] = Embedding("shared", "all", 0.25, n_iterations=2), [COLD]
        _add_exact_sources(design, everyone, trust)
    _add_factors(design)
    for name, (space, cases) in spaces.items():
        design.describe(f"{name} cosines", Cosines(space), set(cases) - {NO_ROWS})
    return table, spaces


def _add_exact_sources(design: Design, space: Embedding, trust: float) -> None:
    add, users = design.retrieve, UserSimilarity("sources")
    table = CoOccurrence("sources", 30, exponent=2, longest_history=100)
    add("sources user neighbours", UserNeighbours(users), warm=0.2, cold=1.0)
    add("sources walk", UserNeighbours(users, activity_damping=0.25), cold=0.3)
    add("sources item neighbours", ItemNeighbours(table, History("sources")), warm=1.0, cold=0.5)
    # The sources do not show how many target items a user has, so that is divided out further.
    add("sources short ridge", UserRidge(users, activity_damping=0.5), cold=0.3)
    add("low pass 16", LowPass(space, 16), cold=1.3)
    add("low pass 64", LowPass(space, 64), cold=0.3)
    add("long walk", LongWalk(), cold=0.4)
    design.describe("sources matches", ExactMatches(users), WITH_ROWS)
    if trust > _CLOSE_TRUST:  # the domains are nearly one, and repay a fuller regression
        joined = UserSimilarity("all", sources=0.4)
        add("joined short ridge", UserRidge(joined), warm=0.7)
        add("joined ridge", UserRidge(joined, n_steps=4), warm=0.0)
        add("sources ridge", UserRidge(users, n_steps=4, activity_damping=0.5), cold=0.0)


def _add_factors(design: Design) -> None:
    """Add a factor model, whose high confidence in the rows finds what the others miss."""
    data = design.data
    n_shared = np.count_nonzero(np.diff(data.activity.indptr) > 1)
    is_linked = n_shared >= _LEAST_SHARED_USERS or not design.has_sources
    if is_linked and len(data) and not has_order(data.events):
        model = Fitted(CMF(32, alpha=150, max_epochs=4, n_jobs=1, random_state=0))
        design.retrieve("CMF", LatentFactors(model), 0.4, cold=1.5 if design.has_sources else None)


def add_tables(design: Design) -> tuple[CoOccurrence, Spaces]:
    """Add the retrievers of large data. Return the table and the space that others build on."""
    add, data = design.retrieve, design.data
    # Longer rows and more directions are more accurate, and are taken where they are cheap.
    size = max(len(data), 10 * data.n_items)
    n_kept = 50 if design.n_targets > _FEW_TARGETS else 200 if size < _CHEAP_SIZE else 100
    most = min(data.n_users // 100, data.n_items // 100, 128 * _CHEAP_SIZE // size)
    rank = 256 if most >= 256 else 128 if most >= 128 else 64
    table = CoOccurrence("all", n_kept, user_damping=0.5, popularity_damping=0.3)
    space = Embedding(
        "all" if design.n_targets == 1 else "everyone", "all", 0.4, rank, n_iterations=2
    )

    add("target item neighbours", ItemNeighbours(table, History("target")), warm=1.0)
    design.describe("target matches", TableMatches(table, History("target")), [WARM])
    if design.has_sources:
        add(
            "sources item neighbours", ItemNeighbours(table, History("sources")), warm=0.7, cold=1.0
        )
        design.describe("sources matches", TableMatches(table, History("sources")), WITH_ROWS)
    further = ItemNeighbours(TwoHops(table, n_kept=50), History(max_rows=128))
    add("second neighbours", further, warm=0.3, cold=0.3)
    add("low pass 16", LowPass(space, 16), warm=0.0, cold=1.0)
    if rank > 64:
        add("low pass 64", LowPass(space, 64), warm=0.0, cold=0.0)
    add(f"low pass {rank}", LowPass(space, rank), warm=0.7, cold=0.4)
    design.describe("all cosines", Cosines(space), WITH_ROWS)
    if size < _CHEAP_SIZE and design.n_targets <= _FEW_TARGETS:
        _add_residuals(design, space, n_kept)
    return table, {"all": (space, ALL_CASES)}


def _add_residuals(design: Design, space: Embedding, n_kept: int) -> None:
    """Add what the low-rank filter misses, and a filter of the target that suits dense rows."""
    add, table, own = design.retrieve, Residuals(space, n_kept), _TARGET_SPACE
    add("residual neighbours", ItemNeighbours(table, History()), warm=0.7, cold=0.5)
    design.describe("residual matches", TableMatches(table, History()), WITH_ROWS)
    of_target = ItemNeighbours(Residuals(own, n_kept), History("target"))
    add("target residual neighbours", of_target, warm=0.7)
    add("target low pass", LowPass(own, own.rank), warm=0.7)
    design.describe("target cosines", Cosines(own), [WARM])


def add_ratings(design: Design, table: CoOccurrence) -> None:
    """Add what a row's rating says, if ratings differ."""
    ratings = design.data.rating
    if ratings is not None and len(np.unique(ratings[np.isfinite(ratings)])) > 1:
        by_rating = ItemNeighbours(table, History(by_rating=True))
        design.retrieve("neighbours by rating", by_rating, warm=0.0, cold=0.0)
        design.describe("ratings", Ratings())
