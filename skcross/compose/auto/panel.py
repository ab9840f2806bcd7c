"""All the experts on one domain.

None has anything to fit, so a panel is set up afresh on every rehearsal's rows. Scores are blocks:
a row per item and a column per user.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.blocks import as_block, damping, times
from skcross.compose.auto.clues import Clue
from skcross.compose.auto.tastes import Tastes
from skcross.compose.auto.view import View
from skcross.data import Interactions
from skcross.data.interactions import take_rows
from skcross.data.scaling import scaled
from skcross.semantic.tag_recommender import TagRecommender

_LEAST_TRUST = 0.01
_SOURCES_IN_JOINED = 0.4


class Query(NamedTuple):
    """Some users: their rows over all items, and their codes in the trained data or -1."""

    rows: sparse.csr_array
    codes: IntArray


def strengths(data: Interactions) -> sparse.csr_array:
    """Return users by items, holding log(1 + weight) in units of the trained rows' mean."""
    trained = data.training
    unit = np.log1p(trained.weight, dtype=float).mean() if len(trained) else 1.0
    return data.to_matrix(np.log1p(data.weight) / np.float32(unit))


class Panel:
    """All the experts on one domain, and plain facts about its items and users.

    Parameters
    ----------
    data : Interactions
        The rows to learn from.
    domain : int
        The target.
    trust : ndarray of shape (n_domains,)
        The trust in each source.
    clues : dict
        What side data say.
    matcher : TagRecommender or None
        A model of the meaning of tags, on the same codes.
    """

    def __init__(
        self,
        data: Interactions,
        domain: int,
        trust: FloatArray,
        clues: dict[str, Clue],
        matcher: TagRecommender | None,
    ) -> None:
        self.domain, self.span, self.matcher = domain, data.span(domain), matcher
        self.clues = {
            name: Clue(clue.profiles, (*clue.steps[:-1], clue.steps[-1][self.span]))
            for name, clue in clues.items()
        }
        rows, degree = strengths(data), data.item_degree
        in_target = (data.catalogue.item_domain == domain).astype(np.float32)
        relative = (trust + _LEAST_TRUST) / (trust.max() + _LEAST_TRUST)
        in_sources = (relative[data.catalogue.item_domain] * (1 - in_target)).astype(np.float32)
        self.sides = {"target": in_target} | ({"sources": in_sources} if len(trust) > 1 else {})
        self.log_degree = np.log1p(degree, dtype=np.float32)

        is_voter = rows @ in_target > 0
        self.voter_of = np.append(np.where(is_voter, np.cumsum(is_voter) - 1, -1), -1)
        voters, joined = rows[is_voter], in_target + _SOURCES_IN_JOINED * in_sources
        self.views = {name: View(voters, w, degree, self.span) for name, w in self.sides.items()}
        if "sources" in self.sides:
            self.views["joined"] = View(voters, joined, degree, self.span, is_mixture=True)

        graph = scaled(rows, columns=joined)
        self.to_users = scaled(rows, columns=damping(degree, 1))
        self.to_items = scaled(graph, damping(graph.sum(axis=1), 1)).T.tocsr()
        self.to_target = self.to_items[self.span]
        self.departures = joined * np.sqrt(degree, dtype=np.float32)

        self.tastes = Tastes(rows, in_target + in_sources, degree, self.span)

        votes = voters[:, self.span].sign().T.tocsr()
        self.popularity = degree[self.span].astype(np.float32)
        self.item_facts = self._describe_items(votes, self.describe_users(voters))
        shares = scaled(votes, columns=damping(votes.sum(axis=0), 0.5))
        self.peer_votes = shares @ self._activity_levels(voters)

    def scores(self, query: Query) -> dict[str, FloatArray]:
        """Return every expert's scores, by name."""
        voter = self.voter_of[query.codes]
        themselves = voter[voter >= 0], np.flatnonzero(voter >= 0)
        scores = {
            f"{name} {expert}": block
            for name, view in self.views.items()
            for expert, block in view.scores(query.rows, themselves)
        }
        scores["long walk"] = self._long_walk(query)
        scores.update(self.tastes.scores(query.rows))
        scores["peers"] = times(self.peer_votes, as_block(self._activity_levels(query.rows)))
        for name, clue in self.clues.items():
            start = query.rows if clue.profiles is None else take_rows(clue.profiles, query.codes)
            scores[name] = as_block(start)
            for step in clue.steps:
                scores[name] = times(step, scores[name])
        if self.matcher is not None:
            scores["meaning of tags"] = self._match(query)
        return scores

    def describe_users(self, rows: sparse.csr_array) -> dict[str, FloatArray]:
        """Return how long each history is, and how popular its items are."""
        facts, present = {}, rows.sign()
        for side, weights in self.sides.items():
            length = present @ weights
            facts[f"{side} length"] = np.log1p(length)
            facts[f"{side} is empty"] = (length == 0).astype(np.float32)
            facts[f"{side} taste"] = present @ (weights * self.log_degree) * damping(length, 1)
        return facts

    def _describe_items(
        self, votes: sparse.csr_array, voters: dict[str, FloatArray]
    ) -> dict[str, FloatArray]:
        """Return how popular each item is, and with what kind of user."""
        facts = {
            "target popularity": np.log1p(self.popularity),
            "target rarity": 1 / (1 + self.popularity),
            "target share": np.log(0.02 + votes @ damping(votes.sum(axis=0), 1)),
        }
        if "sources" in self.sides:
            facts["sources popularity"] = np.log1p(votes @ (1 - voters["sources is empty"]))
        for name, values in voters.items():
            if not name.endswith("empty"):
                typical = values.mean() if len(values) else 0
                facts[f"{name} of its users"] = (votes @ values + typical) / (self.popularity + 1)
        return facts

    def _activity_levels(self, rows: sparse.csr_array) -> sparse.csr_array:
        """Place users on a scale of source activity that doubles at each of 12 levels."""
        length = rows.sign() @ self.sides.get("sources", np.zeros(rows.shape[1]))
        level = np.log2(1 + length).clip(max=11)
        nearness = (1 - np.abs(level[:, None] - np.arange(12))).clip(min=0)
        return sparse.csr_array(nearness, dtype=np.float32)

    def _long_walk(self, query: Query) -> FloatArray:
        """Walk twice from items to users and back, which reaches items that no neighbour has."""
        known = np.flatnonzero(query.codes >= 0)
        items = as_block(scaled(query.rows, columns=self.departures))
        for homeward in (self.to_items, self.to_target):
            users = times(self.to_users, items)
            users[query.codes[known], known] = 0
            items = times(homeward, users)
        return items

    def _match(self, query: Query) -> FloatArray:
        assert self.matcher is not None
        served = np.append(self.matcher._knows(self.domain), False)[query.codes]
        if self.matcher.data_.user_tags is None:  # its profiles are made of source rows
            served &= np.diff(query.rows.indptr) > 0
        block = np.zeros((len(self.popularity), len(served)), dtype=np.float32)
        if served.any():
            block[:, served] = self.matcher._score(query.codes[served], self.domain).T
        return block
