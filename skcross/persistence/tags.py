"""Gather the tags and conversions of all families, and apply the conversions."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from skcross.persistence import families
from skcross.persistence.conversions import Conversions, Retired, State, Tags

FAMILIES = [
    import_module(f"{families.__name__}.{module.name}")
    for module in pkgutil.iter_modules(families.__path__)
]
TAGS: Tags = {tag: path for family in FAMILIES for tag, path in family.TAGS.items()}
CONVERSIONS: Conversions = {}
for _family in FAMILIES:
    for _version, _by_tag in getattr(_family, "CONVERSIONS", {}).items():
        CONVERSIONS.setdefault(_version, {}).update(_by_tag)

_TAG_AT = {path: tag for tag, path in TAGS.items()}


def tag_of(cls: type) -> str | None:
    """Return the tag that a class is saved under, if it has one."""
    return _TAG_AT.get(f"{cls.__module__}.{cls.__qualname__}")


@cache
def class_of(tag: str) -> type:
    """Return the class that a tag stands for, importing only its module."""
    if (path := TAGS[tag]) is None:
        return type(tag, (Retired,), {})
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def convert(cls: type, state: State, version: int) -> Any:
    """Bring the attributes that format `version` saved up to date, in place.

    Return the object that replaces an instance of a retired class, or None.
    """
    is_retired, replacement = issubclass(cls, Retired), None
    tags = [cls.__name__] if is_retired else [*filter(None, map(tag_of, reversed(cls.__mro__)))]
    for later in sorted(CONVERSIONS):
        for tag in tags:
            if later > version and tag in CONVERSIONS[later]:
                replacement = CONVERSIONS[later][tag](state)
    return replacement if is_retired else None
