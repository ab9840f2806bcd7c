"""Serve from one thread while another refits, with no lock.

A fit works on a new set of attributes, and swaps it in whole when it is done. A call holds on to
the set that it started with.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])


def on_snapshot(method: Method) -> Method:
    """Run `method` on the attributes that its estimator has when the call starts."""

    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        return method(with_attributes(self, vars(self)), *arguments, **options)

    return cast(Method, call)


@contextmanager
def replacing(estimator: T, *, keep_fitted: bool = False) -> Iterator[T]:
    """Yield a shallow copy to fit, whose attributes `estimator` takes over if all goes well."""
    attributes = {
        name: value
        for name, value in vars(estimator).items()
        if keep_fitted or not name.endswith("_") or name.endswith("__")
    }
    successor = with_attributes(estimator, attributes | {"_cache_": {}})
    yield successor
    vars(successor)["_cache_"] = {}  # It may hold what was derived from a half-fitted model.
    estimator.__dict__ = vars(successor)


def with_attributes(estimator: T, attributes: dict[str, Any]) -> T:
    """Return an instance of the same class whose attributes are this very dict."""
    twin = object.__new__(type(estimator))
    twin.__dict__ = attributes
    return twin
