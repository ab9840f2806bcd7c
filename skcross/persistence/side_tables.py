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

#: The columns that fitted models read, by the name of the parameter that holds the table.
Columns = dict[str, set[Hashable]]

_TAGS: set[Hashable] = {"user", "item", "domain", "tag", "weight", "text"}
_FIXED: Columns = {"friends": {"user", "friend", "weight"}, "user_tags": _TAGS, "item_tags": _TAGS}
_IDS = {"user", "item", "domain"}


def feature_columns(instance: Any) -> Columns:
    """Return the columns of features that the model inside `instance` was found to use.

    They also hold for the unfitted copies of that model, which a search or a wrapper keeps.
    """
    with suppress(AttributeError, NotFittedError, TypeError):
        encoders = unwrap(instance)[1].data_.encoders
        return {f"{owner}_features": {*_IDS, *each.columns} for owner, each in encoders.items()}
    return {}


def trimmed(cls: type, state: dict[str, Any], features: Columns) -> dict[str, Any]:
    """Return an object's attributes, with only the needed columns of its side tables."""
    if not getattr(cls.__init__, "__module__", "").startswith("skcross."):  # type: ignore[misc]
        return state  # Someone else's model may read any column.
    needed = _FIXED | (features if "text_encoder" in state else {})
    names = [*_FIXED, "user_features", "item_features"]
    tables = {name: state[name] for name in names if is_table(state.get(name))}
    return state | {name: _select(table, needed.get(name)) for name, table in tables.items()}


def _select(table: Any, needed: set[Hashable] | None) -> Any:
    if hasattr(type(table), "ndim") and not isinstance(table, pd.DataFrame):
        return table  # an array or a matrix
    if not isinstance(table, pa.Table) and not kind_of(type(table)):
        table = as_table(table, (), allow_empty=True)  # A query or a stream cannot be saved.
    if needed is None:
        return table
    columns = table.column_names if isinstance(table, pa.Table) else table.columns
    if "tag" in needed and "tag" in columns:
        needed = needed - {"text"}
    if isinstance(table, pd.DataFrame):
        return table.loc[:, table.columns.isin(needed)].reset_index(drop=True)
    return table.select([column for column in columns if column in needed])
