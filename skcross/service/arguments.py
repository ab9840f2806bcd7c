"""Turn the fields of a request into the arguments that a model takes."""

import datetime as dt
from contextlib import suppress
from typing import Any

import pandas as pd

from skcross.base.history import ID_COLUMNS, PlainRows
from skcross.data import Interactions
from skcross.service.ids import IdReader
from skcross.service.schemas import Pair, RecommendRequest

_PLAIN_COLUMNS = ID_COLUMNS | {"time", "event"}


class Reader:
    """Reads ids and rows for a model that was fitted on `data`."""

    def __init__(self, data: Interactions) -> None:
        self.user = IdReader(data.everyone)
        self.item = IdReader(*data.catalogue.items)
        self.domain = IdReader(data.catalogue.domains)

    def history(self, request: RecommendRequest) -> Any:
        """Do as `items` for the history. An empty one is a session only if no user is named."""
        if request.users is not None and not request.history:
            return None
        return self.items(request.history, "history")

    def items(self, given: list[Any] | None, name: str) -> Any:
        """Return a list of ids as a list, and a list of rows as a dict of columns."""
        if given is None or not any(isinstance(row, Pair) for row in given):
            return self.item(given)
        if not all(isinstance(row, Pair) for row in given):
            raise ValueError(f"{name} holds both ids and rows; give only one of the two.")
        columns = {column: [getattr(row, column) for row in given] for column in vars(given[0])}
        return {
            column: getattr(self, column)(cells) if column in ID_COLUMNS else cells
            for column, cells in columns.items()
            if cells.count(None) < len(cells)
        }


def as_frame(items: Any) -> Any:
    """Make a table of a dict of columns, and leave a list as it is."""
    return pd.DataFrame(items) if isinstance(items, dict) else items


def as_plain_rows(history: Any) -> Any:
    """Do as `as_frame`, but keep to lists where the rows need none of a table's checks."""
    is_plain = isinstance(history, dict) and history.keys() <= _PLAIN_COLUMNS
    if is_plain and not any(None in cells for cells in history.values()):
        with suppress(ValueError, OverflowError):  # The table's reader says what is wrong.
            times = {"time": [*map(_seconds, history["time"])]} if "time" in history else {}
            return PlainRows(history | times)
    return as_frame(history)


def _seconds(time: str | float) -> float:
    if not isinstance(time, str):
        return float(time)
    date = dt.datetime.fromisoformat(time)
    return (date if date.tzinfo else date.replace(tzinfo=dt.UTC)).timestamp()
