"""Keep what can be derived out of pickles and saved files."""

from functools import cached_property
from typing import Any


class CachesProperties:
    """A mixin whose saved state leaves out the values of its cached properties."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
