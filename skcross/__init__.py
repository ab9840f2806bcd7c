"""The scikit-learn toolkit for cross-domain recommendation.

The public names are listed in ``__init__.pyi`` and imported on first use, so that a program pays
only for the models that it runs.
"""

from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_HOW_TO_INSTALL = dict.fromkeys(
    ["torch", "skorch"],
    "torch and skorch. Install them with: pip install 'skcross[neural]' (in a clone: pip install "
    "'.[neural]').",
) | {"implicit": "implicit, which may need a C++ compiler. Install it with: pip install implicit"}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _HOW_TO_INSTALL:
            raise
        message = f"{name} needs {_HOW_TO_INSTALL[package]}"
        raise ModuleNotFoundError(message, name=error.name) from error
