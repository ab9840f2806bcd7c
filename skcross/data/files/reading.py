"""Read interactions and side data from files."""

import csv
import lzma
import zlib
from collections.abc import Mapping, Sequence
from functools import reduce
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skcross.data.files.delimited import read_delimited
from skcross.data.files.header import Columns, Request
from skcross.data.files.source import Source
from skcross.data.files.structured import read_json, read_parquet, read_spreadsheet
from skcross.data.files.times import to_times
from skcross.data.files.values import (
    ID_ROLES,
    NUMBER_ROLES,
    check,
    check_domains,
    check_ids,
    is_blank,
    to_numbers,
    to_text,
    trim,
    without_number_format,
)
from skcross.data.tables import is_table

AnyPath = str | PathLike[str]

_READERS = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_spreadsheet),
}
# The roles that each kind of side table must have, and may have.
SIDE_DATA = {
    "friends": (("user", "friend"), ("weight",)),
    "user_tags": (("user", "tag"), ("weight",)),
    "item_tags": (("item", "tag"), ("weight", "domain")),
    "users": (("user",), ()),
    "items": (("item",), ("user", "domain")),
    "articles": (("title", "text"), ()),
    "links": (("source", "target"), ()),
}
_DAMAGE = (OSError, EOFError, BadZipFile, csv.Error, lzma.LZMAError, zlib.error, pa.ArrowException)


def read_interactions(
    path: AnyPath | Sequence[AnyPath | tuple[str | None, AnyPath]] | Mapping[str, AnyPath],
    *,
    columns: Columns = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    time_format: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    r"""Read a table of interactions from one file or several.

    CSV, TSV, Parquet, JSON lines and Excel are read, compressed or not, and so are the files of
    MovieLens, Amazon and RecBole. The separator, the header's row and the usual names of columns
    are recognised. What could be read in two ways is refused, never guessed.

    Parameters
    ----------
    path : path, list of paths, or dict from domain to path
        A file with no domain column is the domain of its own name. A dict's key, or the first of
        a (domain, path) pair in the list, is the domain of every row of its file.
    columns : dict or list, optional
        Headings that are not recognised, as in ``{"user": "Kunde"}``; ``{"time": None}`` leaves
        a column out, and a list gives alternatives for files that differ. For a file with no
        header, the role of each column in turn, with None for one to skip.
    encoding : str, default="utf-8"
        The encoding of text files.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it open.
    time_format : str, optional
        A ``strptime`` format, for a file that leaves it open.
    sheet : str, optional
        The sheet to read, where a workbook has several tables.

    Returns
    -------
    DataFrame
        ``user``, ``item`` and ``domain``, then those of ``rating``, ``weight``, ``time`` (UTC) and
        ``review`` that the files have. Ids are text in every format, so "007" is not "7" and a
        user is the same user in any two files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "books.csv")
    >>> _ = path.write_text("User ID;ISBN;Stars\n007;0451524934;4,5\n")
    >>> read_interactions(path)
      user        item domain  rating
    0  007  0451524934  books     4.5
    """
    request = Request(
        ("user", "item"),
        ("domain", "rating", "weight", "time", "review"),
        columns=columns,
        encoding=encoding,
        decimal=decimal,
        time_format=time_format,
        sheet=sheet,
    )
    files: list[tuple[str | None, AnyPath]]
    if isinstance(path, Mapping):
        files = list(path.items())
    elif is_table(path) or isinstance(path, IOBase):
        raise TypeError(f"Pass a file's path, or several, not a {type(path).__name__}.")
    else:
        listed = [path] if isinstance(path, str | PathLike) else path
        files = [file if isinstance(file, tuple) else (None, file) for file in listed]
    if not files:
        raise ValueError("There are no files to read.")

    tables, domains, named_after = [], [], dict[str, AnyPath]()
    for domain, file in files:
        stem, table = _read(file, request)
        if domain is None and "domain" not in table:
            if stem in named_after:
                raise ValueError(
                    f"{named_after[stem]} and {file} would both be the domain {stem!r}. Name their "
                    "domains: a dict from domain to path, or DOMAIN=FILE on the command line."
                )
            domain, named_after[stem] = stem, file
        if domain is None:
            domains += table["domain"].unique().to_pylist()
        else:
            domains.append(str(domain))
            table["domain"] = _constant(str(domain), len(table["user"]))
        tables.append(table)
    check_domains(domains)

    roles = [role for role in request.roles if any(role in table for table in tables)]
    if "weight" in roles:
        for table in tables:
            table.setdefault("weight", pa.repeat(1.0, len(table["user"])))
    joined = pa.concat_tables(map(pa.table, tables), promote_options="default")
    return joined.select(roles).to_pandas()


def read_side_data(path: AnyPath, kind: str, **options: Any) -> pd.DataFrame:
    """Read a table of side data, with ids that match those of :func:`read_interactions`.

    Parameters
    ----------
    path : path
    kind : {"friends", "user_tags", "item_tags", "users", "items", "articles", "links"}
        Which table this is. "items" is ``item[, user]``, for `candidates` and `exclude`;
        "articles" and "links" are those of an :class:`~skcross.Encyclopedia`.
    **options
        As for :func:`read_interactions`.

    Returns
    -------
    DataFrame
    """
    if kind not in SIDE_DATA:
        raise ValueError(f"kind must be one of {list(SIDE_DATA)}, not {kind!r}.")
    _, table = _read(path, Request(*SIDE_DATA[kind], option="--side-columns", **options))
    return pa.table(table).to_pandas()


def _constant(text: str, length: int) -> pa.ChunkedArray:
    """Return a column of one value, whose chunks all share one block of memory."""
    block = pa.repeat(pa.scalar(text, pa.large_string()), min(length, 1 << 16))
    return pa.chunked_array([block[: length - start] for start in range(0, length, len(block))])


def _read(path: AnyPath, request: Request) -> tuple[str, dict[str, pa.ChunkedArray]]:
    """Return the file's plain name and its columns. Every error names the file."""
    try:
        source = Source.from_path(Path(path).expanduser())
        reader = _READERS.get(source.suffix, read_delimited)
        untyped = reader in {read_delimited, read_spreadsheet}
        return source.stem, _interpret(reader(source, request), request, untyped)
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except UnicodeError as error:
        raise ValueError(
            f"{path}: this is not {request.encoding} text. Save it as UTF-8, or give its encoding "
            "with encoding= or --encoding, such as utf-16 or cp1252."
        ) from error
    except _DAMAGE as error:
        raise ValueError(
            f"{path}: the file is damaged, or is not what its extension says ({error})."
        ) from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _interpret(table: pa.Table, request: Request, untyped: bool) -> dict[str, pa.ChunkedArray]:
    columns = {}
    for role, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if role not in NUMBER_ROLES and role != "time":
            if pa.types.is_nested(column.type):
                raise ValueError(f"each {role} must be one value, but they are {column.type}.")
            column = to_text(column)
        columns[role] = trim(column) if untyped else column

    columns = _without_empty_rows(columns)
    if not len(columns[request.required[0]]):
        raise ValueError("the table has no rows.")

    doubt_points = (table.schema.metadata or {}).get(b"separator") == b";"
    for role, column in columns.items():
        if role in ID_ROLES:
            check_ids(column, role)
            columns[role] = without_number_format(column) if untyped else column
        elif role in NUMBER_ROLES:
            columns[role] = to_numbers(column, role, request.decimal, doubt_points)
        elif role == "time":
            columns[role] = to_times(column, request.time_format)
        else:  # A CSV file cannot tell an empty text from none, so no format does.
            columns[role] = column.fill_null("")
    if "weight" in columns:
        weights = columns["weight"]
        faulty = pc.invert(pc.greater_equal(weights, 0)).fill_null(True)
        check(weights, faulty, "weight", "but a weight must be a number from 0 up.")
    return columns


def _without_empty_rows(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    """Drop the rows that hold nothing, and refuse those that hold something but lack an id."""
    gaps = {role: is_blank(column) for role, column in columns.items() if role in ID_ROLES}
    if not any(pc.any(gap).as_py() for gap in gaps.values()):
        return columns
    filled = pc.invert(reduce(pc.and_, map(is_blank, columns.values())))
    for role, gap in gaps.items():
        reason = (
            "but every row needs one. Fill it in, or remove the row if it is a total or a note."
        )
        check(columns[role], pc.and_(gap, filled), role, reason)
    return {role: column.filter(filled) for role, column in columns.items()}
