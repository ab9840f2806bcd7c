"""Leave out of a file the columns of side tables that no model reads, such as an address."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
from sklearn.exceptions import NotFittedError

from skcross.data.tables import as_table, is_table
from skcross.nesting import unwrap
from skcross.persistence.codecs import kind_of

#: Some columns of side tables, by the name of the parameter that holds the table.
Columns = dict[str, set[Hashable]]

_OF_TAGS: set[Hashable] = {"user", "item", "domain", "tag", "weight", "text"}
_READ: Columns = {
    "friends": {"user", "friend", "weight"},
    "user_tags": _OF_TAGS,
    "item_tags": _OF_TAGS,
}


def unused_features(instance: Any) -> Columns:
    """Return the columns of features that the model inside `instance` had no use for.

    They also hold for the unfitted copies of that model, which a search or a wrapper keeps.
    """
    with suppress(AttributeError, NotFittedError, TypeError):
        encoders = unwrap(instance)[1].data_.encoders
        return {f"{owner}_features": set(each.unused) for owner, each in encoders.items()}
    return {}


def trimmed(cls: Any, state: dict[str, Any], unused: Columns) -> dict[str, Any]:
    """Return an object's attributes, with only the needed columns of its side tables."""
    if not getattr(cls.__init__, "__module__", "").startswith("skcross."):
        return state  # Someone else's model may read any column.
    if "text_encoder" not in state:
        unused = {}  # It does not encode features, as rules on a column do not.
    names = [*_READ, "user_features", "item_features"]
    tables = {name: state[name] for name in names if is_table(state.get(name))}
    return state | {name: _trim(table, name, unused) for name, table in tables.items()}


def _trim(table: Any, name: str, unused: Columns) -> Any:
    cls: type = type(table)
    if hasattr(cls, "ndim") and not isinstance(table, pd.DataFrame):
        return table  # an array, or coded data
    if not isinstance(table, pa.Table) and not kind_of(cls):
        table = as_table(table, (), allow_empty=True)  # A query or a stream cannot be saved.
    columns = table.column_names if isinstance(table, pa.Table) else table.columns
    needed = _READ.get(name, set(columns) - unused.get(name, set()))
    if name in _READ and "tag" in columns:
        needed = needed - {"text"}
    if isinstance(table, pd.DataFrame):
        return table.loc[:, table.columns.isin(needed)].reset_index(drop=True)
    return table.select([column for column in columns if column in needed])
