"""A recommender that finds out by itself what helps in each domain."""

import copy
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray, Table
from skcross.base import Recommender
from skcross.collaborative.blocks import as_block, damping, times
from skcross.compose.auto.audition import audition
from skcross.compose.auto.cases import USERS_PER_BLOCK, blocks_by_case, case_of, choose_rosters
from skcross.compose.auto.casting import Casting
from skcross.compose.auto.clues import ClueFinder
from skcross.compose.auto.matchers import fit_matchers, fold_in
from skcross.compose.auto.panel import Panel, Query, strengths
from skcross.compose.auto.policy import VALIDATION_COLUMNS, Policy, summarize
from skcross.compose.auto.rehearsal import Rehearsal, Scene
from skcross.compose.auto.shortlist import Draft, score_catalogue
from skcross.compose.auto.trust import linked_domains, source_trust, source_weights
from skcross.data import Interactions, SideTables
from skcross.data.scaling import scaled
from skcross.parallel import single_blas_thread, thread_count
from skcross.parameters import Count, Jobs, Positive, Seed, draw_seed
from skcross.semantic import tags
from skcross.semantic.encyclopedia import Encyclopedia

_USERS_PER_CASE = 768  # in one round, for each of one or two domains
_LEAST_USERS_PER_CASE = 96
_ROUNDS_AT_ONCE = 2  # each holds copies of the rows
_SHARE_FOR_REHEARSING = 0.6  # of a time budget; the rankers' cost follows the rehearsals'


class AutoCross(Recommender):
    """Learn which models and which source domains to trust, for each kind of user.

    The model to start with: it has nothing to tune and needs no torch. It hides some of its own
    training rows, so that users appear warm, cold in a domain, or known only by friends and tags.
    Cheap experts (walks, ridge regressions, neighbours and low-rank filters; and friends, tags,
    reviews and times where there are any) shortlist items for those users, and in each case a small
    network learns to order the lists. It serves unless popularity, the target alone or a single
    expert proved better. The experts then move to all the rows.

    A fit takes seconds for each domain, and time and memory linear in the rows. So does serving a
    user: under a millisecond for 200,000 rows. A shortlisted item's score is its estimated share of
    the user's next choice among the 128 listed; the other unseen items follow with 0 or less.

    Parameters
    ----------
    target : hashable, optional
        The domain to learn for; by default each of them. Any other is served by a fixed blend.
    friends : table, optional
        ``user, friend[, weight]``.
    user_tags, item_tags : table, optional
        ``user, tag[, weight]`` and ``item, tag[, weight][, domain]``. With both, `X` is optional.
    encyclopedia : Encyclopedia, optional
        Relates tags by their meaning; without it, only equal tags match.
    n_rounds : int, default=8
        The number of rehearsals. Fit time is proportional to it.
    time_budget : float, optional
        Seconds after which to aim to be done, by rehearsing less. Each domain gets at least a
        short round. The result then depends on the machine's speed.
    n_jobs : int, optional
        The number of threads; by default all. It does not change the result.
    random_state : int, RandomState or None, default=0
        Fixes the result.

    Attributes
    ----------
    summary_ : pandas.DataFrame
        For each domain and case, the chosen model, its validated NDCG@10, and its gains over
        popularity and over the target alone, with their standard errors.
    validation_ : pandas.DataFrame
        The same for every model that was tried: its NDCG@10 and the chosen one's lead over it.
    trust_ : pandas.DataFrame
        Targets by sources: the share of a shared user's target rows that their neighbours in the
        source explain better than popularity does.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> model = AutoCross(target="music", n_rounds=2).fit(X)
    >>> bool(model.summary_.loc[("music", "cold"), "over_popularity"] > 0)
    True
    """

    _details: ClassVar[tuple[str, ...]] = ("time", "review")
    _fits_without_interactions: ClassVar[bool] = True

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        friends: Table = None,
        user_tags: Table = None,
        item_tags: Table = None,
        encyclopedia: Encyclopedia | None = None,
        n_rounds: Count = 8,
        time_budget: Positive | None = None,
        n_jobs: Jobs = None,
        random_state: Seed = 0,
    ) -> None:
        self.target = target
        self.friends = friends
        self.user_tags = user_tags
        self.item_tags = item_tags
        self.encyclopedia = encyclopedia
        self.n_rounds = n_rounds
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _side_tables(self) -> SideTables:
        tagged = tags.side_tables(self.user_tags, self.item_tags)
        return SideTables(self.friends, tagged.user_tags, tagged.item_tags)

    def _fit(self, data: Interactions) -> None:
        deadline = perf_counter() + (self.time_budget or np.inf)
        if not data.n_users:
            raise ValueError("AutoCross knows no user: give it X or user_tags.")
        seed = draw_seed(self.random_state)
        targets = list(range(data.n_domains)) if self.target is None else [self._find_domain(None)]
        quota = max(2 * _USERS_PER_CASE // max(len(targets), 2), _LEAST_USERS_PER_CASE)
        find_clues = ClueFinder(data)
        self.clues_ = find_clues(np.ones(len(data), dtype=bool))
        self.matchers_ = fit_matchers(self.data_, targets, self.encyclopedia)
        self.user_codes_: IntArray = np.arange(data.n_users)
        trust = np.zeros((data.n_domains, data.n_domains))
        self.source_weights_ = linked_domains(data).astype(np.float64)
        self.rosters_ = [choose_rosters(0, len(data)) for _ in trust]
        self.policies_, evidence = {}, []

        names = data.catalogue.domains.values
        for done, domain in enumerate(targets):
            rng = np.random.default_rng([seed, domain])
            seconds = _SHARE_FOR_REHEARSING * (deadline - perf_counter()) / (len(targets) - done)
            trust[domain] = source_trust(data, domain)
            self.source_weights_[domain] *= source_weights(trust[domain])
            self.rosters_[domain] = choose_rosters(trust[domain].max(), len(data))
            casting = Casting(data, domain, self._has_side_data(data), quota, rng)
            rehearsals = self._rehearse(casting, find_clues, domain, seconds)
            policy, rows = Policy.learn(rehearsals, rng, self.n_jobs)
            del rehearsals  # large, and would last through the next domain's
            self.policies_[domain], rosters = policy, enumerate(self.rosters_[domain])
            self.rosters_[domain] = [policy.narrow(roster, case) for case, roster in rosters]
            evidence += [(names[domain], *row) for row in rows]

        self.validation_ = pd.DataFrame(evidence, columns=["domain", *VALIDATION_COLUMNS])
        self.summary_ = summarize(self.validation_)
        np.fill_diagonal(trust, np.nan)
        table = pd.DataFrame(trust, names.rename("target"), names.rename("source"))
        self.trust_ = table.iloc[targets]

    def _rehearse(
        self, casting: Casting, find_clues: ClueFinder, domain: int, seconds: float
    ) -> list[Rehearsal]:
        """Audition the experts, and then play the rounds that fit in `seconds`, at least one."""
        start, rosters = perf_counter(), self.rosters_[domain]
        weights, matchers = self.source_weights_[domain], self.matchers_.get(domain, {})
        # Setting a panel up takes one thread, so without a budget to watch, rounds overlap.
        n_threads = thread_count(self.n_jobs)
        n_at_once = min(n_threads, _ROUNDS_AT_ONCE) if self.time_budget is None else 1

        def stage(number: int) -> Scene:
            hidden = casting.hide(number)
            kept, clues = self.data_.take(~hidden.rows), find_clues(~hidden.rows)
            panel = Panel(kept, domain, weights, clues, matchers, is_rough=True)
            return Scene(panel, self.data_.take(hidden.rows), ~hidden.items)

        def play(number: int) -> list[Rehearsal]:
            if number and (perf_counter() - start) * (1 + 1 / number) > seconds:
                return []
            scene = staged.pop(number, None) or stage(number)
            return Rehearsal.play(scene, rosters, start + seconds, n_threads // n_at_once)

        with single_blas_thread(), ThreadPoolExecutor(n_at_once) as pool:
            staged = {0: stage(0)}
            first_blocks = Rehearsal.play(staged[0], rosters, deadline=start, n_jobs=n_threads)
            for trial in Rehearsal.by_case(first_blocks):
                rosters[trial.case] = audition(rosters[trial.case], trial)
            return Rehearsal.by_case(list(chain(*pool.map(play, range(self.n_rounds)))))

    def _has_side_data(self, data: Interactions) -> BoolArray:
        found = np.zeros(data.n_users, dtype=bool)
        for name in self.clues_.keys() & {"friends", "user tags"}:
            profiles = self.clues_[name].profiles
            assert profiles is not None
            found |= np.diff(profiles.indptr) > 0
        return found

    def _knows(self, domain: int) -> BoolArray:
        known = np.append(self._has_side_data(self.data_.training), False)[self.user_codes_]
        if self.clues_.keys() & {"item tags", "reviews"}:
            return known | (np.diff(self.data_.matrix.indptr) > 0)
        return known | super()._knows(domain)

    def _fold_in(self, users: IntArray) -> None:
        self.user_codes_ = users
        self.matchers_ = {
            domain: fold_in(matchers, self.data_, domain, users)
            for domain, matchers in self.matchers_.items()
        }

    def _panel(self, domain: int) -> Panel:
        weights, matchers = self.source_weights_[domain], self.matchers_.get(domain, {})
        panel = copy.copy(
            self._remember_for_items(
                ("panel", domain),
                lambda: Panel(self.data_.training, domain, weights, self.clues_, {}),
            )
        )
        panel.matchers = matchers  # all that a fold-in changes
        return panel

    def _rows(self) -> sparse.csr_array:
        return self._remember("strengths", lambda: strengths(self.data_))

    def _score(self, users: IntArray, domain: int) -> FloatArray:
        return self._answer(self._rows()[users], users, domain)

    def _answer(
        self, rows: sparse.csr_array, users: IntArray, domain: int, without: str | None = None
    ) -> FloatArray:
        """Score every item for `users` with these `rows`, if need be `without` one clue."""
        panel, policy = self._panel(domain), self.policies_.get(domain, Policy())
        cases = case_of(rows, panel.span)
        scores = np.empty((len(users), len(panel.facts.popularity)), dtype=np.float32)
        for case, block in blocks_by_case(cases):
            query = Query(rows[block], self.user_codes_[users[block]], users[block], case, without)
            draft = Draft(panel, query, self.rosters_[domain][case])
            lists = draft.describe(np.arange(len(block)), closely=case in policy.rankers)
            logits, seen = policy.logits(lists, case), query.rows[:, panel.span]
            scores[block] = score_catalogue(lists, logits, draft.blend, seen)
        return scores

    def _similarity(self, items: IntArray, domain: int) -> FloatArray:
        """Return the cosine of the items' audiences."""

        def audiences() -> sparse.csr_array:
            rows = self._rows()
            return scaled(rows, columns=damping(rows.power(2).sum(axis=0), 0.5)).T.tocsr()

        units = self._remember("audiences", audiences)
        return times(units[self.data_.span(domain)], as_block(units[items])).T

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Return how much the score falls without each of the user's items, or each clue."""
        domain = int(self.data_.catalogue.item_domain[item])
        own, code = self._rows()[[user]], np.array([user])
        place, history = item - self.data_.span(domain).start, own.indices
        score = self._answer(own, code, domain)[0, place]

        reduced = np.empty(len(history))
        for start in range(0, len(history), USERS_PER_BLOCK):
            dropped = np.arange(start, min(start + USERS_PER_BLOCK, len(history)))
            rows = own[np.zeros_like(dropped)]
            rows.data[rows.indptr[:-1] + dropped] = 0
            rows.eliminate_zeros()
            reduced[dropped] = self._answer(rows, code.repeat(len(dropped)), domain)[:, place]
        clues = [*self.clues_, *self.matchers_.get(domain, {})]
        falls = [score - self._answer(own, code, domain, name)[0, place] for name in clues]
        parts = self._item_contributions(history, score - reduced)
        if not clues:
            return parts
        side = pd.DataFrame({"kind": "clue", "name": clues, "domain": None, "contribution": falls})
        return pd.concat([parts, side], ignore_index=True)

    @classmethod
    def _test_parameters(cls, data: Any) -> dict[str, Any]:
        return {"n_rounds": 2}
