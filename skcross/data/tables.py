"""Accept the caller's table, and read its columns with an error for each way they can be wrong."""

import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skcross._typing import BoolArray, FloatArray, IntArray, Table

#: The domain of a table that has no ``domain`` column.
ONLY_DOMAIN = "default"


def is_table(candidate: Any) -> bool:
    """Tell a table from a list of ids."""
    if type(candidate) is list:
        return False
    # Asking a lazy Polars frame for its columns would make it work out its schema.
    is_lazy = hasattr(type(candidate), "collect_schema") or isinstance(
        candidate, pa.RecordBatchReader
    )
    return is_lazy or hasattr(candidate, "columns") or getattr(candidate, "ndim", 1) == 2


def as_table(
    table: Table,
    required: Sequence[str] = ("user", "item"),
    *,
    name: str = "X",
    allow_empty: bool = False,
) -> pd.DataFrame:
    """Return `table` as a pandas table that has an id in every row of the `required` columns.

    Parameters
    ----------
    table : table or array
        A pandas, Polars (eager or lazy) or Arrow table, or any Arrow stream, such as DuckDB's.
        An array's columns are the `required` ones and, if there is one more, ``domain``.
    required : sequence of str
        The id columns.
    name : str
        What the caller calls the table, for messages.
    allow_empty : bool
        Whether a table of no rows is acceptable.

    Returns
    -------
    pandas.DataFrame
        Possibly `table` itself, so it must not be modified.
    """
    frame = to_pandas(table, required, name)
    columns = frame.columns
    if missing := [column for column in required if column not in columns]:
        raise ValueError(
            f"{name} has no column {' or '.join(map(repr, missing))}; its columns are "
            f"{list(columns)}. Rename one with .rename(columns={{...: {missing[0]!r}}}), or read "
            "the file with skcross.datasets.read_interactions, which knows the usual headings."
        )
    ids = [*required, "domain"] if "domain" in columns else list(required)
    if not columns.is_unique:
        meaningful = [*ids, "weight", "rating", "time", "review", "event"]
        if twice := columns[columns.duplicated()].intersection(meaningful).tolist():
            raise ValueError(f"{name} has more than one column named {twice[0]!r}; keep one.")
    if not len(frame) and not allow_empty:
        is_stream = isinstance(table, pa.RecordBatchReader)
        advice = " A stream can be read only once: pass its .read_all()." * is_stream
        raise ValueError(f"{name} is empty; it needs at least one row.{advice}")
    for column in ids:
        reject_rows(
            frame[column].isna().to_numpy(),
            f"The {column!r} column of {name} is null (NaN or missing)",
            "Drop those rows or give them an id.",
        )
    return frame


def to_pandas(
    table: Table, required: Sequence[str] = ("user", "item"), name: str = "X"
) -> pd.DataFrame:
    """Do as `as_table`, without checking the columns."""
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "collect_schema"):
        # Polars' own stream holds lists of text in a form that Arrow cannot give to pandas.
        table = table.lazy().collect().to_arrow()
    if hasattr(table, "__arrow_c_stream__") and not hasattr(table, "dtype"):
        # Whole numbers stay whole beside a null, which floats would round.
        return _with_whole_numbers(pa.table(table)).to_pandas(integer_object_nulls=True)
    if isinstance(table, np.ndarray | list | tuple):
        # Going through objects keeps the 7 of [7, "book"] a number.
        array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        columns = [*required, "domain"]
        if array.ndim != 2 or array.shape[1] not in (len(required), len(columns)):
            raise ValueError(
                f"An array given as {name} needs the columns {', '.join(required)}[, domain], "
                f"but its shape is {array.shape}. Pass a table with named columns for more."
            )
        return pd.DataFrame(array, columns=columns[: array.shape[1]]).infer_objects()
    advice = " Read files with skcross.datasets.read_interactions or read_side_data."
    raise TypeError(
        f"{name} must be a table (pandas, Polars or Arrow) with the columns "
        f"{', '.join(required)}, not {type(table).__name__}."
        + advice
        * isinstance(table, str | PathLike)
    )


def _with_whole_numbers(table: pa.Table) -> pa.Table:
    """Turn decimals with no fraction, as which warehouses store ids, into integers if they fit."""
    for place, field in enumerate(table.schema):
        if pa.types.is_decimal(field.type) and not field.type.scale:
            with suppress(pa.ArrowInvalid):
                table = table.set_column(place, field.name, table[place].cast(pa.int64()))
    return table


def reject_rows(bad: BoolArray, problem: str, advice: str) -> None:
    """Raise an error that counts the `bad` rows and points at the first, if there is any."""
    if bad.any():
        raise ValueError(
            f"{problem} in {bad.sum():,} of {len(bad):,} rows, first at position "
            f"{bad.argmax()}. {advice}"
        )


def check_spellings(names: Iterable[Any], role: str) -> None:
    """Refuse two spellings of one domain or kind of event, which would split it in two."""
    spellings: dict[str, str] = {}
    for name in map(str, names):
        key = unicodedata.normalize("NFKC", name).casefold().strip(" .")
        if (first := spellings.setdefault(key, name)) != name:
            is_alike = unicodedata.normalize("NFC", first) == unicodedata.normalize("NFC", name)
            show = ascii if is_alike else repr  # Only escapes show how an accent is encoded.
            raise ValueError(
                f"The {role}s {show(first)} and {show(name)} look like one. Spell them alike, or "
                "give them clearly different names."
            )


def read_numbers(frame: pd.DataFrame, column: str, name: str = "X") -> FloatArray:
    """Return a column as floats, with NaN where it is null."""
    values = frame[column]
    if not pd.api.types.is_numeric_dtype(values):
        given = values.astype(object)
        values = pd.to_numeric(given, errors="coerce")
        bad = (values.isna() & given.notna()).to_numpy()
        if bad.any():
            problem = f"The {column!r} column of {name} is not a number"
            reject_rows(bad, problem, f"It holds {given.iloc[bad.argmax()]!r} there.")
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def read_weights(frame: pd.DataFrame, name: str = "X") -> FloatArray:
    """Return the ``weight`` column, or ones where there is none."""
    if "weight" not in frame.columns:
        return np.ones(len(frame))
    weight = read_numbers(frame, "weight", name)
    subject = f"The 'weight' column of {name} is"
    reject_rows(np.isnan(weight), f"{subject} NaN", "Fill it: 1 is a plain row, 0 is ignored.")
    reject_rows(weight < 0, f"{subject} negative", "A weight is a confidence: use 0 for a dislike.")
    # Models work in single precision, and add weights up.
    reject_rows(weight > 1e30, f"{subject} infinite or above 1e30", "Rescale or clip it.")
    return np.where(weight < 1e-30, 0.0, weight)


def read_ratings(frame: pd.DataFrame, name: str = "X") -> FloatArray:
    """Return the ``rating`` column, which must be a number in every row of positive weight."""
    if "rating" not in frame.columns:
        raise ValueError(f"{name} has no 'rating' column. Add one, or pass the ratings as y.")
    rating = read_numbers(frame, "rating", name)
    reject_rows(
        ~np.isfinite(rating) & (read_weights(frame, name) > 0),
        f"The 'rating' column of {name} is null (NaN) or infinite",
        "Drop those rows, give them weight 0, or use a ranking model.",
    )
    return rating


def ratings_or_blanks(frame: pd.DataFrame) -> FloatArray:
    """Return the ``rating`` column with NaN for words such as "good", or NaN if there is none."""
    if "rating" not in frame.columns:
        return np.broadcast_to(np.nan, len(frame))
    return pd.to_numeric(frame["rating"], errors="coerce").to_numpy(np.float64, na_value=np.nan)


def with_ratings(frame: pd.DataFrame, y: Any) -> pd.DataFrame:
    """Return `frame` with `y`, matched by position, as its ``rating`` column, if `y` is given."""
    if y is None:
        return frame
    ratings = np.asarray(y)
    if ratings.shape not in ((len(frame),), (len(frame), 1)):
        raise ValueError(
            f"y must hold one rating per row of X: X has {len(frame):,} rows, and the shape of y "
            f"is {ratings.shape}."
        )
    return frame.assign(rating=ratings.ravel())


def read_times(frame: pd.DataFrame, name: str = "X") -> FloatArray:
    """Return the ``time`` column as floats (Unix seconds for dates), with NaN where it is null."""
    if "time" not in frame.columns:
        raise ValueError(f"{name} has no 'time' column; its columns are {list(frame.columns)}.")
    times = frame["time"]
    times = times.infer_objects() if times.dtype == object else times
    if isinstance(times.array, pd.arrays.DatetimeArray):
        return _seconds(times.array)
    if pd.api.types.is_numeric_dtype(times) or times.isna().all():
        return read_numbers(frame, "time", name)
    dates = pd.to_datetime(times.astype(object), utc=True, format="ISO8601", errors="coerce")
    reject_rows(
        (dates.isna() & times.notna()).to_numpy(),
        f"The 'time' column of {name} is neither a number nor an ISO 8601 date",
        "Convert it with pandas.to_datetime.",
    )
    return _seconds(dates.array)


def _seconds(dates: Any) -> FloatArray:
    """Count from 1970. Microseconds reach past 2262, and round alike whatever the dates' unit."""
    return (dates.to_numpy("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def in_domain(rows: Any, domain: Hashable | None) -> Any:
    """Return the rows of `domain`, or all if it is None or `rows` is no table with domains."""
    if domain is None or not isinstance(rows, pd.DataFrame) or "domain" not in rows.columns:
        return rows
    return rows[rows["domain"].isin([domain])]


def rows_by_domain(
    frame: pd.DataFrame, default: Hashable = ONLY_DOMAIN
) -> Iterator[tuple[Any, IntArray]]:
    """Yield each domain of `frame` with the positions of its rows."""
    if "domain" not in frame.columns:
        yield default, np.arange(len(frame))
        return
    codes, domains = frame["domain"].array.factorize()
    yield from zip(domains.tolist(), rows_by_code(codes, len(domains)), strict=True)


def rows_by_code(codes: IntArray, n_codes: int) -> list[IntArray]:
    """Return the positions of each of the codes 0, 1, 2, ..."""
    if n_codes <= 1:
        return [np.arange(len(codes))] * n_codes
    # NumPy sorts small integers in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=n_codes))[:-1])
