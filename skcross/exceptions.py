"""The errors and warnings that callers may want to catch by name."""


class IdTypeError(TypeError, ValueError):
    """An id has another type than the ids that it is matched with, such as ``"7"`` for ``7``."""


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or lies outside its range."""


class UnknownUserWarning(UserWarning):
    """Some users got an impersonal answer, because the model knows nothing about them."""
