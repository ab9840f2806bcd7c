"""Answer coded requests, scoring each user by their history, their training or the fallback."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base.fallback import PopularityScorer
from skcross.base.history import History
from skcross.base.hooks import Hooks
from skcross.base.request import Audience, Pairs, find_eligible
from skcross.base.results import to_table
from skcross.data import Interactions
from skcross.exceptions import warn_of_unknown_users
from skcross.limits import require_memory
from skcross.ranking import BlockScorer, Eligible, Lists, Scorer

if TYPE_CHECKING:
    from skcross.base.recommender import Recommender

_PAIRS_PER_BLOCK = 2**21
_BYTES_PER_ROW = 80  # of a result table, at the peak of building it


class Users:
    """Some users as a fitted model sees them in one domain.

    This is how an estimator uses another one on codes, as a retriever or as a feature.

    Parameters
    ----------
    model : Recommender
        The fitted model.
    domain : int
        The domain's code.
    rows : Interactions, optional
        The users with all their rows, on the model's catalogue. By default the trained users.

    Attributes
    ----------
    state : object
        What the model makes of the rows.
    known : ndarray of bool
        Which users the model can score. A last, False entry serves the code -1.
    """

    def __init__(self, model: Hooks, domain: int, rows: Interactions | None = None) -> None:
        self.model, self.domain = model, domain
        trained = model.data_
        if rows is None or rows is trained:
            self.state = model._trained_state(domain)
            self.known = model._remember(("known", domain), lambda: self._find_known(trained))
        else:
            rows = rows if rows.trained is trained else replace(rows, trained=trained)
            self.state = model._user_state(rows, domain)
            self.known = self._find_known(rows)

    @property
    def scorer(self) -> Scorer:
        """What scores the known users, by their codes in `rows`."""
        return self.model._user_scorer(self.state, self.domain)

    def _find_known(self, rows: Interactions) -> BoolArray:
        return np.append(self.model._serves(rows, self.state, self.domain), False)


class Routes:
    """Some users of one domain, in groups that each have their own scorer.

    Parameters
    ----------
    model : Recommender
        The fitted model.
    domain : int
        The domain's code.
    users : ndarray
        The users' codes, or -1.
    history : History, optional
        Their fresh rows.

    Attributes
    ----------
    unknown : ndarray of bool
        Which users get the fallback.
    """

    def __init__(
        self, model: "Recommender", domain: int, users: IntArray, history: History | None = None
    ) -> None:
        self.unknown = np.ones(len(users), dtype=bool)
        self._groups: list[tuple[IntArray, Scorer, IntArray]] = []
        if history is not None and history.rows is not None:
            self._route(Users(model, domain, history.rows), history.codes)
        if (self.unknown & (users >= 0)).any():
            self._route(Users(model, domain), users)
        if len(rest := np.flatnonzero(self.unknown)):
            self._groups.append((rest, model._fallback_scorer(domain), users[rest]))

    def _route(self, users: Users, codes: IntArray) -> None:
        if len(served := np.flatnonzero(self.unknown & users.known[codes])):
            self._groups.append((served, users.scorer, codes[served]))
            self.unknown[served] = False

    def __iter__(self) -> Iterator[tuple[IntArray, Scorer, IntArray]]:
        return iter(self._groups)

    def top_k(self, eligible: Eligible, k: int) -> Lists:
        """Return each user's best `k` eligible items."""
        n_users = len(self.unknown)
        k = list_length(n_users, eligible, k)
        if len(self._groups) == 1:
            _, scorer, codes = self._groups[0]
            return scorer.top_k(codes, eligible, k)
        lists = Lists.empty(n_users, k)
        for served, scorer, codes in self:
            lists.items[served], lists.scores[served] = scorer.top_k(
                codes, eligible.take(served), k
            )
        return lists

    def pairs(self, items: IntArray) -> FloatArray:
        """Return each user's score for one item, numbered within the domain."""
        scores = np.empty(len(items))
        for served, scorer, codes in self:
            scores[served] = scorer.pairs(codes, items[served])
        return scores

    def count_rivals(self, rows: IntArray, items: IntArray, seen: sparse.csr_array) -> IntArray:
        """Count the other unseen items above, level with and below distinct (row, item) pairs."""
        numbers = np.arange(1, len(rows) + 1)
        wanted = sparse.csr_array((numbers, (rows, items)), shape=seen.shape)
        counts = np.empty((len(rows), 3), dtype=np.int64)
        for served, scorer, codes in self:
            pairs = wanted[served]
            counts[pairs.data - 1] = scorer.count_rivals(codes, pairs, seen[served])
        return counts


def tie_rank(model: Hooks, domain: int) -> IntArray:
    """Return the order in which `model` breaks ties in `domain`."""
    return model._remember(("tie_rank", domain), lambda: model._tie_rank(domain).astype(np.int32))


def popularity_scorer(model: Hooks, domain: int) -> Scorer:
    """Return the fallback of a ranking model."""
    users, usual = Users(model, domain), None
    if len(known := np.flatnonzero(users.known)):
        sample = known[:: -(-len(known) // model.settings_["scale_users"])]
        blocks = (users.scorer.block(sample[rows]) for rows in gen_batches(len(sample), 16))
        usual = sum(block.sum(axis=0, dtype=np.float64) for block in blocks) / len(sample)
    return PopularityScorer(model._popularity(domain), usual)  # type: ignore[arg-type]


def best_items(
    model: "Recommender",
    audience: Audience,
    domains: Sequence[int],
    k: int,
    history: History | None,
    candidates: Pairs | None,
    exclude: Pairs | None,
    exclude_seen: bool,
) -> pd.DataFrame:
    """Return the table of the audience's lists, and warn of those who got the fallback."""
    data, parts = model.data_, []
    seen_rows = audience.seen_rows if exclude_seen else np.full(len(audience), -1)
    excluded = [] if exclude is None else [exclude]
    if exclude_seen and history is not None:
        excluded.append(history.pairs)
    offered = (
        None if candidates is None or candidates.users is None else np.unique(candidates.users)
    )
    if offered is not None:  # The others cost nothing.
        audience = audience.take(offered)
        history = history and replace(history, codes=history.codes[offered])

    unknown = np.zeros(len(audience), dtype=bool)
    for domain in domains:
        ties = tie_rank(model, domain)
        eligible = find_eligible(data, domain, ties, seen_rows, candidates, excluded)
        routes = Routes(model, domain, audience.codes, history)
        items, scores = routes.top_k(eligible if offered is None else eligible.take(offered), k)
        parts.append(Lists(items, model._to_scale(scores, domain)))
        unknown |= routes.unknown
    warn_of_unknown_users(int(unknown.sum()), model._fallback_answer)
    offsets = data.catalogue.offsets
    lists = parts[0] if len(parts) == 1 else Lists.merge(parts, offsets[list(domains)].tolist(), k)
    return to_table(data, audience.ids, lists, domains, ("user", "item"))


def best_users(
    model: "Recommender", items: IntArray, domain: int, k: int, exclude_seen: bool
) -> Lists:
    """Return the `k` users with the highest scores for each of `items`, which are catalogue codes.

    Only users with scores of their own take part, a block of them at a time.
    """
    data, users = model.data_, Users(model, domain)
    k = min(k, int(users.known.sum()))
    _require_room(len(items), k)
    seen = data.seen[data.everyone.find(data.users.values)] if data.muted else data.seen
    seen = seen[:, items].T.tocsr() if exclude_seen else sparse.csr_array((len(items), 0))
    local, each = items - data.span(domain).start, np.arange(len(items))
    lists, size = Lists.empty(len(items), 0), max(k, _PAIRS_PER_BLOCK // max(len(items), 1))
    for start in range(0, data.n_users if k else 0, size):
        is_known = users.known[:-1][start : start + size]
        known, block = np.flatnonzero(is_known), np.zeros((len(items), len(is_known)))
        scores = users.scorer.pairs((start + known).repeat(len(items)), np.tile(local, len(known)))
        block[:, known] = scores.reshape(len(known), len(items)).T
        eligible = Eligible(is_known, np.arange(len(is_known), dtype=np.int32), seen, each, start)
        best = BlockScorer(block.__getitem__, len(is_known)).top_k(each, eligible, k)
        lists = Lists.merge([lists, best], [0, start], k)
    return lists._replace(scores=model._to_scale(lists.scores, domain))


def most_similar(
    model: Hooks, items: IntArray, source: int, domain: int, k: int, candidates: Pairs | None
) -> Lists:
    """Return the `k` items of `domain` most like each of `items`, other than itself."""
    data, itself = model.data_, Pairs(np.arange(len(items)), items)
    nobody, ties = np.full(len(items), -1), tie_rank(model, domain)
    eligible = find_eligible(data, domain, ties, nobody, candidates, [itself])
    k = list_length(len(items), eligible, k)
    lists = model._item_scorer(source, domain).top_k(items - data.span(source).start, eligible, k)
    # From a score of 0 on, a list would hold items that nothing relates, in an arbitrary order.
    lists.items[np.logical_or.accumulate(lists.scores == 0, axis=1)] = -1
    return lists


def list_length(n_lists: int, eligible: Eligible, k: int) -> int:
    """Cut `k` to the longest list that is possible, and refuse a result that cannot be held."""
    k = min(int(k), int(np.count_nonzero(eligible.allowed)))
    if eligible.only is not None:
        k = min(k, int(np.diff(eligible.only.indptr).max(initial=0)))
    _require_room(n_lists, k)
    return k


def _require_room(n_lists: int, k: int) -> None:
    require_memory(
        n_lists * k * _BYTES_PER_ROW,
        f"A table of {n_lists:,} lists of {k:,} items",
        "Lower k, or ask for the lists in batches.",
    )
