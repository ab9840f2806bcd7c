"""Which components given data get, their weights in the blend, and how they are validated."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from skcross.compose.auto.features.activity import Activity, Friendships, Ratings
from skcross.compose.auto.features.cosines import Cosines
from skcross.compose.auto.features.matches import ExactMatches, TableMatches
from skcross.compose.auto.features.times import Pace, Repeats, Trends
from skcross.compose.auto.holdout import Split
from skcross.compose.auto.protocols import Component
from skcross.compose.auto.query import History
from skcross.compose.auto.retrievers import content, estimators, neighbours, side_data
from skcross.compose.auto.retrievers.extra import ExtraEstimator, FittedOnTable
from skcross.compose.auto.retrievers.item_tables import (
    CoOccurrence,
    ItemNeighbours,
    SameItem,
    Successors,
    TwoHops,
)
from skcross.compose.auto.retrievers.low_rank import Embedding, GraphEmbedding, LowPass
from skcross.compose.auto.retrievers.popular import MostPopular, PopularAmongPeers, PopularAtTheTime
from skcross.compose.auto.stage import (
    COLD,
    CONTENT,
    NO_ROWS,
    POPULARITY,
    REPEATS,
    RESERVED_NAMES,
    WARM,
    Plan,
)
from skcross.compose.auto.target import Shared
from skcross.compose.auto.timeline import has_order, has_shared_clock
from skcross.content.content_filter import ContentFilter
from skcross.data import Interactions
from skcross.data.features import TAGS
from skcross.exceptions import ParameterError
from skcross.semantic.encyclopedia import Encyclopedia
from skcross.semantic.esa_matcher import ESAMatcher
from skcross.semantic.google_distance_matcher import GoogleDistanceMatcher
from skcross.semantic.graph_propagation import GraphPropagation
from skcross.semantic.lexical_matcher import LexicalMatcher
from skcross.semantic.tags import tag_keys
from skcross.sequential.next_item import NextItem
from skcross.sequential.trending import Trending
from skcross.transfer.cmf import CMF

_CLOSE_TRUST = 0.5
_LEAST_REPEATS = 0.03
_MOST_KINDS = 5
_CHEAP_SIZE = 2_500_000
_LEAST_SHARED_USERS = 50
_MOST_FOLDS = 8
_ROWS_IN_ALL_FOLDS = 4_000_000
_USERS_PER_CASE = 6144  # in all folds together, for each of one or two targets
_LEAST_USERS_PER_CASE = 768
_SMALL_LOG, _LONG_LOG = 100_000, 1_000_000
_FUTURE_SHARE, _LONGEST_PERIOD = 0.2, 0.06
_WITH_ROWS, _ALL = (WARM, COLD), (WARM, COLD, NO_ROWS)


@dataclass
class Design:
    """Components by name, with the cases that use them. It starts empty, and methods add to it.

    Attributes
    ----------
    data : Interactions
        The training rows.
    is_exact : bool
        Whether retrievers may pass over those rows for each request.
    """

    data: Interactions
    is_exact: bool
    components: dict[str, Component] = field(default_factory=dict)
    weights: list[dict[str, float]] = field(default_factory=lambda: [{} for _ in _ALL])
    feature_makers: list[list[str]] = field(default_factory=lambda: [[] for _ in _ALL])
    options: dict[str, Any] = field(default_factory=dict)
    same_in_all_folds: list[Shared] = field(default_factory=list)

    def plans(self) -> list[Plan]:
        """Return a plan for each case. Only warm users have items to repeat."""
        plans = [
            Plan(
                weights,
                tuple(makers),
                **self.options | ({} if REPEATS in weights else {"n_seen": 0}),
            )
            for weights, makers in zip(self.weights, self.feature_makers, strict=True)
        ]
        return [*plans, plans[WARM]] if "trending" in self.components else plans

    def retriever(self, name: str, retriever: Any, *weights: float | None) -> None:
        """Add a retriever with its weight for warm users, cold ones and those with no rows."""
        self.components[name] = retriever
        for case, weight in enumerate(weights):
            if weight is not None:
                self.weights[case][name] = weight

    def feature_maker(self, name: str, maker: Any, cases: Iterable[int]) -> None:
        """Add a feature maker for some cases."""
        self.components[name] = maker
        for case in cases:
            self.feature_makers[case].append(name)

    @property
    def has_sources(self) -> bool:
        """Whether there are several domains."""
        return self.data.n_domains > 1

    def add_rows(self, trust: float, n_targets: int) -> None:
        """Add what learns from who has what, given the `trust` in the best source."""
        self.retriever(POPULARITY, MostPopular(), None, 0.1, 0.01)
        self.retriever(
            "popular among peers", PopularAmongPeers(), 0.1 if self.has_sources else None, 0.2, 0.6
        )
        self.feature_maker("target activity", Activity("target"), _ALL)
        if self.has_sources:
            self.feature_maker("sources activity", Activity("sources"), _ALL)
        if self.is_exact:
            self._add_exact(trust)
        else:
            self._add_tables(n_targets)

    def _add_exact(self, trust: float) -> None:
        add, everyone, members = self.retriever, Embedding("all"), Embedding("members")
        users = neighbours.UserSimilarity("target")
        self.table = CoOccurrence("target", 30, exponent=2, longest_history=100)
        add("target user neighbours", neighbours.UserNeighbours(users), 1.0)
        add("target closest users", neighbours.UserNeighbours(users, exponent=3), 0.0)
        add("target item neighbours", ItemNeighbours(self.table, History("target")), 0.7)
        add("target short ridge", neighbours.UserRidge(users), 0.7)
        add("members' low pass 16", LowPass(members, 16), 0.5)
        add("members' low pass 64", LowPass(members, 64), 1.0)
        self.feature_maker("target matches", ExactMatches(users), [WARM])
        own, shared = (
            Embedding("members", "target", 0.25, n_iterations=2),
            Embedding("shared", "all", 0.25, n_iterations=2),
        )
        self.spaces = {
            "members'": (members, [WARM]),
            "target": (own, [WARM, NO_ROWS]),
            "all": (everyone, [COLD, NO_ROWS]),
        }
        self.embedding = members
        if self.has_sources:
            self.spaces["shared users'"] = shared, [COLD]
            users, table = (
                neighbours.UserSimilarity("sources"),
                CoOccurrence("sources", 30, 2, longest_history=100),
            )
            add("sources user neighbours", neighbours.UserNeighbours(users), 0.2, 1.0)
            add("sources walk", neighbours.UserNeighbours(users, activity_damping=0.25), None, 0.3)
            add("sources item neighbours", ItemNeighbours(table, History("sources")), 1.0, 0.5)
            add("sources short ridge", neighbours.UserRidge(users, activity_damping=0.5), None, 0.3)
            add("low pass 16", LowPass(everyone, 16), None, 1.3)
            add("low pass 64", LowPass(everyone, 64), None, 0.3)
            add("long walk", neighbours.LongWalk(), None, 0.4)
            self.feature_maker("sources matches", ExactMatches(users), _WITH_ROWS)
        if trust > _CLOSE_TRUST:  # the domains are nearly one, and repay a fuller regression
            joined = neighbours.UserSimilarity("all", sources=0.4)
            add("joined short ridge", neighbours.UserRidge(joined), 0.7)
            add("joined ridge", neighbours.UserRidge(joined, n_steps=4), 0.0)
            add("sources ridge", neighbours.UserRidge(users, 4, activity_damping=0.5), None, 0.0)
        n_shared = np.count_nonzero(np.diff(self.data.activity.indptr) > 1)
        is_linked = n_shared >= _LEAST_SHARED_USERS or not self.has_sources
        if is_linked and len(self.data) and not has_order(self.data.events):
            # A high confidence finds what the other retrievers, which treat all pairs alike, miss.
            model = CMF(32, alpha=150, max_epochs=4, n_jobs=1, random_state=0)
            add(
                "CMF",
                estimators.LatentFactors(estimators.Fitted(model)),
                0.4,
                1.5 if self.has_sources else None,
            )
        for name, (space, cases) in self.spaces.items():
            self.feature_maker(f"{name} cosines", Cosines(space), set(cases) - {NO_ROWS})

    def _add_tables(self, n_targets: int) -> None:
        add, data = self.retriever, self.data
        # Longer rows and more directions are more accurate, and are taken where they are cheap.
        size = max(len(data), 10 * data.n_items)
        n_kept = 50 if n_targets > 4 else 200 if size < _CHEAP_SIZE else 100
        most = min(data.n_users // 100, data.n_items // 100, 128 * _CHEAP_SIZE // size)
        ranks = tuple(rank for rank in (64, 128, 256) if rank <= max(most, 64))
        self.table = CoOccurrence("all", n_kept, user_damping=0.5, popularity_damping=0.3)
        users = "all" if n_targets == 1 else "everyone"
        self.embedding = space = Embedding(users, rank=ranks[-1], n_iterations=2)
        self.spaces = {"all": (space, _ALL)}
        for side, weights in {"target": (1.0,), "sources": (0.7, 1.0)}.items():
            if side == "target" or self.has_sources:
                add(f"{side} item neighbours", ItemNeighbours(self.table, History(side)), *weights)
                matches = TableMatches(self.table, History(side))
                self.feature_maker(f"{side} matches", matches, range(len(weights)))
        further = ItemNeighbours(TwoHops(self.table, n_kept=50), History(max_rows=128))
        add("second neighbours", further, 0.3, 0.3)
        add("low pass 16", LowPass(space, 16), 0.0, 1.0)
        add("low pass 64", LowPass(space, 64), 0.0, 0.0)
        add(f"low pass {space.rank}", LowPass(space, space.rank), 0.7, 0.4)
        self.feature_maker("all cosines", Cosines(space), _WITH_ROWS)

    def add_ratings(self) -> None:
        """Add what a row's rating says, if ratings differ."""
        if (ratings := self.data.rating) is None or len(
            np.unique(ratings[np.isfinite(ratings)])
        ) < 2:
            return
        self.retriever(
            "neighbours by rating", ItemNeighbours(self.table, History(by_rating=True)), 0.0, 0.0
        )
        self.feature_maker("ratings", Ratings(), _ALL)

    def add_events(self) -> None:
        """Add what order, time, repeats and the kinds of event say, where there are any."""
        if (events := self.data.events) is None:
            return
        add, kinds = self.retriever, ()
        if events.kind is not None:
            counts = np.bincount(events.kind[events.kind >= 0])
            common = np.argsort(-counts, kind="stable")[
                : min(np.count_nonzero(counts), _MOST_KINDS)
            ]
            kinds = tuple(common.tolist()) if len(common) > 1 else ()
        for kind in kinds:
            history = History(half_life=4 if has_order(events) else None, kind=kind)
            add(
                f"neighbours by {events.kinds.values[kind]}",
                ItemNeighbours(self.table, history),
                0.0,
                0.0,
            )
        if not has_order(events):
            return

        # Many retrievers agree on what comes next, and a small log can afford a longer list.
        self.options |= {"takes_roots": True, "n_unseen": 256 if len(events) < _LONG_LOG else 128}
        self.options["n_proposed"] = 192 if len(events) < _LONG_LOG else 64
        model, recent, last = (
            estimators.Fitted(NextItem(n_jobs=1)),
            History(half_life=2),
            History(half_life=1, max_rows=1),
        )
        transitions = estimators.Transitions(model)
        add("next item", estimators.NextItems(model), 2.0, 1.0)
        add("near the last item", ItemNeighbours(transitions, last), 0.0, 0.0)
        add("successors", ItemNeighbours(Successors(), History(half_life=1, max_rows=6)), 0.7, 0.3)
        add(
            "two steps on",
            ItemNeighbours(TwoHops(Successors(), 15, 80), History(half_life=1, max_rows=4)),
            0.3,
            0.3,
        )
        if len(events) < _LONG_LOG:
            add(
                "predecessors",
                ItemNeighbours(Successors(backwards=True), History(half_life=1, max_rows=6)),
                0.0,
                0.0,
            )
            add("successors of the last item", ItemNeighbours(Successors(), last), 0.0, 0.0)
        add("recent item neighbours", ItemNeighbours(self.table, recent), 0.0, 0.0)

        graph = GraphEmbedding(transitions, *((128, 100) if len(events) < _LONG_LOG else (64, 20)))
        self.feature_maker(
            "transition cosines", Cosines(graph, 3, History(half_life=1.5)), _WITH_ROWS
        )
        self.feature_maker("pace", Pace(), _WITH_ROWS)
        if has_shared_clock(events):
            add("trending", estimators.SameForAll(estimators.Fitted(Trending())), 0.5, 0.7, 0.7)
            add("popular at the time", PopularAtTheTime(), 0.5, 0.7)
            self.feature_maker("trends", Trends(), _ALL)
        if len(events) > (1 + _LEAST_REPEATS) * len(self.data):
            add(REPEATS, ItemNeighbours(SameItem(), History("target", half_life=64)), 0.0)
            self.feature_maker("repeats", Repeats(kinds=kinds), [WARM])
            self.options["n_seen"] = 48

    def add_side_data(self, has_reviews: bool, encyclopedia: Encyclopedia | None) -> None:
        """Add what friends, tags and reviews say, where there are any."""
        data, paths = self.data, {}
        if data.friends is not None:
            damped = side_data.ThroughFriends(friend_damping=0.5)
            paths["friends"] = side_data.ThroughFriends(votes=side_data.Votes(0)), 1.0
            paths["close friends"] = damped, 0.0
            if (data.weight != data.weight[:1]).any():
                paths["friends' favourites"] = (
                    side_data.ThroughFriends(1, 0.5, side_data.Votes(1, True)),
                    0.5,
                )
            paths["two hops of friends"] = side_data.ThroughFriends(2), 1.0
            if self.is_exact:
                paths["three hops of friends"] = side_data.ThroughFriends(3), 0.5
            self.feature_maker("friendships", Friendships(side_data.Ties()), _ALL)
        if data.user_tags is not None:
            paths["user tags"] = side_data.ThroughUserFeatures((TAGS,)), 0.5
        for name, (path, weight) in paths.items():
            self._add_path(name, path, weight, weight, weight)
            if name in ("close friends", "three hops of friends", "user tags"):
                for space, (embedding, cases) in self.spaces.items():
                    self.feature_maker(
                        f"{name} in {space} cosines", Cosines(embedding, path=path), cases
                    )
        if data.item_tags is not None:
            self._add_path("item tags", side_data.ThroughItemFeatures((TAGS,)), 0.2, 0.2)
            self._add_tag_models(encyclopedia)
        if has_reviews:
            self._add_path("reviews", side_data.ThroughReviews(), 0.2, 0.2)

    def _add_path(self, name: str, path: Any, *weights: float) -> None:
        self.retriever(
            name,
            side_data.FollowPath(path, None if self.is_exact else 100, History("every")),
            *weights,
        )

    def _add_tag_models(self, encyclopedia: Encyclopedia | None) -> None:
        data = self.data
        has_user_tags = data.user_tags is not None and data.user_tags.matrix.nnz > 0
        if encyclopedia is not None:
            is_useful = has_user_tags or self.has_sources
            models = {
                "meaning of tags": GraphPropagation(ESAMatcher(encyclopedia=encyclopedia)),
                "co-occurrence of tags": GoogleDistanceMatcher(encyclopedia=encyclopedia),
            }
        else:  # these models score every item, which large data can afford only if asked to
            is_useful = has_user_tags and (not len(data) or (self.is_exact and _share_tags(data)))
            models = {"meaning of tags": GraphPropagation(LexicalMatcher())}
        if not (is_useful and data.item_tags.matrix.nnz):
            return
        fitted = {name: estimators.FittedOnTags(m, has_user_tags) for name, m in models.items()}
        if has_user_tags and not data.taggings:
            self.same_in_all_folds += fitted.values()
        for name, model in fitted.items():
            self.retriever(name, estimators.MatchTags(model), 0.6, 0.6, 0.6)
        most_tagged = estimators.SameForAll(fitted["meaning of tags"], "side data")
        self.retriever("most tagged", most_tagged, 0.001, 0.001, 0.001)

    def add_estimators(self, extra_estimators: dict[str, Any]) -> None:
        """Add the caller's own retrievers."""
        for name, estimator in extra_estimators.items():
            if name in (*self.components, *RESERVED_NAMES) or ": " in name:
                raise ParameterError(f"AutoCross uses the name {name!r} itself: choose another.")
            self.retriever(name, ExtraEstimator(FittedOnTable(estimator)), 1.0, 1.0, 1.0)

    def add_attributes(self) -> None:
        """Add what the columns of ``item_features`` and ``user_features`` say."""
        data, add = self.data, self.retriever
        of_items, of_users = (
            {k: v.matrix for k, v in blocks.items() if k != TAGS}
            for blocks in (data.item_features, data.user_features)
        )
        if blocks := tuple(name for name, matrix in of_users.items() if sparse.issparse(matrix)):
            self._add_path("user attributes", side_data.ThroughUserFeatures(blocks), 0.1, 0.2, 1.0)
        if not of_items and not of_users:
            return
        model, whole = (
            estimators.Fitted(ContentFilter(popularity_prior=0, n_jobs=1)),
            History("every", max_rows=256),
        )
        add(CONTENT, content.ContentFactors(model, whole), 0.2, 0.3, 0.3 if of_users else None)
        if not of_items:
            return
        table = content.SimilarAttributes(model)
        add("similar attributes", ItemNeighbours(table, whole, "attributes"), 0.7, 0.7)
        add("expected popularity", estimators.SameForAll(model, "attributes"), 0.02, 0.02, 0.02)
        self.feature_maker(
            "attribute matches", TableMatches(table, whole, "attributes"), _WITH_ROWS
        )
        if self.is_exact:
            add("content filter", content.WholeContentFilter(model, whole), 0.7, 1.5)
        histories = {"shared attributes": whole}
        if has_order(data.events):
            histories["recent attributes"] = recent = History("every", half_life=1)
            add("similar to recent items", ItemNeighbours(table, recent, "attributes"), 0.5, 0.5)
        for name, history in histories.items():
            add(name, content.SharedAttributes(model, history), 0.0, 0.0)
        self.options["n_new"] = 32

    def folds(self, n_folds: int | None, n_targets: int) -> tuple[list[Split], int]:
        """Return the folds, by default fewer on larger data, and their quota of users."""
        most = _MOST_FOLDS if self.is_exact else _MOST_FOLDS // 2
        usual = int(np.clip(_ROWS_IN_ALL_FOLDS // max(len(self.data), 1), 1, most))
        n_users = max(2 * _USERS_PER_CASE // max(n_targets, 2), _LEAST_USERS_PER_CASE)
        return self._splits(n_folds or usual), n_users // usual

    def _splits(self, n_folds: int) -> list[Split]:
        """Return the folds: of random rows, or with times of the last events and of the future."""
        if not has_order(events := self.data.events):
            return [Split("random", number, n_folds) for number in range(n_folds)]
        n_last = max(n_folds // 2, 1)
        last = [Split("last", number, n_last) for number in range(n_last)]
        if not has_shared_clock(events):
            return last
        # A small log has few users in a period, and few trends, so it needs more periods.
        n_future = max(n_folds - n_last, 1) * (3 if len(events) < _SMALL_LOG else 1)
        step = min(_FUTURE_SHARE / n_future, _LONGEST_PERIOD)
        return last + [Split("future", n, n_future, (n + 1) * step) for n in range(n_future)]


def _share_tags(data: Interactions) -> bool:
    of_users, of_items = (tag_keys(tags.names.values) for tags in (data.user_tags, data.item_tags))
    return not set(of_users).isdisjoint(of_items)
