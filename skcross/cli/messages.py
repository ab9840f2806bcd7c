"""What the commands say while they work. Results go to stdout, and all of this to stderr."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import pandas as pd
import pyarrow as pa
from numba.core import event


def say(options: Namespace, message: str) -> None:
    """Report progress."""
    if not options.quiet:
        print(message, file=sys.stderr)


def introduce(table: pd.DataFrame, options: Namespace) -> int:
    """Give each domain's size, and return how many users the target shares with other domains."""
    # Arrow counts distinct pairs without a copy of the rows.
    rows = pa.Table.from_pandas(table[["domain", "user", "item"]], preserve_index=False)
    users, items = (
        rows.group_by(["domain", role]).aggregate([([], "count_all")]).to_pandas()
        for role in ("user", "item")
    )
    n_items = items["domain"].value_counts()
    sizes = users.groupby("domain")["count_all"].agg(["sum", "size"])
    for name, n_rows, n_users in sizes.itertuples():
        say(options, f"  {name}: {n_rows:,} rows, {n_users:,} users, {n_items[name]:,} items")
    if "time" in table.columns and table["time"].notna().any():
        say(options, f"  The times run from {table['time'].min()} to {table['time'].max()}.")
    if len(sizes) == 1:
        return 0
    shared = users[users["user"].duplicated(keep=False)]
    say(options, f"  {shared['user'].nunique():,} users are in more than one domain.")
    return int((shared["domain"] == getattr(options, "target", None)).sum())


class _CompilingNotice(event.Listener):
    def __init__(self, options: Namespace) -> None:
        self.options, self.is_said = options, False

    def on_start(self, compiling: Any) -> None:
        if not self.is_said:
            self.is_said = True
            say(self.options, "Compiling, which may take a minute. Later runs reuse the result.")

    def on_end(self, compiling: Any) -> None:
        pass


@contextmanager
def working(options: Namespace) -> Iterator[None]:
    """Keep a model's own output off stdout, and explain the wait if it has to compile."""
    notice = event.install_listener("numba:compile", _CompilingNotice(options))
    with redirect_stdout(sys.stderr), notice:
        yield
