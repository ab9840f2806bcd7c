"""A file's bytes, however they are compressed, and the names that the file goes by."""

import io
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO
from zipfile import ZipFile

import pyarrow as pa

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
# The file of interactions within a MovieLens or RecBole archive.
_MAIN_MEMBER = re.compile(r"ratings\.(csv|dat)|u\.data|.*\.inter")


@dataclass(frozen=True)
class Source:
    """A file that can be read from its start any number of times.

    `stem` is its name with no extensions, and `suffix` the extension that tells its format.
    """

    stem: str
    suffix: str
    open: Callable[[], IO[bytes]]

    @classmethod
    def from_path(cls, path: Path) -> "Source":
        """Look through the compression that the file's name declares."""
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Name the files in it.")
        if not path.exists():
            raise FileNotFoundError(f"There is no file {path}.")
        # A pipe can be read only once.
        content = path if path.is_file() else pa.py_buffer(path.read_bytes())
        raw = partial(pa.input_stream, content, compression=None)

        outer, inner = path.suffix.lower(), PurePath(path.stem)
        if outer in _ARROW_CODECS:
            unpacked = partial(raw, compression=_ARROW_CODECS[outer])
            return cls(inner.stem, inner.suffix.lower(), unpacked)
        if outer == ".xz":
            return cls(inner.stem, inner.suffix.lower(), partial(lzma.LZMAFile, path))
        if outer == ".zip":
            member = _choose_member(path)
            suffix = PurePath(member).suffix.lower()
            stem = inner.stem if inner.suffix.lower() == suffix else path.stem
            return cls(stem, suffix, partial(_open_member, path, member))
        return cls(path.stem, outer, raw)

    def text(self, encoding: str) -> IO[str]:
        """Open the file as text, with its line ends as they are."""
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        return io.TextIOWrapper(self.open(), codec, newline="")

    def seekable(self) -> pa.BufferReader:
        """Hold the file in memory, for a reader that jumps about in it."""
        with self.open() as stream:
            return pa.BufferReader(stream.read())


def _choose_member(path: Path) -> str:
    with ZipFile(path) as archive:
        names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    names = [name for name in names if not PurePath(name).name.startswith(".")]
    chosen = [name for name in names if _MAIN_MEMBER.fullmatch(PurePath(name).name)] or names
    if len(chosen) != 1:
        raise ValueError(
            f"the archive holds {len(names)} files ({', '.join(names[:10])}). "
            "Unpack it and name those to read."
        )
    return chosen[0]


def _open_member(path: Path, member: str) -> IO[bytes]:
    with ZipFile(path) as archive:
        return archive.open(member)  # An open member keeps the file open.
