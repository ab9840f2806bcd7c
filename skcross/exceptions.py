"""The errors and warnings that callers may want to catch by name."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The warnings module's own filters are shared by all threads.
_expects_unknown_users = ContextVar("expects_unknown_users", default=False)


class IdTypeError(TypeError, ValueError):
    """An id has another type than the ids that it is matched with, such as ``"7"`` for ``7``."""


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or lies outside its range."""


class UnknownUserWarning(UserWarning):
    """Some users got an impersonal answer, because the model knows nothing about them."""


def warn_of_unknown_users(n_users: int, answer: str) -> None:
    """Give the one warning of a public call that used the fallback."""
    if n_users and not _expects_unknown_users.get():
        who = "1 user is" if n_users == 1 else f"{n_users} users are"
        message = f"{who} unknown to the model, or unconnected to the domain, and got {answer}."
        warnings.warn(message, UnknownUserWarning, stacklevel=3)


@contextmanager
def expecting_unknown_users() -> Iterator[None]:
    """Silence :class:`UnknownUserWarning` in this thread."""
    token = _expects_unknown_users.set(True)
    try:
        yield
    finally:
        _expects_unknown_users.reset(token)
