"""All the experts on one domain.

They are cheap to set up, so each rehearsal has a panel of its own. Scores are blocks: a row per
item and a column per user.
"""

from collections.abc import Callable, Collection, Hashable
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.base.serving import knows
from skcross.collaborative.blocks import as_block, damping, times
from skcross.compose.auto.cases import COLD, NO_ROWS, WARM
from skcross.compose.auto.clues import Clue
from skcross.compose.auto.facts import Facts
from skcross.compose.auto.matchers import Matchers
from skcross.compose.auto.tastes import Tastes, unit
from skcross.compose.auto.view import View
from skcross.data import Interactions
from skcross.data.interactions import take_rows
from skcross.data.scaling import scaled

T = TypeVar("T")

_SOURCES_IN_JOINED = 0.4
_LOW_PASSES = {  # the space and the rank of each
    "broad tastes": ("all", 16),
    "narrow tastes": ("all", 64),
    "voters' broad tastes": ("voters", 16),
    "voters' narrow tastes": ("voters", 64),
}
_SPACES = {WARM: ("voters", "target"), COLD: ("all", "shared"), NO_ROWS: ("all", "target")}
_NEARLY_ALL = 0.8
_CLUES_TO_TASTES = "close friends", "circle", "user tags"
_ROUGH_ROUNDS, _FINE_ROUNDS = 2, 5


class Query(NamedTuple):
    """Some users of one case.

    Attributes
    ----------
    rows : scipy.sparse.csr_array
        Their rows, over all items.
    codes : ndarray
        Their codes in the trained data, or -1.
    places : ndarray
        Their codes for the models of tags, which differ from those after a fold-in.
    case : int
        A position in `CASES`.
    without : str or None
        A clue to ignore.
    """

    rows: sparse.csr_array
    codes: IntArray
    places: IntArray
    case: int
    without: str | None = None

    def take(self, users: np.ndarray | slice) -> "Query":
        """Return the query of some of the users."""
        return self._replace(
            rows=self.rows[users], codes=self.codes[users], places=self.places[users]
        )


def strengths(data: Interactions) -> sparse.csr_array:
    """Return users by items, holding log(1 + weight) in units of the trained rows' mean."""
    trained = data.training
    unit = np.log1p(trained.weight, dtype=float).mean() if len(trained) else 1.0
    return data.to_matrix(np.log1p(data.weight) / np.float32(unit))


class Panel:
    """All the experts on one domain. Each is set up when it is first asked.

    Parameters
    ----------
    data : Interactions
        The rows to learn from.
    domain : int
        The target.
    source_weights : ndarray of shape (n_domains,)
        How much each source counts.
    clues : dict
        What side data say.
    matchers : dict
        Models of the meaning of tags, on the same codes.
    is_rough : bool
        Whether to approximate more, as suits a panel that is used once.
    """

    def __init__(
        self,
        data: Interactions,
        domain: int,
        source_weights: FloatArray,
        clues: dict[str, Clue],
        matchers: Matchers,
        is_rough: bool = False,
    ) -> None:
        self.domain, self.span, self.matchers = domain, data.span(domain), matchers
        self.clues = {
            name: Clue(clue.profiles, (*clue.steps[:-1], clue.steps[-1][self.span]))
            for name, clue in clues.items()
        }
        self.is_rough = is_rough
        self.rows, self.degree = strengths(data), data.item_degree
        self.in_target = (data.catalogue.item_domain == domain).astype(np.float32)
        self.in_sources = source_weights[data.catalogue.item_domain].astype(np.float32)
        self.in_sources[self.span] = 0
        self.joined = self.in_target + _SOURCES_IN_JOINED * self.in_sources
        sides = {"target": self.in_target, "sources": self.in_sources}
        if data.n_domains == 1:
            del sides["sources"]
        self.view_weights = sides | ({"joined": self.joined} if "sources" in sides else {})
        ties = clues["friends"].profiles if "friends" in clues else None
        self.facts = Facts(self.rows, self.degree, sides, self.span, ties)

        is_voter = self.facts.is_voter
        self.voters = self.rows[is_voter]
        self.voter_of = np.append(np.where(is_voter, np.cumsum(is_voter) - 1, -1), -1)
        self._parts: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def scores(self, query: Query, experts: Collection[str]) -> dict[str, FloatArray]:
        """Return the scores of those `experts` that the data allow, by name."""
        voter, scores = self.voter_of[query.codes], {}
        themselves = voter[voter >= 0], np.flatnonzero(voter >= 0)
        for side in self.view_weights:
            if kinds := [name.split(maxsplit=1)[1] for name in experts if name.startswith(side)]:
                for kind, block in self._view(side).scores(query.rows, themselves, kinds):
                    scores[f"{side} {kind}"] = block
        for name in experts:
            if name in self.clues:
                scores[name] = as_block(self._start(name, query))
                for step in self.clues[name].steps:
                    scores[name] = times(step, scores[name])
            elif name in _LOW_PASSES:
                space, rank = _LOW_PASSES[name]
                scores[name] = self._tastes(space).scores(query.rows, rank)
            elif name == "popularity":
                scores[name] = _for_everyone(self.facts.popularity, query)
            elif name == "most tagged" and self.matchers:
                matcher = next(iter(self.matchers.values()))
                scores[name] = _for_everyone(matcher._popularity(self.domain), query)
            elif name == "long walk":
                scores[name] = self._long_walk(query)
            elif name == "peers":
                scores[name] = self._peers(query)
            elif name in self.matchers:
                scores[name] = self._match(name, query)
        return scores

    def inspect(self, query: Query, items: IntArray) -> dict[str, FloatArray]:
        """Return, by name, the measures that are affordable only for the shortlisted `items`."""
        findings = {}
        for side in {WARM: ["target", "sources"], COLD: ["sources"], NO_ROWS: []}[query.case]:
            if side in self.view_weights:
                findings[side] = self._view(side).inspect(query.rows, items)
        for space in _SPACES[query.case]:
            tastes = self._tastes(space)
            if query.case != NO_ROWS:
                findings[f"{space} tastes"] = tastes.inspect(tastes.place(query.rows), items)
            for name in _CLUES_TO_TASTES:
                if name in self.clues:
                    positions = times(self._start(name, query), self._landings(name, space))
                    findings[f"{name} in {space} tastes"] = tastes.inspect(positions, items)
        return {
            f"{source}: {measure}": values
            for source, measures in findings.items()
            for measure, values in measures.items()
        }

    def _part(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._locks.setdefault(key, Lock()):
            if key not in self._parts:
                self._parts[key] = build()
            return self._parts[key]

    def _view(self, side: str) -> View:
        weights = self.view_weights[side]
        return self._part(
            ("view", side), lambda: View(self.voters, weights, self.degree, self.span)
        )

    def _tastes(self, space: str) -> Tastes:
        """Return the tastes of "all" users, "voters" or "shared" users, or in the "target"."""
        if space == "voters" and self.voters.nnz > _NEARLY_ALL * self.rows.nnz:
            return self._tastes("all")

        def build() -> Tastes:
            weights, span = self.in_target + self.in_sources, self.span
            if space in ("all", "voters"):
                rows = self.rows if space == "all" else self.voters
                n_rounds = _ROUGH_ROUNDS if self.is_rough else _FINE_ROUNDS
                return Tastes(rows, weights, self.degree, span, 0.5, n_rounds)
            if space == "target":
                return Tastes(self.voters, self.in_target, self.degree, span, 0.25, _ROUGH_ROUNDS)
            shared = self.voters[self.voters @ self.in_sources > 0]
            degree = np.bincount(shared.indices, minlength=len(weights))
            return Tastes(shared, weights * (degree > 0), degree, span, 0.25, _ROUGH_ROUNDS)

        return self._part(("tastes", space), build)

    def _start(self, clue: str, query: Query) -> sparse.csr_array:
        profiles = self.clues[clue].profiles
        start = query.rows if profiles is None else take_rows(profiles, query.codes)
        return sparse.csr_array(start.shape) if clue == query.without else start

    def _landings(self, clue: str, space: str) -> FloatArray:
        """Return the mean taste of the users that a clue leads to, from each of its starts."""

        def build() -> FloatArray:
            positions = unit(self._tastes(space).place(self.rows))
            for step in reversed(self.clues[clue].steps[:-1]):
                positions = times(step.T.tocsr(), positions)
            return positions

        return self._part(("landings", clue, space), build)

    def _peers(self, query: Query) -> FloatArray:
        """Score by popularity among the users who are about as active in the sources."""

        def levels(rows: sparse.csr_array) -> sparse.csr_array:
            """Place users on a scale that doubles at each of 12 levels."""
            level = np.log2(1 + rows.sign() @ self.in_sources).clip(max=11)
            nearness = (1 - np.abs(level[:, None] - np.arange(12))).clip(min=0)
            return sparse.csr_array(nearness, dtype=np.float32)

        def build() -> sparse.csr_array:
            votes = self.voters[:, self.span].sign()
            return scaled(votes, damping(votes.sum(axis=1), 0.5)).T.tocsr() @ levels(self.voters)

        return times(self._part("peers", build), as_block(levels(query.rows)))

    def _long_walk(self, query: Query) -> FloatArray:
        """Walk twice from items to users and back, which reaches items that no neighbour has."""

        def build() -> tuple[sparse.csr_array, ...]:
            graph = scaled(self.rows, columns=self.joined)
            to_items = scaled(graph, damping(graph.sum(axis=1), 1)).T.tocsr()
            return scaled(self.rows, columns=damping(self.degree, 1)), to_items, to_items[self.span]

        to_users, *homewards = self._part("long walk", build)
        known = np.flatnonzero(query.codes >= 0)
        items = as_block(scaled(query.rows, columns=self.joined * np.sqrt(self.degree)))
        for homeward in homewards:
            users = times(to_users, items)
            users[query.codes[known], known] = 0
            items = times(homeward, users)
        return items

    def _match(self, name: str, query: Query) -> FloatArray:
        matcher = self.matchers[name]
        served = knows(matcher, self.domain)[query.places]
        served &= name != query.without
        if matcher.data_.user_tags is None:  # its profiles are made of source rows
            served &= np.diff(query.rows.indptr) > 0
        block = np.zeros((len(self.facts.popularity), len(served)), dtype=np.float32)
        if served.any():
            block[:, served] = matcher._score(query.places[served], self.domain).T
        return block


def _for_everyone(scores: FloatArray, query: Query) -> FloatArray:
    return np.repeat(scores.astype(np.float32)[:, None], len(query.codes), axis=1)
