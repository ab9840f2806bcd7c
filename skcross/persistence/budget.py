"""Keep the memory that a load takes in proportion to the size of the file.

A few bytes can describe a great deal: a range, an array with one empty side, a column of nulls, or
a tuple that holds another twice, forty times over. Such a value costs nothing until something
spells it out. So whatever goes to a library's constructor, or to a conversion, is first charged
at its size when spelled out.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

SCALARS = frozenset({type(None), bool, int, float, str})

_BYTES_PER_BYTE = 32  # A value is charged again by each thing that it becomes part of.
_ALLOWANCE = 2**22
_CELL, _OBJECT = 8, 64


class Budget:
    """The bytes that may yet be spelled out from a file of `file_size` bytes."""

    def __init__(self, file_size: int) -> None:
        self._left = _BYTES_PER_BYTE * file_size + _ALLOWANCE

    def spend(self, n_bytes: int) -> None:
        """Take `n_bytes` from the budget, or refuse the file."""
        self._left -= max(n_bytes, 0)
        if self._left < 0:
            raise ValueError("it describes far more data than it holds")

    def hold(self, values: Any) -> None:
        """Charge for a collection that refers to `values`, and may hash or print nested ones."""
        self.spend(_OBJECT + _CELL * len(values))
        if not SCALARS.issuperset(map(type, values)):
            for value in values:
                if isinstance(value, dict):
                    self.hold([*value, *value.values()])
                elif isinstance(value, list | tuple | set | frozenset):
                    self.hold(value)

    def copy(self, value: Any) -> None:
        """Charge for a full copy of `value`."""
        self.spend(_OBJECT)
        match value:
            case str() | bytes():
                self.spend(len(value))
            case range():
                self.spend(_OBJECT * len(value))
            case np.ndarray():
                self.spend(value.nbytes or _CELL * math.prod(max(n, 1) for n in value.shape))
            case pd.Index() | pd.Series() | pd.api.extensions.ExtensionArray():
                self.spend(_CELL * len(value))
            case pa.Table():
                self.spend(_CELL * value.num_rows * max(value.num_columns, 1))
            case dict():
                self.copy([*value, *value.values()])
            case list() | tuple() | set() | frozenset():
                for item in value:
                    self.copy(item)
            case _ if hasattr(value, "__dataclass_fields__"):
                self.copy(vars(value))
