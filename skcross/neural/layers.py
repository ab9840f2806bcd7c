"""Layers that several networks share."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from skcross.neural.loop import as_tensors
from skcross.parameters import Rule

Module = TypeVar("Module", bound=nn.Module)


def _are_widths(value: Any) -> bool:
    return np.ndim(value) == 1 and all(
        isinstance(each, int | np.integer) and each > 0 for each in value
    )


Widths: TypeAlias = Annotated[Sequence[int], Rule("a list of whole numbers above 0", _are_widths)]


def embedding(n_rows: int, width: int, std: float = 0.1) -> nn.Embedding:
    """Make a table of small normal values whose gradients are sparse."""
    weights = torch.randn(n_rows, width).mul_(std)
    return nn.Embedding.from_pretrained(weights, freeze=False, sparse=True)


def mlp(widths: Sequence[int], dropout: float = 0.0) -> nn.Sequential:
    """Stack Glorot-initialised ReLU layers; `widths` starts with that of the input."""
    layers: list[nn.Module] = []
    for n_inputs, n_outputs in pairwise(widths):
        linear = nn.Linear(n_inputs, n_outputs)
        nn.init.xavier_normal_(linear.weight)
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(), *([nn.Dropout(dropout)] if dropout else [])]
    return nn.Sequential(*layers)


def with_parts(module: Module, **parts: nn.Module | Tensor) -> Module:
    """Return a module with some submodules or buffers replaced, which shares the other weights."""
    shared = {id(each): each for each in (*module.children(), *module.buffers())}
    twin = copy.deepcopy(module, shared)
    for name, part in parts.items():
        setattr(twin, name, part)
    return twin


@torch.no_grad()
def infer(
    module: nn.Module,
    method: Callable[..., Tensor] | None = None,
    /,
    *,
    batch_size: int = 16_384,
    **columns: Any,
) -> np.ndarray:
    """Call a module, or one of its methods, on slices of equally long arrays; join the results."""
    device = next(module.parameters()).device
    n_rows = len(next(iter(columns.values())))
    results = []
    for start in range(0, max(n_rows, 1), batch_size):
        batch = {key: column[start : start + batch_size] for key, column in columns.items()}
        results.append((method or module)(**as_tensors(batch, device)).cpu())
    return torch.cat(results).numpy()
