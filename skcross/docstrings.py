"""Text that the docstrings of several estimators share."""

from typing import Any, ClassVar


class DocstringSlots:
    """Fills the slots of each subclass's docstring, such as ``{training_parameters}``."""

    #: The text of each slot, indented as in a class's docstring.
    _docstring_slots: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for slot, text in cls._docstring_slots.items():
            if cls.__doc__:
                # Python 3.13 strips the indentation of docstrings.
                text = text.replace("\n    ", "\n") if f"\n{slot}" in cls.__doc__ else text
                cls.__doc__ = cls.__doc__.replace(slot, text)
