"""Parquet, JSON and spreadsheets: the formats whose cells have types."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from skcross.data.files.cells import as_text, tabulate
from skcross.data.files.header import HEADER_ROWS, MissingColumnError, Request
from skcross.data.files.source import Source
from skcross.data.files.values import ID_ROLES


def _names(headings: list[str], request: Request) -> dict[str, str]:
    return {role: headings[position] for role, position in request.locate(headings).items()}


def read_parquet(source: Source, request: Request) -> pa.Table:
    """Read the requested columns of a Parquet file."""
    with source.seekable() as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        names = _names(file.schema_arrow.names, request)
        table = file.read(list(names.values()))
    return pa.table({role: table[name] for role, name in names.items()})


def read_json(source: Source, request: Request) -> pa.Table:
    """Read the requested keys of JSON lines, or of a JSON array of objects."""
    table = _read_uniform_json(source, request) if request.encoding == "utf-8" else None
    if table is not None:
        return table
    with source.text(request.encoding) as stream:
        records = list(_records(stream))
    if not records:
        raise ValueError("the file is empty.")
    names = _names(list(dict.fromkeys(chain.from_iterable(records))), request)
    return pa.table(
        {role: [as_text(record.get(name)) for record in records] for role, name in names.items()}
    )


def _read_uniform_json(source: Source, request: Request) -> pa.Table | None:
    """Read with Arrow, or return None if a key's type varies or Arrow would change an id."""
    try:
        with source.open() as stream:
            table = pyarrow.json.read_json(stream)
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    table = pa.table(
        {role: table[name] for role, name in _names(table.column_names, request).items()}
    )
    # Arrow takes a very long integer for a float, and text like a date for a time.
    id_types = {field.type for field in table.schema if field.name in ID_ROLES}
    return table if id_types <= {pa.int64(), pa.string()} else None


def _records(stream: IO[str]) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(stream, 1):
        try:
            if line.lstrip().startswith("["):
                records = json.loads(line + stream.read())
            else:
                records = [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {number + error.lineno - 1} is not valid JSON ({error.msg}). "
                "Write one object on each line, or one array of objects."
            ) from None
        if not all(isinstance(record, dict) for record in records):
            raise ValueError(f"line {number} holds a value that is not a JSON object.")
        yield from records


def read_spreadsheet(source: Source, request: Request) -> pa.Table:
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


def _read_sheet(cells: list[list[Any]], request: Request) -> pa.Table:
    rows = [list(map(as_text, row)) for row in cells]
    if order := request.order:
        if not rows or len(rows[0]) != len(order):
            raise MissingColumnError(f"no sheet has the {len(order)} columns that were listed.")
        return tabulate(rows[request.is_header(rows[0]) :], request.locate(order))
    header, positions = request.find_header(rows[:HEADER_ROWS])
    return tabulate(rows[header + 1 :], positions)
