"""The components that are collected for one fit."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from skcross.compose.auto.holdout import Split
from skcross.compose.auto.protocols import Component, FeatureMaker, Retriever
from skcross.compose.auto.stage import COLD, NO_ROWS, WARM, Plan
from skcross.compose.auto.target import Shared
from skcross.compose.auto.timeline import has_order, has_shared_clock
from skcross.data import Interactions
from skcross.data.events import events_of

WITH_ROWS, ALL_CASES = (WARM, COLD), (WARM, COLD, NO_ROWS)

_MOST_FOLDS = 8
_ROWS_IN_ALL_FOLDS = 4_000_000
_USERS_PER_CASE = 6144  # in all folds together, for each of one or two targets
_LEAST_USERS_PER_CASE = 768
_SHORT_LOG = 100_000
_FUTURE_SHARE, _LONGEST_STEP = 0.2, 0.06


@dataclass
class Design:
    """Components by name, and a plan for each case that says which of them it uses.

    Attributes
    ----------
    data : Interactions
        The training rows.
    n_targets : int
        The number of domains to learn for.
    is_exact : bool
        Whether retrievers may pass over the rows for each request.
    same_in_all_folds : list
        What components share that no hidden row changes.
    """

    data: Interactions
    n_targets: int
    is_exact: bool
    components: dict[str, Component] = field(default_factory=dict)
    same_in_all_folds: list[Shared] = field(default_factory=list)
    _plans: list[Plan] = field(default_factory=lambda: [Plan({}) for _ in ALL_CASES])

    @property
    def has_sources(self) -> bool:
        """Whether there are several domains."""
        return self.data.n_domains > 1

    @cached_property
    def has_dates(self) -> bool:
        """Whether the users' events have an order, on one clock."""
        return has_order(self.data.events) and has_shared_clock(events_of(self.data))

    @property
    def plans(self) -> list[Plan]:
        """A plan for each case. With dates, sessions start from that of warm users."""
        return self._plans + [self._plans[WARM]] * self.has_dates

    def retrieve(
        self,
        name: str,
        retriever: Retriever,
        warm: float | None = None,
        cold: float | None = None,
        no_rows: float | None = None,
    ) -> None:
        """Add a retriever to the cases that give it a weight. At 0 it is only a feature."""
        self.components[name] = retriever
        for plan, weight in zip(self._plans, (warm, cold, no_rows), strict=True):
            if weight is not None:
                plan.weights[name] = weight

    def describe(self, name: str, maker: FeatureMaker, cases: Iterable[int] = ALL_CASES) -> None:
        """Add a feature maker to some cases."""
        self.components[name] = maker
        for case in cases:
            self.set([case], feature_makers=(*self._plans[case].feature_makers, name))

    def set(self, cases: Iterable[int] = ALL_CASES, **fields: Any) -> None:
        """Change the plans of some cases."""
        for case in cases:
            self._plans[case] = replace(self._plans[case], **fields)

    def scale_weights(self, case: int, factor: float) -> None:
        """Multiply the weights of the retrievers that a case has so far."""
        self.set([case], weights={k: v * factor for k, v in self._plans[case].weights.items()})

    def folds(self, n_folds: int | None) -> tuple[list[Split], int]:
        """Return the folds, by default fewer on larger data, and their quota of users."""
        most = _MOST_FOLDS if self.is_exact else _MOST_FOLDS // 2
        usual = int(np.clip(_ROWS_IN_ALL_FOLDS // max(len(self.data), 1), 1, most))
        n_users = max(2 * _USERS_PER_CASE // max(self.n_targets, 2), _LEAST_USERS_PER_CASE)
        return self._splits(n_folds or usual), n_users // usual

    def _splits(self, n_folds: int) -> list[Split]:
        if not has_order(self.data.events):
            return [Split("random", number, n_folds) for number in range(n_folds)]
        n_last = max(n_folds // 2, 1)
        last = [Split("last", number, n_last) for number in range(n_last)]
        if not self.has_dates:
            return last
        # A short log has few users after a cut, and few trends, so it needs more cuts.
        n_future = max(n_folds - n_last, 1) * (3 if len(events_of(self.data)) < _SHORT_LOG else 1)
        step = min(_FUTURE_SHARE / n_future, _LONGEST_STEP)
        return last + [Split("future", n, n_future, (n + 1) * step) for n in range(n_future)]
