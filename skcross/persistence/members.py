"""Read an array or a table from its bytes, in no more memory than they take."""

import io
import math
import struct

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

ALIGNMENT = 64  # bytes; NumPy pads its header to the same
_LONGEST_HEADER = 2**14


def read_array(data: memoryview) -> np.ndarray:
    """Return the array in NumPy's format, as a view of `data` if that is aligned."""
    head = io.BytesIO(data[:_LONGEST_HEADER])
    version = npy.read_magic(head)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(head)
    values = data[head.tell() :]
    if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) != len(values):
        raise ValueError("an array is not as long as its header says")
    if version != (1, 0) or dtype.hasobject or not values:
        return npy.read_array(io.BytesIO(data), allow_pickle=False)
    array = np.frombuffer(values, dtype).reshape(shape, order="F" if is_fortran else "C")
    return array.copy("K") if array.ctypes.data % ALIGNMENT else array


def read_table(data: memoryview) -> pa.Table:
    """Return the table in Arrow's stream format, as a view of `data` if that is aligned."""
    buffer = pa.py_buffer(data)
    if buffer.address % ALIGNMENT:
        buffer = pa.py_buffer(bytes(data))
    if any(map(_may_be_compressed, pa.ipc.MessageReader.open_stream(buffer))):
        raise ValueError("a table has been compressed")
    table = pa.ipc.open_stream(buffer).read_all()
    table.validate(full=True)
    return table


def _may_be_compressed(message: pa.Message) -> bool:
    """Look at the header, since Arrow would inflate a batch to any size that it states."""
    if message.metadata_version != pa.ipc.MetadataVersion.V5:
        return True
    # The numbers of the fields that lead to `compression`, in Arrow's Message.fbs.
    path = {"record batch": (2, 3), "dictionary": (2, 1, 3)}.get(message.type)
    if path is None:
        return False
    header = message.metadata.to_pybytes()

    def number(kind: str, at: int) -> int:
        return struct.unpack_from(f"<{kind}", header, at)[0]

    table = number("I", 0)
    for field in path:
        fields, slot = table - number("i", table), 4 + 2 * field
        if slot >= number("H", fields) or not (offset := number("H", fields + slot)):
            return False
        table += offset + number("I", table + offset)
    return True
