"""What the models are called on the command line. Nothing here imports a model."""

import re
from argparse import ArgumentTypeError
from difflib import get_close_matches

import skcross

_NOT_RECOMMENDERS = {"Encyclopedia", "ESAVectorizer", "CharLSTM", "WordLSTM"}
_CLASSES = {
    name.lower(): name
    for name in dir(skcross)
    if name[0].isupper() and name not in _NOT_RECOMMENDERS
}
_SHORT = {"auto": "autocross", "alone": "singledomain"}

MODEL_NAMES = sorted(_CLASSES)


def model_name(text: str) -> str:
    """Return the plain spelling of a name such as ``Graph-Filter`` or ``single_domain:als``."""
    parts = [re.sub(r"[-_\s]", "", part.lower()) for part in text.split(":")]
    parts = [_SHORT.get(part, part) for part in parts]
    for part in parts:
        if part not in _CLASSES:
            close = get_close_matches(part, _CLASSES, 1)
            guess = f"Did you mean {close[0]}? " if close else ""
            raise ArgumentTypeError(
                f"there is no model {text!r}. {guess}The models are: {', '.join(MODEL_NAMES)}."
            )
    return ":".join(parts)


def model_class(name: str) -> type:
    """Import the class of a plainly spelled name."""
    return getattr(skcross, _CLASSES[name])
