"""The files that the options name, and what there is to say about them."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from skcross.cli.known_ids import missing_ids, with_known_ids
from skcross.cli.messages import counted, say
from skcross.data import Interactions
from skcross.data.files import reading
from skcross.data.files.atomic import check_destination
from skcross.data.files.header import show
from skcross.data.files.source import list_files
from skcross.data.side import SIDE_TABLES
from skcross.exceptions import warn

_FILE_OPTIONS = (
    *SIDE_TABLES,
    *("encyclopedia", "links", "word_vectors", "users_file", "candidates", "exclude"),
)
_READING_OPTIONS = (
    *("columns", "side_columns", "header", "skip_invalid", "missing"),
    *("encoding", "decimal", "time_format", "sheet"),
)


def _split_domain(argument: str) -> tuple[str | None, str]:
    """Read DOMAIN=FILE, unless the = is a part of a path, as in orders/day=1."""
    domain, _, path = argument.partition("=")
    is_path = Path(argument).exists() or ("/" in domain and Path(domain).parent.is_dir())
    return (domain, path) if domain and path and not is_path else (None, argument)


def check_output(output: str, arguments: Iterable[str], options: Namespace) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    target = check_destination(output)
    inputs = [_split_domain(argument)[1] for argument in arguments]
    inputs += filter(None, (getattr(options, name, None) for name in _FILE_OPTIONS))
    if target.is_file() and any(
        file.resolve() == target for path in inputs for file in list_files(Path(path).expanduser())
    ):
        raise ValueError(f"{output} is one of the inputs. Write to another file.")


class Reader:
    """Reads a command's files, and keeps a sentence about each in `notes`.

    Parameters
    ----------
    options : Namespace
        The command's options.
    data : Interactions, optional
        The data of the fitted model that the files are for, whose types of id they get.
    earlier : dict, optional
        The `settings` with which that model's own files were read. Their headings always count
        where a file has them, and the rest in an update.
    """

    def __init__(
        self,
        options: Namespace,
        data: Interactions | None = None,
        earlier: Mapping[str, Any] | None = None,
    ) -> None:
        self.options, self.data, self.notes = options, data, list[str]()
        self._unused: dict[str, None] = {}
        self._earlier = dict(earlier or {})
        given = {name: getattr(options, name) for name in _READING_OPTIONS}
        self.settings = {name: value for name, value in given.items() if value is not None}
        if options.command == "update":
            kept = {name: x for name, x in self._earlier.items() if not isinstance(x, dict)}
            self.settings = kept | self.settings

    def files(self, arguments: Iterable[str]) -> list[reading.File]:
        """Read the interactions of FILE and DOMAIN=FILE arguments."""
        domains = [] if self.data is None else list(map(str, self.data.catalogue.domains.values))
        paths = list(map(_split_domain, arguments))
        hints = _named(self._earlier.get("columns"))
        options = self._options(self.settings.get("columns"), hints)
        files = reading.read_interaction_files(paths, domains, **options)
        self._unused = dict.fromkeys(heading for file in files for heading in file.header.unused)
        return files

    def join(self, files: Sequence[reading.File]) -> pd.DataFrame:
        """Return the interactions of `files` as one table, and say how they were read."""
        return self._noted(reading.join_interactions(files), files)

    def _noted(self, table: pd.DataFrame, files: Sequence[reading.File]) -> pd.DataFrame:
        for _, group in groupby(files, lambda file: (file.header.taken, file.header.unused)):
            self._note(list(group))
        return table if self.data is None else with_known_ids(table, self.data)

    def advice_on_times(self) -> str:
        """Return a sentence, with a space before it, if a column of the interactions was unused."""
        if not self._unused:
            return ""
        return f" If one of {show(list(self._unused))} holds them, add --columns time=NAME."

    def table(self, path: str, kind: str) -> pd.DataFrame:
        """Read a table other than the interactions."""
        required, optional = reading.SIDE_DATA[kind]
        columns = self.settings.get("side_columns")
        if isinstance(columns, dict):
            columns = {
                role: names
                for role, names in columns.items()
                if role in optional or (role in required and any(names))
            }
        # A user or item has the same heading in all of a shop's exports, as a rule.
        named = _named(self._earlier.get("columns")) | _named(self.settings.get("columns"))
        hints = {
            role: named[role] for role in ("user", "item", "domain") if any(named.get(role, ()))
        }
        if self.options.command == "update":
            hints |= _named(self._earlier.get("side_columns"))
        options = self._options(columns, hints)
        options.pop("sheet", None)
        files = reading.read_side_files(path, kind, **options)
        return self._noted(reading.join(files), files)

    def side_tables(self) -> dict[str, Any]:
        """Return the side tables that were given, by the names of the models' parameters."""
        paths = {name: getattr(self.options, name) for name in SIDE_TABLES}
        return {name: self.table(path, name) for name, path in paths.items() if path}

    def _options(self, columns: Any, hints: Mapping[str, Any]) -> dict[str, Any]:
        options = self.settings | {"columns": columns, "hints": hints}
        options.pop("side_columns", None)
        if self.data is not None:
            options.setdefault("missing", self._earlier.get("missing") or missing_ids(self.data))
        return options

    def _note(self, files: list[reading.File]) -> None:
        header, paths = files[0].header, [str(file.path) for file in files]
        names = ", ".join(paths) if len(paths) <= 4 else f"{paths[0]} and {len(paths) - 1:,} more"
        columns = [
            role if heading.strip() == role else f"{role} from {heading!r}"
            for role, heading in header.taken.items()
        ]
        note = f"Read {counted(sum(map(len, files)), 'row')} of {names}: {', '.join(columns)}."
        self.notes.append(note)
        # Lists are often piped onwards, so a file whose headings need no explaining gets none.
        if self.options.command != "recommend" or columns != list(header.taken):
            say(self.options, f"{note} Not used: {show(header.unused)}." if header.unused else note)
        if skipped := reading.describe_skipped(files):
            self.notes.append(f"Skipped rows of {names}: {skipped}.")
            warn(self.notes[-1])


def _named(columns: Any) -> dict[str, Any]:
    return columns if isinstance(columns, dict) else {}
