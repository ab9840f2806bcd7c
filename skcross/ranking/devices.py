"""Choose where factors are ranked, without importing torch for the CPU."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from skcross.ranking.factors import ItemIndex


def index_on(device: Any, factors: np.ndarray) -> ItemIndex:
    """Index item factors for `device`; where it is missing, the CPU gives the same lists."""
    if device == "cpu" or not is_available(device):
        return ItemIndex(factors)
    from skcross.ranking.torch_scorer import DeviceIndex

    return DeviceIndex(factors, device)


@cache
def is_available(device: Any) -> bool:
    """Tell whether torch is installed and finds `device` on this machine."""
    if find_spec("torch") is None:
        return False
    import torch

    try:
        named = torch.device(device)
        kind = torch.get_device_module(named)
    except (RuntimeError, TypeError):  # It is no device that torch knows.
        return False
    return kind.is_available() and (named.index or 0) < kind.device_count()


def check_device(device: Any) -> None:
    """Raise an error unless `device` is the CPU or is available."""
    if device != "cpu" and not is_available(device):
        why = "is not available here" if find_spec("torch") else "needs skcross[neural]"
        raise ValueError(f"device={device!r} {why}; use 'cpu'.")
