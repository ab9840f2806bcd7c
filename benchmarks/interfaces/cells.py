"""Tables that are measured cell by cell, kept under build/, and written into docs/speed.md."""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.interfaces.measuring import in_own_process
from skcross.data.files.atomic import replacing
from skcross.exceptions import UnknownUserWarning

ROOT = Path(__file__).parents[2]
CACHE = ROOT / "build" / "speed"
PAGE = ROOT / "docs" / "speed.md"


@dataclass(frozen=True)
class Table:
    """Some named cells, each of which measures a few rows in a process of its own.

    `prepare` runs once before the first of them, so that they share its imports and data.
    """

    name: str
    cells: Mapping[str, Callable[[], pd.DataFrame]]
    prepare: Callable[[], object] = tuple

    def answers_to(self, cell: str) -> set[str]:
        return {self.name, f"{self.name}/{cell}", cell}

    def path(self, cell: str) -> Path:
        return CACHE / self.name / f"{cell}.parquet"

    def measure(self, cells: Sequence[str]) -> list[str]:
        """Measure and keep `cells`, and return the failures."""
        failures = []
        self.prepare()
        for cell in cells:
            print(f"{self.name}/{cell}", file=sys.stderr, flush=True)
            self.path(cell).unlink(missing_ok=True)
            try:
                rows = in_own_process(self.cells[cell])
            except Exception as error:  # one cell must not cost the others their results
                failures.append(f"{self.name}/{cell}: {type(error).__name__}: {error}")
                continue
            self.path(cell).parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path(cell)) as stream:
                stream.write(rows.to_parquet())
        return failures

    def markdown(self, cells: Sequence[str]) -> str:
        kept = [pd.read_parquet(path) for path in map(self.path, cells) if path.exists()]
        if not kept:
            return ""
        texts = pd.concat(kept).reset_index().map(as_text)
        return texts.to_markdown(index=False, disable_numparse=True, tablefmt="github")


def main(tables: Sequence[Table], description: str, arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a table ({', '.join(table.name for table in tables)}), a cell of every table such "
        "as ALS, or TABLE/CELL; by default all",
    )
    parser.add_argument("--rerun", action="store_true", help="ignore their finished cells")
    parser.add_argument("--write", action="store_true", help="update their tables in the docs")
    options = parser.parse_args(arguments)
    known = {name for table in tables for cell in table.cells for name in table.answers_to(cell)}
    if unknown := set(options.names) - known:
        parser.error(f"unknown names {sorted(unknown)}")

    warnings.simplefilter("ignore", UnknownUserWarning)
    failures, asked = [], set(options.names) or known
    for table in tables:
        chosen = [cell for cell in table.cells if table.answers_to(cell) & asked]
        if missing := [cell for cell in chosen if options.rerun or not table.path(cell).exists()]:
            failures += table.measure(missing)
        if text := table.markdown(chosen):
            print(f"\n{table.name}\n\n{text}", flush=True)
            if options.write:
                _replace_in_page(table.name, table.markdown(list(table.cells)))
    if failures:
        raise SystemExit("These cells failed:\n" + "\n".join(failures))


def as_text(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if value >= 1:
        return f"{value:,.0f}" if value >= 20 else f"{value:.1f}"
    return f"{value:.2g}"


def _replace_in_page(name: str, table: str) -> None:
    place = re.compile(rf"(<!-- table: {name} -->\n\n)(?:\|.*\n)*")
    PAGE.write_text(place.sub(lambda m: f"{m[1]}{table}\n", PAGE.read_text("utf-8")), "utf-8")
