"""Lay lists out as a table of the caller's ids.

For one user this is most of a request's time, so it keeps clear of pandas' inference of types.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from skcross._typing import IntArray
from skcross.data import Interactions
from skcross.data.ids import as_index
from skcross.ranking import Lists

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None


def to_table(
    data: Interactions,
    owners: pd.Index,
    lists: Lists,
    domains: Sequence[int],
    names: tuple[str, str],
) -> pd.DataFrame:
    """Return ``*names, domain, score, rank``. Over several domains, items are catalogue codes."""
    catalogue, filled = data.catalogue, lists.items >= 0
    owner, place = filled.nonzero()
    # Full lists, the usual case, become columns without a copy.
    kept = slice(None) if len(owner) == filled.size else filled.ravel()
    codes = lists.items.ravel()[kept]
    if len(domains) > 1:
        entries = _take(as_index(catalogue.decode(codes)["item"]), np.arange(len(codes)))
        domain = catalogue.item_domain[codes]
    else:
        ids = data.users if names[1] == "user" else catalogue.items[domains[0]]
        entries, domain = _take(ids.values, codes), np.full(len(codes), domains[0])
    columns = _take(owners, owner), entries, _take(catalogue.domains.values, domain)
    return _frame([*columns, lists.scores.ravel()[kept], place + 1], _headings(names))


def _take(ids: pd.Index, codes: IntArray) -> Any:
    return ids.values[codes] if isinstance(ids.dtype, np.dtype) else ids.array.take(codes)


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
