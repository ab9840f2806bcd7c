"""Estimators, torch modules and other plain objects, as a class and its attributes."""

import inspect
import sys
from typing import Any

import sklearn
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def is_plain(cls: type) -> bool:
    """Tell whether attributes are all that an instance of `cls` consists of."""
    try:
        object.__new__(cls)
    except TypeError:  # It has compiled state.
        return False
    return cls.__reduce__ is object.__reduce__ and cls.__reduce_ex__ is object.__reduce_ex__


def state_of(instance: Any) -> dict[str, Any] | None:
    """Return the attributes to save, or None if the instance's state is something else."""
    state = instance.__getstate__() or {}
    if isinstance(state, tuple) and not hasattr(type(instance), "__setstate__"):
        state = {**(state[0] or {}), **state[1]}  # attributes and slots
    if not isinstance(state, dict) or _shadowed_method(type(instance), state):
        return None
    state = dict(state)
    if _is_torch_module(instance):
        # Its many empty tables of hooks differ from one version of torch to the next.
        bare = vars(sys.modules["torch"].nn.Module())
        state = {name: v for name, v in state.items() if name not in bare or v != bare[name]}
    if _is_search(instance) and isinstance(instance.scoring, str | None):
        state.pop("scorer_", None)  # It is of a private class, and `restore` makes it anew.
    return state


def restore(instance: Any, state: dict[str, Any]) -> None:
    """Give a blank instance its saved attributes, and defaults for those added since."""
    cls: type = type(instance)
    if name := _shadowed_method(cls, state):
        raise ValueError(f"an attribute would replace {cls.__name__}.{name}")
    if _is_torch_module(instance):
        sys.modules["torch"].nn.Module.__init__(instance)
        state = vars(instance) | state
        is_recurrent = isinstance(instance, sys.modules["torch"].nn.RNNBase)
        if is_recurrent and state["num_layers"] > len(state["_parameters"]):
            raise ValueError("a recurrent network lacks layers")  # torch would name them all
    if issubclass(cls, BaseEstimator):
        state = _parameter_defaults(cls) | state
    # These only hold other models, so scikit-learn's warning about versions does not apply.
    if "_sklearn_version" in state and (_is_search(instance) or cls in {Pipeline, FrozenEstimator}):
        state["_sklearn_version"] = sklearn.__version__

    if hasattr(cls, "__setstate__"):
        instance.__setstate__(state)
    else:
        for name, value in state.items():
            object.__setattr__(instance, name, value)  # past a frozen dataclass's guard
    if _is_search(instance) and "cv_results_" in state and "scorer_" not in state:
        from sklearn.metrics import check_scoring  # slow to load

        instance.scorer_ = check_scoring(instance.estimator, instance.scoring)


def _shadowed_method(cls: type, state: dict[str, Any]) -> str | None:
    """Find an attribute that would stand in for a method, and so choose what gets called."""
    for name in state:
        if name.startswith("__") or inspect.isroutine(getattr(cls, name, None)):
            return name
    return None


def _is_torch_module(instance: Any) -> bool:
    return "torch" in sys.modules and isinstance(instance, sys.modules["torch"].nn.Module)


def _is_search(instance: Any) -> bool:
    cls = type(instance)
    return cls.__module__.startswith("sklearn.model_selection") and cls.__name__.endswith(
        "SearchCV"
    )


def _parameter_defaults(cls: type) -> dict[str, Any]:
    parameters = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
