"""Trace tags back to the rows that they came from, so that hiding a row hides its tags too.

Users' and items' tags are often two sums of one table of (user, item, tag) rows. A hidden pair then
still shares its tags, and a ranker would learn to trust a match that no future pair will have.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from skcross.data import Interactions
from skcross.data.features import sum_by_owner

_LEAST_COVERAGE = 0.9
_MOST_ENTRIES = 1e9
_ROWS_PER_BLOCK = 20_000


def with_taggings(data: Interactions) -> Interactions:
    """Return `data` with each tag's weight shared among the pairs that can have given it.

    That is done only if nearly every tag of a user is on one of their items, and nearly every tag
    of an item on one of its users, which tags from anywhere else would not be.
    """
    users, items = data.user_tags, data.item_tags
    if users is None or items is None or len(data.taggings) == 2 or not len(data):
        return data
    place = items.names.find(users.names.values)
    if (place >= 0).mean() < _LEAST_COVERAGE or np.diff(users.matrix.indptr)[
        data.user
    ].sum() > _MOST_ENTRIES:
        return data
    entries = np.ones((place >= 0).sum()), (np.flatnonzero(place >= 0), place[place >= 0])
    to_items = sparse.csr_array(entries, (len(users.names), len(items.names)))
    of_users, of_items = (users.matrix @ to_items).sign(), items.matrix.sign()
    blocks = (slice(n, n + _ROWS_PER_BLOCK) for n in range(0, len(data), _ROWS_PER_BLOCK))
    shared = sparse.vstack([of_users[data.user[b]] * of_items[data.item[b]] for b in blocks], "csr")

    taggings = {}
    for owner, tags, by_pair in ("user", users, shared @ to_items.T), ("item", items, shared):
        codes = getattr(data, owner)
        n_pairs = sum_by_owner(by_pair, codes, tags.matrix.shape[0])
        if n_pairs.nnz < _LEAST_COVERAGE * tags.matrix.nnz:
            return data
        n_pairs.data = 1 / n_pairs.data
        row, tag = by_pair.nonzero()
        shares = (tags.matrix * n_pairs)[codes[row], tag]
        taggings[owner] = sparse.csr_array((shares, (row, tag)), by_pair.shape)
    return replace(data, taggings=taggings | data.taggings)
