"""Choose, round by round, the rows that a rehearsal hides."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skcross._typing import BoolArray, IntArray
from skcross.data import Interactions

_N_GROUPS = 8
_HIDDEN_SHARE = 0.2


class Hidden(NamedTuple):
    """What a round hides: some rows, and some of the target's items."""

    rows: BoolArray
    items: BoolArray


class Casting:
    """Chooses, round by round, the users who play each case and the rows that they lose.

    Parameters
    ----------
    data : Interactions
        The training rows.
    domain : int
        The target.
    has_side_data : ndarray of bool
        Which users have friends or tags.
    quota : int
        The most users of one case in a round.
    rng : numpy.random.Generator
        Fixes the choices.
    """

    def __init__(
        self,
        data: Interactions,
        domain: int,
        has_side_data: BoolArray,
        quota: int,
        rng: np.random.Generator,
    ) -> None:
        self.data, self.quota, self.seed = data, quota, int(rng.integers(2**32))
        self.in_target, self.span = data.domain == domain, data.span(domain)
        n_own = np.bincount(data.user[self.in_target], minlength=data.n_users)
        has_sources = np.bincount(data.user[~self.in_target], minlength=data.n_users) > 0
        self.order = rng.permutation(np.flatnonzero(n_own))
        self.can_play = n_own > 1, has_sources, has_side_data

    def hide(self, number: int) -> Hidden:
        """Return what round `number` hides. It is little, so the rest is like the whole."""
        rng = np.random.default_rng([self.seed, number])  # rounds may run in any order
        group = (np.arange(len(self.order)) - number) % _N_GROUPS
        warm, cold, bare = (
            self._pick(self.order[np.isin(group, groups) & able[self.order]], rng)
            for groups, able in zip([(2, 3, 4), (0,), (1,)], self.can_play, strict=True)
        )
        user = self.data.user
        # A warm user loses at least one target row, and keeps at least one.
        draws = pd.Series(rng.random(len(user))).where(self.in_target)
        of_user = draws.groupby(user)
        is_drawn = (draws < _HIDDEN_SHARE) | (draws == of_user.transform("min"))
        is_drawn = (is_drawn & (draws < of_user.transform("max"))).to_numpy()
        rows = (warm[user] & is_drawn) | (cold[user] & self.in_target) | bare[user]
        return Hidden(rows, self._lost_items(rows, rng))

    def _lost_items(self, rows: BoolArray, rng: np.random.Generator) -> BoolArray:
        """Hide the items that lose all their `rows`: to be on offer would give them away.

        Where side data name items that nobody has chosen, a like share stays on offer.
        """
        degree = self.data.item_degree[self.span]
        n_hidden = np.bincount(self.data.item[rows], minlength=self.data.n_items)[self.span]
        n_unchosen, n_rare = np.sum(degree == 0), np.sum(degree <= 1)
        stays = rng.random(len(degree)) * n_rare < n_unchosen
        return (degree > 0) & (n_hidden == degree) & ~stays

    def _pick(self, users: IntArray, rng: np.random.Generator) -> BoolArray:
        picked = np.zeros(self.data.n_users, dtype=bool)
        picked[rng.permutation(users)[: self.quota]] = True
        return picked
