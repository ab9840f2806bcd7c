"""The two-way map between the caller's ids and the codes 0, 1, 2, ... that models work with."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from skcross._typing import IntArray
from skcross.data.caching import CachesProperties
from skcross.data.tables import is_table
from skcross.exceptions import IdTypeError

# Up to this many ids are found one by one, which spares a request pandas' fixed costs.
_FEW = 128


class Ids(CachesProperties):
    """Distinct ids in sorted order, so that a code never depends on the order of the rows.

    Parameters
    ----------
    name : str
        What the ids stand for, such as ``"user"``.
    values : pandas.Index
        The ids in the caller's dtype; an id's position is its code.
    """

    def __init__(self, name: str, values: pd.Index) -> None:
        self.name = name
        self.values = values

    @classmethod
    def factorize(cls, name: str, column: Any, *others: Any) -> tuple[Self, IntArray]:
        """Collect the ids of `column` and `others`, and return them with the codes of `column`."""
        codes, distinct = _factorize(as_index(column))
        if len(distinct) == 1 and not others and isinstance(distinct[0], str | Integral):
            return cls(name, distinct), codes.astype(np.int32)
        ids = cls(name, distinct)
        for other in others:
            ids = cls(name, ids.extended(other))
        ids._reject_twins()
        order = _sorting_order(ids._plain)
        new_code = np.empty(len(order), dtype=np.int32)
        new_code[order] = np.arange(len(order))
        return cls(name, ids.values.take(order)), new_code[codes]

    def __len__(self) -> int:
        return len(self.values)

    def find(self, ids: Any) -> IntArray:
        """Return the code of each id, or -1."""
        asked = ids if isinstance(ids, list) and len(ids) <= _FEW else as_index(ids)
        if len(asked) <= _FEW and self._plain.dtype.kind in "iO":
            few = asked if isinstance(asked, list) else asked.tolist()
            if {*map(type, few)} <= {int, str}:
                return np.array([self._find_one(one) for one in few], dtype=np.intp)
        asked = as_index(asked)
        if len(asked) > 8 * _FEW and not pd.api.types.is_numeric_dtype(asked):
            # Text is slow to look up, and a column repeats it.
            positions, distinct = _factorize(asked)
            return self._plain.get_indexer(_plain(distinct))[positions]
        return self._plain.get_indexer(_plain(asked))

    def _find_one(self, one: int | str) -> int:
        if type(one) is str and self._plain.dtype.kind == "i":  # pandas is slow to say so
            return -1
        try:
            return self._plain.get_loc(one)
        except (KeyError, OverflowError):
            return -1

    def encode(self, ids: Any) -> IntArray:
        """Do as `find`, but raise :class:`IdTypeError` for an id whose type no known id has."""
        asked = ids if isinstance(ids, list) and len(ids) <= _FEW else as_index(ids)
        codes = self.find(asked)
        if np.count_nonzero(unknown := codes < 0):
            self._reject_foreign(as_index(asked)[unknown])
        return codes

    def match(self, ids: Any) -> IntArray:
        """Do as `encode`, but check the types only if nothing at all is found."""
        asked = as_index(ids)
        codes = self.find(asked)
        if len(codes) and codes.max() < 0:
            self._reject_foreign(asked)
        return codes

    def require(self, ids: Any, where: str = "") -> IntArray:
        """Do as `encode`, but raise an error for any unknown id."""
        asked = as_index(ids)
        codes = self.encode(asked)
        if (codes < 0).any():
            unknown = asked[codes < 0].tolist()
            raise ValueError(f"The model knows no {self.name} {unknown[0]!r}{where}.")
        return codes

    def decode(self, codes: IntArray) -> pd.Index:
        """Return the id of each code."""
        if len(codes) == 1 and codes[0] >= 0:  # A slice costs a tenth as much.
            return self.values[codes[0] : codes[0] + 1]
        return self.values.take(codes)

    def to_list(self, codes: IntArray | list[int]) -> list[Any]:
        """Return the id of each code as one of Python's own values."""
        is_time = self._plain.dtype.kind in "mM"  # NumPy would give their nanoseconds.
        return (self._plain if is_time else self._plain.values)[codes].tolist()

    def extended(self, ids: Any) -> pd.Index:
        """Return these ids followed by the new ones among `ids`."""
        distinct = _factorize(as_index(ids))[1]
        if not len(self):
            return distinct
        new = distinct[self.match(distinct) < 0]
        if not len(new):
            return self.values
        if new.dtype == self.values.dtype and not isinstance(new.dtype, pd.CategoricalDtype):
            return pd.Index(self.values.append(new), dtype=new.dtype, tupleize_cols=False)
        return self.conform(as_index([*self._plain.tolist(), *_plain(new).tolist()]))

    def grown(self, *columns: Any) -> tuple[Self, IntArray]:
        """Add the new ids of `columns`, and return all with the new code of each old one."""
        ids, n_old = self, len(self)
        for column in columns:
            if len(column) and len(values := ids.extended(column)) > len(ids):
                ids = type(self)(self.name, values)
        if ids is self:
            return self, np.arange(n_old, dtype=np.int32)
        new = _plain(ids.values[n_old:])
        if new.dtype == object and _examples(new).keys() != {str} & self._types.keys():
            ids._reject_twins()
        new_order = _sorting_order(new)
        try:
            at = np.searchsorted(self._plain.to_numpy(), new.to_numpy()[new_order])
        except TypeError:  # Mixed types have no order of their own.
            at = np.full(len(new), n_old)
        order = np.insert(np.arange(n_old), at, n_old + new_order)
        codes = np.flatnonzero(order < n_old).astype(np.int32)
        return type(self)(self.name, ids.values.take(order)), codes

    def conform(self, ids: pd.Index) -> pd.Index:
        """Return `ids` in the dtype of these ids, provided that none of them changes."""
        dtype, plain = self.values.dtype, _plain(ids)
        if isinstance(dtype, pd.CategoricalDtype):
            new = plain[dtype.categories.get_indexer(plain) < 0].unique()
            if len(new):
                dtype = pd.CategoricalDtype(dtype.categories.append(new), dtype.ordered)
            return pd.CategoricalIndex(plain, dtype=dtype)
        try:
            converted = plain.astype(dtype)
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            return ids
        return converted if _plain(converted).tolist() == plain.tolist() else ids

    def select(self, ids: Any) -> pd.Index:
        """Read an argument that is one id or several as distinct ids, in the order given."""
        if isinstance(ids, Mapping) or is_table(ids):
            raise TypeError(
                f"Expected a {self.name} id or a list of them, not a {type(ids).__name__}. Items "
                "for each user go in a table with the columns user and item."
            )
        is_one = isinstance(ids, tuple) and tuple in self._types
        is_one |= isinstance(ids, str | bytes) or not isinstance(ids, Iterable)
        asked = as_index([ids] if is_one else ids)
        if asked.hasnans:
            raise ValueError(f"A {self.name} id is null (NaN or None). Leave it out.")
        return asked.unique() if len(asked) > 1 else asked

    def _reject_twins(self) -> None:
        """Refuse ``7`` beside ``"7"``, which is what joining two exports of one user gives."""
        if len(self._types) > 1 and (repeated := self._plain.map(str).duplicated(False)).any():
            twins = sorted(self._plain[repeated], key=str)[:2]
            raise IdTypeError(
                f"The {self.name} ids hold both {twins[0]!r} and {twins[1]!r}, of types "
                f"{type(twins[0]).__name__} and {type(twins[1]).__name__}. Convert the column to "
                "one type, so that equal ids are equal."
            )

    def _reject_foreign(self, unknown: pd.Index) -> None:
        foreign = [given for kind, given in _examples(unknown).items() if kind not in self._types]
        if not foreign or not len(self):
            return
        # Two parts of one column of mixed ids may differ in type. Only "7" beside 7 is a mistake.
        may_be_mixed = unknown.dtype == self.values.dtype == object
        if may_be_mixed and set(map(str, unknown)).isdisjoint(map(str, self.values)):
            return
        given, known = foreign[0], next(iter(self._types.values()))
        advice = "Convert one side, so that equal ids have one type."
        if isinstance(known, str) and isinstance(given, Integral):
            advice = f"Ids read from files are text: pass '{given}', or use .astype(str)."
        raise IdTypeError(
            f"The {self.name} id {given!r} has type {type(given).__name__}, but the known "
            f"{self.name} ids have type {type(known).__name__}, like {known!r}. {advice}"
        )

    @cached_property
    def _plain(self) -> pd.Index:
        plain = _plain(self.values)
        # pandas builds an index's hash table on first use, which is not safe in threads.
        plain.get_indexer(plain[:1].copy())
        return plain

    @cached_property
    def _types(self) -> dict[type, Any]:
        return _examples(self._plain)


def as_index(ids: Any) -> pd.Index:
    """Return a column or any other collection of ids as a flat index of the same dtype."""
    if isinstance(ids, pd.MultiIndex):
        return ids.to_flat_index()
    if isinstance(ids, pd.Index):
        return ids
    if isinstance(ids, pd.Series):
        return pd.Index(ids.array, dtype=ids.dtype, copy=False, tupleize_cols=False)
    if hasattr(ids, "to_pandas"):
        return as_index(ids.to_pandas())
    return pd.Index(ids if hasattr(ids, "dtype") else list(ids), tupleize_cols=False)


def as_column(ids: pd.Index) -> Any:
    """Return `ids` in a form whose dtype the ``DataFrame`` constructor leaves alone."""
    return pd.Series(ids.array, dtype=object, copy=False) if ids.dtype == object else ids.array


def _factorize(ids: pd.Index) -> tuple[IntArray, pd.Index]:
    try:
        codes, distinct = ids.array.factorize()
    except TypeError as error:
        raise IdTypeError(f"An id must be hashable, such as a number or text: {error}") from error
    if isinstance(ids.dtype, np.dtype):
        distinct = np.asarray(distinct)
    return codes, pd.Index(distinct, dtype=ids.dtype, tupleize_cols=False)


def _plain(ids: pd.Index) -> pd.Index:
    """Strip categorical, nullable and Arrow dtypes, so that ids compare by value alone."""
    if not isinstance(ids.dtype, np.dtype):
        values = np.asarray(ids)
        ids = pd.Index(values, dtype=values.dtype, copy=False, tupleize_cols=False)
    _reject_rounded(ids)
    # Between unequal widths, pandas converts the whole index for every look-up.
    is_narrow = ids.dtype.kind in "iu" and ids.dtype.itemsize < 8
    return ids.astype(np.int64) if is_narrow else ids


def _reject_rounded(ids: pd.Index) -> None:
    """Refuse floats so large that neighbouring whole numbers have been rounded to one."""
    floats = ids.to_numpy()
    if ids.dtype == object and ids.inferred_type.startswith(("floating", "mixed")):
        floats = np.array([one for one in floats if isinstance(one, float | np.floating)])
    if floats.dtype.kind == "f" and len(floats):
        largest = np.abs(floats[np.isfinite(floats)]).max(initial=0)
        if np.spacing(largest) > 1:
            raise IdTypeError(
                f"The id {largest:.0f} is a {floats.dtype}, which has too few digits to tell it "
                "from its neighbours. A missing value or a merge turns whole numbers into floats: "
                "read the ids again from their source, as text or with dtype='Int64'."
            )


def _examples(ids: pd.Index) -> dict[type, Any]:
    """Return one id of each kind. All numbers are one kind, as 7 equals 7.0."""
    if isinstance(ids.dtype, pd.CategoricalDtype):
        ids = _plain(ids.unique())
    is_uniform = ids.dtype != object or ids.inferred_type in ("string", "integer")
    sample = (ids[:1] if is_uniform else ids).tolist()
    by_type = dict(zip(map(type, sample), sample, strict=True))
    families = (Real, str, bytes, tuple)
    return {
        next((family for family in families if issubclass(kind, family)), kind): example
        for kind, example in by_type.items()
    }


def _sorting_order(ids: pd.Index) -> IntArray:
    if ids.inferred_type == "string":
        return ids.astype("string[pyarrow]").argsort()
    try:
        if ids.dtype != object or frozenset not in _examples(ids):  # sets are only partly ordered
            return ids.argsort()
    except TypeError:
        pass  # Mixed types have no order of their own; any fixed one will do.
    return np.argsort([f"{type(value).__name__} {value!r}" for value in ids])
