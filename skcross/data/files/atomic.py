"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO

from skcross.data.files.claims import claim, remove_unclaimed


def check_destination(path: str | PathLike[str]) -> Path:
    """Return where `path` leads, or say why no file can be written there."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    return target


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only when the block ends without an error.

    The drafts that killed processes left in the same folder are deleted.
    """
    if Path(path).is_char_device() or Path(path).is_fifo():
        with Path(path).open("wb") as device:  # /dev/stdout is written to, never replaced.
            yield device
        return
    target = check_destination(path)
    remove_unclaimed(target.parent.glob(".skcross-*.tmp"))
    draft, stream = _open_draft(target.parent)
    try:
        with stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if os.name == "nt":  # Elsewhere it stays open, and so claimed, until it has its name.
                stream.close()
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _open_draft(folder: Path) -> tuple[Path, IO[bytes]]:
    while True:
        draft = folder / f".skcross-{uuid.uuid4().hex}.tmp"
        claim(stream := draft.open("xb"))
        if draft.exists():  # Another process may have cleared it before it was claimed.
            return draft, stream
        stream.close()
