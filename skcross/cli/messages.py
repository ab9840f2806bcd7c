"""What the commands say while they work. Results go to stdout, and all of this to stderr."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa
from joblib import parallel_config
from numba.core import event


def say(options: Namespace, message: str) -> None:
    """Report progress."""
    if not options.quiet:
        print(message, file=sys.stderr)


def counted(number: int, noun: str) -> str:
    """Write "1 row" or "1,200 rows"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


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
        counts = counted(n_rows, "row"), counted(n_users, "user"), counted(n_items[name], "item")
        say(options, f"  {name}: {', '.join(counts)}")
    if "time" in table.columns and table["time"].notna().any():
        say(options, f"  The times run from {table['time'].min()} to {table['time'].max()}.")
    if len(sizes) == 1:
        return 0
    shared = users[users["user"].duplicated(keep=False)]
    n_shared = shared["user"].nunique()
    verb = "is" if n_shared == 1 else "are"
    say(options, f"  {counted(n_shared, 'user')} {verb} in more than one domain.")
    return int((shared["domain"] == getattr(options, "target", None)).sum())


class _CompilingNotice(event.TimingListener):
    """Speaks when a process starts to compile, unless one that shares its `marker` file has."""

    def __init__(self, options: Namespace, marker: Path | None = None) -> None:
        super().__init__()
        self.options, self.marker, self.is_said = options, marker, False

    def on_start(self, compiling: Any) -> None:
        super().on_start(compiling)
        if not self.is_said:
            self.is_said = True
            with suppress(OSError):
                if self.marker:
                    self.marker.touch(exist_ok=False)
                say(
                    self.options, "Compiling, which may take a minute. Later runs reuse the result."
                )


@contextmanager
def working(options: Namespace) -> Iterator[None]:
    """Keep a model's own output off stdout, and explain the wait if it has to compile."""
    notice = _CompilingNotice(options)
    with redirect_stdout(sys.stderr), event.install_listener("numba:compile", notice):
        yield
    if notice.done:
        say(options, f"The times of this run include {notice.duration:.1f} s of compilation.")


@contextmanager
def working_in_processes(options: Namespace) -> Iterator[None]:
    """Do as `working`, where joblib's processes do the work."""
    with TemporaryDirectory() as folder:
        notice = _CompilingNotice(options, marker := Path(folder, "compiling"))
        listen = partial(event.register, "numba:compile", notice)
        with working(options), parallel_config("loky", initializer=listen):
            yield
        if marker.exists():
            say(options, "The times of this run include compilation.")
