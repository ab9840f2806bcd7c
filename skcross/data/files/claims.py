"""Tell temporary files that a process is using from those that a killed one left behind.

A claim is a shared lock, which the system drops however the process ends. Windows needs none, as
it refuses to delete an open file.
"""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl


def claim(stream: IO[bytes]) -> None:
    """Keep `remove_unclaimed` away from a file for as long as `stream` is open."""
    if sys.platform != "win32":
        with suppress(OSError):  # On a file system without locks, nothing is removed either.
            fcntl.flock(stream, fcntl.LOCK_SH)


def remove_unclaimed(paths: Iterable[Path]) -> None:
    """Delete those of the files that no process claims."""
    for path in paths:
        with suppress(OSError):
            if sys.platform == "win32":
                path.unlink()
            elif path.is_file():
                with path.open("rb") as stream:
                    fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()
