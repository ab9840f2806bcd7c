"""The errors and warnings that callers may want to catch by name."""

import inspect
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LIBRARIES = {"skcross", "sklearn", "joblib"}

# The warnings module's own filters are shared by all threads.
_held_warnings: ContextVar[list[tuple[int, str]] | None] = ContextVar("held_warnings", default=None)


class IdTypeError(TypeError, ValueError):
    """An id has another type than the ids that it is matched with, such as ``"7"`` for ``7``."""


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or lies outside its range."""


class UnknownUserWarning(UserWarning):
    """Some users got an impersonal answer, because the model knows nothing about them."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's own line, however many wrappers and pipelines lie in between."""
    frames = traceback.walk_stack(inspect.currentframe())
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames)
    level = next((n for n, package in enumerate(packages, 1) if package not in _LIBRARIES), 2)
    warnings.warn(message, category, stacklevel=level)


def warn_of_unknown_users(n_users: int, answer: str) -> None:
    """Give the one warning of a public call that used the fallback."""
    if not n_users:
        return
    if (held := _held_warnings.get()) is not None:
        held.append((n_users, answer))
        return
    who = "1 user is" if n_users == 1 else f"{n_users} users are"
    message = f"{who} unknown to the model, or unconnected to the domain, and got {answer}."
    warn(message, UnknownUserWarning)


@contextmanager
def expecting_unknown_users() -> Iterator[list[tuple[int, str]]]:
    """Hold back this thread's :class:`UnknownUserWarning`, and yield the counts and answers."""
    held: list[tuple[int, str]] = []
    token = _held_warnings.set(held)
    try:
        yield held
    finally:
        _held_warnings.reset(token)
