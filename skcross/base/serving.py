"""Answer coded requests, sending each user to the model, to its fold-in or to the fallback."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.base.hooks import Hooks
from skcross.base.request import Audience
from skcross.data import Ids, Interactions, encode_history
from skcross.data.ids import as_column
from skcross.data.interactions import pair_matrix
from skcross.limits import require_memory
from skcross.ranking import Eligible, Lists, Scorer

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
    fresh : tuple, optional
        The users of ``history=``, and the codes of `users` among them.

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
        fresh: tuple[Users, IntArray] | None = None,
    ) -> None:
        self.unknown = np.ones(len(users), dtype=bool)
        self._groups: list[tuple[IntArray, Scorer, IntArray]] = []
        if fresh is not None:
            self._route(*fresh)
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


def knows(model: Hooks, domain: int) -> np.ndarray:
    """Tell which users `model` knows in `domain`; a last False serves the code -1."""
    return Users(model, domain).known


def tie_rank(model: Hooks, domain: int) -> IntArray:
    """Return the order in which `model` breaks ties in `domain`."""
    return model._remember(("tie_rank", domain), lambda: model._tie_rank(domain).astype(np.int32))


def fold_in(
    model: Hooks, history: pd.DataFrame, audience: Audience, domain: int
) -> tuple[Users, IntArray] | None:
    """Return those of the audience who have a `history`, and the audience's codes among them."""
    history = history[Ids("user", audience.ids).find(history["user"]) >= 0]
    data = encode_history(history, model.data_, model._details)
    if not len(data):
        return None
    return Users(model, domain, data), data.users.find(audience.ids)


def most_similar(model: Hooks, items: IntArray, source: int, domain: int, k: int) -> Lists:
    """Return the `k` items of `domain` most like each of `items`, other than itself."""
    span, each = model.data_.span(domain), np.arange(len(items))
    itself = pair_matrix(each, items, (len(items), model.data_.n_items))
    allowed = np.ones(span.stop - span.start, dtype=bool)
    eligible = Eligible(allowed, tie_rank(model, domain), itself, each, span.start)
    k = list_length(len(items), eligible, k)
    return model._item_scorer(source, domain).top_k(
        items - model.data_.span(source).start, eligible, k
    )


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
