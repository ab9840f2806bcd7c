"""A user's separate presence in each domain, and the users that domains share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import IntArray
from skcross.base.hooks import Hooks
from skcross.data import Interactions
from skcross.data.rows import find_keys, pair_keys
from skcross.data.tables import rows_by_code


@dataclass(frozen=True)
class Accounts:
    """One account for each user and domain in which they have rows, by domain and then by user.

    Attributes
    ----------
    user, domain : ndarray
        Whose each account is, and where.
    matrix : scipy.sparse.csr_array
        The weights, as accounts by the items of all domains.
    """

    user: IntArray
    domain: IntArray
    matrix: sparse.csr_array

    @classmethod
    def of(cls, data: Interactions) -> Self:
        """Split the users of `data`."""
        # A stable sort by domain leaves each domain's rows in the order of users and items.
        order = np.concatenate(rows_by_code(data.domain, data.n_domains))
        user, domain = data.user[order], data.domain[order]
        starts = np.flatnonzero(np.diff(pair_keys(domain, user), prepend=-1))
        entries = data.weight[order], data.item[order], np.int32(np.append(starts, len(data)))
        matrix = sparse.csr_array(entries, (len(starts), data.n_items))
        return cls(user[starts], domain[starts], matrix)

    def __len__(self) -> int:
        return len(self.user)

    @property
    def n_rows(self) -> IntArray:
        """The number of rows of each account."""
        return np.diff(self.matrix.indptr)

    def span(self, domain: int) -> slice:
        """Return the range of a domain's accounts."""
        return slice(*np.searchsorted(self.domain, [domain, domain + 1]).tolist())

    def find(self, user: IntArray, domain: IntArray) -> IntArray:
        """Return the account of each user in each domain, or -1."""
        return find_keys(pair_keys(self.domain, self.user), pair_keys(domain, user))

    def bridges(self, source: int, destination: int) -> tuple[IntArray, IntArray]:
        """Return the accounts, in each of two domains, of the users who are in both."""
        here, there = self.span(source), self.span(destination)
        _, first, second = np.intersect1d(
            self.user[here], self.user[there], assume_unique=True, return_indices=True
        )
        return first + here.start, second + there.start


def trained_accounts(model: Hooks) -> Accounts:
    """Return the accounts that the model was fitted on."""
    return model._remember("accounts", lambda: Accounts.of(model.data_))


def require_shared_users(model: Hooks) -> None:
    """Refuse several domains of which none, or not the model's target, shares a user."""
    activity, catalogue, target = model.data_.activity, model.data_.catalogue, model._target()
    linked = activity[np.diff(activity.indptr) > 1].indices
    if target is not None:
        linked = linked[linked == catalogue.find_domain(target)]
    if len(np.unique(activity.indices)) > 1 and not len(linked):
        names = catalogue.domains.values.tolist()
        which = f"the domains {names}" if target is None else f"{target!r} and the other domains"
        raise ValueError(
            f"{type(model).__name__} needs shared users, but {which} have no user in common: no "
            "id overlaps. Give each person the same id everywhere, use a model that reads tags or "
            "reviews, or fit each domain alone with SingleDomain."
        )
