"""Parquet, JSON and spreadsheets: the formats whose cells have types."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from skcross.data.files.cells import Cells, as_number_text, as_text
from skcross.data.files.header import HEADER_ROWS, MissingColumnError, Request, fits
from skcross.data.files.source import Source
from skcross.data.files.values import ID_ROLES, NUMBER_ROLES


def read_parquet(source: Source, request: Request) -> Cells:
    """Read the requested columns of a Parquet file, and of the KEY=VALUE folders that it is in."""
    with source.seekable() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        own = [name for name in file.schema_arrow.names if not name.startswith("__index_level")]
        # A folder's day is no rival of the file's own time.
        roles = [role for role in request.roles if any(fits(name, role) for name in own)]
        keys = {
            key: pa.repeat(pa.scalar(value, pa.large_string()), file.metadata.num_rows)
            for key, value in source.partition.items()
            if key not in own and not any(fits(key, role) for role in roles)
        }
        header = request.locate([*own, *keys])
        table = file.read([name for name in header.taken.values() if name in own])
    columns = {
        role: keys[name] if name in keys else table[name] for role, name in header.taken.items()
    }
    return Cells(pa.table(columns), header, is_typed=True)


def read_json(source: Source, request: Request) -> Cells:
    """Read the requested keys of JSON lines, or of a JSON array of objects."""
    if request.encoding == "utf-8" and (cells := _read_uniform_json(source, request)):
        return cells
    with source.text(request.encoding) as stream:
        records = list(_records(stream))
    header = request.locate(list(dict.fromkeys(chain.from_iterable(records))))
    columns = {
        role: [record.get(name) for record in records] for role, name in header.taken.items()
    }
    return Cells(_to_table(columns, request), header, is_typed=True)


def _to_table(columns: dict[str, list[Any]], request: Request) -> pa.Table:
    """Spell loose cells as text. Lists stay lists, and a feature keeps its numbers or flags."""
    arrays = {}
    for name, cells in columns.items():
        types = set(map(type, cells))
        if types & {list, dict}:
            arrays[name] = pa.array(
                [cell if isinstance(cell, list | dict | None) else [cell] for cell in cells]
            )
        elif name not in request.roles and all(isinstance(c, int | float) or not c for c in cells):
            kind = bool if types & {bool, int, float} == {bool} else float
            arrays[name] = pa.array([None if cell in {None, ""} else kind(cell) for cell in cells])
        else:
            spell = as_number_text if name in NUMBER_ROLES and name in request.roles else as_text
            arrays[name] = pa.array(map(spell, cells), pa.large_string())
    return pa.table(arrays)


def _read_uniform_json(source: Source, request: Request) -> Cells | None:
    """Read with Arrow, or return None if a key's type varies or Arrow would change an id."""
    try:
        with source.open() as stream:
            table = pyarrow.json.read_json(stream)
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    header = request.locate(table.column_names)
    table = pa.table({role: table[name] for role, name in header.taken.items()})
    # Arrow takes a very long integer for a float, and text like a date for a time.
    id_types = {field.type for field in table.schema if field.name in ID_ROLES}
    return Cells(table, header, is_typed=True) if id_types <= {pa.int64(), pa.string()} else None


def _records(stream: IO[str]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(stream, 1):
        try:
            if line.lstrip().startswith("["):
                records = json.loads(line + stream.read(), strict=False)
            else:
                records = [json.loads(line, strict=False)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {number + error.lineno - 1} is not valid JSON ({error.msg}). "
                "Write one object on each line, or one array of objects."
            ) from None
        if not all(isinstance(record, dict) for record in records):
            raise ValueError(f"line {number} holds a value that is not a JSON object.")
        yield from records


def read_spreadsheet(source: Source, request: Request) -> Cells:
    """Read the requested columns from the one sheet of a workbook that has them."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with source.seekable() as stream, CalamineWorkbook.from_filelike(stream) as book:
            if request.sheet not in {None, *book.sheet_names}:
                raise ValueError(f"there is no sheet {request.sheet!r} among {book.sheet_names}.")
            names = book.sheet_names if request.sheet is None else [request.sheet]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
                for name in names
            }
    except CalamineError as error:
        raise ValueError(f"this is not a readable workbook ({error}).") from None

    tables, complaints = {}, []
    for name, rows in sorted(sheets.items(), key=lambda sheet: -len(sheet[1])):
        try:
            tables[name] = _read_sheet(rows, request)
        except MissingColumnError as error:
            complaints.append(error)
    if not tables:
        raise complaints[0]
    if len(tables) > 1:
        raise ValueError(
            f"the sheets {list(tables)} each hold a table. Choose one with sheet= or --sheet, "
            "or join them in one sheet with a domain column."
        )
    return tables.popitem()[1]


def _read_sheet(rows: list[list[Any]], request: Request) -> Cells:
    head = [list(map(as_text, row)) for row in rows[:HEADER_ROWS]]
    if order := request.order:
        if not head or len(head[0]) != len(order):
            raise MissingColumnError(f"no sheet has the {len(order)} columns that were listed.")
        start, header = request.listed(head, order)
    elif (index := request.find_header(head)) is None:
        raise request.complaint(head)
    else:
        start, header = index + 1, request.locate(head[index])
    columns = {name: [row[i] for row in rows[start:]] for name, i in header.positions.items()}
    return Cells(_to_table(columns, request), header, is_typed=False)
