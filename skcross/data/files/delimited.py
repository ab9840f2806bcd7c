"""CSV, TSV and their relatives.

Arrow reads a regular file at full speed. It forgives a quote that is never closed, swallowing the
rows that follow, and knows nothing of padding. So any other file goes to the standard library's
strict reader, which also names the line of a fault.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from skcross.data.files.cells import Cells, lowest_byte, tabulate
from skcross.data.files.header import HEADER_ROWS, Header, Request
from skcross.data.files.source import Source
from skcross.data.files.values import MISSING, NUMBER_ROLES

_SEPARATORS = (",", "\t", ";", "|", " ")
_SAMPLE_LINES = 1000
_LONGEST_CELL = 2**31 - 1
# Several values, each of which ends in a digit.
_SEVERAL_VALUES = r"[^\s;|]*\d([\s;|]+[^\s;|]*\d)+"

_ASIN, _REVIEWER = r"(B[0-9A-Z]{9}|\d{9}[\dX])", r"A[0-9A-Z]{6,}"
_STARS, _SECONDS = r"\d(\.\d)?", r"\d{9,10}"
# Published files that have no header, by the look of a line. MovieLens's "::" is read as two
# separators with an empty column between them.
_HEADERLESS = {
    rf"\d+::\d+::{_STARS}::{_SECONDS}": (":", "user,,item,,rating,,time"),
    rf"\d+\t\d+\t{_STARS}\t{_SECONDS}": ("\t", "user,item,rating,time"),
    rf"{_REVIEWER},{_ASIN},{_STARS},{_SECONDS}": (",", "user,item,rating,time"),  # Amazon 2014
    rf"{_ASIN},{_REVIEWER},{_STARS},{_SECONDS}": (",", "item,user,rating,time"),  # Amazon 2018
}


@dataclass(frozen=True)
class _Layout:
    separator: str
    skip: int  # The lines above the first row of data.
    width: int
    header: Header


def read_delimited(source: Source, request: Request) -> Cells:
    """Read the requested columns of a text file with a row on each line."""
    with source.open() as raw:
        start = raw.read(1024)
    if request.encoding == "utf-8" and b"\0" in start and not start.startswith((b"\xff", b"\xfe")):
        raise ValueError(
            "this is a binary file: it holds NUL bytes. Export a database as CSV or Parquet, or "
            "give the file the extension of its format, such as .parquet, .xlsx or .csv.gz. If it "
            "is UTF-16 text, give encoding= or --encoding utf-16-le."
        )
    csv.field_size_limit(_LONGEST_CELL)
    with source.text(request.encoding) as stream:
        head = list(islice(stream, _SAMPLE_LINES))
    layout = _find_layout(head, request)
    sample = head[layout.skip :]
    is_recbole = source.suffix in {".inter", ".item", ".user"}
    quoted = not (is_recbole or _has_bare_quotes(sample, layout.separator))
    rows = [row for row in _split(sample, layout.separator, quoted) if len(row) == layout.width]
    # Where the comma is free to be the decimal mark, 1.500 may be fifteen hundred.
    has_points = (is_recbole or layout.separator in ", :") and not any(
        "," in cell and re.fullmatch(r"\W*[\d.]+,\d\d?\W*", cell) for row in rows for cell in row
    )

    table = None
    if not any(f'{layout.separator} "' in line for line in sample):
        table = _read_regular(source, request, layout, rows, quoted, has_points)
    if table is None:
        with source.text(request.encoding) as stream:
            checked = _checked_rows(islice(stream, layout.skip, None), layout, quoted)
            table = tabulate(checked, layout.header.positions)
    return Cells(table, layout.header, is_typed=False, has_points=has_points)


def _split(lines: Iterable[str], separator: str, quoted: bool = True, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
    )


def _find_layout(head: list[str], request: Request) -> _Layout:
    top = next((i for i, line in enumerate(head) if line.strip() and line[:2] != "# "), None)
    if top is None:
        raise ValueError("the file is empty.")
    first = head[top].strip("\r\n")
    if order := request.order:
        widths = {mark: len(next(_split([first], mark))) for mark in _SEPARATORS}
        for separator in (mark for mark, width in widths.items() if width == len(order)):
            return _listed_layout(head, top, separator, order, request)
        raise ValueError(
            f"{len(order)} columns were listed, but the first line is {first[:80]!r}. List every "
            f"column, with an empty place for one to leave out: {request.option} user,,item"
        )
    for pattern, (separator, roles) in _HEADERLESS.items():
        if re.fullmatch(pattern, first.strip()):
            return _listed_layout(head, top, separator, roles.split(","), request)

    # The separator is the one under which some line reads as a header; a line that has none is
    # one heading. Spaces also part words, so they count only in a file that has nothing else.
    lines = head[:HEADER_ROWS]
    marks = [[mark for mark in _SEPARATORS[:-1] if mark in line] for line in lines]
    unmarked = [","] if any(marks) else [",", " "]
    rows = [(i, mark) for i, own in enumerate(marks) for mark in own or unmarked]
    index = request.find_header([next(_split([lines[i]], mark)) for i, mark in rows])
    if index is None:
        commonest = max(_SEPARATORS[:-1], key=lambda mark: sum(mark in own for own in marks))
        if not any(marks) or (commonest == "\t" and re.fullmatch(_SEVERAL_VALUES, first)):
            commonest = " "
        raise request.complaint(next(_split([line], commonest)) for line in lines)
    line, separator = rows[index]
    reader = _split(head[line:], separator)  # A heading may be wrapped over several lines.
    headings = next(reader)
    return _Layout(separator, line + reader.line_num, len(headings), request.locate(headings))


def _listed_layout(
    head: list[str], top: int, separator: str, order: list[str], request: Request
) -> _Layout:
    rows = [row for row in _split(head[top:], separator) if len(row) == len(order)]
    n_headers, header = request.listed(rows, order)
    for role in header.positions.keys() & request.required:
        cells = [row[header.positions[role]] for row in rows[n_headers:]]
        if cells and all(re.fullmatch(_SEVERAL_VALUES, cell) for cell in cells):
            raise ValueError(
                f"each {role} holds several values, like {cells[0]!r}. List a role or an empty "
                "place for each value. If they are one id, give the file a header."
            )
    return _Layout(separator, top + n_headers, len(order), header)


def _has_bare_quotes(sample: list[str], separator: str) -> bool:
    """Tell whether quotes are ordinary characters here, as in many tab-separated files."""
    bare = re.compile(r'(^|\t)"[^"\t]+"[^"\t\r\n]*[^"\s]')
    return separator == "\t" and any(bare.search(line) for line in sample)


def _column_type(role: str, cells: list[str], request: Request, has_points: bool) -> pa.DataType:
    """Choose a type that Arrow can convert as it reads, if the sample leaves no doubt about it."""
    candidates = []
    if role in NUMBER_ROLES and role in request.roles and has_points and request.decimal != ",":
        candidates = [pa.float64()]
    elif role == "time" and role in request.roles and not request.time_format:
        candidates = [pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")]
    present = pa.array([cell for cell in cells if cell not in MISSING], pa.string())
    for candidate in candidates:
        try:
            present.cast(candidate)
        except pa.ArrowInvalid:
            continue
        return candidate
    return pa.large_string()


def _read_regular(
    source: Source,
    request: Request,
    layout: _Layout,
    rows: list[list[str]],
    quoted: bool,
    has_points: bool,
) -> pa.Table | None:
    """Read the file with Arrow, or return None if it is not regular enough for that."""
    names, positions = list(map(str, range(layout.width))), layout.header.positions
    types = dict.fromkeys(names, pa.large_string())
    for role, position in positions.items():
        cells = [row[position] for row in rows]
        types[names[position]] = _column_type(role, cells, request, has_points)
    try:
        with source.open() as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=layout.skip, encoding=request.encoding
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.separator, quote_char=quoted and '"'),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=MISSING),
            )
    except pa.ArrowInvalid:
        return None
    if any(map(_spans_lines, table.columns)):
        return None
    return table.select(list(positions.values())).rename_columns(list(positions))


def _spans_lines(column: pa.ChunkedArray) -> bool:
    return column.type == pa.large_string() and lowest_byte(column) <= ord("\r")


def _checked_rows(lines: Iterable[str], layout: _Layout, quoted: bool) -> Iterator[list[str]]:
    reader = _split(lines, layout.separator, quoted, strict=True)
    last_role = max(layout.header.positions.values())
    line = layout.skip + 1
    try:
        for row in reader:
            if len(row) == layout.width:
                yield row
            elif "".join(row).strip():
                # Only empty cells may be surplus, and only unused ones missing.
                if len(row) <= last_role or "".join(row[layout.width :]).strip():
                    raise ValueError(
                        f"line {line} has {len(row)} fields where {layout.width} are expected: "
                        f"{layout.separator.join(row)[:80]!r}. Complete or remove it, and put "
                        f"quotes around any value that holds {layout.separator!r}."
                    )
                yield row
            line = layout.skip + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line} opens a quote that is not closed properly ({error}). "
            'Write a quote within a quoted value as "".'
        ) from None
