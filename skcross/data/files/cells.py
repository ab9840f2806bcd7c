"""Loose cells, as spreadsheets and JSON hold them, into Arrow columns of text."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from skcross.data.files.header import Header

_BATCH_ROWS = 50_000
# Spreadsheets keep 15 significant digits, and floats little more.
_EXACT_BELOW = 1e15


@dataclass(frozen=True)
class Cells:
    """What a format's reader found: the wanted columns, and where they were.

    `is_typed` says that text in the file is known not to be a number, and `has_points` that the
    file's 1.500 is one and a half.
    """

    table: pa.Table
    header: Header
    is_typed: bool
    has_points: bool = False


def as_text(cell: Any) -> str:
    """Spell a cell as it would stand in a CSV file: 7.0 is "7", and a blank is ""."""
    if isinstance(cell, float):
        if math.isnan(cell):
            return ""
        if abs(cell) >= _EXACT_BELOW:
            return f"{cell:.16E}"
        return str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, bytes):
        return cell.hex()
    if isinstance(cell, Decimal) and cell == int(cell):
        return str(int(cell))
    # JSON may hold half of an emoji, which UTF-8 cannot.
    return "" if cell is None else str(cell).encode(errors="backslashreplace").decode()


def as_number_text(cell: Any) -> str:
    """Do as `as_text`, but spell 1.125 as 1125e-3, which reads alike under both decimal marks."""
    if isinstance(cell, float) and math.isfinite(cell):
        whole, _, fraction = np.format_float_positional(cell).partition(".")
        return f"{whole}{fraction}e-{len(fraction)}"
    return as_text(cell)


def tabulate(rows: Iterable[Sequence[str]], positions: Mapping[str, int]) -> pa.Table:
    """Gather the cells at `positions`, holding only a batch of rows as Python objects."""
    rows, batches = iter(rows), []
    schema = pa.schema(dict.fromkeys(positions, pa.large_string()))
    while batch := list(islice(rows, _BATCH_ROWS)):
        columns = [list(map(itemgetter(position), batch)) for position in positions.values()]
        batches.append(pa.record_batch(columns, schema=schema))
    return pa.Table.from_batches(batches, schema)


def _bytes(column: pa.ChunkedArray) -> Iterator[np.ndarray]:
    buffers = (chunk.buffers()[2] for chunk in column.chunks)
    return (np.frombuffer(data, np.uint8) for data in buffers if data)


def lowest_byte(column: pa.ChunkedArray) -> int:
    """Return the smallest byte of a text column.

    Line breaks and spaces sort below all visible characters, so this one pass at memory speed
    spares a clean column the searches for them.
    """
    return min((int(data.min()) for data in _bytes(column)), default=255)


def may_hold(column: pa.ChunkedArray, character: str) -> bool:
    """Tell, as quickly, whether a search of a text column for a character is worthwhile."""
    return any(character.encode()[0] in data for data in _bytes(column))
