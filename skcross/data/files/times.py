"""Cells into instants: microseconds in UTC, with no time zone attached."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skcross.data.files.values import check, present_text, refuse

_INSTANT = pa.timestamp("us")
_GIVE = "time_format= or --time-format"

# A date, then perhaps a time of day, an offset, and the year that ctime puts last.
_PARTS = (
    r"(?i)^(?P<date>.*?)(?:(?:[T ,:_]+|,? at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?\pZ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>\d\d)?)?"
    r"(?: UTC| \(.*\))?(?P<year> \d{4})?)?$"
)
_COMPACT = r"^([12]\d{3}|9999)(0[1-9]|1[0-2])([0-3]\d)"
# 20240131120000 and its shorter forms get colons.
_RESPELLINGS = {
    r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{8})[T _]?(\d\d)(\d\d)": r"\1 \2:\3",
    r"^(\d{8})[T _]?(\d\d)$": r"\1 \2:00",
    r"\s+": " ",
}
_WEEKDAY_OR_MARK = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)|[-/.,\s年月日]"
_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d")
_MONTH_FORMATS = ("%Y %m", "%m %Y", "%b %Y")
# Each cell that is written in digits alone must follow the same one of these.
_ORDERS = ("%d %m %Y", "%m %d %Y", "%y %m %d")

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
# The end of 9999, a common stand-in for "never", is the last time in each unit.
_UNIT_ENDS = 253_402_300_800 * 1000.0 ** np.arange(3)
_YEAR_2200 = 7_258_118_400
# Spreadsheets count days from the end of 1899. These are their days of 1970, 2100 and the last.
_SERIAL_1970, _SERIAL_2100, _SERIAL_LAST = 25_569, 73_051, 2_958_465


def to_times(column: pa.ChunkedArray, time_format: str | None = None) -> pa.ChunkedArray:
    """Read dates in any common spelling, or Unix times, as instants."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(_INSTANT, safe=False)
    unit = time_format if time_format in {*_MICROSECONDS, "unix"} else None
    sample = present_text(column.take(np.arange(0, len(column), len(column) // 100 + 1)))
    is_compact = pc.match_substring_regex(sample, _COMPACT + r"(\d\d){0,3}$")
    share = pc.mean(is_compact).as_py() or 0
    if unit or not (share > 0.5 or re.fullmatch(r"(%\w)+", time_format or "")):
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return _from_numbers(column, unit)
        digits = pc.replace_substring(present_text(column), ",", ".")
        for number_type in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                return _from_numbers(digits.cast(number_type), unit)
    return _from_text(present_text(column), None if unit else time_format)


def _from_numbers(column: pa.ChunkedArray, unit: str | None) -> pa.ChunkedArray:
    numbers = column.to_numpy()
    size = np.abs(numbers)
    size = size[size > 1]  # 0 and -1 stand for "unknown" in any unit.
    low, high = (size.min(), size.max()) if len(size) else (0, 0)
    check(column, pa.array(np.isinf(numbers)), "time", "but it must be finite.")
    scales = np.array(list(_MICROSECONDS.values()))
    if unit == "unix":
        scale = scales[np.searchsorted(_UNIT_ENDS, np.abs(numbers))]
    elif unit:
        scale = _MICROSECONDS[unit]
    elif low >= _SERIAL_1970 and ((size <= _SERIAL_2100) | (size // 1 == _SERIAL_LAST)).all():
        numbers, scale = np.round((numbers - _SERIAL_1970) * 86_400.0), 1e6
    else:
        power = np.searchsorted(_UNIT_ENDS, high)
        scale = scales[power]
        has_days = high > 9e8 and (_SERIAL_1970 <= low <= _SERIAL_2100 or 1900e4 < low < 2100e4)
        if has_days or power != np.searchsorted(_UNIT_ENDS, low) or low * scale > _YEAR_2200 * 1e6:
            reason = (
                f"and the largest is {high:.0f}, so their unit is unclear. Give it with {_GIVE} "
                "unix to read each by its own size, or name it: s, ms, us or ns."
            )
            refuse(column, pa.array(np.abs(numbers) == low), "time", reason)
    instants = np.round(numbers * scale)
    check(column, pa.array(np.abs(instants) > 1e18), "time", "which lies after the year 9999.")
    return pa.chunked_array([pa.array(instants, from_pandas=True).cast("int64").cast(_INSTANT)])


def _from_text(text: pa.ChunkedArray, time_format: str | None) -> pa.ChunkedArray:
    spellings = text.unique().drop_null()
    places = pc.index_in(text, spellings)
    instants = np.full(len(spellings), "NaT", "datetime64[us]")
    if time_format:
        given = pd.to_datetime(
            spellings.to_numpy(False), format=time_format, utc=True, errors="coerce"
        )
        instants[:] = given.tz_localize(None).as_unit("us")
    rest = np.isnat(instants) & ~pc.match_substring_regex(spellings, "^0[-0: ]*$").to_numpy(False)

    spaced = spellings.filter(rest)
    for pattern, spelling in _RESPELLINGS.items():
        spaced = pc.replace_substring_regex(spaced, pattern, spelling)
    parts = pc.extract_regex(spaced, _PARTS)
    dates = pc.binary_join_element_wise(
        *map(parts.field, ["date", "year"]), pa.scalar("", text.type)
    )
    dates = dates.dictionary_encode()

    def refuse_date(position: int, reason: str) -> NoReturn:
        faulty = np.zeros(len(spellings), bool)
        faulty[rest] = dates.indices.to_numpy() == position
        refuse(text, pc.take(faulty, places), "time", reason)

    days = _read_dates(dates.dictionary.to_pylist(), time_format, refuse_date)
    instants[rest] = days[dates.indices.to_numpy()] + _time_of_day(parts)
    return pc.take(instants, places)


def _time_of_day(parts: pa.StructArray) -> np.ndarray:
    """Return how long after midnight UTC of its date each time is."""

    def number(name: str) -> np.ndarray:
        return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()

    half, sign = (pc.utf8_lower(parts.field(name)).to_numpy(False) for name in ("half", "sign"))
    hour = np.where(half == "", number("hour"), number("hour") % 12 + 12 * (half == "pm"))
    offset = np.where(sign == "-", -1, 1) * (60 * number("hours") + number("minutes"))
    seconds = 60 * (60 * hour + number("minute") - offset) + number("second")
    fraction = pc.utf8_rpad(parts.field("fraction"), 6, "0").cast(pa.int64()).to_numpy()
    return (1_000_000 * seconds + fraction).astype("timedelta64[us]")


def _read_dates(
    dates: list[str], time_format: str | None, refuse_date: Callable[[int, str], NoReturn]
) -> np.ndarray:
    """Read distinct dates under the one order of day, month and year that fits them all."""
    readings, longest = {}, 0
    for order in [time_format] if time_format else _ORDERS:
        days = []
        for date in dates:
            if not (day := _read_date(date, order)):
                break
            days.append(day)
        else:
            readings[order] = np.array(days, "datetime64[us]")
        longest = max(longest, len(days))
    if not readings:
        reason = (
            "which is not a date like the others. Correct it, give its strptime format with "
            f"{_GIVE}, or leave the times out with columns={{'time': None}} or --columns time="
        )
        refuse_date(longest, reason)
    first, *others = readings.values()
    for position in np.flatnonzero(np.any([first != other for other in others], axis=0)):
        year = "%Y" if re.search(r"\d{4}", dates[position]) else "%y"
        formats = " or ".join(order.replace("%Y", year).replace(" ", "/") for order in readings)
        reason = f"and no date shows whether days or months come first. Give {_GIVE} {formats}."
        refuse_date(int(position), reason)
    return first


def _read_date(date: str, order: str) -> datetime | None:
    def words(text: str) -> str:
        return " ".join(re.sub(_WEEKDAY_OR_MARK, " ", text).split())

    orders = [order.replace("%y", "%Y"), order.replace("%Y", "%y")]
    if order == _ORDERS[1] and "." in date:
        orders = []  # Nobody who writes dates with points puts the month first.
    # Months keep three letters, and 20240131 gets spaces.
    date = re.sub(r"([A-Za-z]{3})[A-Za-z]*", r" \1 ", words(date))
    date = words(re.sub(_COMPACT + "$", r"\1 \2 \3", date))
    for date_format in (*map(words, orders), *_PLAIN_FORMATS, *_MONTH_FORMATS):
        with suppress(ValueError):
            return datetime.strptime(date, date_format)
    return None
