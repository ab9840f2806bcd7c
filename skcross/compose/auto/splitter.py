"""Hide some training rows, so that the rest yields requests like those that will be served."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skcross._typing import BoolArray, IntArray
from skcross.compose.auto.holdout import Holdout, Requests, Split
from skcross.compose.auto.new_items import NewItems
from skcross.data import Interactions
from skcross.data.events import events_of
from skcross.linalg.holdout import hold_out
from skcross.sequential.fading import filled_times

_N_GROUPS = 8
_COLD_GROUP, _NO_ROWS_GROUP, _WARM_GROUPS = [0], [1], [2, 3, 4]
_HIDDEN_SHARE = 0.2
_MOST_LAST_EVENTS = 12
_SESSION_SHARE = 0.75
_LATELY = 0.1
_SOON = 0.02  # as a share of the log
_MOST_SESSION_EVENTS = 8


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
        return getattr(self, f"_{split.kind}")(split, rng)

    def _random(self, split: Split, rng: np.random.Generator) -> Holdout:
        data, domains = self.data, self.data.domain
        is_hidden, labels = np.zeros(len(data), dtype=bool), {}
        is_new = self._new_items.draw(rng)
        for domain in self.targets:
            in_target = domains == domain
            warm, cold, no_rows = (users[data.user] for users in self._users(domain, split, rng))
            drawn = np.flatnonzero(warm & in_target)
            labels[domain] = (cold | no_rows) & in_target
            labels[domain][drawn] = _at_least_one(data.user[drawn], rng)
            # All the rows of a truly new item are still to come.
            labels[domain][drawn] |= is_new[data.item[drawn]] & (
                rng.random(len(drawn)) < self._new_items.chances[domain]
            )
            is_hidden |= labels[domain] | no_rows
        is_kept = ~is_hidden & ~is_new[data.item]
        kept = data.take(is_kept)
        # A new item can only gather rows by being shown, so finding one counts up to double.
        weights = 1 + is_new * self._new_items.chances[data.catalogue.item_domain]
        requests = {
            domain: Requests.for_rows(
                data.span(domain), data.user[rows], data.item[rows], weights[data.item[rows]]
            )
            for domain, rows in labels.items()
        }
        return Holdout(kept, is_kept, self._new_items.offered(kept, is_new, rng), requests)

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
            _, cold, no_rows = self._users(domain, split, rng, first_own > 0)
            first_hidden = np.minimum(
                first_hidden, np.select([no_rows, cold], [0, first_own], lengths)
            )
            whole_futures[domain] = own[(cold | no_rows)[events.user[own]]]

            last = own[is_last[own] & (takes_part & ~cold & ~no_rows)[events.user[own]]]
            last = last[np.argsort(order[events.user[last]], kind="stable")][: 4 * self.quota]
            np.minimum.at(first_hidden, events.user[last], place[last])
            asked[domain] = last

        # What a recent user will do next is for the folds of the future to say.
        assert events.time is not None
        is_new, lately = self._new_items.draw(rng), np.nanquantile(events.time, 1 - _LATELY)
        is_kept = (place < first_hidden[events.user]) & ~is_new[events.item]
        requests = {}
        for domain, last in asked.items():
            rows, span = whole_futures[domain], data.span(domain)
            in_session = (rng.random(len(last)) < _SESSION_SHARE) | (events.time[last] > lately)
            others = Requests.for_rows(span, events.user[rows], events.item[rows])
            requests[domain] = others.with_next_events(first_hidden, span, events, last, in_session)
        kept = data.take_events(is_kept)
        offered, whole = self._new_items.offered(kept, is_new, rng), replace(data, trained=kept)
        return Holdout(kept, self._whole_pairs(is_kept), offered, requests, whole=whole)

    def _future(self, split: Split, rng: np.random.Generator) -> Holdout:
        """Ask for all that follows a cut. The sooner a row follows, the more it counts.

        The first events that continue a visit after the cut are also asked for one by one, as in
        a live session.
        """
        data, events = self.data, events_of(self.data)
        assert events.time is not None
        times = np.sort(events.time[np.isfinite(events.time)])
        cut = times[int(len(times) * (1 - split.share))]
        if cut == times[-1]:  # many events share their time
            cut = times[times < cut][-1]
        is_kept = (filled := filled_times(events, -np.inf)) <= cut
        kept = data.take_events(is_kept)
        can_be_asked = (np.diff(kept.matrix.indptr) > 0) | self.has_side_data
        is_offered = (kept.item_degree > 0) | self.has_attributes
        n_kept = np.diff(events_of(kept).starts)
        n_since_cut = np.arange(len(events)) - (events.starts[:-1] + n_kept)[events.user]
        continues = (n_since_cut > 0) & (n_since_cut <= _MOST_SESSION_EVENTS)
        domains, requests = data.catalogue.item_domain[events.item], {}
        for domain in self.targets:
            span, is_hidden = data.span(domain), ~is_kept & (domains == domain)
            rows = np.flatnonzero(is_hidden & can_be_asked[events.user])
            chosen = rng.permutation(np.unique(events.user[rows]))[: 2 * self.quota]
            rows = rows[np.isin(events.user[rows], chosen)]
            rows = rows[np.unique(data.event_pair[rows], return_index=True)[1]]
            n_between = times.searchsorted(filled[rows]) - times.searchsorted(cut, "right")
            weights = 1 / (1 + n_between / len(times) / _SOON) ** 2
            later = Requests.for_rows(span, events.user[rows], events.item[rows], weights)

            asked = np.flatnonzero(is_hidden & continues)
            asked = asked[np.argsort(filled[asked], kind="stable")[: self.quota]]
            in_session = np.ones(len(asked), dtype=bool)
            requests[domain] = later.with_next_events(n_kept, span, events, asked, in_session)
        whole = replace(data, trained=kept)
        return Holdout(kept, self._whole_pairs(is_kept), is_offered, requests, True, whole)

    def _domain(self, split: Split, rng: np.random.Generator) -> Holdout:
        data, (domain,) = self.data, self.targets
        is_kept = data.domain != domain
        kept = data.take(is_kept)
        asked = np.flatnonzero(data.is_member(domain) & (np.diff(kept.matrix.indptr) > 0))
        rows = ~is_kept & np.isin(data.user, rng.permutation(asked)[: self.quota])
        requests = {domain: Requests.for_rows(data.span(domain), data.user[rows], data.item[rows])}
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
            (_NO_ROWS_GROUP, self.has_side_data),
        ]:
            able = order[np.isin(group, groups) & is_able[order]]
            chosen.append(np.zeros(len(n_own), dtype=bool))
            chosen[-1][rng.permutation(able)[: self.quota]] = True
        return chosen

    def _whole_pairs(self, is_kept: BoolArray) -> BoolArray:
        return np.bincount(self.data.event_pair[~is_kept], minlength=len(self.data)) == 0

    @cached_property
    def _new_items(self) -> NewItems:
        return NewItems(self.data, self.targets if self.has_attributes else [])


def _at_least_one(users: IntArray, rng: np.random.Generator) -> BoolArray:
    """Hide a share of the rows of sorted `users`, so that each loses one and keeps one."""
    is_hidden = hold_out(users, _HIDDEN_SHARE, rng)
    _, firsts, counts = np.unique(users, return_index=True, return_counts=True)
    if len(users):
        lost_none = ~np.logical_or.reduceat(is_hidden, firsts)
        is_hidden[(firsts + rng.integers(counts))[lost_none]] = True
    return is_hidden
