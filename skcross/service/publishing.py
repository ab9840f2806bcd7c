"""Hand each sound version of a model's file to the workers.

The supervisor copies the file into a private folder, tries the copy, and only then gives it the
name that workers watch. So a worker that starts while the file is damaged still has a model, and
nobody can write over the copy that all of them map.
"""

import gc
import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skcross.persistence import load
from skcross.service.model import ServedModel

POLL_SECONDS = 0.2
_RETRY_SECONDS = 60  # The cause may lie outside the file, as with a full disk.

logger = logging.getLogger("uvicorn.error")


@dataclass(frozen=True)
class Publication:
    """The folder that the supervisor and the workers share, and the classes that they trust."""

    folder: Path
    trusted: tuple[Any, ...]

    @property
    def model(self) -> Path:
        """The latest sound version."""
        return self.folder / "model"

    @property
    def failure(self) -> Path:
        """A file that says why a later version was refused, if one was."""
        return self.folder / "failure"

    def read_failure(self) -> str | None:
        """Return why the latest version was refused, if it was."""
        with suppress(FileNotFoundError):
            return self.failure.read_text("utf-8")
        return None

    def refuse(self, error: Exception) -> None:
        """Record why a version cannot serve."""
        logger.error("The old model goes on serving: %s", error)
        with suppress(OSError):
            self.failure.write_text(str(error), "utf-8")

    def open(self, path: Path) -> ServedModel:
        """Load a file of this folder, ready for requests."""
        saved_at = path.stat().st_mtime
        return ServedModel(load(path, trusted=self.trusted, snapshot=False), saved_at)

    def publish(self, source: Path) -> None:
        """Make `source` the workers' model, or raise the reason why it cannot serve."""
        copy = self.folder / "next"
        try:
            self.open(Path(shutil.copy2(source, copy)))
            copy.replace(self.model)
        except ValueError as error:
            raise ValueError(str(error).replace(str(copy), str(source))) from error
        finally:
            copy.unlink(missing_ok=True)
            gc.collect()
        self.failure.unlink(missing_ok=True)


def version_of(path: Path) -> tuple[int, ...] | None:
    """Return what changes whenever a file does, or None if it is missing."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


@contextmanager
def publishing(source: Path, publication: Publication) -> Iterator[None]:
    """Publish `source` now, and each later version until the block ends."""
    stop = threading.Event()

    def watch(tried: tuple[int, ...] | None) -> None:
        retry_at = float("inf")
        while not stop.wait(POLL_SECONDS):
            if (version := version_of(source)) == tried and time.monotonic() < retry_at:
                continue
            tried, retry_at = version, float("inf")
            try:
                publication.publish(source)
                logger.info("Loaded the new %s.", source)
            except Exception as error:
                retry_at = time.monotonic() + _RETRY_SECONDS
                publication.refuse(error)

    watcher = threading.Thread(target=watch, args=[version_of(source)], daemon=True)
    publication.publish(source)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
