"""Choose what scores each user: their history, their training rows or the fallback."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skcross._typing import BoolArray, IntArray
from skcross.base.fallback import PopularityScorer
from skcross.base.hooks import Hooks
from skcross.base.request import Audience
from skcross.data import Ids, Interactions
from skcross.data.history import append_history
from skcross.data.rows import Rows, pair_keys, select
from skcross.nesting import ANONYMOUS
from skcross.ranking import Eligible, Lists, Scorer

if TYPE_CHECKING:
    from skcross.base.recommender import Recommender


class History(NamedTuple):
    """The users of an audience whom fresh rows change.

    Attributes
    ----------
    rows : Interactions
        Those users, with their training rows and their fresh ones.
    codes : ndarray
        The code in `rows` of each user of the audience, or -1.
    is_outdated : ndarray of bool
        Which users of the audience have taken back a training row.
    """

    rows: Interactions
    codes: IntArray
    is_outdated: BoolArray

    @classmethod
    def of(cls, model: Hooks, audience: Audience, fresh: Rows | None) -> "History | None":
        """Join the result of `read_history` to the training rows, unless it changes nothing."""
        if fresh is None:
            return None
        fresh, is_outdated = dict(fresh), np.zeros(audience.size, dtype=bool)
        cancelled = select(fresh, fresh.pop("cancels")) if "cancels" in fresh else None
        if cancelled is not None:
            is_outdated[cancelled["user"]] = True
        if np.count_nonzero(fresh["weight"] == 0):
            fresh = select(fresh, fresh["weight"] > 0)
        is_changed = is_outdated.copy()
        is_changed[fresh["user"]] = True
        if not (n_changed := np.count_nonzero(is_changed)):
            return None

        is_whole = n_changed == audience.size
        codes = np.arange(n_changed) if is_whole else is_changed.cumsum() * is_changed - 1
        changed = audience if is_whole else audience.take(np.flatnonzero(is_changed))
        users = _anonymous(n_changed) if changed.is_anonymous else Ids("user", changed.ids)
        keys = pair_keys(codes[cancelled["user"]], cancelled["item"]) if cancelled else None
        fresh["user"] = codes[fresh["user"]]
        rows = append_history(model.data_, users, changed.codes, fresh, model._details, keys)
        return cls(rows, codes, is_outdated)

    def take(self, users: IntArray) -> "History":
        """Return it for a part of the audience."""
        return History(self.rows, self.codes[users], self.is_outdated[users])


@lru_cache(maxsize=64)
def _anonymous(n_users: int) -> Ids:
    return Ids("user", pd.Index([ANONYMOUS] * n_users, dtype=object))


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
        return np.concatenate([self.model._serves(rows, self.state, self.domain), [False]])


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
        if history is not None:
            if self._route(Users(model, domain, history.rows), history.codes):
                return
            users = np.where(history.is_outdated, -1, users)
        if np.count_nonzero(users >= 0) and self._route(Users(model, domain), users):
            return
        if len(rest := self.unknown.nonzero()[0]):
            self._groups.append((rest, model._fallback_scorer(domain), users[rest]))

    def _route(self, users: Users, codes: IntArray) -> bool:
        """Make a group of the remaining users whom `users` knows, and tell if none is left."""
        if len(served := (self.unknown & users.known[codes]).nonzero()[0]):
            self._groups.append((served, users.scorer, codes[served]))
            self.unknown[served] = False
        return not np.count_nonzero(self.unknown)

    def __iter__(self) -> Iterator[tuple[IntArray, Scorer, IntArray]]:
        return iter(self._groups)

    def top_k(self, eligible: Eligible, k: int) -> Lists:
        """Return each user's best `k` eligible items."""
        if len(self._groups) == 1:
            _, scorer, codes = self._groups[0]
            return scorer.top_k(codes, eligible, k)
        lists = Lists.empty(len(self.unknown), k)
        for served, scorer, codes in self:
            lists.items[served], lists.scores[served] = scorer.top_k(
                codes, eligible.take(served), k
            )
        return lists


def popularity_scorer(model: Hooks, domain: int) -> Scorer:
    """Return the fallback of a ranking model."""
    users, usual = Users(model, domain), None
    if len(known := np.flatnonzero(users.known)):
        sample = known[:: -(-len(known) // model.settings_["scale_users"])]
        blocks = (users.scorer.block(sample[rows]) for rows in gen_batches(len(sample), 16))
        usual = sum(block.sum(axis=0, dtype=np.float64) for block in blocks) / len(sample)
    return PopularityScorer(model._popularity(domain), usual)  # type: ignore[arg-type]
