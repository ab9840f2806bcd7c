"""The scikit-learn toolkit for cross-domain recommendation.

The public names are listed in ``__init__.pyi`` and imported on first use, so that a program pays
only for the models that it runs.
"""

from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    try:
        return _load(name)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in {"torch", "skorch"}:
            raise
        raise ModuleNotFoundError(
            f"{name} needs torch and skorch. Install them with: pip install 'skcross[neural]' "
            "(in a clone: pip install '.[neural]').",
            name=error.name,
        ) from error
