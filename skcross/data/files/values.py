"""Cells into ids and numbers."""

from contextlib import suppress
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from skcross.data.files.cells import as_text, lowest_byte, may_hold
from skcross.data.files.header import MISSING_IDS

ID_ROLES = frozenset({"user", "item", "domain", "friend", "tag", "title", "source", "target"})
NUMBER_ROLES = frozenset({"rating", "weight"})
# How people and programs write "no value". "NA" and "-" may be ids, but are no numbers or times.
MISSING = ["", "-", "NA", "NaT", *MISSING_IDS]

# The start of a cell that a spreadsheet would run, also behind apostrophes that guard it.
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
# What exports add to a whole number, and the look of the result.
_NUMBER_FORMATS = {".0": r"^(0|-?[1-9]\d{0,14})\.0$"} | {
    mark: rf"^(0|[1-9]\d{{0,2}}({mark}\d{{3}})*)$"
    for mark in ",\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
}
_SPACES = " \t\r\n\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_GAP = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"


def refuse(column: pa.ChunkedArray, faulty: pa.ChunkedArray, role: str, reason: str) -> NoReturn:
    """Raise an error that shows the first cell of `column` where `faulty` is true."""
    row = pc.index(faulty, True).as_py()
    shown = as_text(column[row].as_py())[:60]
    raise ValueError(f"the {role} in data row {row + 1:,} is {shown!r}, {reason}")


def check(column: pa.ChunkedArray, faulty: pa.ChunkedArray, role: str, reason: str) -> None:
    """Refuse the column if any cell is `faulty`."""
    if pc.any(faulty).as_py():
        refuse(column, faulty, role, reason)


def is_text(column: pa.ChunkedArray) -> bool:
    """Tell whether the column holds strings of any layout."""
    return column.type in {pa.string(), pa.large_string(), pa.string_view()}


def to_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell each cell as it would stand in a CSV file."""
    if is_text(column) or pa.types.is_integer(column.type) or pa.types.is_binary(column.type):
        with suppress(pa.ArrowInvalid):  # Bytes need not be text.
            return column.cast(pa.large_string())
    if pa.types.is_nested(column.type):
        raise ValueError(f"each cell must hold one value, but some hold {column.type}.")
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
        distinct = column.unique()
        spelled = pa.array(map(as_text, distinct.to_pylist()), pa.large_string())
        return pc.take(spelled, pc.index_in(column, distinct))
    return pa.chunked_array([list(map(as_text, column.to_pylist()))], pa.large_string())


def trim(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the spaces around each cell of a text column."""
    if is_text(column) and lowest_byte(column) <= ord(" "):
        return pc.utf8_trim(column, " \t\r\n")
    return column


def is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Mark the cells that hold nothing."""
    if is_text(column):
        return pc.equal(pc.binary_length(column), 0).fill_null(True)
    return pc.is_null(column)


def present_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return trimmed text, with a null for each way of writing that there is no value."""
    text = pc.utf8_trim(to_text(column), _SPACES)
    return pc.if_else(pc.is_in(text, pa.array(MISSING, text.type)), None, text)


def to_ids(column: pa.ChunkedArray, role: str, is_typed: bool) -> pa.ChunkedArray:
    """Spell ids as text, and refuse any that were rounded, which would merge people or items."""
    ids = trim(to_text(column))
    reason = "a long number that has lost digits. Export the ids again, as text."
    if column.type == pa.float32():
        check(ids, pc.greater(pc.abs(column), 2**24), role, reason)
    if may_hold(ids, "+") or may_hold(ids, "."):
        rounded = r"^-?(\d([.,]\d+)?[Ee]\+\d\d|\d{16,}\.0)$"
        check(ids, pc.match_substring_regex(ids, rounded), role, reason)
    if not is_typed and may_hold(ids, "'"):  # `writing.guard_formulas` put it there.
        ids = pc.replace_substring_regex(ids, rf"^'({FORMULA})", r"\1")
    return ids


def without_number_format(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Restore a column of whole numbers that an export wrote as 7.0, or as 1,234.

    Only a column that is so throughout is changed, so no two ids become one.
    """
    for mark, pattern in _NUMBER_FORMATS.items():
        # The first cells settle most columns.
        if _all_match(ids[:100], pattern) and may_hold(ids, mark[0]) and _all_match(ids, pattern):
            return pc.replace_substring(ids, mark, "")
    return ids


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(cells, pattern)).as_py()


def _number_pattern(decimal: str) -> str:
    thousands = "," if decimal == "." else r"\."
    whole = rf"(\d+|[1-9]\d{{0,2}}(({thousands}|{_GAP})\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def _parse(text: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    digits = pc.replace_substring_regex(text, rf"[^-+\deE{decimal}]", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def is_numbers(column: pa.ChunkedArray) -> bool:
    """Tell whether text is numbers throughout. A code like 007 is none."""
    text = present_text(pa.chunked_array([column.unique()]))
    is_code = pc.any(pc.match_substring_regex(text, r"^0\d")).as_py()
    return not is_code and any(_all_match(text, _number_pattern(mark)) for mark in ".,")


def to_numbers(
    column: pa.ChunkedArray, role: str, decimal: str | None = None, doubt_points: bool = False
) -> pa.ChunkedArray:
    """Read a column as floats, under the one decimal mark that fits all its cells.

    Where both marks fit and disagree, the column is refused: always for 1,234, and for 1.234 if
    `doubt_points`.
    """
    if not (is_text(column) or pa.types.is_nested(column.type)):
        numbers = column.cast(pa.float64(), safe=False)
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    else:
        # Ratings and counts repeat, so each spelling is parsed once.
        column = to_text(column)
        spellings = pa.chunked_array([column.unique()])
        places = pc.index_in(column, spellings.chunk(0))
        text = pc.replace_substring(present_text(spellings), "\N{MINUS SIGN}", "-")
        misfits = {
            mark: pc.invert(pc.match_substring_regex(text, _number_pattern(mark)))
            for mark in decimal or ".,"
        }
        readings = [_parse(text, mark) for mark, bad in misfits.items() if not pc.any(bad).as_py()]
        if not readings:
            fewest = min(misfits.values(), key=lambda bad: pc.sum(bad).as_py())
            reason = (
                "which is not a number like the others. Correct the cell, or leave the column out "
                f"with columns={{{role!r}: None}} or --columns {role}="
            )
            refuse(column, fewest.take(places), role, reason)
        if doubt_points or pc.any(pc.match_substring(text, ",")).as_py():
            reason = (
                "which can be read in two ways. Give the decimal mark with decimal= or as "
                "--decimal , or --decimal ."
            )
            check(column, pc.not_equal(readings[0], readings[-1]).take(places), role, reason)
        numbers = readings[0].take(places)
    check(column, pc.is_inf(numbers), role, "but it must be finite.")
    return numbers
