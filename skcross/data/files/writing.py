"""Write a table as CSV, Parquet or JSON lines."""

import csv
from pathlib import PurePath
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skcross.data.files.values import FORMULA

_FORMATS = {
    **dict.fromkeys(["", ".csv", ".txt"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
}
_JSON_BATCH_ROWS = 100_000


def format_of(path: str | None) -> str:
    """Return the format that a file's extension stands for. With no file it is CSV."""
    suffix = PurePath(path or "").suffix.lower()
    if suffix not in _FORMATS:
        raise ValueError(f"Cannot write {suffix} files. End the name in .csv, .parquet or .jsonl.")
    return _FORMATS[suffix]


def in_single_precision(numbers: pd.Series) -> np.ndarray:
    """Round `numbers` so that they are written with only the digits that a float32 has."""
    return pa.array(numbers.to_numpy(np.float32)).cast(pa.string()).cast(pa.float64()).to_numpy()


def guard_formulas(table: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Put an apostrophe before text that a spreadsheet would run, and count those cells."""
    guarded, count = {}, 0
    for name, column in table.select_dtypes(exclude="number").items():
        text = column.astype(str)
        if (risky := text.str.match(FORMULA)).any():
            guarded[name] = text.mask(risky, "'" + text)
            count += int(risky.sum())
    return table.assign(**guarded), count


def write_table(table: pd.DataFrame, stream: IO[bytes], form: str) -> None:
    """Write `table` without its index. Text is UTF-8."""
    if form == "parquet":
        stream.write(table.to_parquet(index=False))  # Arrow would want to seek in a pipe.
    elif form == "csv":
        # Python quotes a carriage return only where lines end in one.
        texts = table.select_dtypes(exclude="number").items()
        has_return = any(
            text.astype(str).str.contains("\r", regex=False).any() for _, text in texts
        )
        quoting: Any = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
        table.to_csv(stream, index=False, lineterminator="\n", quoting=quoting, mode="wb")
    else:
        for start in range(0, len(table), _JSON_BATCH_ROWS):
            lines = table.iloc[start : start + _JSON_BATCH_ROWS].to_json(
                orient="records",
                lines=True,
                force_ascii=False,
                double_precision=12,
                date_format="iso",
                default_handler=str,
            )
            stream.write(lines.encode())
