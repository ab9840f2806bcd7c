"""Lay lists out as a table of the caller's ids.

For one user this is most of a request's time, so it keeps clear of pandas' inference of types.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skcross._typing import IntArray
from skcross.data import Ids, Interactions
from skcross.ranking import Lists

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

_FEW_ROWS = 100
_REMEMBERED_ROWS = 2**13
_TEXT = pa.large_string()


def to_table(
    data: Interactions,
    owners: pd.Index,
    lists: Lists,
    domains: Sequence[int],
    names: tuple[str, str],
) -> pd.DataFrame:
    """Return ``*names, domain, score, rank``. Over several domains, items are catalogue codes."""
    catalogue, (n_lists, k) = data.catalogue, lists.items.shape
    owner, rank = np.arange(n_lists).repeat(k), np.arange(1, k + 1)[None].repeat(n_lists, 0).ravel()
    columns: list[Any] = [owner, lists.items.ravel(), lists.scores.ravel(), rank]
    if np.count_nonzero(lists.items < 0):
        columns = [each[columns[1] >= 0] for each in columns]
    owner, codes, scores, rank = columns
    if len(domains) > 1:
        entries = _take(catalogue.ids, codes)
        domain = _take(catalogue.domains.values, catalogue.item_domain[codes])
    else:
        ids = data.users if names[1] == "user" else catalogue.items[domains[0]]
        entries = _decode(ids, codes)
        same = catalogue.domains, domains[0], len(codes)
        domain = (
            _repeat(*same) if len(codes) > _REMEMBERED_ROWS else _remembered_repeat(*same).copy()
        )
    return _frame([_take(owners, owner), entries, domain, scores, rank], _headings(names))


def _repeat(ids: Ids, code: int, length: int) -> Any:
    return _take(ids.values[code : code + 1], np.zeros(length, dtype=np.intp))


_remembered_repeat = lru_cache(maxsize=64)(_repeat)


def _decode(ids: Ids, codes: IntArray) -> Any:
    dtype = ids.values.dtype
    if len(codes) <= _FEW_ROWS and _is_arrow_text(dtype):  # Arrow's own `take` is slow to start.
        return _from_arrow(pa.array(ids.to_list(codes), _TEXT), dtype)
    return _take(ids.values, codes)


def _take(ids: pd.Index, codes: IntArray) -> Any:
    dtype = ids.dtype
    if isinstance(dtype, np.dtype) and dtype.kind not in "mM":
        return ids.values.take(codes)
    if len(ids) == 1 and _is_arrow_text(dtype):
        return _from_arrow(pa.repeat(ids.array.__arrow_array__()[0], len(codes)), dtype)
    return ids.array.take(codes)


def _from_arrow(texts: pa.Array, dtype: Any) -> Any:
    if create_dataframe_from_blocks is None:  # Before pandas 3, the array takes no dtype.
        return dtype.__from_arrow__(texts)
    return pd.arrays.ArrowStringArray(texts, dtype=dtype)


def _is_arrow_text(dtype: Any) -> bool:
    return isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow"


@cache
def _headings(names: tuple[str, str]) -> pd.Index:
    return pd.Index([*names, "domain", "score", "rank"])


def _frame(columns: list[Any], headings: pd.Index) -> pd.DataFrame:
    # Dates and spans of time have blocks of their own kind.
    if create_dataframe_from_blocks is None or any(each.dtype.kind in "mM" for each in columns):
        series = (pd.Series(each, dtype=each.dtype, copy=False) for each in columns)
        return pd.DataFrame(dict(zip(headings, series, strict=True)), copy=False)
    blocks = [
        (each[None] if isinstance(each, np.ndarray) else each, np.array([place]))
        for place, each in enumerate(columns)
    ]
    index = pd.RangeIndex.from_range(range(len(columns[0])))
    return create_dataframe_from_blocks(blocks, index, headings.view())
