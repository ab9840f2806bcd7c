"""Find twins: one product under two ids, or under one id in two domains."""

from collections.abc import Container
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.data import Interactions, encode
from skcross.data.interactions import pair_matrix

_TWIN_JACCARD = 0.8  # the least Jaccard index of twins' audiences
_NEAR_MISS = 0.6  # from here up to that, two items merely go together
# Items with a true index of 0.8 reach this by a 4% chance.
_SURE_JACCARD, _MANY_USERS = 0.95, 14
_RISK = 0.05
_N_IDS_TRIED, _SHARE_OF_IDS, _RISK_OF_IDS = 100, 1 / 3, 1e-3
_ITEMS_PER_BLOCK = 512
_NO_PAIRS = np.empty((0, 3), dtype=np.int64)


def encode_every_row(table: pd.DataFrame) -> tuple[Interactions, IntArray, IntArray]:
    """Code `table` for `find_twins`, whatever its weights, and give each row's user and item."""
    table = table[table.columns.intersection(["user", "item", "domain", "rating"])]
    if "rating" in table.columns:  # only their equality matters, so they may be words
        table = table.assign(rating=table.groupby("rating", sort=False, observed=True).ngroup())
    data = encode(table, details=("rating",))
    return data, data.users.encode(table["user"]), data.catalogue.encode(table)[0]


def twin_matrix(twins: pd.DataFrame, n_items: int) -> sparse.csr_array:
    """Return items by items, true for each two twins."""
    links = pair_matrix(twins["first"].to_numpy(), twins["second"].to_numpy(), (n_items, n_items))
    return links + links.T


def find_twins(data: Interactions, domains: Container[int] | None = None) -> pd.DataFrame:
    """Return ``first, second, users``: pairs of item codes, and how many users have both.

    With `domains`, only the twins of those domains' items are looked for.
    """
    by_item = data.to_matrix(np.ones(len(data), np.int32)).T.tocsr()
    activity = data.activity.tocsc().astype(np.float64)
    by_audience, by_id = [_NO_PAIRS], [_NO_PAIRS]
    for here, there in combinations_with_replacement(range(data.n_domains), 2):
        if domains is not None and here not in domains and there not in domains:
            continue
        weight = activity[:, [here, there]].toarray().prod(axis=1)
        users = np.flatnonzero(weight)
        if len(users) < 2:
            continue
        users = users[np.argsort(weight[users], kind="stable")]
        left, right = (by_item[data.span(domain)][:, users] for domain in (here, there))
        starts = [data.span(here).start, data.span(there).start, 0]
        by_audience.append(_with_one_audience(left, right, is_same=here == there) + starts)
        if here != there:
            equal = data.catalogue.items[there].find(data.catalogue.items[here].values)
            by_id.append(_with_one_id(left, right, equal) + starts)
    pairs = np.vstack(by_audience)
    twins = np.unique(np.vstack([pairs[_are_rated_alike(data, *pairs.T)], *by_id]), axis=0)
    return pd.DataFrame(twins, columns=["first", "second", "users"])


def _with_one_id(left: sparse.csr_array, right: sparse.csr_array, equal: IntArray) -> IntArray:
    """Return the rows of two domains that have `equal` ids, if those name the same products.

    Domains often number their own items from 0. An id names one product in both if, for most of
    the popular ids, no item of the other domain has an audience as like it as its namesake's.
    """
    first = np.flatnonzero(equal >= 0)
    second = equal[first]
    left_sizes, right_sizes = np.diff(left.indptr), np.diff(right.indptr)
    size = np.minimum(left_sizes[first], right_sizes[second])
    tried = np.argsort(-size, kind="stable")[: min(_N_IDS_TRIED, np.count_nonzero(size))]
    if not len(tried):
        return _NO_PAIRS
    common = (left[first[tried]] @ right.T).tocoo()
    similarity = common.data / np.sqrt(right_sizes[common.col])
    is_namesake = common.col == second[tried][common.row]
    own = np.bincount(common.row, similarity * is_namesake, len(tried))
    n_as_like = np.bincount(common.row, similarity >= own[common.row], len(tried))
    n_best = np.count_nonzero((own > 0) & (n_as_like == 1))
    chance = stats.binom.sf(n_best - 1, len(tried), 1 / np.count_nonzero(right_sizes))
    if n_best < _SHARE_OF_IDS * len(tried) or chance > _RISK_OF_IDS:
        return _NO_PAIRS
    pairs = np.c_[first, second, left[first].multiply(right[second]).sum(axis=1)]
    return pairs[pairs[:, 2] > 0]


def _with_one_audience(
    left: sparse.csr_array, right: sparse.csr_array, *, is_same: bool
) -> IntArray:
    """Return the rows of two domains that have nearly the same users, among those of both.

    Rare items can have that by chance, so pairs must also pass the Benjamini-Hochberg procedure.
    The parts of a series can have it too: `_stand_out` and the ratings tell those apart.
    """
    first, second, common = _alike(left, right, is_same=is_same)
    chance = _chance(left[first], right, second)
    n_left, n_right = ((np.diff(side.indptr) > 1).sum() for side in (left, right))
    allowed = _RISK * stats.rankdata(chance, "max") / max(n_left * n_right / (1 + is_same), 1)
    is_real = chance <= chance[chance <= allowed].max(initial=-1)
    either = np.diff(left.indptr)[first] + np.diff(right.indptr)[second] - common
    return np.c_[first, second, common][is_real][_stand_out(common[is_real], either[is_real])]


def _stand_out(common: IntArray, either: IntArray) -> BoolArray:
    """Tell which pairs of two domains are more alike than items that go together would be.

    Those grow rarer as the index rises, so their near misses outnumber their matches. Where the
    matches are clearly more, the catalogue has duplicates. Elsewhere a pair must prove itself.
    """
    is_match = common / either >= _TWIN_JACCARD
    if stats.binom.sf(is_match.sum() - 1, len(common), 0.5) < _RISK:
        return is_match
    return (common / either >= _SURE_JACCARD) & (common >= _MANY_USERS)


def _are_rated_alike(
    data: Interactions, first: IntArray, second: IntArray, common: IntArray
) -> BoolArray:
    """Tell which pairs get one rating from nearly every user who has both, or have no ratings."""
    if data.rating is None:
        return np.ones(len(first), dtype=bool)
    by_item = data.to_matrix(pd.factorize(data.rating)[0] + 1).T.tocsr()  # 0 if there is none
    left, right = by_item[first], by_item[second]
    n_unlike = (left - right).multiply(left).multiply(right).astype(bool).sum(axis=1)
    return (common - n_unlike) / common >= _TWIN_JACCARD


def _chance(audiences: sparse.csr_array, items: sparse.csr_array, rows: IntArray) -> FloatArray:
    """Return how likely each of the `rows` of `items` was to have so much of its audience anyway.

    A few heavy users account for most of the rare items, so a user's chance of having an item is
    their share of the other items of about its size.
    """
    sizes = np.diff(items.indptr)
    band = np.log2(sizes.clip(1)).astype(int)
    in_band = (
        sparse.csr_array((np.ones(len(band)), (band, np.arange(len(band))))) @ items
    ).toarray()
    pair, user = audiences.multiply(items[rows]).nonzero()
    # The item itself is replaced by the user's overall rate, which serves a band of few items.
    overall = np.minimum(sizes[rows[pair]] * items.sum(axis=0)[user] / items.nnz, 1)
    has = (in_band[band[rows[pair]], user] - 1 + overall) / np.bincount(band)[band[rows[pair]]]
    size, common = np.diff(audiences.indptr), np.bincount(pair, minlength=len(rows))
    log_choices = -np.log1p(size) - special.betaln(size - common + 1, common + 1)
    return np.exp(log_choices + np.bincount(pair, np.log(has), len(rows)))


def _alike(left: sparse.csr_array, right: sparse.csr_array, *, is_same: bool) -> IntArray:
    """Return the rows of `left` and of `right` that are alike, and their columns in common."""
    left_sizes, right_sizes = np.diff(left.indptr), np.diff(right.indptr)
    left_starts, right_starts = _prefixes(left), _prefixes(right).T.tocsr()
    found = []
    for start in range(0, left.shape[0], _ITEMS_PER_BLOCK):
        first, second = (left_starts[start : start + _ITEMS_PER_BLOCK] @ right_starts).nonzero()
        first = first + start
        sizes = np.sort([left_sizes[first], right_sizes[second]], axis=0)
        may_be = (sizes[0] / sizes[1] >= _NEAR_MISS) & ((first < second) | (not is_same))
        first, second, total = first[may_be], second[may_be], sizes.sum(axis=0)[may_be]
        common = left[first].multiply(right[second]).sum(axis=1)
        found.append(np.c_[first, second, common][common / (total - common) >= _NEAR_MISS])
    return np.vstack(found).T


def _prefixes(matrix: sparse.csr_array) -> sparse.csr_array:
    """Keep so much of the start of each row that two rows that are alike must meet in it.

    With the least active users first, few other rows do. Rows of one entry prove nothing.
    """
    matrix = matrix.sorted_indices()
    sizes = np.diff(matrix.indptr)
    n_kept = np.where(sizes > 1, sizes - np.ceil(_NEAR_MISS * sizes - 1e-9) + 1, 0)
    place = np.arange(matrix.nnz) - np.repeat(matrix.indptr[:-1], sizes)
    matrix.data *= place < np.repeat(n_kept, sizes)
    matrix.eliminate_zeros()
    return matrix
