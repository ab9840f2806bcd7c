"""Import the large libraries quickly, which is most of the time of a short command."""

import atexit
import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _DeferredModule(ModuleType):
    """Satisfies ``import name``, and imports the real module when something in it is used."""

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__file__":  # inspect asks this of every module
            raise AttributeError(attribute)
        if sys.modules.get(self.__name__) is self:
            sys.modules.pop(self.__name__, None)
        return getattr(import_module(self.__name__), attribute)


def import_libraries() -> None:
    """Import what every command needs. This changes the whole process, so only a command may."""
    # scikit-learn always imports it, for a third of the start-up, and seldom uses it.
    sys.modules.setdefault("scipy.stats", _DeferredModule("scipy.stats"))
    # The collector would walk, over and over, through what lives as long as the process.
    gc.disable()
    import_module("skcross.base")
    import_module("numba")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
