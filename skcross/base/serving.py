"""Answer coded requests, sending each user to the model, to its fold-in or to the fallback."""

import copy
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.base.hooks import Hooks
from skcross.base.request import Audience
from skcross.data import Ids, encode_history
from skcross.data.ids import as_column
from skcross.data.interactions import pair_matrix
from skcross.limits import require_memory
from skcross.ranking import Eligible, Lists, Scorer

_BYTES_PER_ROW = 80  # of a result table, at the peak of building it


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
    fresh : tuple, optional
        A fold-in of the model, and the users' codes in it.

    Attributes
    ----------
    unknown : ndarray of bool
        Which users get the fallback.
    """

    def __init__(
        self,
        model: Hooks,
        domain: int,
        users: IntArray,
        fresh: tuple[Hooks, IntArray] | None = None,
    ) -> None:
        self.unknown = np.ones(len(users), dtype=bool)
        self._groups: list[tuple[IntArray, Scorer, IntArray]] = []
        for source, codes in [*([fresh] if fresh else []), (model, users)]:
            served = np.flatnonzero(self.unknown & knows(source, domain)[codes])
            if len(served):
                self._groups.append((served, source._scorer(domain), codes[served]))
                self.unknown[served] = False
        if len(rest := np.flatnonzero(self.unknown)):
            self._groups.append((rest, model._fallback_scorer(domain), users[rest]))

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


def knows(model: Hooks, domain: int) -> np.ndarray:
    """Tell which users `model` knows in `domain`; a last False serves the code -1."""
    return model._remember(("knows", domain), lambda: np.append(model._knows(domain), False))


def tie_rank(model: Hooks, domain: int) -> IntArray:
    """Return the order in which `model` breaks ties in `domain`."""
    return model._remember_for_items(
        ("tie_rank", domain), lambda: model._tie_rank(domain).astype(np.int32)
    )


def fold_in(
    model: Hooks, history: pd.DataFrame, audience: Audience
) -> tuple[Hooks, IntArray] | None:
    """Return a copy of `model` that has learned the audience's `history`, and their codes in it."""
    history = history[Ids("user", audience.ids).find(history["user"]) >= 0]
    data = encode_history(history, model.data_, model._details)
    if not len(data):
        return None
    folded = copy.copy(model)
    folded.data_ = data
    folded._cache_ = {"items": model._remember("items", dict)}
    folded._fold_in(model.data_.users.find(data.users.values))
    return folded, data.users.find(audience.ids)


def most_similar(model: Hooks, items: IntArray, domain: int, k: int) -> Lists:
    """Return the `k` items of `domain` most like each of `items`, other than itself."""
    span, each = model.data_.span(domain), np.arange(len(items))
    itself = pair_matrix(each, items, (len(items), model.data_.n_items))
    allowed = np.ones(span.stop - span.start, dtype=bool)
    eligible = Eligible(allowed, tie_rank(model, domain), itself, each, span.start)
    k = list_length(len(items), eligible, k)
    return model._similarity_scorer(domain).top_k(items, eligible, k)


def list_length(n_lists: int, eligible: Eligible, k: int) -> int:
    """Cut `k` to the longest list that is possible, and refuse a result that cannot be held."""
    k = min(int(k), int(np.count_nonzero(eligible.allowed)))
    if eligible.only is not None:
        k = min(k, int(np.diff(eligible.only.indptr).max(initial=0)))
    require_memory(
        n_lists * k * _BYTES_PER_ROW,
        f"A table of {n_lists:,} lists of {k:,} items",
        "Lower k, or ask for the lists in batches.",
    )
    return k


def to_table(
    model: Hooks, owners: pd.Index, lists: Lists, domain: int, names: tuple[str, str]
) -> pd.DataFrame:
    """Lay `lists` out as ``*names, domain, score, rank`` in the caller's ids."""
    catalogue = model.data_.catalogue
    filled = lists.items >= 0
    # Full lists, the usual case, become columns without a copy.
    kept = slice(None) if filled.all() else filled.ravel()
    items, (n_lists, k) = lists.items.ravel()[kept], filled.shape
    columns = {
        names[0]: as_column(owners.repeat(filled.sum(axis=1))),
        names[1]: as_column(catalogue.items[domain].decode(items)),
        "domain": as_column(catalogue.domains.decode(np.full(len(items), domain))),
        "score": lists.scores.ravel()[kept],
        "rank": np.tile(np.arange(1, k + 1), n_lists)[kept],
    }
    return pd.DataFrame(columns, copy=False)
