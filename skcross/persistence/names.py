"""Which classes and functions a saved file may refer to, and by what names."""

import inspect
import re
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np

from skcross.persistence.conversions import Retired
from skcross.persistence.tags import TAGS, class_of, tag_of

_TAGGED = "skcross:"
# No module outside these is ever imported on a file's say-so.
_MODULES = re.compile(
    r"skcross\.metrics"
    r"|sklearn(?!.*\.(conftest|datasets|experimental|externals|tests|utils)\b)\.[a-z][\w.]*"
    r"|torch\.nn(\.functional|\.modules\.\w+)?"
)
# Scores and activations. No other function of those libraries has a place in a model.
_FUNCTION_MODULES = ("skcross.metrics", "sklearn.metrics", "torch.nn.functional")
# Formats 1 and 2 named a class by its path. The tag is its last part, except for these.
_OLD_PATHS = {
    "skcross.adaptation.embeddings.Embeddings": "DomainEmbeddings",
    "skcross.adaptation.encoders.Encoded": "EncodedSide",
    "skcross.adaptation.rec_dan._Encoded": "EncodedSide",
    "skcross.collaborative.neumf._Network": "NeuMFNetwork",
    "skcross.compose.auto.network.Network": "RankerNetwork",
    "skcross.compose.auto.ranker.Network": "RankerNetwork",
    "skcross.rating.baseline.Baseline": "RatingBaseline",
    "skcross.rating.ncf.Fusion": "FusionHead",
    "skcross.rating.network.Product": "ProductHead",
    "skcross.semantic.crossing.Prior": "TagPrior",
    "skcross.semantic.tags.Profiles": "TagProfiles",
    "skcross.social.network.Tower": "SocialTower",
}


def full_name(thing: Any) -> str:
    """Name a class or function by where it is defined."""
    return f"{thing.__module__}.{getattr(thing, '__qualname__', thing.__name__)}"


def saved_name(thing: Any) -> str:
    """Name a class of skcross by its tag, and anything else by the outermost package that has it.

    Private modules get renamed from one version to the next, and public names do not.
    """
    if inspect.isclass(thing) and thing.__module__.partition(".")[0] == "skcross":
        if tag := tag_of(thing):
            return _TAGGED + tag
        cause = "is retired" if issubclass(thing, Retired) else "has no tag"
        raise TypeError(
            f"Cannot save {full_name(thing)}: it {cause} in skcross.persistence.families."
        )
    if not _is_allowed(thing):
        return full_name(thing)
    path, name = thing.__module__.split("."), thing.__name__
    for depth in range(1, len(path) + 1):
        module = ".".join(path[:depth])
        exported = getattr(sys.modules.get(module), name, None)
        if _may_import(module) and exported is thing:
            return f"{module}.{name}"
    return full_name(thing)


def resolve_all(names: list[str], trusted: Iterable[Any], file: str) -> dict[str, Any]:
    """Look up every name of a file, before anything is built from it."""
    own = {full_name(thing): thing for thing in trusted}
    found = {name: own[name] if name in own else _look_up(name) for name in names}
    missing = [name for name, thing in found.items() if thing is None]
    others = [name for name in missing if not re.match("skcross[.:]", name)]
    if foreign := [name for name in others if not _may_import(name.rpartition(".")[0])]:
        raise ValueError(
            f"{file} refers to {', '.join(foreign)}, which skcross does not trust. If that is your "
            "own code, import it and pass it: skcross.load(path, trusted=[...])."
        )
    if missing:
        raise ValueError(
            f"{file} refers to {', '.join(missing)}, which is no part of a model in the installed "
            "libraries. If a newer version saved the file, upgrade."
        )
    return found


def _may_import(module: str) -> bool:
    return module == "numpy" or bool(_MODULES.fullmatch(module))


def _is_allowed(thing: Any) -> bool:
    if isinstance(thing, np.ufunc) or (inspect.isclass(thing) and issubclass(thing, np.generic)):
        return True
    module = getattr(thing, "__module__", None) or ""
    if inspect.isclass(thing):
        return bool(_MODULES.fullmatch(module))
    return inspect.isfunction(thing) and module.startswith(_FUNCTION_MODULES)


def _look_up(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    tag = name.removeprefix(_TAGGED) if name.startswith(_TAGGED) else ""
    if name.startswith("skcross."):
        tag = _OLD_PATHS.get(name, attribute)
    if tag not in TAGS and not _may_import(module):
        return None
    try:
        if tag in TAGS:
            return class_of(tag)
        thing = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] in {"torch", "skorch"}:
            raise ModuleNotFoundError(
                "This model needs torch and skorch: pip install 'skcross[neural]'.", name=error.name
            ) from error
        return None
    return thing if _is_allowed(thing) else None
