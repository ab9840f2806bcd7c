"""The score of matrix factorisation, with its lookups and its gradient fused."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skcross.parallel import kernel


def dot_scores(users: nn.Embedding, items: nn.Embedding, user: Tensor, item: Tensor) -> Tensor:
    """Return ``(users(user)[:, None] * items(item)).sum(-1)``, for `item` of shape (rows, n).

    The tables come from `embedding`. On the CPU no vector is copied on the way forward, and the
    way back writes only the two sparse gradients.
    """
    if not (users.weight.is_cpu and users.weight.dtype == torch.float32):
        return (users(user)[:, None] * items(item)).sum(-1)
    return _FusedDot.apply(users.weight, items.weight, user.contiguous(), item.contiguous())


class _FusedDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        return torch.from_numpy(dot_kernel(*(tensor.detach().numpy() for tensor in tensors)))

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        tensors = (*ctx.saved_tensors, slopes[0].contiguous())
        gradients = _gradients(*(tensor.detach().numpy() for tensor in tensors))
        sparse = (
            torch.sparse_coo_tensor(
                rows.view(1, -1), torch.from_numpy(values), table.shape, check_invariants=False
            )
            for table, rows, values in zip(tensors[:2], tensors[2:4], gradients, strict=True)
        )
        return *sparse, None, None


@kernel(fastmath={"reassoc", "contract"})
def dot_kernel(users, items, user, item):  # type: ignore[no-untyped-def]
    """Do as `dot_scores`, on arrays."""
    scores = np.empty(item.shape, np.float32)
    if len(user) != len(item) or users.shape[1] != items.shape[1]:
        raise ValueError("The users and the items differ in number or in width.")
    for row, u in enumerate(user):
        for column in range(item.shape[1]):
            i, total = item[row, column], np.float32(0)
            if not (0 <= u < len(users) and 0 <= i < len(items)):
                raise IndexError("A code is outside its embedding table.")
            for k in range(users.shape[1]):
                total += users[u, k] * items[i, k]
            scores[row, column] = total
    return scores


@kernel()
def _gradients(users, items, user, item, slopes):  # type: ignore[no-untyped-def]
    width, n_columns = users.shape[1], item.shape[1]
    of_users = np.zeros((len(user), width), np.float32)
    of_items = np.empty((item.size, width), np.float32)
    for row, u in enumerate(user):
        for column in range(n_columns):
            i, slope = item[row, column], slopes[row, column]
            for k in range(width):
                of_users[row, k] += slope * items[i, k]
            for k in range(width):
                of_items[row * n_columns + column, k] = slope * users[u, k]
    return of_users, of_items
