"""Hide some training rows, so that the rest yields requests like those that will be served."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.query import Query
from skcross.data import Interactions
from skcross.data.events import events_of
from skcross.data.interactions import pair_matrix
from skcross.linalg.holdout import hold_out
from skcross.sequential.fading import filled_times

_N_GROUPS = 8
_COLD_GROUP, _BARE_GROUP, _WARM_GROUPS = [0], [1], [2, 3, 4]
_HIDDEN_SHARE = 0.2
_MOST_LAST_EVENTS = 12
_SESSION_SHARE = 0.75
_LATELY = 0.1
_SOON = 0.02  # as a share of the log
_NEW_SHARES = 0.04, 0.12


class Requests(NamedTuple):
    """Users to be asked about one target, and what they chose.

    Attributes
    ----------
    user : ndarray
        Each request's user. One user may make several.
    truth : scipy.sparse.csr_array
        Requests by the target's items, holding how much each row counts.
    n_events : ndarray or None
        How many of the user's events each request shows; by default the kept ones.
    in_session : ndarray of bool
        Whether it is made just after the last of those.
    """

    user: IntArray
    truth: sparse.csr_array
    n_events: IntArray | None
    in_session: BoolArray


@dataclass(frozen=True, eq=False)
class Holdout:
    """The rows that a fold keeps, the items that it offers, and the requests of each target.

    Attributes
    ----------
    kept : Interactions
        What the components are fitted on.
    is_kept : ndarray of bool
        Which of the original pairs are kept with all their events.
    is_offered : ndarray of bool
        Which items of the catalogue may be candidates.
    requests : dict
        By target.
    is_future : bool
        Whether all that is hidden is later than all that is kept.
    whole : Interactions
        What the requests' events are taken from, if they show more than the kept ones.
    """

    kept: Interactions
    is_kept: BoolArray
    is_offered: BoolArray
    requests: dict[int, Requests]
    is_future: bool = False
    whole: Interactions | None = None

    def query(self, domain: int, chosen: IntArray, unit: float) -> Query:
        """Return some of the requests of a target."""
        requests = self.requests[domain]
        users, in_session = requests.user[chosen], requests.in_session[chosen]
        if requests.n_events is None or self.whole is None:
            return Query.of(self.kept, users, users, unit, in_session)
        query = Query.of(self.whole, users, users, unit, in_session)
        # A history can hold only the items that the model knows.
        query = query.first_events(requests.n_events[chosen])
        return query.keep(lambda _, item: self.is_offered[item])


class Split(NamedTuple):
    """One fold: its kind, and its number among those of that kind.

    A "random" fold hides random rows. A "last" fold hides the last events of some users. A
    "future" fold hides the last `share` of the log, and a "domain" fold the whole target.
    """

    kind: Literal["random", "last", "future", "domain"]
    number: int
    n_of_kind: int
    share: float = 0.0


@dataclass(frozen=True, eq=False)
class Splitter:
    """Makes the holdout of each `Split`.

    Attributes
    ----------
    data : Interactions
        The training rows.
    targets : list of int
        The domains to ask about.
    has_side_data : ndarray of bool
        Which users can be served without rows.
    has_attributes : bool
        Whether items can be recommended without rows, from ``item_features``.
    quota : int
        The most users of one case and target in a fold.
    seed : int
        Fixes the choices, whatever the order in which folds run.
    """

    data: Interactions
    targets: list[int]
    has_side_data: BoolArray
    has_attributes: bool
    quota: int
    seed: int

    def __call__(self, split: Split) -> Holdout:
        """Hide the rows of one fold. They are few, so the rest is like the whole."""
        rng = np.random.default_rng([self.seed, len(split.kind), split.number])
        kinds = {
            "random": self._random,
            "last": self._last,
            "future": self._future,
            "domain": self._domain,
        }
        return kinds[split.kind](split, rng)

    def _random(self, split: Split, rng: np.random.Generator) -> Holdout:
        data, domains = self.data, self.data.domain
        is_hidden, labels = np.zeros(len(data), dtype=bool), {}
        is_new = self._draw_new_items(rng)
        for domain in self.targets:
            in_target = domains == domain
            warm, cold, bare = (users[data.user] for users in self._users(domain, split, rng))
            drawn = np.flatnonzero(warm & in_target)
            labels[domain] = (cold | bare) & in_target
            labels[domain][drawn] = _at_least_one(data.user[drawn], rng)
            # All the rows of a truly new item are still to come.
            labels[domain][drawn] |= is_new[data.item[drawn]] & (
                rng.random(len(drawn)) < self._new_items[1][domain]
            )
            is_hidden |= labels[domain] | bare
        is_kept = ~is_hidden & ~is_new[data.item]
        kept = data.take(is_kept)
        # A new item can only gather rows by being shown, so finding one counts up to double.
        worth = 1 + is_new * self._new_items[1][data.catalogue.item_domain]
        requests = {
            domain: self._by_user(domain, data.user[rows], data.item[rows], worth[data.item[rows]])
            for domain, rows in labels.items()
        }
        return Holdout(kept, is_kept, self._offered(kept, is_new, rng), requests)

    def _last(self, split: Split, rng: np.random.Generator) -> Holdout:
        """Ask for each of the last events of some users, given all their events before it.

        Cold users lose everything from their first event in the target on, and others everything.
        """
        data, events = self.data, events_of(self.data)
        lengths, domains = np.diff(events.starts), data.catalogue.item_domain[events.item]
        place = np.arange(len(events)) - events.starts[events.user]
        n_last = np.clip(lengths // 4, 1, _MOST_LAST_EVENTS)
        is_last = (place >= (lengths - n_last)[events.user]) & (place > 0)
        order = np.random.default_rng(self.seed).permutation(data.n_users)
        takes_part = order % max(split.n_of_kind, 2) == split.number

        first_hidden, asked, whole_futures = lengths.copy(), {}, {}
        for domain in self.targets:
            own = np.flatnonzero(domains == domain)
            first_own = lengths.copy()
            np.minimum.at(first_own, events.user[own], place[own])
            _, cold, bare = self._users(domain, split, rng, first_own > 0)
            first_hidden = np.minimum(
                first_hidden, np.select([bare, cold], [0, first_own], lengths)
            )
            whole_futures[domain] = own[(cold | bare)[events.user[own]]]

            last = own[is_last[own] & (takes_part & ~cold & ~bare)[events.user[own]]]
            last = last[np.argsort(order[events.user[last]], kind="stable")][: 4 * self.quota]
            np.minimum.at(first_hidden, events.user[last], place[last])
            asked[domain] = last

        # What a recent user will do next is for the folds of the future to say.
        assert events.time is not None
        is_new, lately = self._draw_new_items(rng), np.nanquantile(events.time, 1 - _LATELY)
        is_kept = (place < first_hidden[events.user]) & ~is_new[events.item]
        requests = {}
        for domain, last in asked.items():
            rows, span = whole_futures[domain], data.span(domain)
            once = self._by_user(domain, events.user[rows], events.item[rows])
            shape = len(last), span.stop - span.start
            truth = pair_matrix(np.arange(len(last)), events.item[last] - span.start, shape)
            requests[domain] = Requests(
                np.r_[events.user[last], once.user],
                sparse.vstack([truth, once.truth], format="csr"),
                np.r_[place[last], first_hidden[once.user]],
                np.r_[
                    (rng.random(len(last)) < _SESSION_SHARE) | (events.time[last] > lately),
                    once.in_session,
                ],
            )
        kept = data.take_events(is_kept)
        offered, whole = self._offered(kept, is_new, rng), replace(data, trained=kept)
        return Holdout(kept, self._whole_pairs(is_kept), offered, requests, whole=whole)

    def _future(self, split: Split, rng: np.random.Generator) -> Holdout:
        """Ask for all that follows a cut. The sooner a row follows, the more it counts."""
        data, events = self.data, events_of(self.data)
        assert events.time is not None
        times = np.sort(events.time[np.isfinite(events.time)])
        cut = times[int(len(times) * (1 - split.share))]
        if cut == times[-1]:  # many events share their time
            cut = times[times < cut][-1]
        is_kept = (filled := filled_times(events, -np.inf)) <= cut
        kept = data.take_events(is_kept)
        can_be_asked = (np.diff(kept.matrix.indptr) > 0) | self.has_side_data
        domains, requests = data.catalogue.item_domain[events.item], {}
        for domain in self.targets:
            rows = np.flatnonzero(~is_kept & (domains == domain) & can_be_asked[events.user])
            chosen = rng.permutation(np.unique(events.user[rows]))[: 2 * self.quota]
            rows = rows[np.isin(events.user[rows], chosen)]
            rows = rows[np.unique(data.event_pair[rows], return_index=True)[1]]
            delay = (times.searchsorted(filled[rows]) - times.searchsorted(cut, "right")) / len(
                times
            )
            urgency = 1 / (1 + delay / _SOON) ** 2
            requests[domain] = self._by_user(domain, events.user[rows], events.item[rows], urgency)
        is_offered = (kept.item_degree > 0) | self.has_attributes
        return Holdout(kept, self._whole_pairs(is_kept), is_offered, requests, is_future=True)

    def _domain(self, split: Split, rng: np.random.Generator) -> Holdout:
        data, (domain,) = self.data, self.targets
        is_kept = data.domain != domain
        kept = data.take(is_kept)
        asked = np.flatnonzero(data.is_member(domain) & (np.diff(kept.matrix.indptr) > 0))
        rows = ~is_kept & np.isin(data.user, rng.permutation(asked)[: self.quota])
        requests = {domain: self._by_user(domain, data.user[rows], data.item[rows])}
        return Holdout(kept, is_kept, data.item_degree > 0, requests)

    def _users(
        self,
        domain: int,
        split: Split,
        rng: np.random.Generator,
        may_be_cold: BoolArray | bool = True,
    ) -> list[BoolArray]:
        """Choose the warm users, the cold ones and those left with no rows. Groups take turns."""
        activity = self.data.activity
        n_own = activity[:, [domain]].toarray()[:, 0]
        has_sources = (activity.sum(axis=1) > n_own) & may_be_cold
        order = np.random.default_rng([self.seed, domain]).permutation(np.flatnonzero(n_own))
        group = (np.arange(len(order)) - split.number) % _N_GROUPS
        chosen = []
        for groups, is_able in [
            (_WARM_GROUPS, n_own > 1),
            (_COLD_GROUP, has_sources),
            (_BARE_GROUP, self.has_side_data),
        ]:
            able = order[np.isin(group, groups) & is_able[order]]
            chosen.append(np.zeros(len(n_own), dtype=bool))
            chosen[-1][rng.permutation(able)[: self.quota]] = True
        return chosen

    def _by_user(
        self, domain: int, users: IntArray, items: IntArray, values: FloatArray | None = None
    ) -> Requests:
        """Make one request for each user, for all their rows."""
        span = self.data.span(domain)
        distinct, request = np.unique(users, return_inverse=True)
        shape = len(distinct), span.stop - span.start
        entries = (
            np.ones(len(users), bool) if values is None else values,
            (request, items - span.start),
        )
        return Requests(
            distinct, sparse.csr_array(entries, shape), None, np.zeros(len(distinct), dtype=bool)
        )

    def _whole_pairs(self, is_kept: BoolArray) -> BoolArray:
        return np.bincount(self.data.event_pair[~is_kept], minlength=len(self.data)) == 0

    @cached_property
    def _new_items(self) -> tuple[FloatArray, FloatArray]:
        """By domain: the share of items to treat as new, and the chance that one is truly new.

        An item may also lack rows because it is rare, as about a quarter as many items do as have
        one row. Where most items lack rows, that is taken to be the reason for all.
        """
        degree, domains = self.data.item_degree, self.data.catalogue.item_domain
        n_none, n_one, n_all = (
            np.bincount(domains, n, self.data.n_domains)
            for n in (degree == 0, degree == 1, degree >= 0)
        )
        is_drawn = (
            self.has_attributes & (2 * n_none < n_all) & np.isin(range(len(n_all)), self.targets)
        )
        shares = (n_none / n_all.clip(1)).clip(*_NEW_SHARES) * is_drawn
        # If more are drawn than really lack rows, the extra ones are not truly new either.
        return shares, (n_none - n_one / 4).clip(0) / np.maximum(n_none, shares * n_all).clip(1)

    def _draw_new_items(self, rng: np.random.Generator) -> BoolArray:
        """Choose items that lose all their rows: about as many as are new, and always a few."""
        shares = self._new_items[0][self.data.catalogue.item_domain]
        return (rng.random(len(shares)) < shares) & (self.data.item_degree > 0)

    def _offered(
        self, kept: Interactions, is_new: BoolArray, rng: np.random.Generator
    ) -> BoolArray:
        """Withdraw the items that lost their rows by chance: to offer them would give them away.

        Items drawn as new stand for those that nobody has chosen. Where none are drawn, those stay
        on offer, and so does a like share of the items that lost their rows.
        """
        degree, domains = self.data.item_degree, self.data.catalogue.item_domain
        n_unchosen, n_rare = (np.bincount(domains, degree <= n)[domains] for n in (0, 1))
        stays = (degree == 0) | (rng.random(len(degree)) * n_rare < n_unchosen)
        return (kept.item_degree > 0) | np.where(self._new_items[0][domains] > 0, is_new, stays)


def _at_least_one(users: IntArray, rng: np.random.Generator) -> BoolArray:
    """Hide a share of the rows of sorted `users`, so that each loses one and keeps one."""
    is_hidden = hold_out(users, _HIDDEN_SHARE, rng)
    _, firsts, counts = np.unique(users, return_index=True, return_counts=True)
    if len(users):
        lost_none = ~np.logical_or.reduceat(is_hidden, firsts)
        is_hidden[(firsts + rng.integers(counts))[lost_none]] = True
    return is_hidden
