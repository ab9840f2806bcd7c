"""Write a benchmark's figures into its page of docs/results/."""

import re
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

PAGES = Path(__file__).parents[1] / "docs" / "results"


def write_table(
    page: str,
    name: str,
    frame: pd.DataFrame,
    formats: str | Mapping[str, str] | None = None,
    keep: bool = True,
) -> None:
    """Print `frame`, and write it between ``<!-- table: NAME -->`` and ``<!-- end -->`` on a page.

    A named or non-numeric index is the first column. With `keep`, a row of the page that `frame`
    lacks stays while the headings are the same, so a benchmark can rerun some of its tasks.
    `formats` is a format such as ``".4f"``, for all numbers or by column. Text is written as it is.
    """
    if frame.index.names != [None] or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index()
    by_column = formats if isinstance(formats, Mapping) else dict.fromkeys(frame, formats)
    cells = pd.DataFrame(
        {c: [format_cell(value, by_column.get(c)) for value in frame[c]] for c in frame}
    )
    head, *new_rows = ("| " + " | ".join(map(str, row)) + " |" for row in [cells, *cells.values])
    rule = "|---" * cells.shape[1] + "|"
    print("", head, rule, *new_rows, sep="\n", flush=True)

    path, table = _find_table(page, name)
    text, old = table.string, table[0].strip().splitlines()
    new = {_label(row): [r for r in new_rows if _label(r) == _label(row)] for row in new_rows}
    kept = old[2:] if keep and old[:1] == [head] else []
    groups = {_label(row): [r for r in kept if _label(r) == _label(row)] for row in kept} | new
    lines = [head, rule, *(row for group in groups.values() for row in group)]
    # Without the blank line, Markdown reads the closing mark as a row.
    path.write_text(
        text[: table.start()] + "\n".join(lines) + "\n\n" + text[table.end() :], "utf-8"
    )


def read_table(page: str, name: str) -> pd.DataFrame:
    """Return the texts of a marked table, indexed by its first column."""
    lines = _find_table(page, name)[1][0].strip().splitlines()
    if not lines:
        return pd.DataFrame()
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return pd.DataFrame(rows, columns=head).set_index(head[0])


def format_cell(value: Any, spec: str | None = None) -> str:
    """Write a number as .123, 1.23, 12.3 or 1,234, unless `spec` gives another format."""
    if not isinstance(value, Real):
        return "" if value is None or value is pd.NA else str(value)
    if pd.isna(value):
        return ""
    if spec is None:
        size = 100 if isinstance(value, Integral) else abs(value)
        spec = ",.0f" if size >= 100 else ".1f" if size >= 10 else ".2f" if size >= 1 else ".3f"
    return re.sub(r"^([-+]?)0(?=\.\d{3})", r"\1", format(value, spec))


def bold_best(frame: pd.DataFrame, spec: str | None = None, axis: int = 1) -> pd.DataFrame:
    """Format scores, with the highest of each row (or column, if `axis` is 0) in bold."""
    texts = frame.map(format_cell, spec=spec)
    return texts.mask(frame.eq(frame.max(axis=axis), axis=1 - axis), "**" + texts + "**")


def _find_table(page: str, name: str) -> tuple[Path, re.Match[str]]:
    path = PAGES / f"{page}.md"
    marks = rf"(?<=<!-- table: {re.escape(name)} -->\n).*?(?=<!-- end -->)"
    if not (table := re.search(marks, path.read_text("utf-8"), re.DOTALL)):
        raise ValueError(f"{path} has no table marked {name!r}.")
    return path, table


def _label(row: str) -> str:
    return row.split("|")[1].strip()
