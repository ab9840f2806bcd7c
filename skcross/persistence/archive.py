"""The saved file: an uncompressed zip of a JSON manifest, NumPy arrays and Arrow tables."""

import json
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from skcross.persistence.mapping import map_contents
from skcross.persistence.members import ALIGNMENT, read_array, read_table

# Raise this whenever an earlier skcross would misread a file: see `conversions`.
FORMAT_VERSION = 3

_RELEASE = metadata.version("skcross")
_MANIFEST = "model.json"
# The first member, so that a truncated model can be told from a file that never was one.
_MARK = "skcross-model"
_NAME_OFFSET = 30  # where a zip file has its first member's name
_ZIP64_FIELD = 20  # its length
_PADDING_FIELD = 0xD935  # the id that zipalign uses
_FIRST_ALIGNED_VERSION = 3
_SMALLEST_MAPPED = 2**16  # bytes; a small array that someone keeps should not keep the whole map


class ArchiveWriter:
    """Writes each array as it comes, and the manifest last."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._zip = ZipFile(stream, "w")
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        self._zip.writestr(ZipInfo(_MARK), str(FORMAT_VERSION))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._zip.close()

    def write(self, values: np.ndarray | pa.Table) -> str:
        """Store an array or table, and return its member's name."""
        name = f"{len(self._zip.filelist)}.{'arrow' if isinstance(values, pa.Table) else 'npy'}"
        with self._zip.open(self._aligned(name), "w", force_zip64=True) as member:
            if isinstance(values, pa.Table):
                with pa.ipc.new_stream(member, values.schema) as writer:
                    writer.write_table(values)
            else:
                npy.write_array(member, values, allow_pickle=False)
        return name

    def _aligned(self, name: str) -> ZipInfo:
        """Pad the next member's header, so that its numbers can be used where they lie."""
        assert self._zip.fp is not None
        end = self._zip.fp.tell() + _NAME_OFFSET + len(name) + _ZIP64_FIELD + 4
        info, padding = ZipInfo(name), -end % ALIGNMENT
        info.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
        return info

    def write_manifest(self, tree: Any, names: list[str], metadata: dict[str, Any]) -> None:
        """Store the model's structure, and the classes and functions that it names."""
        manifest = {
            "written_by": _RELEASE,
            "metadata": metadata,
            "names": names,
            "model": tree,
        }
        self._zip.writestr(ZipInfo(_MANIFEST), json.dumps(manifest, separators=(",", ":")))


class ArchiveReader:
    """Opens a saved file, or says what is wrong with it."""

    def __init__(self, path: str | PathLike[str], snapshot: bool = True) -> None:
        self._path, self._snapshot = path, snapshot
        with ExitStack() as stack:
            self._stream = stream = stack.enter_context(Path(path).expanduser().open("rb"))
            self.size = os.fstat(stream.fileno()).st_size
            self._check_mark(stream.read(_NAME_OFFSET + len(_MARK)))
            with self.blaming_damage():
                self._zip = stack.enter_context(ZipFile(stream))
                # Stored members cannot swell beyond the size of the file.
                if any(member.compress_type != ZIP_STORED for member in self._zip.filelist):
                    raise ValueError("it has been compressed anew")
                members = self._zip.filelist
                if sum(max(each.file_size, each.compress_size) for each in members) > self.size:
                    raise ValueError("its members are larger than it is")
                self._unread = {member.filename: member for member in members}
                self.version = int(self._zip.read(_MARK))
            if self.version > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {self.version}, and skcross {_RELEASE} reads "
                    f"up to {FORMAT_VERSION}: a newer skcross saved it. Upgrade skcross."
                )
            with self.blaming_damage():
                manifest = json.loads(self._zip.read(_MANIFEST))
                self.tree, self.names = manifest["model"], list(map(str, manifest["names"]))
                self.metadata = dict(manifest["metadata"])
                self.description = f"{path} (saved by skcross {manifest['written_by']})"
            self._files = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.close()

    def _check_mark(self, start: bytes) -> None:
        if start[_NAME_OFFSET:] == _MARK.encode():
            return
        if start.startswith(b"\x80"):
            advice = "It looks like a pickle: if you trust it, open it with joblib.load."
        else:
            advice = "It is empty, cut short or a file of another kind."
        raise ValueError(f"{self._path} is not a model saved by skcross. {advice}")

    @contextmanager
    def blaming_damage(self) -> Iterator[None]:
        """Report whatever goes wrong as damage, which libraries answer with errors of any type."""
        try:
            yield
        except ImportError:
            raise
        except MemoryError as error:
            raise MemoryError(f"{self._path} does not fit in memory: {error}") from error
        except Exception as error:
            raise ValueError(
                f"{self._path} is truncated or damaged ({error!s:.200}). Copy it again, or save "
                "the model again."
            ) from error

    def read(self, name: str) -> np.ndarray | pa.Table:
        """Return a stored array or table, once its checksum is verified."""
        member = self._unread.pop(name)
        if member.file_size < _SMALLEST_MAPPED or self._mapped is None:
            data = _aligned_bytes(member.file_size)
            self._stream.seek(self._start_of(member))
            self._stream.readinto(data)
        else:
            data = self._mapped[self._start_of(member) :][: member.file_size]
        if zlib.crc32(data) != member.CRC:
            raise ValueError(f"{name} fails its checksum")
        return read_table(data) if name.endswith(".arrow") else read_array(data)

    @cached_property
    def _mapped(self) -> memoryview | None:
        if self.version < _FIRST_ALIGNED_VERSION:
            return None
        return map_contents(self._stream, self._snapshot)

    def _start_of(self, member: ZipInfo) -> int:
        self._stream.seek(member.header_offset + _NAME_OFFSET - 4)
        lengths = struct.unpack("<HH", self._stream.read(4))  # of its name and its extra fields
        return member.header_offset + _NAME_OFFSET + sum(lengths)


def _aligned_bytes(size: int) -> memoryview:
    block = np.empty(size + ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % ALIGNMENT :][:size].data
