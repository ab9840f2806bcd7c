"""Map a file into memory, so that all the processes that load it share one copy.

A map of the file itself would change, or crash its process, when someone writes over the file, as
``cp`` does. So what is mapped is a snapshot in the user's own temporary folder. The first process
makes it, the others find it, and the last one to let go deletes it.
"""

import hashlib
import mmap
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from skcross.data.files.claims import claim, remove_unclaimed

if sys.platform != "win32":
    import fcntl

SMALLEST_SHARED = 2**23  # bytes; a smaller file is not worth two open descriptors
_TAIL = 2**16  # holds the zip's checksums


def map_contents(stream: IO[bytes], snapshot: bool) -> memoryview | None:
    """Return the bytes of an open file, or None if they cannot be shared or are too few.

    They are copied on write, so they may be changed, and no file or other process is affected.
    """
    if sys.platform != "win32" and os.fstat(stream.fileno()).st_size >= SMALLEST_SHARED:
        with suppress(OSError):  # The temporary folder may be full or read-only.
            return memoryview(_map_snapshot(stream) if snapshot else _map(stream))
    return None


def _map(stream: IO[bytes]) -> mmap.mmap:
    return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)


def _map_snapshot(stream: IO[bytes]) -> mmap.mmap:
    folder = Path(tempfile.gettempdir(), f"skcross-{os.getuid()}")
    path = folder / f"{_fingerprint(stream)}.skcross"
    with _alone_in(folder), ExitStack() as on_failure:
        remove_unclaimed(folder.glob("*.skcross"))
        holder = path.open("a+b", buffering=0)
        on_failure.callback(_let_go, holder, path)
        claim(holder)
        # Opened anew, since the map keeps its descriptor open and would never drop the claim.
        with path.open("r+b") as snapshot:
            if not holder.tell():
                stream.seek(0)
                shutil.copyfileobj(stream, snapshot, 2**20)
                snapshot.flush()
            mapped = _map(snapshot)
        on_failure.pop_all()
    weakref.finalize(mapped, _let_go, holder, path)
    return mapped


def _let_go(holder: IO[bytes], path: Path) -> None:
    holder.close()
    remove_unclaimed([path])


def _fingerprint(stream: IO[bytes]) -> str:
    status = os.fstat(stream.fileno())
    identity = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
    stream.seek(max(status.st_size - _TAIL, 0))
    return hashlib.sha256(repr(identity).encode() + stream.read(_TAIL)).hexdigest()[:32]


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Make the private folder if need be, and keep other loads waiting."""
    folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    with ExitStack() as stack:
        stack.callback(os.close, descriptor)
        status = os.fstat(descriptor)
        if status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise PermissionError(f"Other users can enter {folder}.")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # also for a child forked meanwhile
        yield
