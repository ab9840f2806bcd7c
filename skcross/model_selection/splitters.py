"""Splitters hold out rows of the target domain and keep all others for training.

The rows of one (user, item, domain) always go the same way, so a repeat cannot leak. Which rows are
held out depends on their ids, not on their order in the table.
"""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from skcross._typing import BoolArray, IntArray, Table
from skcross.data import Ids, as_table
from skcross.data.coding import encode_items
from skcross.data.tables import read_times, read_weights, reject_rows
from skcross.parameters import Count, ProperFraction, Seed, check_parameters


@dataclass(frozen=True)
class _Rows:
    """A table with the codes of each row's user, domain and item."""

    table: pd.DataFrame
    users: Ids
    user: IntArray
    domain: IntArray
    item: IntArray
    in_target: BoolArray

    @classmethod
    def of(cls, X: Table, target: Hashable | None) -> Self:
        table = as_table(X)
        (users, user), (catalogue, item) = Ids.factorize("user", table["user"]), encode_items(table)
        domain = catalogue.item_domain[item]
        in_target = np.full(len(table), True)
        if target is not None:
            in_target = domain == catalogue.find_domain(target)
        return cls(table, users, user, domain, item, in_target)

    @cached_property
    def pair(self) -> IntArray:
        """The code of each row's (user, item) pair, in the order of their ids."""
        return np.unique(self.user.astype(np.int64) << 32 | self.item, return_inverse=True)[1]

    def users_with(self, rows: BoolArray) -> BoolArray:
        """Tell which users have a row of positive weight among `rows`."""
        teaching = self.user[rows & (read_weights(self.table) > 0)]
        return np.bincount(teaching, minlength=len(self.users)) > 0

    def users_among(self, ids: Any) -> BoolArray:
        """Tell which users are in `ids`."""
        return np.isin(np.arange(len(self.users)), self.users.match(self.users.select(ids)))


class _Splitter(BaseCrossValidator):
    target: Hashable | None
    n_splits: int
    test_size: float

    def split(
        self, X: Table, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the positions of the training rows and of the held-out rows of each split.

        Parameters
        ----------
        X : table
            The interactions.
        y, groups : None
            Ignored.
        """
        check_parameters(self)
        for held_out in self._hold_out(_Rows.of(X, self.target)):
            if not held_out.any() or held_out.all():
                missing = "training row" if held_out.any() else "test user"
                raise ValueError(
                    f"{type(self).__name__} leaves no {missing} with test_size={self.test_size}: "
                    "the users have too few rows. Change test_size, or bring more data."
                )
            yield np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def get_n_splits(self, X: Table = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    @abstractmethod
    def _hold_out(self, rows: _Rows) -> Iterator[BoolArray]:
        """Yield the held-out rows of each split."""


class _RandomSplitter(_Splitter):
    random_state: Seed

    def _draw(self, eligible: BoolArray) -> Iterator[BoolArray]:
        """Yield `test_size` of the eligible for each split, reusing none until all have served."""
        rng, pool = check_random_state(self.random_state), np.flatnonzero(eligible)
        per_shuffle = max(int(1 / self.test_size + 1e-9), 1)
        for split in range(self.n_splits):
            turn = split % per_shuffle
            if turn == 0:
                shuffled = rng.permutation(pool)
            start, stop = (round(edge * self.test_size * len(pool)) for edge in (turn, turn + 1))
            chosen = np.zeros(len(eligible), dtype=bool)
            chosen[shuffled.take(np.arange(start, max(stop, start + 1)), mode="wrap")] = True
            yield chosen

    def _hold_out_users(self, rows: _Rows, eligible: BoolArray, who: str) -> Iterator[BoolArray]:
        eligible = eligible & rows.users_with(rows.in_target)
        if not eligible.any():
            raise ValueError(f"{type(self).__name__} finds no test user: it needs {who}")
        for chosen in self._draw(eligible):
            yield chosen[rows.user] & rows.in_target


class ColdUserSplit(_RandomSplitter):
    """Hold out all the target rows of some users who are also active in another domain.

    It asks how well a model serves people who are new to the target.

    Parameters
    ----------
    target : hashable
        The domain to hold out from.
    n_splits : int, default=5
        The number of splits. No user is held out twice until all have been.
    test_size : float, default=0.2
        The share of the eligible users in each split.
    users : collection of ids, optional
        The eligible users, if they are known in some other way, such as by their tags. Then one
        domain is enough.
    random_state : int, RandomState or None
        Fixes the splits.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> train, test = next(ColdUserSplit("music", random_state=0).split(X))
    >>> set(X.iloc[train].merge(X.iloc[test][["user"]])["domain"])
    {'book'}
    """

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        n_splits: Count = 5,
        test_size: ProperFraction = 0.2,
        users: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.target = target
        self.n_splits = n_splits
        self.test_size = test_size
        self.users = users
        self.random_state = random_state

    def _hold_out(self, rows: _Rows) -> Iterator[BoolArray]:
        if self.users is not None:
            return self._hold_out_users(rows, rows.users_among(self.users), "users that X has.")
        who = (
            f"users with rows both in target={self.target!r} and in another domain. Name a target "
            "that shares user ids with another domain, or use WarmSplit."
        )
        return self._hold_out_users(rows, rows.users_with(~rows.in_target), who)


class BridgeUserSplit(_RandomSplitter):
    """Hold out all the rows of some users who have friends.

    It asks how well a model serves people who are known only through a social network.

    Parameters
    ----------
    friends : table
        ``user, friend[, weight]``. A user at either end of a friendship is eligible.
    target : hashable, optional
        The domain to hold out from; by default all.
    n_splits : int, default=5
        The number of splits. No user is held out twice until all have been.
    test_size : float, default=0.2
        The share of the eligible users in each split.
    random_state : int, RandomState or None
        Fixes the splits.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> data = make_cross_domain(random_state=0)
    >>> train, test = next(BridgeUserSplit(data.friends).split(data.interactions))
    >>> data.interactions["user"].iloc[test].nunique()
    120
    """

    def __init__(
        self,
        friends: Table,
        target: Hashable | None = None,
        *,
        n_splits: Count = 5,
        test_size: ProperFraction = 0.2,
        random_state: Seed = None,
    ) -> None:
        self.friends = friends
        self.target = target
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

    def _hold_out(self, rows: _Rows) -> Iterator[BoolArray]:
        friends = as_table(self.friends, ("user", "friend"), name="friends")
        is_loop = friends["user"].to_numpy() == friends["friend"].to_numpy()
        ties = friends[(read_weights(friends, "friends") > 0) & ~is_loop]
        eligible = rows.users_among(ties["user"]) | rows.users_among(ties["friend"])
        return self._hold_out_users(rows, eligible, "users who are both in X and in friends.")


class WarmSplit(_RandomSplitter):
    """Hold out a random share of the target's rows, leaving each user at least one there.

    It asks how well a model serves people who are already active in the target.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default all.
    n_splits : int, default=5
        The number of splits. No pair is held out twice until all have been.
    test_size : float, default=0.2
        The share of the target's (user, item) pairs in each split.
    random_state : int, RandomState or None
        Fixes the splits.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> train, test = next(WarmSplit("music", random_state=0).split(X))
    >>> round(len(test) / (X["domain"] == "music").sum().item(), 1)
    0.2
    """

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        n_splits: Count = 5,
        test_size: ProperFraction = 0.2,
        random_state: Seed = None,
    ) -> None:
        self.target = target
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state

    def _hold_out(self, rows: _Rows) -> Iterator[BoolArray]:
        row = np.empty(rows.pair.max() + 1, dtype=np.intp)  # any one row of each pair
        row[rows.pair] = np.arange(len(rows.pair))
        in_target = rows.in_target[row]
        owner = pd.factorize(rows.domain[row].astype(np.int64) << 32 | rows.user[row])[0]
        n_pairs = np.bincount(owner)
        luck = check_random_state(self.random_state).permutation(len(owner))
        for chosen in self._draw(in_target):
            # Whoever would lose every pair of a domain keeps a random one.
            emptied = (np.bincount(owner, chosen) == n_pairs)[owner]
            chosen[pd.Series(luck)[emptied].groupby(owner[emptied]).idxmax().to_numpy(int)] = False
            yield chosen[rows.pair]


class TemporalSplit(_Splitter):
    """Hold out the latest rows of the target.

    A repeated pair has the time of its latest row. Equal times go by position in the table.

    Parameters
    ----------
    target : hashable, optional
        The domain to hold out from; by default all.
    test_size : float, default=0.2
        The share of the pairs to hold out: at least one, and never the first.
    per_user : bool, default=True
        Whether to cut each user's own history. Otherwise there is one moment for everyone, so that
        no target row of the training set is later than a held-out one.

    Examples
    --------
    >>> X = pd.DataFrame({"user": 1, "item": list("abcde"), "time": [3, 9, 1, 4, 2]})
    >>> next(TemporalSplit().split(X))
    (array([0, 2, 3, 4]), array([1]))
    """

    n_splits = 1

    def __init__(
        self,
        target: Hashable | None = None,
        *,
        test_size: ProperFraction = 0.2,
        per_user: bool = True,
    ) -> None:
        self.target = target
        self.test_size = test_size
        self.per_user = per_user

    def _hold_out(self, rows: _Rows) -> Iterator[BoolArray]:
        times = read_times(rows.table)
        reject_rows(
            np.isnan(times) & rows.in_target,
            "The 'time' column is null",
            "Fill it, or name a target whose rows all have a time.",
        )
        in_order = np.flatnonzero(rows.in_target)[np.argsort(times[rows.in_target], kind="stable")]
        latest = in_order[~pd.Series(rows.pair[in_order]).duplicated(keep="last").to_numpy()]
        histories = pd.Series(latest).groupby(rows.user[latest] * self.per_user)
        length, place = histories.transform("size"), histories.cumcount()
        n_held = np.floor(length * self.test_size + 0.5).clip(1, None).clip(None, length - 1)
        yield np.isin(rows.pair, rows.pair[latest[(place >= length - n_held).to_numpy()]])
