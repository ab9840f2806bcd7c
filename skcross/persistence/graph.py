"""A model into a tree of JSON and back, with its arrays in the archive.

JSON's own scalars and lists stand for themselves. Any other value is an object with one of these
keys, and an "id" if it occurs again:

    member      an array or table of the archive
    kind        a value that a codec joins from "parts"
    name        a class or function
    class       an instance, with its "state"; a named tuple, with "fields"; an enum, with "value"
    ref         the same object as the one with that id
"""

import inspect
from collections.abc import Iterable
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator

from skcross.persistence.archive import FORMAT_VERSION, ArchiveReader, ArchiveWriter
from skcross.persistence.budget import SCALARS, Budget
from skcross.persistence.codecs import CODECS, Codec, kind_of
from skcross.persistence.conversions import Retired
from skcross.persistence.instances import is_plain, restore, state_of
from skcross.persistence.names import resolve_all, saved_name
from skcross.persistence.side_tables import Columns, trimmed, unused_features
from skcross.persistence.tags import convert


class Encoder:
    """Describes values, and collects in `names` the classes and functions that they refer to."""

    def __init__(self, archive: ArchiveWriter) -> None:
        self.names: set[str] = set()
        self._archive = archive
        self._unused: Columns = {}
        # Each value is kept with its node, or Python could give its id() to another.
        self._seen: dict[int, tuple[Any, dict[str, Any], int]] = {}

    def encode(self, value: Any, where: str) -> Any:
        """Return the JSON for `value`, which an error would call `where`."""
        if type(value) in SCALARS:
            return value
        if type(value) is list:
            if SCALARS.issuperset(map(type, value)):
                return value
            return [self.encode(item, where) for item in value]
        if id(value) in self._seen:
            _, first, number = self._seen[id(value)]
            first["id"] = number
            return {"ref": number}
        node: dict[str, Any] = {}
        self._seen[id(value)] = value, node, len(self._seen)
        node |= self._describe(value, where)
        return node

    def _describe(self, value: Any, where: str) -> dict[str, Any]:
        cls: type = type(value)
        if cls is pa.Table or (cls in {np.ndarray, np.memmap} and not value.dtype.hasobject):
            return {"member": self._archive.write(value)}
        if kind := kind_of(cls):
            return {"kind": kind, "parts": self.encode(list(CODECS[kind].split(value)), where)}
        if inspect.isclass(value) or cls is np.ufunc or _is_named_function(value):
            return {"name": self._name(value)}
        if isinstance(value, Enum):
            return {"class": self._name(cls), "value": self.encode(value.value, where)}
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return {"class": self._name(cls), "fields": self._attributes(value._asdict(), where)}
        if is_plain(cls) and (state := state_of(value)) is not None:
            return {"class": self._name(cls), "state": self._state(value, state, where)}
        raise TypeError(
            f"Cannot save {where}: it holds {value!r:.80}, which only code could rebuild. Replace "
            "it by plain data or a top-level function, or use joblib.dump, whose files do run code."
        )

    def _state(self, instance: Any, state: dict[str, Any], where: str) -> dict[str, Any]:
        outer = self._unused
        if isinstance(instance, BaseEstimator):
            self._unused = unused_features(instance) or outer
        attributes = self._attributes(trimmed(type(instance), state, self._unused), where)
        self._unused = outer
        return attributes

    def _attributes(self, state: dict[str, Any], where: str) -> dict[str, Any]:
        return {name: self.encode(value, f"{where}.{name}") for name, value in state.items()}

    def _name(self, thing: Any) -> str:
        self.names.add(name := saved_name(thing))
        return name


def _is_named_function(value: Any) -> bool:
    return inspect.isfunction(value) and "<" not in value.__qualname__  # <lambda>, <locals>


def _is_hollow(value: Any) -> bool:
    is_empty_array = isinstance(value, np.ndarray) and not value.size
    return is_empty_array or isinstance(value, range | pd.RangeIndex | pa.Table)


class Decoder:
    """Builds values from their JSON, once every class and function named is found to be safe."""

    def __init__(self, archive: ArchiveReader, trusted: Iterable[Any]) -> None:
        self._archive = archive
        self._named = resolve_all(archive.names, trusted, archive.description)
        self._budget = Budget(archive.size)
        self._shared: dict[int | None, Any] = {}

    def decode(self, node: Any) -> Any:
        """Return the value that `node` describes."""
        if isinstance(node, list):
            return [item if type(item) in SCALARS else self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "ref" in node:
            return self._shared[node["ref"]]
        value = self._shared[node.get("id")] = self._build(node)
        if "state" in node and "class" in node:  # Filled last, as attributes may lead back to it.
            state, replacement = self._attributes(type(value), node["state"])
            if replacement is None:
                restore(value, state)
            else:
                value = self._shared[node.get("id")] = replacement
        return value

    def _build(self, node: dict[str, Any]) -> Any:
        match node:
            case {"class": name, "state": _}:
                return object.__new__(self._named[name])
            case {"class": name, "fields": fields}:
                if issubclass(cls := self._named[name], tuple | Retired):
                    state, replacement = self._attributes(cls, fields)
                    return cls(**state) if replacement is None else replacement
            case {"class": name, "value": value} if issubclass(self._named[name], Enum):
                return self._named[name](self.decode(value))
            case {"member": member}:
                return self._archive.read(member)
            case {"kind": kind, "parts": list(parts)} if kind in CODECS:
                return self._join(CODECS[kind], self.decode(parts))
            case {"name": name}:
                return self._named[name]
        raise ValueError(f"{node!r:.60} describes no known value")

    def _join(self, codec: Codec, parts: list[Any]) -> Any:
        for part in parts:
            if not codec.only_holds:
                self._budget.copy(part)
            elif isinstance(part, list | tuple):
                self._budget.hold(part)
            else:
                raise ValueError("a collection's values are not listed")
        if codec.growth is not None:
            self._budget.spend(codec.growth(*parts))
        return codec.join(*parts)

    def _attributes(self, cls: type, state: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Return an object's attributes as of today, and what replaces it if it is retired."""
        decoded = {name: self.decode(value) for name, value in state.items()}
        if self._archive.version < FORMAT_VERSION:
            # A conversion may make arrays as long as these, which take no room in the file.
            self._budget.copy([value for value in decoded.values() if _is_hollow(value)])
        return decoded, convert(cls, decoded, self._archive.version)
