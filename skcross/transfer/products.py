"""Sparse products whose gradients are sparse products too.

Left to itself, autograd would transpose a graph at every step, and keep a copy of both vectors of
every scored pair. ``embedding_bag`` is torch's fastest product of a sparse and a dense matrix.
"""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag

_ROWS_PER_BLOCK = 256  # their vectors stay in the cache


class SparseMatrix(nn.Module):
    """A constant matrix that multiplies tensors with ``@``, on the device of its module."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.straight, self.transposed = _Rows(matrix), _Rows(matrix.T.tocsr())

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self, dense)


def score_items(users: Tensor, table: Tensor, items: Tensor) -> Tensor:
    """Return ``(users[:, None] * table[items]).sum(2)``."""
    return _Scores.apply(users, table, items)


class _Rows(nn.Module):
    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.tensor(matrix.indices, dtype=torch.long))
        self.starts = nn.Buffer(torch.tensor(matrix.indptr[:-1], dtype=torch.long))
        self.values = nn.Buffer(torch.tensor(matrix.data, dtype=torch.float32))

    def forward(self, dense: Tensor) -> Tensor:
        return _weighted_sums(dense, self.columns, self.starts, self.values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: SparseMatrix, dense: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix.straight(dense)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, context.matrix.transposed(gradients[0])


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, users: Tensor, table: Tensor, items: Tensor) -> Tensor:
        context.save_for_backward(users, table, items)
        blocks = zip(users.split(_ROWS_PER_BLOCK), items.split(_ROWS_PER_BLOCK), strict=True)
        return torch.cat([embedding(own, table).mul_(rows[:, None]).sum(2) for rows, own in blocks])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        users, table, items = context.saved_tensors
        by_item, order = items.flatten().sort(stable=True)
        starts = torch.searchsorted(by_item, torch.arange(len(table), device=table.device))
        return (
            _weighted_sums(table, items, None, gradients[0]),
            _weighted_sums(users, order // items.shape[1], starts, gradients[0].flatten()[order]),
            None,
        )


def _weighted_sums(table: Tensor, rows: Tensor, starts: Tensor | None, weights: Tensor) -> Tensor:
    table = table.detach().contiguous()
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights.contiguous())
