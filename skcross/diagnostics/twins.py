"""Find one product under two ids, by the audience that both ids have."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse, stats

from skcross._typing import IntArray
from skcross.data import Interactions

_LIKENESS = 0.8  # the least Jaccard index of twins' audiences
_FALSE_DISCOVERY_RATE = 0.05
_ITEMS_PER_BLOCK = 512


def find_twins(data: Interactions) -> pd.DataFrame:
    """Return ``first, second, users``: pairs of item codes, and how many users have both.

    Twins have nearly the same audience among the users who are active in both their domains. Rare
    items can have that by chance, so pairs must also pass the Benjamini-Hochberg procedure.
    """
    by_item = data.to_matrix(np.ones(len(data), np.int32)).T.tocsr()
    activity, found = data.activity.tocsc(), []
    for here, there in combinations_with_replacement(range(data.n_domains), 2):
        rows_here, rows_there = activity[:, [here, there]].toarray().T.astype(np.float64)
        users = np.flatnonzero(rows_here * rows_there)
        if len(users) < 2:
            continue
        users = users[np.argsort((rows_here * rows_there)[users], kind="stable")]
        left, right = (by_item[data.span(domain)][:, users] for domain in (here, there))
        first, second, common = _alike(left, right, is_same=here == there)
        # Unequal activity makes coincidences as likely as they are among fewer, equal users.
        population = left.nnz * right.nnz / (rows_here @ rows_there)
        sizes = np.diff(left.indptr), np.diff(right.indptr)
        lengths = sizes[0][first], sizes[1][second]
        population = np.maximum(round(population), lengths[0] + lengths[1] - common)
        chance = stats.hypergeom.sf(common - 1, population, *lengths)
        n_pairs = (sizes[0] > 1).sum() * (sizes[1] > 1).sum() / (1 + (here == there))
        allowed = _FALSE_DISCOVERY_RATE * stats.rankdata(chance, "max") / max(n_pairs, 1)
        is_twin = chance <= chance[chance <= allowed].max(initial=-1)
        pairs = np.c_[first + data.span(here).start, second + data.span(there).start, common]
        found.append(pairs[is_twin])
    return pd.DataFrame(
        np.vstack([np.empty((0, 3), np.int64), *found]), columns=["first", "second", "users"]
    )


def _alike(left: sparse.csr_array, right: sparse.csr_array, *, is_same: bool) -> IntArray:
    """Return the rows of `left` and of `right` that are alike, and their columns in common."""
    left_sizes, right_sizes = np.diff(left.indptr), np.diff(right.indptr)
    left_starts, right_starts = _beginnings(left), _beginnings(right).T.tocsr()
    found = []
    for start in range(0, left.shape[0], _ITEMS_PER_BLOCK):
        first, second = (left_starts[start : start + _ITEMS_PER_BLOCK] @ right_starts).nonzero()
        first = first + start
        sizes = np.sort([left_sizes[first], right_sizes[second]], axis=0)
        may_be = (sizes[0] >= _LIKENESS * sizes[1]) & ((first < second) | (not is_same))
        first, second, total = first[may_be], second[may_be], sizes.sum(axis=0)[may_be]
        common = left[first].multiply(right[second]).sum(axis=1)
        found.append(np.c_[first, second, common][common >= _LIKENESS * (total - common)])
    return np.vstack(found).T


def _beginnings(matrix: sparse.csr_array) -> sparse.csr_array:
    """Keep so much of the start of each row that two rows that are alike must meet in it.

    With the least active users first, few other rows do. Rows of one entry prove nothing.
    """
    matrix = matrix.sorted_indices()
    sizes = np.diff(matrix.indptr)
    n_kept = np.where(sizes > 1, sizes - np.ceil(_LIKENESS * sizes - 1e-9) + 1, 0)
    place = np.arange(matrix.nnz) - np.repeat(matrix.indptr[:-1], sizes)
    matrix.data *= place < np.repeat(n_kept, sizes)
    matrix.eliminate_zeros()
    return matrix
