"""How the values of Python and other libraries are split into plainer parts, and joined again.

Each codec uses only its library's public constructors, so a file outlives changes to their
internals. A kind's name and the order of its parts belong to the file format: never change them.
"""

import datetime as dt
import math
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import Bunch


class Codec(NamedTuple):
    """The types that a kind covers, and its two directions.

    A type of an optional library is given as ``"module:name"``, so that it need not be imported.
    For the `budget` of a load, `only_holds` says that `join` copies none of the values in its
    lists, and `growth` tells from the parts how many more bytes than theirs it will take.
    """

    types: Any
    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]
    only_holds: bool = False
    growth: Callable[..., int] | None = None


def _collection(cls: Any) -> Codec:
    return Codec(cls, lambda values: [list(values)], cls, only_holds=True)


def _mapping(cls: Any) -> Codec:
    def join(keys: list[Any], values: list[Any]) -> Any:
        mapping = cls()
        mapping.update(dict(zip(keys, values, strict=True)))
        return mapping

    return Codec(
        cls, lambda mapping: [list(mapping), list(mapping.values())], join, only_holds=True
    )


def _text(types: Any, parse: Callable[[str], Any]) -> Codec:
    return Codec(types, lambda value: [str(value)], parse)


def _constant(value: Any) -> Codec:
    return Codec(type(value), lambda _: [], lambda: value)


def _join_objects(cells: list[Any], shape: list[int]) -> np.ndarray:
    return np.fromiter(cells, dtype=object, count=len(cells)).reshape(shape)


def _bit_generator(state: dict[str, Any]) -> np.random.BitGenerator:
    kinds = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}
    bits = kinds[state["bit_generator"]]()
    bits.state = state
    return bits


def _join_random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_bit_generator(state))
    random_state.set_state(state)
    return random_state


def _split_sparse(matrix: Any) -> list[Any]:
    packed = matrix if matrix.format == "csc" else matrix.tocsr()
    arrays = packed.data, packed.indices, packed.indptr
    return [matrix.format, isinstance(matrix, sparse.sparray), matrix.shape, *arrays]


def _sparse_growth(layout: str, _: bool, shape: tuple[int, ...], *arrays: np.ndarray) -> int:
    """Count the zeros of whole diagonals, which one layout stores."""
    if layout != "dia":
        return 0
    rows, columns = _join_sparse("coo", True, shape, *arrays).coords
    return len(np.unique(columns - rows)) * shape[1] * arrays[0].itemsize


def _join_sparse(layout: str, is_array: bool, shape: tuple[int, ...], *arrays: np.ndarray) -> Any:
    if layout not in {"bsr", "coo", "csc", "csr", "dia", "dok", "lil"} or len(arrays) != 3:
        raise ValueError("a sparse matrix has no known layout")
    if layout == "csc":
        packed = (sparse.csc_array if is_array else sparse.csc_matrix)(arrays, shape=shape)
    else:
        packed = (sparse.csr_array if is_array else sparse.csr_matrix)(arrays, shape=shape)
    packed.check_format(full_check=True)  # Compiled code trusts the indices.
    return packed.asformat(layout)


def _distribution_growth(_: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> int:
    return 8 * math.prod(np.broadcast_shapes(*map(np.shape, [*args, *keywords.values()])))


def _join_distribution(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from scipy import stats

    family = getattr(stats, name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise TypeError(f"{name} is no distribution")
    return family(*args, **keywords)


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(values: Any, index: pd.Index | None = None, name: Any = None) -> pd.Series:
    # Without the dtype, pandas would infer a new one for objects.
    return pd.Series(values, index=index, dtype=values.dtype, name=name, copy=False)


def _split_frame(frame: pd.DataFrame) -> list[Any]:
    return [[_values(column) for _, column in frame.items()], frame.index, frame.columns]


def _columns_growth(columns: list[Any], *_: Any) -> int:
    return 2048 * len(columns)  # pandas' objects, however short a column is


def _join_frame(columns: list[Any], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    if any(len(column) != len(index) for column in columns):
        raise ValueError("a table's columns differ in length")
    frame = pd.DataFrame(
        dict(enumerate(map(_series, columns))), index=range(len(index)), copy=False
    )
    return frame.set_axis(index).set_axis(names, axis="columns")


def _split_extension(values: Any) -> list[Any]:
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype):
        name = "arrow"
    elif isinstance(dtype, pd.StringDtype):
        name = "string" if dtype.na_value is pd.NA else "str"
    else:
        name = str(dtype)
    return [name, pa.table({"values": pa.array(values)}), getattr(dtype, "storage", None)]


def _join_extension(name: str, table: pa.Table, storage: Any) -> Any:
    dtype: Any
    if name == "arrow":
        dtype = pd.ArrowDtype(table["values"].type)
    elif name in {"string", "str"}:
        if table["values"].type not in {pa.string(), pa.large_string(), pa.null()}:
            raise ValueError("a column of text has another type")  # whose cells may share bytes
        dtype = pd.StringDtype(storage, pd.NA if name == "string" else np.nan)
    else:
        dtype = pd.api.types.pandas_dtype(name)
    return dtype.__from_arrow__(table["values"])


def _torch_dtype(name: str) -> Any:
    import torch

    dtype = getattr(torch, name.removeprefix("torch."))
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"{name} is no dtype")
    return dtype


def _split_tensor(tensor: Any) -> list[Any]:
    import torch

    dtype, tensor = tensor.dtype, tensor.detach().cpu()
    if dtype == torch.bfloat16:  # NumPy has no such type.
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return [dtype, tensor.numpy()]
    entries = tensor.to_sparse_coo().coalesce()
    structure = entries.indices().numpy(), list(tensor.shape), str(tensor.layout)
    return [dtype, entries.values().numpy(), *structure]


def _tensor_growth(_dtype: Any, _values: np.ndarray, *structure: Any) -> int:
    """Count the offsets of the rows or columns of a compressed layout."""
    if not structure or structure[2] == "torch.sparse_coo":
        return 0
    *batch, n_rows, n_columns = map(int, structure[1])
    return 8 * math.prod(batch) * (n_rows if structure[2] == "torch.sparse_csr" else n_columns)


def _join_tensor(dtype: Any, values: np.ndarray, *structure: Any) -> Any:
    import torch

    tensor = torch.from_numpy(values).to(dtype)
    if not structure:
        return tensor
    indices, shape, layout = structure
    entries = torch.sparse_coo_tensor(indices, tensor, shape, check_invariants=True).coalesce()
    layouts = {str(kind): kind for kind in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)}
    return entries.to_sparse(layout=layouts[layout])


def _split_gensim(vectors: Any) -> list[Any]:
    from skcross.text.vectors import WordVectors

    return [WordVectors.of(vectors)]


# The first kind that covers a type is used, so a subclass stands before its base.
CODECS = {
    "tuple": _collection(tuple),
    "set": _collection(set),
    "frozenset": _collection(frozenset),
    "bunch": _mapping(Bunch),
    "counter": _mapping(Counter),
    "ordered_dict": _mapping(OrderedDict),
    "dict": _mapping(dict),
    "range": Codec(range, lambda span: [span.start, span.stop, span.step], range),
    "slice": Codec(slice, lambda span: [span.start, span.stop, span.step], slice),
    "numpy_str": _text(np.str_, np.str_),
    "numpy_scalar": Codec(
        np.generic,
        lambda scalar: [np.array(scalar).dtype, np.array(scalar).tobytes()],
        lambda dtype, data: np.frombuffer(data, dtype)[0],
    ),
    "bytes": Codec(bytes, lambda data: [data.hex()], bytes.fromhex),
    "complex": _text(complex, complex),
    "decimal": _text(Decimal, Decimal),
    "fraction": _text(Fraction, lambda text: Fraction(*map(int, text.split("/")))),
    "uuid": _text(UUID, UUID),
    "path": _text(PurePath, Path),
    "na": _constant(pd.NA),
    "nat": _constant(pd.NaT),
    "timestamp": Codec(pd.Timestamp, lambda time: [pd.Index([time])], lambda times: times[0]),
    "timedelta": Codec(pd.Timedelta, lambda span: [span.to_timedelta64()], pd.Timedelta),
    "period": Codec(pd.Period, lambda period: [str(period), period.freqstr], pd.Period),
    "interval": Codec(pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    "datetime": Codec(
        dt.datetime,
        lambda time: [str(time), time.fold],
        lambda text, fold: dt.datetime.fromisoformat(text).replace(fold=fold),
    ),
    "date": _text(dt.date, dt.date.fromisoformat),
    "time": _text(dt.time, dt.time.fromisoformat),
    "duration": Codec(
        dt.timedelta, lambda span: [span.days, span.seconds, span.microseconds], dt.timedelta
    ),
    "dtype": Codec(np.dtype, lambda dtype: [dtype.str], np.dtype),
    "masked": Codec(
        np.ma.MaskedArray, lambda array: [array.data, np.ma.getmaskarray(array)], np.ma.MaskedArray
    ),
    # Arrays of any other dtype are members of the archive.
    "objects": Codec(
        np.ndarray,
        lambda array: [array.ravel().tolist(), array.shape],
        _join_objects,
        only_holds=True,
    ),
    "random_state": Codec(
        np.random.RandomState, lambda state: [state.get_state(legacy=False)], _join_random_state
    ),
    "generator": Codec(
        np.random.Generator,
        lambda generator: [generator.bit_generator.state],
        lambda state: np.random.Generator(_bit_generator(state)),
    ),
    "sparse": Codec(
        (sparse.sparray, sparse.spmatrix), _split_sparse, _join_sparse, growth=_sparse_growth
    ),
    "distribution": Codec(
        "scipy.stats.distributions:rv_frozen",
        lambda frozen: [frozen.dist.name, frozen.args, frozen.kwds],
        _join_distribution,
        growth=_distribution_growth,
    ),
    "range_index": Codec(
        pd.RangeIndex,
        lambda index: [index.start, index.stop, index.step, index.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    "multi_index": Codec(
        pd.MultiIndex,
        lambda index: [list(index.levels), list(index.codes), list(index.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
        growth=_columns_growth,
    ),
    "index": Codec(
        pd.Index,
        lambda index: [_values(index), index.name],
        lambda values, name: pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False),
    ),
    "series": Codec(
        pd.Series, lambda series: [_values(series), series.index, series.name], _series
    ),
    "frame": Codec(pd.DataFrame, _split_frame, _join_frame, growth=_columns_growth),
    "categorical": Codec(
        pd.Categorical,
        lambda values: [values.codes, values.categories, values.ordered],
        pd.Categorical.from_codes,
    ),
    "extension": Codec(pd.api.extensions.ExtensionArray, _split_extension, _join_extension),
    "polars": Codec(
        "polars:DataFrame",
        lambda table: [table.to_arrow()],
        lambda table: import_module("polars").from_arrow(table),
    ),
    "torch_dtype": _text("torch:dtype", _torch_dtype),
    "torch_size": Codec("torch:Size", list, lambda *sizes: import_module("torch").Size(sizes)),
    # A loaded model is on the CPU, wherever it was fitted.
    "torch_device": Codec(
        "torch:device", lambda _: [], lambda: import_module("torch").device("cpu")
    ),
    "parameter": Codec(
        "torch.nn:Parameter",
        lambda parameter: [parameter.data, parameter.requires_grad],
        lambda data, trainable: import_module("torch.nn").Parameter(data, trainable),
    ),
    "tensor": Codec("torch:Tensor", _split_tensor, _join_tensor, growth=_tensor_growth),
    # Models take WordVectors wherever they take these.
    "gensim": Codec(
        ("gensim.models:KeyedVectors", "gensim.models:Word2Vec"), _split_gensim, lambda same: same
    ),
}
# A subclass of these has behaviour of its own, which their codecs would drop in silence.
_EXACT_ONLY = (tuple, set, frozenset, dict)


@cache
def kind_of(cls: type) -> str | None:
    """Return the kind whose codec covers `cls`, if there is one."""
    for kind, codec in CODECS.items():
        for base in codec.types if isinstance(codec.types, tuple) else [codec.types]:
            if isinstance(base, str):
                module, _, name = base.partition(":")
                base = getattr(sys.modules.get(module), name, ())
            if cls is base or (base not in _EXACT_ONLY and issubclass(cls, base)):
                return kind
    return None
