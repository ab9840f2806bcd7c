"""What the modules of `families` are written with.

A file names a class by a tag, which never changes. ``TAGS`` says where each class is defined today,
or holds None if the class is gone: its objects then load as `Retired`.

``CONVERSIONS[version][tag]`` edits in place the attributes that an earlier format saved. It also
sees those of subclasses and of unfitted models. The objects among them are converted already, all
the way to the present. The conversion of a retired class may return an object to take its place.

A conversion is released with its version, and must not follow later changes to the class: those
get a conversion of their own.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from skcross.persistence.instances import restore

T = TypeVar("T")

State = dict[str, Any]
Tags = dict[str, str | None]
Conversions = dict[int, dict[str, Callable[[State], Any]]]


class Retired:
    """The attributes of an object whose class is gone, for its owner's conversion to read.

    Its type is named after the tag. A torch module's parameters, buffers and submodules read as
    attributes, as they did.
    """

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        for table in ("_parameters", "_buffers", "_modules"):
            if name in vars(self).get(table, {}):
                return vars(self)[table][name]
        raise AttributeError(f"The retired {type(self).__name__} has no attribute {name!r}.")


def rebuild(cls: type[T], /, **state: Any) -> T:
    """Return an instance with these attributes, and the defaults of any other parameters."""
    restore(instance := object.__new__(cls), state)
    return instance
