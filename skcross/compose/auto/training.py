"""Run the folds and fit the final components, as tasks of joblib."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.auto.candidates import Retrieval
from skcross.compose.auto.examples import Examples
from skcross.compose.auto.holdout import Holdout, Split
from skcross.compose.auto.protocols import Component
from skcross.compose.auto.selection import reweigh, select, unvalidated
from skcross.compose.auto.splitter import Splitter
from skcross.compose.auto.stage import (
    NO_ROWS,
    SESSION,
    USERS_PER_BLOCK,
    WARM,
    Plan,
    Stage,
    cases_of,
)
from skcross.compose.auto.target import Fold, Target
from skcross.data.interactions import pair_matrix
from skcross.parallel import for_each_block, single_blas_thread, thread_count

_TRIAL_BLOCKS = 8
_HUGE_CATALOGUE = 500_000
_TASKS_AT_ONCE = 4  # each holds copies of the rows


@dataclass(frozen=True, eq=False)
class FittedFold:
    """A holdout, and the components fitted on the rows that it keeps."""

    split: Split
    holdout: Holdout
    stages: dict[int, Stage]
    unit: float


@dataclass(frozen=True, eq=False)
class Training:
    """Everything that a fold needs, so that it can run on another machine.

    Attributes
    ----------
    splitter : Splitter
        Holds the rows and the targets.
    words : scipy.sparse.csr_array or None
        The words of each row's review.
    components : dict
        The retrievers and feature makers, unfitted.
    built : dict
        What they share that no hidden row changes.
    source_weights : ndarray of shape (n_domains, n_domains)
        Targets by sources.
    deadline : float
        The Unix time after which no more examples are made than are needed.
    n_jobs : int or None
        The number of threads.
    """

    splitter: Splitter
    words: sparse.csr_array | None
    components: Mapping[str, Component]
    built: dict[Hashable, Any]
    source_weights: FloatArray
    deadline: float
    n_jobs: int | None

    def run(
        self, plans: list[Plan], splits: list[Split], optional: set[str], is_final: bool = True
    ) -> tuple[dict[int, Stage], dict[int, list[Plan]], dict[int, list[tuple[Any, ...]]]]:
        """Return, by target, the fitted stage, a plan for each case, and the evidence."""
        # The first fold of each kind gives the trial that the blends are weighed on.
        firsts, started = [split for split in splits if not split.number], time.time()
        with single_blas_thread():
            final = partial(self._fit_final, plans if is_final else [])
            # The tables of a huge catalogue are not held beside those of the folds.
            is_huge = self.splitter.data.n_items > _HUGE_CATALOGUE
            fits = [partial(self._fit_fold, split, plans) for split in firsts]
            if is_huge:
                folds = self._in_parallel(fits)
            else:
                stages, *folds = self._in_parallel([final, *fits])
            fold_seconds = (time.time() - started) / (1 + len(folds))
            trials: dict[int, Examples] = {}
            for fold in folds:
                trials |= _by_case(self._ask(fold, plans, 0, self.n_jobs))
            plans = [
                reweigh(plan, trials.pop(case, None), optional) for case, plan in enumerate(plans)
            ]

            n_threads = max(1, thread_count(self.n_jobs) // min(len(splits), _TASKS_AT_ONCE))
            tasks = [partial(self._ask, fold, plans, self.deadline, n_threads) for fold in folds]
            tasks += [
                partial(self._run_fold, s, plans, fold_seconds, n_threads)
                for s in splits
                if s.number
            ]
            del folds, fold
            examples = _by_case(chain(*self._in_parallel(tasks)))
            del tasks
            if is_huge:
                stages = final()

        chosen = {domain: list(map(unvalidated, plans)) for domain in stages}
        evidence: dict[int, list[tuple[Any, ...]]] = {domain: [] for domain in stages}
        for case in sorted(examples):
            arguments = plans[case], examples.pop(case), self._of_target, self.splitter.seed
            own_plans, rows = select(case, *arguments, self.n_jobs)
            for domain, plan in own_plans.items():
                chosen[domain][case] = plan
                evidence[domain] += rows[domain]
        return stages, chosen, evidence

    def reviews(self, is_kept: BoolArray) -> sparse.csr_array | None:
        """Return items by the words of their reviews in the kept rows."""
        if self.words is None:
            return None
        data = self.splitter.data
        rows = np.flatnonzero(is_kept)
        return pair_matrix(data.item[rows], rows, (data.n_items, len(data))) @ self.words

    @property
    def _of_target(self) -> set[str]:
        """The components that owe nothing to sources and side data."""
        sides = ("target", "all") if self.splitter.data.n_domains == 1 else ("target",)
        return {name for name, component in self.components.items() if component.side in sides}

    def _in_parallel(self, tasks: Iterable[Callable[[], Any]]) -> list[Any]:
        # A cluster's workers count, however few cores this machine has.
        n_jobs = max(thread_count(self.n_jobs), 1 if self.n_jobs else effective_n_jobs(None))
        # With a deadline to watch, folds run one after another.
        n_at_once = min(n_jobs, _TASKS_AT_ONCE) if self.deadline == np.inf else 1
        return Parallel(n_at_once, prefer="threads")(delayed(task)() for task in tasks)

    def _fit_final(self, plans: list[Plan]) -> dict[int, Stage]:
        data = self.splitter.data
        return self._fit_stages(Fold(data, self.reviews(np.ones(len(data), bool))), plans)

    def _fit_fold(self, split: Split, plans: list[Plan]) -> FittedFold | None:
        holdout = self.splitter(split)
        if not len(holdout.kept) or not any(len(r.user) for r in holdout.requests.values()):
            return None
        fold = Fold(holdout.kept, self.reviews(holdout.is_kept), is_final=False)
        return FittedFold(split, holdout, self._fit_stages(fold, plans), fold.unit)

    def _fit_stages(self, fold: Fold, plans: list[Plan]) -> dict[int, Stage]:
        fold.built |= self.built
        return {
            domain: Stage.fit(
                Target(fold, domain, self.source_weights[domain]), self.components, plans
            )
            for domain in self.splitter.targets
        }

    def _run_fold(
        self, split: Split, plans: list[Plan], seconds: float, n_threads: int
    ) -> list[tuple[int, Examples]]:
        if time.time() + seconds > self.deadline:
            return []
        return self._ask(self._fit_fold(split, plans), plans, self.deadline, n_threads)

    def _ask(
        self, fold: FittedFold | None, plans: list[Plan], deadline: float, n_threads: int | None
    ) -> list[tuple[int, Examples]]:
        """Return the examples of each block of requests; after the `deadline`, of the first few.

        Those include a block of each target and case.
        """
        if fold is None:
            return []
        holdout, blocks = fold.holdout, _blocks(fold, plans, self.splitter.has_side_data)
        n_first = max(_TRIAL_BLOCKS, len({block[:2] for block in blocks}))

        def ask(one: slice) -> tuple[int, Examples] | None:
            if one.start >= n_first and time.time() > deadline:
                return None
            domain, case, chosen = blocks[one.start]
            stage, requests = fold.stages[domain], holdout.requests[domain]
            is_offered, query = (
                holdout.is_offered[stage.span],
                holdout.query(domain, chosen, fold.unit),
            )
            return case, Examples.of(
                Retrieval(stage, plans[case], query, is_offered),
                self._of_target if case in (WARM, SESSION) else set(),
                requests.truth[chosen].tocoo(),
                is_offered,
                np.random.default_rng([self.splitter.seed, fold.split.number, one.start]),
                user=requests.user[chosen],
                domain=np.full(len(chosen), domain),
                is_future=np.full(len(chosen), holdout.is_future),
                in_session=query.in_session,
            )

        return [part for part in for_each_block(ask, len(blocks), 1, n_threads) if part]


def _blocks(
    fold: FittedFold, plans: list[Plan], has_side_data: BoolArray
) -> list[tuple[int, int, IntArray]]:
    """Split the requests into small blocks of one target and case. Those take turns."""
    groups = []
    for domain, requests in fold.holdout.requests.items():
        query = fold.holdout.query(domain, np.arange(len(requests.user)), fold.unit)
        cases = cases_of(query, fold.stages[domain].span, plans)
        # A user who is left with nothing at all gets the fallback.
        cases[(cases == NO_ROWS) & ~has_side_data[requests.user]] = -1
        for case in range(len(plans)):
            own = np.flatnonzero(cases == case)
            starts = range(0, len(own), USERS_PER_BLOCK)
            groups.append([(domain, case, own[n : n + USERS_PER_BLOCK]) for n in starts])
    return [block for turn in zip_longest(*groups) for block in turn if block]


def _by_case(parts: Iterable[tuple[int, Examples]]) -> dict[int, Examples]:
    grouped: dict[int, list[Examples]] = {}
    for case, examples in parts:
        grouped.setdefault(case, []).append(examples)
    return {case: Examples.concat(grouped.pop(case)) for case in sorted(grouped)}
