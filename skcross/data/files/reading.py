"""Read interactions and side data from files."""

import csv
import hashlib
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import IOBase
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from skcross.data.files.delimited import read_delimited
from skcross.data.files.header import Columns, Header, Request, show
from skcross.data.files.overlap import without_overlap
from skcross.data.files.rows import Table, interpret
from skcross.data.files.source import PARQUET_SUFFIXES, Source, list_files
from skcross.data.files.structured import read_json, read_parquet, read_spreadsheet
from skcross.data.tables import check_spellings, is_table
from skcross.exceptions import warn

AnyPath = str | PathLike[str]

_READERS = {
    **dict.fromkeys(PARQUET_SUFFIXES, read_parquet),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_spreadsheet),
}
# The roles that each kind of table must have, and may have.
INTERACTIONS = ("user", "item"), ("domain", "rating", "weight", "time", "event", "review", "label")
SIDE_DATA = {
    "item_features": (("item",), ("domain",)),
    "user_features": (("user",), ()),
    "friends": (("user", "friend"), ("weight",)),
    "user_tags": (("user", "tag"), ("text", "item", "weight", "domain")),
    "item_tags": (("item", "tag"), ("text", "user", "weight", "domain")),
    "users": (("user",), ()),
    "items": (("item",), ("user", "domain")),
    "articles": (("title", "text"), ()),
    "links": (("source", "target"), ()),
}
_DAMAGE = (OSError, EOFError, BadZipFile, csv.Error, lzma.LZMAError, zlib.error, pa.ArrowException)


@dataclass(frozen=True)
class File:
    """One file as it was read: its columns, where they were, and the rows that were skipped."""

    path: Path
    source: Source
    header: Header
    table: Table
    skipped: dict[str, int]

    def __len__(self) -> int:
        return len(next(iter(self.table.values())))

    def digest(self) -> str:
        """Return a fingerprint of the file's bytes and of the names that its rows go under."""
        names = [self.table["domain"][0].as_py(), self.source.partition, len(self)]
        digest = hashlib.sha256(repr(names).encode())
        with self.source.open() as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()[:32]


def read_interactions(
    path: AnyPath | Sequence[AnyPath | tuple[str | None, AnyPath]] | Mapping[str, AnyPath],
    *,
    columns: Columns = None,
    header: bool | None = None,
    skip_invalid: bool = False,
    missing: Sequence[str] | None = None,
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
        A path is a file, a folder of Parquet files or a pattern such as ``"orders/*.csv"``. A file
        with no domain column is the domain of its own name, or of its folder's if it is a part of
        one table. A dict's key, or the first of a (domain, path) pair in the list, is the domain
        of every row of its path. Files with times may overlap: the rows that they share count once.
    columns : dict or list, optional
        Headings that are not recognised, as in ``{"user": "Kunde"}``; ``{"time": None}`` leaves
        a column out, and a list gives alternatives for files that differ. For a file with no
        header, the role of each column in turn, with None for one to skip.
    header : bool, optional
        Whether the first row is a header, where `columns` is a list and that row leaves it open.
    skip_invalid : bool, default=False
        Whether to skip, with a warning that counts them, rows that would be refused: a guest's,
        which has no id, a return, which has a negative weight, or a total.
    missing : list of str, optional
        What stands for no id besides an empty cell, such as ``["guest", "0"]``. By default NULL,
        NaN, None and the like.
    encoding : str, default="utf-8"
        The encoding of text files.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it open.
    time_format : str, optional
        For a file that leaves it open: a ``strptime`` format, the unit ``"s"``, ``"ms"``, ``"us"``
        or ``"ns"``, or ``"unix"`` for a mix of units.
    sheet : str, optional
        The sheet to read, where a workbook has several tables.

    Returns
    -------
    DataFrame
        ``user``, ``item`` and ``domain``, then those of ``rating``, ``weight``, ``time`` (UTC),
        ``event`` and ``review`` that the files have. Ids are text in every format, so "007" is not
        "7" and a user is the same user in any two files.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "books.csv")
    >>> _ = path.write_text("User ID;ISBN;Stars\n007;0451524934;4,5\n")
    >>> read_interactions(path)
      user        item domain  rating
    0  007  0451524934  books     4.5
    """
    paths: list[tuple[str | None, AnyPath]]
    if isinstance(path, Mapping):
        paths = list(path.items())
    elif is_table(path) or isinstance(path, IOBase):
        raise TypeError(f"Pass a file's path, or several, not a {type(path).__name__}.")
    else:
        listed = [path] if isinstance(path, str | PathLike) else path
        paths = [each if isinstance(each, tuple) else (None, each) for each in listed]
    files = read_interaction_files(
        paths,
        columns=columns,
        header=header,
        skip_invalid=skip_invalid,
        missing=missing,
        encoding=encoding,
        decimal=decimal,
        time_format=time_format,
        sheet=sheet,
    )
    _warn_of_skipped(files)
    return join_interactions(files)


def read_side_data(path: AnyPath, kind: str, **options: Any) -> pd.DataFrame:
    """Read a table of side data, with ids that match those of :func:`read_interactions`.

    Parameters
    ----------
    path : path
    kind : str
        Which table this is. "item_features" and "user_features" keep every column. "friends",
        "user_tags" and "item_tags" are the tables of those parameters. "users" is a list of users,
        and "items" is ``item[, user]``, for `candidates` and `exclude`. "articles" and "links" are
        those of an :class:`~skcross.Encyclopedia`.
    **options
        As for :func:`read_interactions`.

    Returns
    -------
    DataFrame
    """
    files = read_side_files(path, kind, **options)
    _warn_of_skipped(files)
    return join(files)


def read_interaction_files(
    paths: Sequence[tuple[str | None, AnyPath]], known_domains: Sequence[str] = (), **options: Any
) -> list[File]:
    """Read the files of (domain, path) pairs, and give each row a domain.

    With `known_domains`, those of a fitted model, a file's name never starts a new domain.
    """
    if not paths:
        raise ValueError("There are no files to read.")
    request = Request(*INTERACTIONS, **options)
    files, domains, seen, named_after = [], [], set(), dict[str, Path]()
    for given, path in paths:
        for file in _read_all(path, request):
            if (given, file.path.resolve()) in seen:
                raise ValueError(f"{file.path} is named twice, so its rows would count twice.")
            seen.add((given, file.path.resolve()))
            files.append(file)
            if given is None and "domain" in file.table:
                domains += file.table["domain"].unique().to_pylist()
                continue
            if given is not None:
                domains.append(str(given))
            elif known_domains:
                domains.append(_known_domain(file, known_domains))
            else:
                domains.append(_own_domain(file, named_after))
            file.table["domain"] = _constant(domains[-1], len(file))
    check_spellings(domains, "domain")
    events = (file.table["event"].unique().to_pylist() for file in files if "event" in file.table)
    check_spellings(filter(None, chain.from_iterable(events)), "event")
    return files


def read_side_files(path: AnyPath, kind: str, **options: Any) -> list[File]:
    """Read the files of one table of side data."""
    if kind not in SIDE_DATA:
        raise ValueError(f"kind must be one of {list(SIDE_DATA)}, not {kind!r}.")
    request = Request(
        *SIDE_DATA[kind], kind.endswith("features"), option="--side-columns", **options
    )
    files = _read_all(path, request)
    for file in files:
        is_for_everyone = kind == "items" and "user" not in file.table
        if is_for_everyone and file.header.unused and not (request.order or request.named("user")):
            raise ValueError(
                f"{file.path}: found no column 'user', and one of {show(file.header.unused)} may "
                f"be it. Name it with {request.advice({'user': 'NAME'})}. If the items hold for "
                f"everyone, give {request.advice({'user': None})}"
            )
    return files


def join(files: Sequence[File]) -> pd.DataFrame:
    """Put the files' rows in one table. Where only some have weights, the others' rows weigh 1."""
    if not (tables := [pa.table(file.table) for file in files]):
        raise ValueError("The table has no rows in any of its files.")
    names = list(dict.fromkeys(name for table in tables for name in table.column_names))
    if {"user", "item"} <= set(names) <= set(roles := sum(INTERACTIONS, ())):
        names.sort(key=roles.index)
    for i, table in enumerate(tables):
        if "weight" in names and "weight" not in table.column_names:
            tables[i] = table.append_column("weight", pa.repeat(1.0, len(table)))
    return pa.concat_tables(tables, promote_options="permissive").select(names).to_pandas()


def join_interactions(files: Sequence[File]) -> pd.DataFrame:
    """Do as `join`, but count once the dated rows that the files share."""
    return without_overlap(join(files), list(map(len, files)))


def describe_skipped(files: Iterable[File]) -> str:
    """Count the skipped rows by their cause, as in "3 with no user, 1 with a negative weight"."""
    counts = sum((Counter(file.skipped) for file in files), Counter[str]())
    return ", ".join(f"{count:,} with {cause}" for cause, count in counts.items())


def _warn_of_skipped(files: Iterable[File]) -> None:
    if skipped := describe_skipped(files):
        warn(f"Rows were skipped: {skipped}.")


def _known_domain(file: File, domains: Sequence[str]) -> str:
    if file.source.stem in domains:
        return file.source.stem
    if len(domains) > 1:
        raise ValueError(
            f"{file.path} has no domain column. Name it as DOMAIN=FILE, with a domain such as "
            f"{', '.join(domains)}."
        )
    return domains[0]


def _own_domain(file: File, named_after: dict[str, Path]) -> str:
    """Name a domain after a file or its folder, unless that would join or split domains."""
    name, origin = file.source.stem, file.source.folder or file.path
    # Names that differ only in a date or a long number are parts of one export.
    key = re.sub(r"\d[-_.\d]{2,}\d", "#", name)
    if (other := named_after.setdefault(key, origin)) != origin:
        problem = (
            f"would both be the domain {name!r}" if key == name else "may be parts of one domain"
        )
        raise ValueError(
            f"{other} and {origin} {problem}. If a column holds the domain, name it with "
            "columns={'domain': 'NAME'} or --columns domain=NAME. Otherwise name their domains, "
            "with a dict from domain to path or as DOMAIN=FILE. For one domain, a pattern will do: "
            f"'DOMAIN={origin.with_name(key.replace('#', '*') + origin.name.removeprefix(name))}'."
        )
    return name


def _constant(text: str, length: int) -> pa.ChunkedArray:
    """Return a column of one value, whose chunks all share one block of memory."""
    block = pa.repeat(pa.scalar(text, pa.large_string()), min(length, 1 << 16))
    return pa.chunked_array([block[: length - start] for start in range(0, length, len(block))])


def _read_all(path: AnyPath, request: Request) -> list[File]:
    files = [_read(file, request) for file in list_files(Path(path).expanduser())]
    if not any(len(file) or file.source.folder for file in files):  # A part may be empty.
        skipped = describe_skipped(files)
        raise ValueError(f"{path}: the table has no rows{skipped and f' but {skipped}'}.")
    return list(filter(len, files))


def _read(path: Path, request: Request) -> File:
    """Read one file. Every error names it."""
    try:
        source = Source.from_path(path)
        cells = _READERS.get(source.suffix, read_delimited)(source, request)
        return File(path, source, cells.header, *interpret(cells, request))
    except (FileNotFoundError, PermissionError, MemoryError):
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
        raise ValueError(f"{path}: {error}".replace("--columns", request.option)) from None
