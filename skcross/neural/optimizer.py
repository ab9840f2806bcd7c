"""Adam, Adagrad and SGD for dense and sparse gradients alike."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcross.parallel import kernel

RULES = ("sgd", "adagrad", "adam")
_SGD, _ADAGRAD, _ADAM = range(3)
_BETA_1, _BETA_2 = 0.9, 0.999
_ONLY_ROW = torch.zeros(1, dtype=torch.long)
_EPSILON = 1e-10  # below torch's 1e-8, which would damp the tiny gradients of a mean over a batch


class RowOptimizer(torch.optim.Optimizer):
    """An optimiser whose step costs as much as the rows that have a gradient.

    A row of an embedding table that the batch did not look up keeps its value and its moments,
    as in ``torch.optim.SparseAdam``. On the CPU each row is updated in one fused pass.

    Parameters
    ----------
    params : iterable
        Parameters, or groups of them that override the arguments below.
    rule : {"adam", "adagrad", "sgd"}
        The update.
    lr : float
        The learning rate.
    weight_decay : float
        Adds ``weight_decay / 2`` times the squared norm to the loss: of a dense parameter once,
        of an embedding row once for each time that it was looked up.
    maximize : bool
        Ascend the gradient.
    """

    def __init__(
        self,
        params: Iterable[Any],
        rule: str = "adam",
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        defaults = {"rule": rule, "lr": lr, "weight_decay": weight_decay, "maximize": maximize}
        super().__init__(params, defaults)
        for group in self.param_groups:
            if group["rule"] not in RULES:
                raise ValueError(f"optimizer must be one of {RULES}, not {group['rule']!r}.")

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient."""
        for group in self.param_groups:
            for parameter in group["params"]:
                if (gradient := parameter.grad) is not None and parameter.numel():
                    self._update(parameter, gradient, group)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        rule, state = RULES.index(group["rule"]), self.state[parameter]
        # A dense parameter is a table of one row, looked up once.
        table, rows, values = parameter.detach(), _ONLY_ROW, gradient
        n_rows = len(table) if gradient.is_sparse else 1
        if gradient.is_sparse:
            rows, values = gradient._indices(), gradient._values()
        width, is_fused = table.numel() // n_rows, table.is_cpu and table.dtype == torch.float32
        is_fused = is_fused and table.is_contiguous()

        if not state:
            # NumPy's zeros cost nothing until a page is touched.
            zeros = partial(np.zeros, dtype=np.float32) if is_fused else table.new_zeros
            state["step"], state["slot"] = 0, np.zeros(n_rows, np.int32)
            state["mean"] = zeros((n_rows * (rule == _ADAM), width))
            state["square"] = zeros((n_rows * (rule != _SGD), width))
        state["step"] += 1
        rate = group["lr"]
        if rule == _ADAM:
            rate *= (1 - _BETA_2 ** state["step"]) ** 0.5 / (1 - _BETA_1 ** state["step"])

        moments = state["mean"], state["square"]
        settings = rate, group["weight_decay"], -1.0 if group["maximize"] else 1.0
        if is_fused:  # NumPy reshapes in a fraction of torch's time.
            entries = rows.numpy().ravel(), values.contiguous().numpy().reshape(-1, width)
            arrays = table.numpy().reshape(n_rows, width), *moments, *entries, state["slot"]
            _fused_update(*arrays, rule, *map(np.float32, settings))
        else:
            lookups = rows.to(table.device).flatten(), values.reshape(-1, width)
            _portable_update(table.view(n_rows, width), *moments, *lookups, rule, *settings)


def _portable_update(
    table: Tensor,
    mean: Tensor,
    square: Tensor,
    rows: Tensor,
    values: Tensor,
    rule: int,
    rate: float,
    decay: float,
    sign: float,
) -> None:
    """Do what `_fused_update` does, on any device and in any precision."""
    values = sign * values + decay * table[rows]
    rows, slots = rows.unique(return_inverse=True)
    step = values.new_zeros(len(rows), table.shape[1]).index_add_(0, slots, values)
    if rule == _ADAGRAD:
        square[rows] += step**2
    elif rule == _ADAM:
        square[rows] = square[rows].lerp(step**2, 1 - _BETA_2)
        mean[rows] = step = mean[rows].lerp(step, 1 - _BETA_1)
    if rule != _SGD:
        step = step / (square[rows].sqrt() + _EPSILON)
    table[rows] -= rate * step


@kernel(error_model="numpy")
def _fused_update(table, mean, square, rows, values, slot, rule, rate, decay, sign):  # type: ignore[no-untyped-def]
    """Sum each row's gradients and apply the rule. `slot` is all zeros before and after."""
    width = table.shape[1]
    # Chain the lookups of each row, which needs neither a sort nor a copy of the gradient.
    previous = np.empty(len(rows), np.int32)
    for lookup, row in enumerate(rows):
        previous[lookup] = slot[row]
        slot[row] = lookup + 1

    gradient = np.empty(width, np.float32)
    epsilon = np.float32(_EPSILON)
    mean_rate, square_rate = np.float32(1 - _BETA_1), np.float32(1 - _BETA_2)
    # Rows are indexed in place: a view of each would cost as much as its arithmetic.
    for row in rows:
        link = slot[row]
        if link == 0:
            continue
        slot[row] = 0
        for k in range(width):
            gradient[k] = 0
        while link:
            for k in range(width):
                gradient[k] += sign * values[link - 1, k] + decay * table[row, k]
            link = previous[link - 1]
        if rule == _ADAGRAD:
            for k in range(width):
                square[row, k] += gradient[k] * gradient[k]
        elif rule == _ADAM:
            for k in range(width):
                square[row, k] += square_rate * (gradient[k] * gradient[k] - square[row, k])
                mean[row, k] += mean_rate * (gradient[k] - mean[row, k])
                gradient[k] = mean[row, k]
        if rule != _SGD:
            for k in range(width):
                gradient[k] /= np.sqrt(square[row, k]) + epsilon
        for k in range(width):
            table[row, k] -= rate * gradient[k]
