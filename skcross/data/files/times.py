"""Cells into instants: microseconds in UTC, with no time zone attached."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skcross.data.files.values import check, present_text, refuse, to_numbers

_INSTANT = pa.timestamp("us")
_HOW_TO_FORMAT = "Give its format with time_format= or --time-format, such as '%d/%m/%Y'."

# 31/01/2024, 1-31-24 or 31.01.2024, and whatever follows.
_YEAR_LAST = r"^(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b,?(.*)$"
# Without this, the parser would fill in today's date for "12:30" or "now".
_HAS_YEAR = r"\d{4}|^\d{1,2}[- ][A-Za-z]{3}[- ]\d{2}\b"

# Spreadsheets count days from the end of 1899. These are their days of 1970 and 2100.
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051


def to_times(column: pa.ChunkedArray, time_format: str | None = None) -> pa.ChunkedArray:
    """Read dates in any common spelling, or Unix times, as instants."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(_INSTANT, safe=False)
    if not time_format and (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return _from_numbers(column)
    text = present_text(column)
    if not time_format:
        if pc.all(pc.match_substring_regex(text, r"^-?\d+$"), min_count=0).as_py():
            return _from_numbers(text.cast(pa.int64()))
        if pc.all(pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$")).as_py():
            return _from_numbers(to_numbers(pc.replace_substring(text, ",", "."), "time"))
    return _from_text(text, time_format)


def _from_numbers(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Tell the unit from the size of the numbers. Under every unit, their order is kept."""
    if pa.types.is_floating(numbers.type):
        numbers = to_numbers(pc.if_else(pc.is_nan(numbers), None, numbers), "time")
    low, high = (bound.as_py() or 0 for bound in pc.min_max(numbers).values())
    if low >= 1900_01_01 and high <= 2100_12_31:
        days = pc.strptime(numbers.cast(pa.string()), "%Y%m%d", "us", error_is_null=True)
        if days.null_count == numbers.null_count:
            return days
    if low >= _SERIAL_1970 and high <= _SERIAL_2100:
        seconds = pc.round(pc.multiply(pc.subtract(numbers, _SERIAL_1970), 86_400))
        return pc.multiply(seconds.cast(pa.int64()), 1_000_000).cast(_INSTANT)

    size = max(-low, high)
    if size >= 1e17:
        return pc.divide(numbers, 1000).cast(pa.int64(), safe=False).cast(_INSTANT)
    scale = 1_000_000 if size < 1e11 else 1000 if size < 1e14 else 1
    microseconds = pc.multiply(numbers, scale)
    if pa.types.is_floating(numbers.type):
        microseconds = pc.round(microseconds)
    return microseconds.cast(pa.int64()).cast(_INSTANT)


def _from_text(text: pa.ChunkedArray, time_format: str | None) -> pa.ChunkedArray:
    unique = text.unique().drop_null()
    places = pc.index_in(text, unique)
    spellings = pd.Series(unique.to_pylist(), dtype=object)
    if time_format:
        readings = [pd.to_datetime(spellings, format=time_format, utc=True, errors="coerce")]
    else:
        readings = [
            pd.to_datetime(dates, format="mixed", utc=True, errors="coerce")
            for dates in _year_first(spellings)
        ]

    def rows(marks: pd.Series) -> pa.ChunkedArray:
        return pc.take(pa.array(marks), places)

    complete = [reading for reading in readings if reading.notna().all()]
    if not complete:
        fewest = min((reading.isna() for reading in readings), key=np.count_nonzero)
        refuse(text, rows(fewest), "time", f"which is not a date like the others. {_HOW_TO_FORMAT}")
    reason = f"and no date in the file shows whether days or months come first. {_HOW_TO_FORMAT}"
    check(text, rows(complete[0] != complete[-1]), "time", reason)
    return rows(complete[0]).cast(_INSTANT, safe=False)


def _year_first(spellings: pd.Series) -> list[pd.Series]:
    """Rewrite dates that end in the year: once for each order of day and month that may hold."""
    parts = spellings.str.extract(_YEAR_LAST).dropna()
    others = spellings.where(spellings.str.contains(_HAS_YEAR))
    if parts.empty:
        return [others]
    first, mark, second, year, rest = (parts[group] for group in parts)
    century = np.where(year.astype(int) < 69, "20", "19")
    year = year.where(year.str.len() == 4, century + year)
    # Nobody who writes dates with points puts the month first.
    orders = [(second, first)] if (mark == ".").all() else [(second, first), (first, second)]
    rewritten = []
    for month, day in orders:
        dates = others.copy()
        iso = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + rest
        dates[parts.index] = iso.where(month.astype(int) <= 12)
        rewritten.append(dates)
    return rewritten
