"""When a candidate was chosen: by everyone, and by the user."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.compose.auto.protocols import Columns
from skcross.compose.auto.query import Query
from skcross.compose.auto.target import Target
from skcross.compose.auto.timeline import Timeline
from skcross.data.events import events_of
from skcross.parallel import kernel

_TICKS = 2**24  # moments are sorted as whole numbers, which single precision holds exactly


@dataclass(eq=False)
class Trends:
    """An item's age, and its popularity now and around the time of the user's last event.

    `spans` are the lengths of time that are looked at, as shares of the training events.
    `resolution` is the shortest time that is told from none, and ages above `age_unit` are
    compressed.
    """

    spans: tuple[float, ...] = (0.0005, 0.003, 0.015, 0.08)
    resolution: float = 1e-4
    age_unit: float = 0.003
    side = "target"

    def fit(self, target: Target) -> Self:
        """Sort each item's moments."""
        self.clock_, events = target.get(Timeline()), target.own_events
        dated = np.isfinite(moments := self.clock_.moments(events))
        items, moments, n_items = events.item[dated], moments[dated], len(target.popularity)
        keys = np.sort(items.astype(np.int64) << 32 | (moments * _TICKS).astype(np.int64))
        self.moments_ = np.append((keys & 0xFFFFFFFF) / _TICKS, np.nan).astype(np.float32)
        self.starts_ = keys.searchsorted(np.arange(n_items + 1) << 32)
        is_dated = np.diff(self.starts_) > 0
        self.first_ = self.moments_[np.where(is_dated, self.starts_[:-1], -1)]
        last = self.moments_[np.where(is_dated, self.starts_[1:] - 1, -1)]
        self.items_ = {"age": self._log(1 - self.first_), "idle time": self._log(1 - last)}
        for span in self.spans:
            counts = np.bincount(items, np.exp((moments - 1) / span), n_items)
            self.items_[f"now, {span}"] = np.log1p(2 * counts).astype(np.float32)
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Count each candidate's events before and after the user's last."""
        last = self.clock_.last_moments(query)
        found = {name: values[items] for name, values in self.items_.items()}
        counts = _count_around(self.starts_, self.moments_, last, np.array(self.spans), items)
        for span, (before, after) in zip(self.spans, np.log1p(counts), strict=True):
            found[f"before, {span}"], found[f"after, {span}"] = before, after
        age = last[:, None].astype(np.float32) - self.first_[items]
        found["age at the time"] = np.arcsinh(age / np.float32(self.age_unit))
        return found | {"user's idle time": self._log(1 - last)}

    def _log(self, elapsed: FloatArray) -> FloatArray:
        return np.log(np.maximum(elapsed, 0) + self.resolution).astype(np.float32)


@dataclass(eq=False)
class Pace:
    """How a user's last `n_events` are spread in time, and how many of them are in the target."""

    n_events: int = 4
    side = "all"

    def fit(self, target: Target) -> Self:
        """Keep the clock."""
        self.clock_, self.in_target_ = target.get(Timeline()), target.weights("target")
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Describe the users."""
        events = events_of(query)
        places = events.starts[1:] - np.arange(1, self.n_events + 1)[:, None]
        places[places < events.starts[:-1]] = -1
        moments = np.append(self.clock_.event_moments(query), np.nan)[places]
        gaps = np.log(np.abs(moments[0] - moments[1:]) + 1e-5)
        in_target = np.append(self.in_target_[events.item], np.nan)[places]
        found = {f"time since event {n + 2} from the end": gap for n, gap in enumerate(gaps)}
        return found | {"last in target": in_target[0], "recent in target": in_target.mean(axis=0)}


@dataclass(eq=False)
class Repeats:
    """How often, how lately and by which kinds of event the user has had a candidate.

    `spans` are the times over which counts fade, as shares of the training events. `kinds` are the
    codes of the kinds of event to count.
    """

    spans: tuple[float, ...] = (0.02, 0.15)
    kinds: tuple[int, ...] = ()
    side = "target"

    def fit(self, target: Target) -> Self:
        """Find how often each item's users come back to it."""
        self.clock_, self.offset_ = target.get(Timeline()), target.span.start
        n_events = np.bincount(target.own_events.item, minlength=len(target.popularity))
        self.rate_ = np.log((n_events + 2) / (target.popularity + 2), dtype=np.float32)
        return self

    def transform(self, query: Query, items: IntArray) -> Columns:
        """Read the user's events on each candidate."""
        events, clock = events_of(query), self.clock_
        last = np.nan_to_num(clock.last_moments(query), nan=1.0)
        now = np.where(query.in_session, last, np.maximum(last, 1))
        kinds = np.zeros(len(events), np.int32) if events.kind is None else events.kind
        log = events.starts, events.item - np.int32(self.offset_), kinds, clock.event_moments(query)
        wanted = np.array(self.spans), np.array(self.kinds, np.int32)
        steps, latest, earliest, *counts = _recall(*log, now, *wanted, len(self.rate_), items)
        names = ["count", *(f"count, {span}" for span in self.spans)]
        names += [f"count of kind {kind}" for kind in self.kinds]
        return dict(zip(names, np.log1p(4 * np.array(counts)), strict=True)) | {
            "events since": np.log1p(steps),
            "time since": np.log(latest + 1e-4),
            "time since the first": np.log(earliest + 1e-4),
            "rate of the item": self.rate_[items],
            "rate of the user": np.log(
                (np.diff(events.starts) + 1) / (np.diff(query.parts[0]) + 1)
            ),
        }


@kernel()
def _count_around(starts, moments, centres, spans, items):  # type: ignore[no-untyped-def]
    counts = np.zeros((len(spans), 2, *items.shape), np.float32)
    for user, centre in enumerate(centres):
        for place, item in enumerate(items[user] if centre == centre else items[user, :0]):
            first, stop = starts[item], starts[item + 1]
            low = high = middle = _find(moments, first, stop, centre + 1e-6)
            for n, span in enumerate(spans):
                low = _find(moments, first, low, centre - span)
                high = _find(moments, high, stop, centre + span)
                counts[n, 0, user, place], counts[n, 1, user, place] = middle - low, high - middle
    return counts


@kernel(forceinline=True, _nrt=False)
def _find(values, low, high, value):  # type: ignore[no-untyped-def]
    """Return where `value` belongs in a sorted range."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[np.uint64(middle)] < value else (low, middle)
    return low


@kernel()
def _recall(starts, item, kind, moment, now, spans, kinds, n_items, items):  # type: ignore[no-untyped-def]
    found = np.zeros((4 + len(spans) + len(kinds), *items.shape), np.float32)
    found[:3] = np.nan
    places = np.zeros(n_items + 1, np.uint16)
    for user, listed in enumerate(items):
        for place, candidate in enumerate(listed):
            places[candidate] = place + 1
        for event in range(starts[user], starts[user + 1]):
            if not (0 <= item[event] < n_items and places[item[event]]):
                continue
            own, age = found[:, user, places[item[event]] - 1], now[user] - moment[event]
            own[0] = starts[user + 1] - 1 - event
            own[3] += 1
            if age == age:  # the event has a time
                own[1] = age = max(age, 0)
                own[2] = own[2] if own[2] > age else age
                for n, span in enumerate(spans):
                    own[4 + n] += np.exp(-age / span)
            for n, counted in enumerate(kinds):
                own[4 + len(spans) + n] += kind[event] == counted
        for candidate in listed:
            places[candidate] = 0
    return found
