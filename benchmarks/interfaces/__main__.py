"""Time everything that users call, beside the fastest peer or a stated baseline.

python -m benchmarks.interfaces [calls] [tuning] [tools] [startup] [small] [large] [ESTIMATOR ...]
"""

import sys
import warnings

import pandas as pd

from benchmarks.interfaces import calls, estimators, startup, tuning
from benchmarks.results import format_cell, write_table
from benchmarks.timing import show
from skcross.exceptions import UnknownUserWarning
from skcross.testing import all_estimators

TABLES = {
    "calls": calls.of_als,
    "tuning": lambda: pd.concat(map(tuning.measure, tuning.TABLES)),
    "startup": startup.measure,
}
# The page has room for a part of the large table. All of it is printed.
PAGE_ROWS = ["ALS", "AutoCross", "NextItem", "Trending", "BuyAgain", "ContentFilter", "Rerank"]
PAGE_COLUMNS = ["fit", "update", "all users", "one user", "session", "audiences", "vectors"]


def of_estimators(kinds: list[type], size: str) -> None:
    table = pd.concat(estimators.measure(kind, size) for kind in kinds)
    print(f"\n{size}\n\n{table.map(format_cell).to_markdown(disable_numparse=True)}", flush=True)
    if size == "large" and (rows := [name for name in PAGE_ROWS if name in table.index]):
        write_table("speed", "estimators", table.loc[rows, PAGE_COLUMNS])


def main(names: set[str]) -> None:
    kinds = {kind.__name__: kind for kind in all_estimators()}
    if unknown := names - {*TABLES, "tools", *estimators.SIZES, *kinds}:
        raise SystemExit(f"Unknown names {sorted(unknown)}.\n{__doc__}")
    warnings.simplefilter("ignore", UnknownUserWarning)
    chosen = [kind for name, kind in kinds.items() if name in names]
    sizes = [size for size in estimators.SIZES if size in names]
    if chosen or sizes or not names:
        for size in sizes or estimators.SIZES:
            of_estimators(chosen or list(kinds.values()), size)
    for name, measure in TABLES.items():
        if name in names or not names:
            write_table("speed", name, measure(), keep=False)
    if "tools" in names or not names:
        show("Splitters, scorers and files", calls.of_the_tools())


if __name__ == "__main__":
    main(set(sys.argv[1:]))
