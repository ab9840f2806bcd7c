"""Refuse a job that cannot fit in memory before it starts."""

from functools import cache

import psutil


class TooLargeError(MemoryError, ValueError):
    """A job needs more memory than the machine has."""


@cache
def total_memory() -> int:
    """Return the machine's memory in bytes."""
    return psutil.virtual_memory().total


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
