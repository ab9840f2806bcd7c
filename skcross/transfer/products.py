"""The two products of a graph network, with gradients that copy nothing.

Left to itself, autograd would transpose a graph at every step, and keep a copy of both vectors of
every scored pair.
"""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from skcross.neural.dot import dot_kernel
from skcross.parallel import kernel


class SparseMatrix(nn.Module):
    """A constant matrix that multiplies tensors with ``@``, on the device of its module."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.straight, self.transposed = _Rows(matrix), _Rows(matrix.T.tocsr())

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self, dense)


def score_items(users: Tensor, items: Tensor, user: Tensor, item: Tensor) -> Tensor:
    """Return the dot products of each `user` with a row of `item`, in tables that were computed."""
    if users.is_cpu and users.dtype == torch.float32:
        return _Scores.apply(users, items, user, item)
    return (users[user, None] * items[item]).sum(2)


class _Rows(nn.Module):
    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.tensor(matrix.indices, dtype=torch.long))
        self.starts = nn.Buffer(torch.tensor(matrix.indptr[:-1], dtype=torch.long))
        self.values = nn.Buffer(torch.tensor(matrix.data, dtype=torch.float32))

    def forward(self, dense: Tensor) -> Tensor:
        # This is torch's fastest product of a sparse and a dense matrix.
        table = dense.detach().contiguous()
        return embedding_bag(
            self.columns, table, self.starts, mode="sum", per_sample_weights=self.values
        )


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
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        context.save_for_backward(*tensors)
        return torch.from_numpy(dot_kernel(*_arrays(*tensors)))

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        gradients = _table_gradients(*_arrays(*context.saved_tensors, *slopes))
        return *map(torch.from_numpy, gradients), None, None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


@kernel(fastmath={"contract"})
def _table_gradients(users, items, user, item, slopes):  # type: ignore[no-untyped-def]
    of_users, of_items = np.zeros_like(users), np.zeros_like(items)
    for row, u in enumerate(user):
        for column in range(item.shape[1]):
            i, slope = item[row, column], slopes[row, column]
            for k in range(users.shape[1]):
                of_users[u, k] += slope * items[i, k]
            for k in range(users.shape[1]):
                of_items[i, k] += slope * users[u, k]
    return of_users, of_items
