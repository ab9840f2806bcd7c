"""The files that a path stands for: their names, and their bytes however they are compressed."""

import io
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from glob import glob
from itertools import takewhile
from pathlib import Path, PurePath
from typing import IO
from urllib.parse import unquote
from zipfile import ZipFile

import pyarrow as pa

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
# The file of interactions within a MovieLens or RecBole archive.
_MAIN_MEMBER = re.compile(r"ratings\.(csv|dat)|u\.data|.*\.inter")
# What Spark, Dask, DuckDB, Polars and pandas call the parts of one table.
_PART = r"part[-_.]\d.*|(data|chunk)?[-_.\d]+(\.\w+)?|[-0-9a-f]{32}.*"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
PARQUET_SUFFIXES = (".parquet", ".pq")


def list_files(path: Path) -> list[Path]:
    """Return the file at `path`, the Parquet files in that folder, or what that pattern matches."""
    if path.is_dir():
        # Spark and Delta Lake keep their own records under names like _SUCCESS.
        if (path / "_delta_log").exists() or any(path.glob("metadata/*.metadata.json")):
            raise ValueError(
                f"{path} is a Delta Lake or Iceberg table, whose files include deleted rows. "
                "Export it as plain Parquet."
            )
        files = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in PARQUET_SUFFIXES
            and file.is_file()
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
        if not files:
            raise IsADirectoryError(
                f"{path} is a folder with no Parquet file. Name its files, as in {path / '*.csv'}."
            )
        return files
    if path.exists():
        return [path]
    if not (matches := sorted(glob(str(path), recursive=True))):  # noqa: PTH207
        raise FileNotFoundError(f"There is no file {path}.")
    return list(dict.fromkeys(file for match in matches for file in list_files(Path(match))))


@dataclass(frozen=True)
class Source:
    """A file that can be read from its start any number of times.

    `stem` is its name with no extensions, and `suffix` the extension that tells its format.
    A Parquet file that is a part of the table in `folder` has that folder's name as its `stem`,
    and the values of the KEY=VALUE folders in between as its `partition`.
    """

    stem: str
    suffix: str
    open: Callable[[], IO[bytes]]
    partition: dict[str, str | None] = field(default_factory=dict)
    folder: Path | None = None

    @classmethod
    def from_path(cls, path: Path) -> "Source":
        """Look through the compression that the file's name declares."""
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
        if outer not in PARQUET_SUFFIXES:
            return cls(path.stem, outer, raw)
        folders = path.absolute().parents
        pairs = [f.name.split("=", 1) for f in takewhile(lambda f: "=" in f.name, folders)]
        partition = {key: None if text == _HIVE_NULL else unquote(text) for key, text in pairs}
        if not (pairs or re.fullmatch(_PART, path.stem)):
            return cls(path.stem, outer, raw)
        return cls(folders[len(pairs)].name, outer, raw, partition, folders[len(pairs)])

    def text(self, encoding: str) -> IO[str]:
        """Open the file as text, with its line ends as they are."""
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        return io.TextIOWrapper(self.open(), codec, newline="")

    def seekable(self) -> pa.NativeFile:
        """Open the file for a reader that jumps about in it, in memory if it must be."""
        stream = self.open()
        if isinstance(stream, pa.NativeFile) and stream.seekable():
            return stream
        with stream:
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
