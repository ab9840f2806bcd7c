"""Decide how to read each column of a table of features."""

import json
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from skcross.exceptions import ParameterError, warn
from skcross.features.columns import (
    Categories,
    Dates,
    EncodedTexts,
    FirstWord,
    Numbers,
    Vectors,
    WordPairs,
    Words,
)

_MIN_VECTOR_COLUMNS = 16
_SAMPLE = 1000
_LEAST_READABLE = 0.9
_SEVERAL_WORDS = "\\S[\\s|,;>/]+\\S|[\u3400-\u9fff]{4}"
_VECTOR = r"\[[-+\d.eE]+(,\s*[-+\d.eE]+)*\]"  # as a text file holds one
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DATES = {"datetime64", "datetime", "date"}


class Block(NamedTuple):
    """The features that one reader made."""

    matrix: Any
    names: pd.Index


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """The fitted readers of a table's columns. Each makes a named block of features.

    Attributes
    ----------
    readers : dict
        For each block, the columns that it reads and its reader.
    unused : dict
        For each column that gave no features, the reason.

    Examples
    --------
    >>> titles = ["Green tea", "Black tea", "Green beans", None]
    >>> table = pd.DataFrame({"title": titles, "price": [4.5, 3.0, 1.2, 9.9], "shop": "north"})
    >>> encoder, blocks = FeatureEncoder.of(table)
    >>> encoder.summary()
      column                    read_as  n_features
    0  title                      words           2
    1  title                 first word           1
    2  price                    numbers           4
    3   shop  unused: it has one value           0
    """

    readers: dict[str, tuple[list[Hashable], Any]]
    unused: dict[Hashable, str]

    @classmethod
    def of(
        cls, table: pd.DataFrame, text_encoder: Any = None, name: str = "the table"
    ) -> tuple[Self, dict[str, Block]]:
        """Fit on `table`, which has no id columns, and return the encoder with the blocks."""
        if not isinstance(text_encoder, str | None) and not hasattr(text_encoder, "fit_transform"):
            raise ParameterError(
                "text_encoder must be a scikit-learn transformer of texts, or the name of a "
                f"sentence model, not {text_encoder!r}."
            )
        readers, unused, blocks = {}, {}, {}
        for label, columns in _group_columns(table).items():
            with _naming(label, name):
                cells = _cells(table, columns)
                reason = _why_empty(cells)
                fitted = [] if reason else list(_fit_readers(cells, text_encoder))
            fitted = [(reader, matrix) for reader, matrix in fitted if matrix.shape[1]]
            if not fitted:
                unused[columns[0]] = reason or "no two rows share a value"
            if not fitted and not reason:
                warn(f"The column {label!r} of {name} is not used: {unused[columns[0]]}.")
            for place, (reader, matrix) in enumerate(fitted):
                # The block "tags" is that of the parameters user_tags and item_tags.
                key = f"{label} ({reader.read_as})" if place or label == "tags" else label
                readers[key], blocks[key] = (columns, reader), Block(matrix, reader.names)
                _warn_of_unread(reader, cells, name)
        return cls(readers, unused), blocks

    @property
    def columns(self) -> list[Hashable]:
        """The columns that are used."""
        return list(dict.fromkeys(each for names, _ in self.readers.values() for each in names))

    def transform(self, table: pd.DataFrame, name: str = "the table") -> dict[str, Block]:
        """Return the blocks of those fitted columns that `table` has."""
        if new := table.columns.difference([*self.columns, *self.unused], sort=False).tolist():
            warn(f"The columns {new} of {name} are not used, as the model was fitted without them.")
        blocks = {}
        for key, (columns, reader) in self.readers.items():
            if set(columns) <= set(table.columns):
                with _naming(key, name):
                    cells = _cells(table, columns)
                    blocks[key] = Block(reader.transform(cells), reader.names)
                _warn_of_unread(reader, cells, name)
        return blocks

    def summary(self) -> pd.DataFrame:
        """Return how each column was read, as ``column, read_as, n_features``."""
        rows = [
            (_label(columns), reader.read_as, len(reader.names))
            for columns, reader in self.readers.values()
        ]
        rows += [(str(column), f"unused: {reason}", 0) for column, reason in self.unused.items()]
        return pd.DataFrame(rows, columns=["column", "read_as", "n_features"])


def _group_columns(table: pd.DataFrame) -> dict[str, list[Hashable]]:
    """Return each column alone, but many numbered ones, such as ``e0, e1, ...``, as one vector."""
    stems: dict[Hashable, list[Hashable]] = {}
    for column, dtype in table.dtypes.items():
        stem = re.sub(r"\d+$", "#", str(column)) if dtype.kind == "f" else str(column)
        stems.setdefault(stem, []).append(column)
    groups: list[list[Hashable]] = []
    for columns in stems.values():
        groups += [columns] if len(columns) >= _MIN_VECTOR_COLUMNS else [[one] for one in columns]
    return {_label(columns): columns for columns in groups}


def _label(columns: list[Hashable]) -> str:
    return str(columns[0]) if len(columns) == 1 else f"{columns[0]} to {columns[-1]}"


def _cells(table: pd.DataFrame, columns: list[Hashable]) -> Any:
    """Return the cells of a column, in which blank text is missing, or the table of a vector."""
    if len(columns) > 1:
        return table[columns]
    cells = table[columns[0]]
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.type is list:
        return cells.astype(object)
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    if infer_dtype(cells) == "string":
        cells = cells.astype("string").str.strip().replace("", None)
        if cells.dropna().head(_SAMPLE).str.fullmatch(_VECTOR).all() and cells.notna().any():
            return cells.astype(object).map(json.loads, na_action="ignore")
    return cells


def _why_empty(cells: Any) -> str | None:
    if isinstance(cells, pd.DataFrame):
        return None if cells.notna().all(axis=1).any() else "it is empty"
    given = cells.replace([np.inf, -np.inf], np.nan) if cells.dtype.kind == "f" else cells
    if given.isna().all():
        return "it is empty"
    with suppress(TypeError):  # Lists cannot be counted.
        if given.nunique(dropna=False) == 1:
            return "it has one value"
    return None


def _fit_readers(cells: Any, text_encoder: Any) -> Iterator[tuple[Any, Any]]:
    """Yield a reader and its block for each way in which a column is worth reading."""
    if isinstance(cells, pd.DataFrame):
        yield Vectors.of(cells)
        return
    given = cells.dropna()
    sample, kind = given.iloc[:: 1 + len(given) // _SAMPLE], infer_dtype(given)
    if kind.startswith("mixed") and sample.map(pd.api.types.is_list_like).any():
        if sample.map(type).eq(dict).any():
            raise ValueError("it holds dictionaries. Give each of their keys a column")
        is_vector = infer_dtype(sample.explode().dropna()) in ("floating", "mixed-integer-float")
        yield (Vectors if is_vector else Categories).of(cells)
        return
    if kind in ("string", "mixed", "mixed-integer"):
        kind = _kind_of_text(sample.astype("string"))
    if (n_values := given.nunique()) == 1:
        kind = "categorical"
    if kind in _DATES:
        yield Dates.of(cells)
        return
    is_repeated = n_values <= len(given) / 2
    if kind in _NUMBERS:
        yield Numbers.of(cells)
    elif kind == "text":
        if isinstance(text_encoder, str | None):
            yield Words.of(cells)
            yield WordPairs.of(cells)
            if not is_repeated:
                yield FirstWord.of(cells)
        if text_encoder is not None:
            yield EncodedTexts.of(cells, text_encoder)
    else:
        yield Categories.of(cells)
        return
    # Text that repeats may be a brand, and so may a whole number.
    if is_repeated and n_values > 2 and (kind == "text" or not np.nansum(Numbers.read(given) % 1)):
        yield Categories.of(cells)


def _kind_of_text(sample: pd.Series) -> str:
    """Tell numbers and dates that a file gave as text, and text of several words, from labels."""
    for kind, reader, pattern in ("floating", Numbers, r"[-+.\d]"), ("date", Dates, r"\d{4}-\d\d-"):
        is_readable = np.isfinite(reader.read(sample[sample.str.match(pattern)]))
        if is_readable.sum() >= _LEAST_READABLE * len(sample):
            return kind
    return "text" if sample.str.contains(_SEVERAL_WORDS).mean() > 0.25 else "categorical"


def _warn_of_unread(reader: Any, cells: Any, table: str) -> None:
    if isinstance(reader, Numbers) and cells.dtype.kind == "O":
        unread = cells[cells.notna() & np.isnan(reader.read(cells))]
        if len(unread):
            warn(
                f"The column {cells.name!r} of {table} is read as {reader.read_as}, so "
                f"{len(unread):,} of its cells, such as {unread.iloc[0]!r}, count as missing."
            )


@contextmanager
def _naming(column: str, table: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"The column {column!r} of {table} cannot be read: {error}.") from error
