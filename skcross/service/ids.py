"""Give the ids of a request the type that the model knows them by.

Ids read from a file are text, and JavaScript must send long numbers as text. So ``7`` and ``"7"``
name the same user here, although they do not in Python.
"""

import datetime as dt
from contextlib import suppress
from typing import Any
from uuid import UUID

import pandas as pd
from pydantic import ConfigDict, TypeAdapter, ValidationError

from skcross.data import Ids

_ADAPTERS: dict[type, TypeAdapter[Any]] = {
    kind: TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))
    for kind in (int, float, str, bytes, UUID, dt.date)
}
_LARGEST_EXACT = 2**53


class IdReader:
    """Converts to the one type that all the `known` ids have, if they have one."""

    def __init__(self, *known: Ids) -> None:
        kinds = {kind for ids in known for kind in _types(ids.values)}
        self.kind = kinds.pop() if len(kinds) == 1 else None

    def __call__(self, given: Any) -> Any:
        """Convert one id, or a list of them. What does not convert is left as it is."""
        if isinstance(given, list):
            return [self(one) for one in given]
        if given is None or type(given) is self.kind or self.kind not in _ADAPTERS:
            return given
        if isinstance(given, float):
            if not abs(given) < _LARGEST_EXACT:
                raise ValueError(f"The id {given} has lost its last digits. Send it as text.")
            given = int(given) if given.is_integer() else given
        with suppress(ValidationError):
            return _ADAPTERS[self.kind].validate_python(given)
        return given


def _types(ids: pd.Index) -> set[type]:
    return set(map(type, (ids if ids.dtype == object else ids[:1]).tolist()))
