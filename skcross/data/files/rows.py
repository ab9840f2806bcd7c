"""A file's cells into checked columns, without the rows that are no data."""

import re
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skcross.data.files import values
from skcross.data.files.cells import Cells
from skcross.data.files.header import MISSING_IDS, Header, Request
from skcross.data.files.times import to_times

Table = dict[str, pa.ChunkedArray]

_TOTALS = r"(Grand [Tt]|T)otals?:?|(GRAND )?TOTAL|Sum|Summe|Gesamt|合计|总计"
_WORDS = {"tag", "title", "source", "target"}  # "null" is a word like any other here.
_LABELS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|\pL{3})[-/. ]\d{4}|\d\d?/\d\d?/\d\d)"
    r"([T ,]+\d\d?:.*)?$"
)


def interpret(cells: Cells, request: Request) -> tuple[Table, dict[str, int]]:
    """Return the columns, and how many rows were skipped for each cause."""
    table = _columns(cells.table, request)
    roles = [role for role in request.roles if role in table]
    ids = [role for role in roles if role in values.ID_ROLES]
    for role in ids:
        if pa.types.is_nested(table[role].type):
            raise ValueError(f"each {role} must be one value, but they are {table[role].type}.")
        table[role] = values.to_ids(table[role], role, cells.is_typed)

    written, faults = table, _find_faults(table, cells.header, request)
    if faults:
        # They are blanked now and dropped last, so that errors count rows as the file does.
        dropped = pa.array(reduce(np.logical_or, faults.values()))
        table = {name: pc.if_else(dropped, None, column) for name, column in table.items()}
    for name, column in table.items():
        table[name] = _convert(name if name in roles else None, name, column, cells, request)
    if "weight" in roles:
        weights = table["weight"].to_numpy()
        faults |= {"a negative weight": weights < 0, "no weight": np.isnan(weights)}

    skipped, kept = {}, np.ones(len(table[ids[0]]), bool)
    for cause, rows in faults.items():
        if (rows := rows & kept).any():
            kept &= ~rows
            skipped[cause] = rows
    skipped.pop("nothing", None)
    if skipped and not request.skip_invalid:
        raise _refusal(skipped, written)
    if not kept.all():
        table = {name: column.filter(kept) for name, column in table.items()}
    if not cells.is_typed:
        table |= {role: values.without_number_format(table[role]) for role in ids}
    if "label" in roles and (liked := table.pop("label")).type == pa.float64():
        table["weight"] = pc.multiply(table.get("weight", 1.0), liked)
    elif "label" in roles:
        del cells.header.positions["label"]
    return table, {cause: int(rows.sum()) for cause, rows in skipped.items()}


def _columns(cells: pa.Table, request: Request) -> Table:
    """Decode categorical columns, and give each tag of a list a row of its own."""
    table = {
        name: column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for name, column in zip(cells.column_names, cells.columns, strict=True)
    }
    if "tag" in request.roles and "tag" in table and hasattr(table["tag"].type, "value_type"):
        tags = table["tag"].combine_chunks()
        table = {name: column.take(pc.list_parent_indices(tags)) for name, column in table.items()}
        table["tag"] = pa.chunked_array([tags.flatten()])
    return table


def _find_faults(table: Table, header: Header, request: Request) -> dict[str, np.ndarray]:
    """Mark the rows that hold nothing, are totals, or lack an id."""
    ids = [role for role in request.roles if role in table and role in values.ID_ROLES]
    missing = list(map(str, MISSING_IDS if request.missing is None else request.missing))
    gaps = {}
    for role in ids:
        spellings = ["", None, header.taken[role], *([] if role in _WORDS else missing)]
        if pc.any(gap := pc.is_in(table[role], pa.array(spellings, pa.large_string()))).as_py():
            gaps[role] = gap.to_numpy()
    faults = {}
    if gaps:
        blanks = (values.is_blank(values.trim(column)) for column in table.values())
        headings = {
            role: pc.equal(table[role], header.taken[role]).fill_null(False) for role in ids
        }
        # Files that were joined end to end repeat their header.
        repeats = reduce(pc.and_, headings.values()) if len(ids) > 1 else False
        faults["nothing"] = pc.or_(reduce(pc.and_, blanks), repeats).to_numpy()
        gaps = {role: gap & ~headings[role].to_numpy() for role, gap in gaps.items()}
    if _ends_in_total(table, request):
        faults["a total"] = np.arange(len(table[ids[0]])) == len(table[ids[0]]) - 1
    return faults | {f"no {role}": gap for role, gap in gaps.items()}


def _ends_in_total(table: Table, request: Request) -> bool:
    """Tell whether the last row is called a total, or holds the sums of the ids above it."""
    first = table[request.required[0]]
    if len(first) > 1 and re.fullmatch(_TOTALS, first[-1].as_py() or ""):
        return True
    if len(first) < 4 or request.keeps_rest:
        return False
    signs = {role: _total_sign(table[role]) for role in request.required if role in table}
    if "plain" in signs.values() or "sum" not in signs.values():
        return False
    # One sum may be a coincidence.
    signs |= {role: _total_sign(table[role]) for role in values.NUMBER_ROLES & table.keys()}
    return sum(sign in {"sum", "word"} for sign in signs.values()) > 1


def _total_sign(column: pa.ChunkedArray) -> str:
    """Tell whether a column is "text", or its last cell the "sum", a "word" or a "plain" number."""

    def numbers(cells: pa.ChunkedArray) -> np.ndarray:
        digits = pc.replace_substring(values.to_text(cells), ",", "").to_pandas()
        return pd.to_numeric(digits, errors="coerce").to_numpy(float, na_value=np.nan)

    [last], above = numbers(column[-1:]), numbers(column[:-1][:1000])
    if np.isnan(above).all():
        return "text"
    if np.isnan(last):
        return "word" if column[-1].as_py() else "text"
    # The first rows settle most columns. In 0, 1, 2, 3 the sum means nothing.
    may_be_sum = last >= max(np.nansum(above), np.nanmax(above) + 2)
    return "sum" if may_be_sum and last == np.nansum(numbers(column[:-1])) else "plain"


def _convert(
    role: str | None, name: str, column: pa.ChunkedArray, cells: Cells, request: Request
) -> pa.ChunkedArray:
    """Give a column the type of its role, or a feature the type that all its cells have."""
    doubt_points = not cells.has_points
    if role in values.ID_ROLES:
        return column
    if role in values.NUMBER_ROLES:
        return values.to_numbers(column, name, request.decimal, doubt_points)
    if role == "time":
        return to_times(column, request.time_format)
    if role == "event":
        return values.present_text(column)
    if role == "label":
        return _to_labels(column, request)
    if role:  # A CSV file cannot tell an empty text from none, so no format does.
        return values.trim(values.to_text(column)).fill_null("")
    if not values.is_text(column):
        return column
    amounts = pc.replace_substring_regex(column, r"^\s*\p{Sc}|\p{Sc}\s*$", "")
    if not cells.is_typed and values.is_numbers(amounts):
        return values.to_numbers(amounts, name, request.decimal, doubt_points)
    text = values.present_text(column)
    if pc.all(pc.match_substring_regex(text, "(?i)^(true|false)$")).as_py():
        return text.cast(pa.bool_())
    if pc.all(pc.match_substring_regex(text, _DATE)).as_py():
        return to_times(text, request.time_format)
    return text


def _to_labels(column: pa.ChunkedArray, request: Request) -> pa.ChunkedArray:
    """Read a click or its absence as 1 or 0. A record company's name stays text, and is unused."""
    text = pc.utf8_lower(values.present_text(column))
    words = pc.take(pa.array(_LABELS.values(), text.type), pc.index_in(text, pa.array(_LABELS)))
    text = pc.coalesce(words, text)
    if not (request.named("label") or values.is_numbers(text)):
        return text
    return pc.greater(values.to_numbers(text, "label").fill_null(0), 0).cast(pa.float64())


def _refusal(skipped: dict[str, np.ndarray], table: Table) -> ValueError:
    counts, cure = [], "Skip such rows with skip_invalid=True or --skip-invalid."
    for cause, rows in skipped.items():
        role, row = cause.removeprefix("no "), rows.argmax()
        cell = table[role][row].as_py() if role in table and role != "weight" else None
        example = f"{cell!r} in" if cell else "first in"
        counts.append(f"{rows.sum():,} with {cause} ({example} data row {row + 1:,})")
        if cell and "missing" not in cure:
            cure += f" If {cell!r} is a real id, give missing=[] or --missing ''."
    return ValueError(f"some of its {len(rows):,} rows cannot be used: {', '.join(counts)}. {cure}")
