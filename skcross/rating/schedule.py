"""The learning-rate schedule of this family."""

from collections.abc import Sequence
from typing import Any

from skorch.callbacks import LRScheduler

_FINAL_SHARE = 0.1


def decaying(callbacks: Sequence[Any] | None, max_epochs: int) -> list[Any]:
    """Add a learning rate that falls to a tenth by the end, unless `callbacks` has a schedule."""
    callbacks = list(callbacks or [])
    if any(isinstance(callback, LRScheduler) for callback in callbacks):
        return callbacks
    return [
        *callbacks,
        LRScheduler("ExponentialLR", gamma=_FINAL_SHARE ** (1 / max_epochs), event_name=None),
    ]
