"""Refuse a job that cannot fit in memory before it starts."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


class TooLargeError(MemoryError, ValueError):
    """A job needs more memory than the machine has."""


@cache
def total_memory() -> int:
    """Return the memory that this process may use, in bytes: the machine's or its container's."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(Path("/"))])


def _cgroup_limits(root: Path) -> list[int]:
    """Return the memory limits of this process's control groups and of those above them."""
    limits, mount = [], root / "sys/fs/cgroup"
    with suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # versions 1 and 2
            group = Path(path.lstrip("/"))
            for level in group, *group.parents:
                with suppress(OSError, ValueError):  # "max" is no limit
                    limits.append(int((mount / controllers / level / name).read_text()))
    return limits


def require_memory(n_bytes: float, job: str, alternative: str) -> None:
    """Raise :class:`TooLargeError` if `n_bytes` is more than the machine has.

    Parameters
    ----------
    n_bytes : float
        The job's estimated peak.
    job : str
        What needs the memory, such as ``"EASE on 900,000 items"``.
    alternative : str
        A sentence on what to do instead.
    """
    if n_bytes > total_memory():
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{total_memory() / 1e9:,.1f} GB. {alternative}"
        )
