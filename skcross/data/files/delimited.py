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

from skcross.data.files.cells import lowest_byte, tabulate
from skcross.data.files.header import HEADER_ROWS, Request
from skcross.data.files.source import Source
from skcross.data.files.values import MISSING, NUMBER_ROLES

_SEPARATORS = (",", "\t", ";", "|", " ")
_SAMPLE_LINES = 1000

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
    positions: dict[str, int]


def read_delimited(source: Source, request: Request) -> pa.Table:
    """Read the requested columns of a text file with a row on each line."""
    with source.text(request.encoding) as stream:
        head = list(islice(stream, _SAMPLE_LINES))
    layout = _find_layout(head, request)
    sample = head[layout.skip :]
    quoted = source.suffix != ".inter" and not _has_bare_quotes(sample, layout.separator)

    table = _read_regular(source, request, layout, sample, quoted)
    if table is None:
        with source.text(request.encoding) as stream:
            rows = _checked_rows(islice(stream, layout.skip, None), layout, quoted)
            table = tabulate(rows, layout.positions)
    # Semicolons are the mark of a locale where 1.234 may be over a thousand.
    return table.replace_schema_metadata({"separator": layout.separator})


def _split(lines: Iterable[str], separator: str, quoted: bool = True, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=strict
    )


def _find_layout(head: list[str], request: Request) -> _Layout:
    first = next((line.strip("\r\n") for line in head if line.strip()), "")
    if order := request.order:
        for separator in _SEPARATORS:
            if len(row := next(_split([first], separator))) == len(order):
                return _Layout(
                    separator, int(request.is_header(row)), len(row), request.locate(order)
                )
        raise ValueError(f"{len(order)} columns were listed, but the first line is {first[:80]!r}.")
    for pattern, (separator, roles) in _HEADERLESS.items():
        if re.fullmatch(pattern, first.strip()):
            order = roles.split(",")
            return _Layout(separator, 0, len(order), request.locate(order))

    # The separator is the one under which some line reads as a header; a line that has none is
    # one heading. Spaces also part words, so they count only in a file that has nothing else.
    lines = head[:HEADER_ROWS]
    marks = [[mark for mark in _SEPARATORS[:-1] if mark in line] for line in lines]
    unmarked = [","] if any(marks) else [",", " "]
    rows = [(i, mark) for i, own in enumerate(marks) for mark in own or unmarked]
    cells = [next(_split([lines[i]], mark)) for i, mark in rows]
    index, positions = request.find_header(cells)
    line, separator = rows[index]
    reader = _split(head[line:], separator)  # A heading may be wrapped over several lines.
    width = len(next(reader))
    return _Layout(separator, line + reader.line_num, width, positions)


def _has_bare_quotes(sample: list[str], separator: str) -> bool:
    """Tell whether quotes are ordinary characters here, as in many tab-separated files."""
    bare = re.compile(r'(^|\t)"[^"\t]+"[^"\t\r\n]*[^"\s]')
    return separator == "\t" and any(bare.search(line) for line in sample)


def _column_type(role: str, cells: list[str], layout: _Layout, request: Request) -> pa.DataType:
    """Choose a type that Arrow can convert as it reads, if the sample leaves no doubt about it."""
    candidates = []
    if role in NUMBER_ROLES and layout.separator != ";" and request.decimal != ",":
        candidates = [pa.float64()]
    elif role == "time" and not request.time_format:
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
    source: Source, request: Request, layout: _Layout, sample: list[str], quoted: bool
) -> pa.Table | None:
    """Read the file with Arrow, or return None if it is not regular enough for that."""
    rows = [row for row in _split(sample, layout.separator, quoted) if len(row) == layout.width]
    names = [str(position) for position in range(layout.width)]
    types = dict.fromkeys(names, pa.large_string())
    for role, position in layout.positions.items():
        cells = [row[position] for row in rows]
        types[names[position]] = _column_type(role, cells, layout, request)
    if any(f'{layout.separator} "' in line for line in sample):
        return None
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
    return table.select(list(layout.positions.values())).rename_columns(list(layout.positions))


def _spans_lines(column: pa.ChunkedArray) -> bool:
    return column.type == pa.large_string() and lowest_byte(column) <= ord("\r")


def _checked_rows(lines: Iterable[str], layout: _Layout, quoted: bool) -> Iterator[list[str]]:
    reader = _split(lines, layout.separator, quoted, strict=True)
    last_role = max(layout.positions.values())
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
