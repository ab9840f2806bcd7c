"""Parameter ranges, written as type annotations and checked when a model is fitted.

A constructor declares ``n_factors: Count = 64`` or ``loss: Literal["bpr", "hinge"] = "bpr"``, and
:func:`check_parameters` enforces it. Other annotations are not checked.
"""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np
from sklearn.utils import check_random_state

from skcross.exceptions import ParameterError


@dataclass(frozen=True)
class Rule:
    """What a parameter must be.

    Parameters
    ----------
    description : str
        Completes the sentence "it must be ...".
    accepts : callable
        Tells whether a value is allowed.
    """

    description: str
    accepts: Callable[[Any], bool]


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


Count: TypeAlias = Annotated[
    int, Rule("a whole number of at least 1", lambda x: _is_whole(x) and x >= 1)
]
Whole: TypeAlias = Annotated[
    int, Rule("a whole number of at least 0", lambda x: _is_whole(x) and x >= 0)
]
Number: TypeAlias = Annotated[float, Rule("a finite number", _is_number)]
Positive: TypeAlias = Annotated[float, Rule("a number above 0", lambda x: _is_number(x) and x > 0)]
NonNegative: TypeAlias = Annotated[
    float, Rule("a number of at least 0", lambda x: _is_number(x) and x >= 0)
]
Fraction: TypeAlias = Annotated[
    float, Rule("a number from 0 to 1", lambda x: _is_number(x) and 0 <= x <= 1)
]
ProperFraction: TypeAlias = Annotated[
    float, Rule("a number above 0 and below 1", lambda x: _is_number(x) and 0 < x < 1)
]
Jobs: TypeAlias = (
    Annotated[int, Rule("a whole number other than 0", lambda x: _is_whole(x) and x != 0)] | None
)
Seed: TypeAlias = int | np.random.RandomState | None


def draw_seed(random_state: Seed) -> int:
    """Return a seed for a solver or a generator. ``None`` leaves NumPy's global state alone."""
    source = np.random.RandomState() if random_state is None else check_random_state(random_state)
    return int(source.randint(2**31))


def check_value(name: str, value: Any, annotation: Any) -> None:
    """Raise :class:`ParameterError` if `value` is not what `annotation` allows."""
    rule = _rule(annotation)
    if rule is not None and not rule.accepts(value):
        raise ParameterError(f"{name} must be {rule.description}, not {value!r}.")


def check_parameters(owner: Any) -> None:
    """Check each constructor parameter of `owner` against its annotation."""
    for name, annotation in _annotations(owner.__class__).items():
        if hasattr(owner, name):
            check_value(f"{name} of {type(owner).__name__}", getattr(owner, name), annotation)


@cache
def _annotations(cls: Any) -> dict[str, Any]:
    """Resolve each annotation alone, as another author's may name what only type checkers see."""
    constructor = inspect.unwrap(cls.__init__)
    hints: dict[str, Any] = {}
    for name, parameter in inspect.signature(constructor).parameters.items():
        one = SimpleNamespace(__annotations__={name: parameter.annotation})
        with suppress(Exception):
            hints |= get_type_hints(one, constructor.__globals__, include_extras=True)
    return hints


def _rule(annotation: Any) -> Rule | None:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is NoneType:
        return Rule("None", lambda x: x is None)
    if annotation is bool:
        return Rule("True or False", lambda x: isinstance(x, bool | np.bool_ | Integral))
    if origin is Annotated:
        return next((note for note in arguments if isinstance(note, Rule)), None)
    if origin is Literal:
        return Rule(" or ".join(map(repr, arguments)), lambda x: np.isscalar(x) and x in arguments)
    if origin in (Union, UnionType):
        rules = [rule for rule in map(_rule, arguments) if rule is not None]
        if len(rules) == len(arguments):
            description = ", or ".join(rule.description for rule in rules)
            return Rule(description, lambda x: any(rule.accepts(x) for rule in rules))
    return None
