"""Ask a model for candidates, and for more of them while the rules leave a list short."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, IntArray
from skcross.compose.rules.selection import Candidates, Policy, lengthen, select
from skcross.data import Catalogue, Ids
from skcross.data.rows import pair_keys
from skcross.exceptions import expecting_unknown_users
from skcross.nesting import recommend

_ROWS_PER_BLOCK = 2**18
_GROWTH = 8


@dataclass(frozen=True)
class Retrieval:
    """One call of ``recommend``.

    Attributes
    ----------
    options : dict
        The call's keyword arguments. Those that are for each user are pandas tables.
    required : pandas.DataFrame or None
        The items that count towards a minimum. They get a request of their own, since a user's
        best may lie deep in the ranking.
    """

    model: Any
    catalogue: Catalogue
    policy: Policy
    k: int
    n_competing: int
    options: dict[str, Any]
    required: pd.DataFrame | None

    def lists(self, users: pd.Index | None) -> pd.DataFrame:
        """Return the lists of `users`, or of the call's anonymous session."""
        places = np.arange(1 if users is None else len(users))
        owners, parts = zip(*self._lists(users, places, self.n_competing), strict=True)
        if len(parts) == 1:
            return parts[0].reset_index(drop=True)
        order = np.argsort(np.concatenate(owners), kind="stable")
        return pd.concat(parts).take(order).reset_index(drop=True)

    def _lists(
        self, users: pd.Index | None, places: IntArray, depth: int
    ) -> Iterator[tuple[IntArray, pd.DataFrame]]:
        """Yield the finished lists of the users at `places`, with the place of each row's user."""
        for block in np.array_split(
            places, min(len(places), len(places) * depth // _ROWS_PER_BLOCK) or 1
        ):
            asked = None if users is None else users[block]
            options = (
                self.options if users is None or len(block) == len(users) else self._for(asked)
            )
            table, candidates, has_more = self._candidates(asked, depth, options)
            chosen, misses = select(candidates, self.policy, self.k, self.n_competing)
            is_short = (chosen < 0).any(axis=1)
            needs_more = (is_short & (candidates.n_best == depth)) | (misses & has_more)
            if self.policy.quotas.can_overlap:
                has_spares = (chosen >= 0).sum(axis=1) < candidates.n_best
                for stuck in np.flatnonzero(is_short & ~needs_more & has_spares):
                    rows = np.arange(*candidates.starts[stuck : stuck + 2])
                    lengthen(chosen[stuck], rows, candidates.item, self.policy.quotas)
            user, rank = np.nonzero((chosen >= 0) & ~needs_more[:, None])
            yield block[user], table.take(chosen[user, rank]).assign(rank=rank + 1)
            if needs_more.any():
                with expecting_unknown_users():  # They have been counted.
                    deeper = list(self._lists(users, block[needs_more], _GROWTH * depth))
                yield from deeper

    def _candidates(
        self, users: pd.Index | None, depth: int, options: dict[str, Any]
    ) -> tuple[pd.DataFrame, Candidates, BoolArray]:
        """Return the model's rows, the same in codes, and for whom a minimum may find more."""

        def ask(**changes: Any) -> tuple[pd.DataFrame, IntArray, IntArray]:
            table = recommend(self.model, users, depth, **options | changes)
            if users is None:
                return table, np.zeros(len(table), dtype=int), np.array([len(table)])
            owner = Ids("user", users).find(table["user"])
            return table, owner, np.bincount(owner, minlength=len(users))

        table, owner, n_best = ask()
        item, has_more = self.catalogue.encode(table)[0], n_best == depth
        if self.required is not None and has_more.any():
            with expecting_unknown_users():
                extra, extra_owner, n_extra = ask(candidates=self.required)
            owner, item = np.r_[owner, extra_owner], np.r_[item, self.catalogue.encode(extra)[0]]
            rows = np.flatnonzero(~pd.Index(pair_keys(owner, item)).duplicated())
            rows = rows[np.argsort(owner[rows], kind="stable")]
            table, owner, item = pd.concat([table, extra]).take(rows), owner[rows], item[rows]
            has_more &= n_extra == depth
        starts = np.searchsorted(owner, np.arange(len(n_best) + 1))
        score = table["score"].to_numpy(dtype=np.float64, copy=True)
        return table, Candidates(starts, n_best, item, score), has_more

    def _for(self, users: Any) -> dict[str, Any]:
        """Cut the options that are for each user to `users`."""
        return {
            name: given[Ids("user", users).find(given["user"]) >= 0]
            if isinstance(given, pd.DataFrame) and "user" in given.columns
            else given
            for name, given in self.options.items()
        }
