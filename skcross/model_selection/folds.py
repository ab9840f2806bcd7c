"""What is asked of every model on one split: the held-out rows that count, in each view."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, IntArray
from skcross.data.dislikes import find_disliked_pairs
from skcross.data.ids import as_column
from skcross.data.interactions import pair_matrix
from skcross.data.tables import read_weights
from skcross.model_selection.twins import encode_every_row, find_twins, twin_matrix

_FEW_NEW_ITEMS = 0.01  # of the held-out rows; any split leaves a rare item or two out
_HISTORY_EDGES = (1, 6, 21, 101)
_HISTORY_SIZES = ("1-5", "6-20", "21-100", "101+")
_HISTORY_LABELS = ("none", *(f"{size} elsewhere" for size in _HISTORY_SIZES), *_HISTORY_SIZES)


@dataclass(frozen=True)
class View:
    """Some held-out rows, and the lists that they are held against.

    Attributes
    ----------
    rows : ndarray
        The positions of the rows, on which predicted ratings are judged.
    relevant : ndarray
        Those of them that count as hits.
    filters : dict
        The ``candidates`` or ``exclude`` of ``recommend``.
    """

    rows: IntArray
    relevant: IntArray
    filters: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class Fold:
    """One split.

    Attributes
    ----------
    train : ndarray
        The positions of the training rows.
    views : dict
        ``all`` the held-out rows and, where the table calls for them, those ``without_twins``,
        and those of ``new_items``, also ranked only ``among_new_items``.
    found : pandas.DataFrame
        For each held-out row, whether it ``has_no_weight``, ``is_in_new_domain`` (one with no
        training row, although other held-out domains have some), ``is_dislike``, ``is_repeat``,
        ``has_twin`` among its user's training rows, or ``is_new`` to the catalogue.
    """

    train: IntArray
    views: dict[str, View]
    found: pd.DataFrame


class Protocol:
    """A table, with the rules that say which of its rows are hits.

    Parameters
    ----------
    table : pandas.DataFrame
        The interactions.
    thresholds : dict
        The lowest rating of a hit, by domain.
    exclude_seen : bool
        Whether lists leave out a user's training items, so that a repeat is no hit.
    """

    def __init__(
        self, table: pd.DataFrame, thresholds: Mapping[Hashable, float], exclude_seen: bool
    ) -> None:
        self._table, self._thresholds, self._exclude_seen = table, thresholds, exclude_seen
        self._has_weight = read_weights(table) > 0
        self._data, self._user, self._item = encode_every_row(table)

    def folds(self, splits: Iterable[tuple[IntArray, IntArray]]) -> list[Fold]:
        """Return the folds of `splits`, with the views that any of them calls for."""
        every_row = np.arange(len(self._user))
        splits = [(every_row[train], every_row[test]) for train, test in splits]
        if not splits or not all(len(test) for _, test in splits):
            raise ValueError("cv leaves no test user: every split needs held-out rows.")
        data, items = self._data, self._item[np.concatenate([test for _, test in splits])]
        domains = set(np.unique(data.catalogue.item_domain[items]))
        links = twin_matrix(find_twins(data, domains), data.n_items)
        folds = [self._fold(train, test, links) for train, test in splits]
        found = pd.concat(fold.found for fold in folds)
        found = found[~(found["has_no_weight"] | found["is_in_new_domain"])]
        is_wanted = {
            "without_twins": found["has_twin"].any(),
            "new_items": _FEW_NEW_ITEMS <= found["is_new"].mean() < 1,
            "among_new_items": found["is_new"].mean() >= _FEW_NEW_ITEMS,
        }
        unwanted = [name for name in is_wanted if not is_wanted[name]]
        return [without_views(fold, unwanted) for fold in folds]

    def history_sizes(self, cases: pd.DataFrame, train: IntArray) -> pd.Categorical:
        """Label each case by its user's training pairs in its domain or, if none, in the others."""
        data, rows = self._data, train[self._has_weight[train]]
        seen = pair_matrix(self._user[rows], self._item[rows], (data.n_users, data.n_items))
        items = np.arange(data.n_items)
        domains = pair_matrix(items, data.catalogue.item_domain, (data.n_items, data.n_domains))
        activity = seen.astype(np.int32) @ domains
        user = data.users.find(cases["user"])
        here = activity[user, data.catalogue.domains.find(cases["domain"])]
        size = np.where(here > 0, here, activity.sum(axis=1)[user])
        codes = np.searchsorted(_HISTORY_EDGES, size, side="right")
        codes += len(_HISTORY_SIZES) * (here > 0)
        return pd.Categorical.from_codes(codes, _HISTORY_LABELS, ordered=True)

    def _fold(self, train: IntArray, test: IntArray, links: sparse.csr_array) -> Fold:
        data, user, item = self._data, self._user[test], self._item[test]
        seen = pair_matrix(self._user[train], self._item[train], (data.n_users, data.n_items))
        seen_twins = seen @ links
        is_repeat, has_twin = seen[user, item], seen_twins[user, item]
        domain = data.catalogue.item_domain
        is_open = np.bincount(domain[seen.indices], minlength=data.n_domains)[domain[item]] > 0
        # A domain that happens to open after a cut must not make every model fail.
        is_in_new_domain = ~is_open & is_open.any()
        counts = self._has_weight[test] & ~is_in_new_domain
        is_new = np.bincount(seen.indices, minlength=data.n_items)[item] == 0
        is_dislike = find_disliked_pairs(self._table.iloc[test], self._thresholds)
        is_hit = counts & ~is_dislike & ~(is_repeat & self._exclude_seen)

        def view(kept: BoolArray, **filters: pd.DataFrame) -> View:
            return View(test[kept & counts], test[kept & is_hit], filters)

        # A twin that is no hit must not take up a place in the list either.
        owners = np.unique(user)
        owner, twin = seen_twins[owners].nonzero()
        twins = data.catalogue.decode(twin).assign(user=as_column(data.users.decode(owners[owner])))
        views = {
            "all": view(counts),
            "without_twins": view(~has_twin, exclude=twins),
            "new_items": view(is_new),
            "among_new_items": view(
                is_new, candidates=data.catalogue.decode(np.unique(item[is_new]))
            ),
        }
        found = {
            "is_dislike": is_dislike,
            "is_repeat": is_repeat,
            "has_twin": has_twin,
            "is_new": is_new,
        }
        found = {name: rows & counts for name, rows in found.items()}
        found |= {"has_no_weight": ~self._has_weight[test], "is_in_new_domain": is_in_new_domain}
        return Fold(train, views, pd.DataFrame(found, index=test))


def without_views(fold: Fold, names: Iterable[str]) -> Fold:
    """Return `fold` without some of its views."""
    return replace(fold, views={name: v for name, v in fold.views.items() if name not in names})
