"""Splitters that hold out whole users of the target."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skcross._typing import BoolArray, Table
from skcross.data import as_table
from skcross.data.tables import read_weights
from skcross.model_selection.splitters.base import CodedRows, RandomSplitter, Splitter
from skcross.parameters import Count, Fraction, ProperFraction, Seed


class ColdUserSplit(RandomSplitter):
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
        super().__init__(target, n_splits=n_splits, test_size=test_size, random_state=random_state)
        self.users = users

    def _describe(self) -> str:
        who = "the users who are known elsewhere"
        return f"all the rows{self._where} of a random {self.test_size:.0%} of {who}"

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        if self.users is not None:
            return _hold_out_users(self, rows, _users_among(rows, self.users), "users that X has.")
        who = (
            f"users with rows both in target={self.target!r} and in another domain. Name a target "
            "that shares user ids with another domain, or use WarmSplit."
        )
        return _hold_out_users(self, rows, _users_with(rows, ~rows.in_target), who)


class BridgeUserSplit(RandomSplitter):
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
        super().__init__(target, n_splits=n_splits, test_size=test_size, random_state=random_state)
        self.friends = friends

    def _describe(self) -> str:
        return (
            f"all the rows{self._where} of a random {self.test_size:.0%} of the users with friends"
        )

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        friends = as_table(self.friends, ("user", "friend"), name="friends")
        is_loop = friends["user"].to_numpy() == friends["friend"].to_numpy()
        ties = friends[(read_weights(friends, "friends") > 0) & ~is_loop]
        eligible = _users_among(rows, ties["user"]) | _users_among(rows, ties["friend"])
        return _hold_out_users(self, rows, eligible, "users who are both in X and in friends.")


class NewDomainSplit(Splitter):
    """Hold out a whole domain, apart from the rows of a few early users.

    It asks how well a model serves a domain that has just opened. A model needs `item_features`
    to know the items that no early user has.

    Parameters
    ----------
    target : hashable
        The new domain.
    keep : float, default=0.0
        The share of the target's users whose rows stay in training. All its other users are held
        out, also those who have no row elsewhere.
    n_splits : int, default=1
        How many times to draw the early users.
    random_state : int, RandomState or None
        Fixes the splits. With one seed, a larger `keep` keeps the users of a smaller one.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> train, test = next(NewDomainSplit("music").split(X))
    >>> set(X["domain"].iloc[train]), set(X["domain"].iloc[test])
    ({'book'}, {'music'})
    """

    _advice = "Name as the target one of several domains, and set keep below 1."

    def __init__(
        self,
        target: Hashable | None = None,
        keep: Fraction = 0.0,
        *,
        n_splits: Count = 1,
        random_state: Seed = None,
    ) -> None:
        self.target = target
        self.keep = keep
        self.n_splits = n_splits
        self.random_state = random_state

    def _describe(self) -> str:
        early = f", apart from those of {100 * self.keep:g}% of its users" if self.keep else ""
        return f"all the rows{self._where}{early}"

    def _hold_out(self, rows: CodedRows) -> Iterator[BoolArray]:
        rng = check_random_state(self.random_state)
        users = np.flatnonzero(_users_with(rows, rows.in_target))
        n_early = max(round(self.keep * len(users)), int(self.keep > 0))
        for _ in range(self.n_splits):
            yield rows.in_target & ~np.isin(rows.user, rng.permutation(users)[:n_early])


def _hold_out_users(
    splitter: RandomSplitter, rows: CodedRows, eligible: BoolArray, who: str
) -> Iterator[BoolArray]:
    pool = np.flatnonzero(eligible & _users_with(rows, rows.in_target))
    if not len(pool):
        raise ValueError(f"{type(splitter).__name__} finds no test user: it needs {who}")
    for chosen in splitter._draw(pool):
        yield np.isin(rows.user, chosen, kind="table") & rows.in_target


def _users_with(rows: CodedRows, among: BoolArray) -> BoolArray:
    """Tell which users have a row of positive weight `among` the rows."""
    return np.bincount(rows.user, among & rows.has_weight) > 0


def _users_among(rows: CodedRows, ids: Any) -> BoolArray:
    return np.isin(np.arange(len(rows.users)), rows.users.match(rows.users.select(ids)))
