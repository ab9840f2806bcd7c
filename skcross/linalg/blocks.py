"""Sparse linear algebra on blocks: dense arrays with a column for each of a few dozen users.

One pass over a sparse matrix serves the whole block with vector instructions. Each column is summed
in the same order whatever its neighbours, so a user's scores do not depend on the batch.
"""

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.parallel import kernel

_POWERS_PER_ROUND = 4
_SPARE_DIRECTIONS = 32
_PRECISE_ROWS = 100_000


def as_block(rows: sparse.csr_array) -> FloatArray:
    """Return sparse rows as the columns of a block."""
    return rows.astype(np.float32, copy=False).T.toarray(order="C")


def times(matrix: sparse.csr_array, block: FloatArray) -> FloatArray:
    """Return ``matrix @ block`` in single precision."""
    values = matrix.data.astype(np.float32, copy=False)
    return times_parts(
        matrix.indptr, matrix.indices, values, np.ascontiguousarray(block, np.float32)
    )


def leading_directions(matrix: sparse.csr_array, rank: int, n_rounds: int = 5) -> FloatArray:
    """Approximate the first right singular vectors, as columns, by subspace iteration."""
    transposed = matrix.T.tocsr()
    shape = matrix.shape[1], min(rank + _SPARE_DIRECTIONS, *matrix.shape)
    basis = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    basis, shift = times(transposed, times(matrix, basis)), np.float32(0)
    for _ in range(n_rounds):
        for _ in range(_POWERS_PER_ROUND if shift else 1):
            product = times(transposed, times(matrix, basis))
            basis *= -shift
            basis += product
            del product
        basis = _orthonormal(basis)
        image = times(matrix, basis)
        energies, axes = np.linalg.eigh(image.T @ image)
        # Centring the unwanted part of the spectrum on 0 makes it fade twice as fast.
        shift = energies[0] / 2
    return basis @ axes[:, : -rank - 1 : -1]


def _orthonormal(basis: FloatArray) -> FloatArray:
    """Return orthonormal columns of the same span. Only a few rows are ever in double precision."""
    parts = np.array_split(basis, 1 + len(basis) // _PRECISE_ROWS)
    lengths, axes = np.linalg.eigh(sum(p.T @ p for p in (part.astype(float) for part in parts)))
    kept = lengths > 1e-12 * lengths[-1]
    rotation = axes[:, kept] / np.sqrt(lengths[kept])
    return np.concatenate([(part @ rotation).astype(np.float32) for part in parts])


@kernel(fastmath={"contract"})
def times_parts(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, block: np.ndarray
) -> np.ndarray:
    """Do as `times` for the three arrays of a CSR matrix, in single precision."""
    width = block.shape[1]
    result = np.zeros((len(starts) - 1, width), dtype=np.float32)
    for row in range(len(result)):
        first, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        if width == 1:  # A single user's sum stays in a register.
            total = np.float32(0)
            for entry in range(first, stop):
                total += values[entry] * block[np.uint64(columns[entry]), 0]
            result[row, 0] = total
            continue
        # Four entries at a time wait for memory together, and are still added in their order.
        rest = stop - (stop - first) % np.uint64(4)
        for entry in range(np.int64(first), np.int64(rest), 4):
            a, b, c, d = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
            p, q, r, s = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for user in range(width):
                total = result[row, user] + p * block[a, user] + q * block[b, user]
                result[row, user] = total + r * block[c, user] + s * block[d, user]
        for entry in range(rest, stop):
            column, value = columns[entry], values[entry]
            for user in range(width):
                result[row, user] += value * block[column, user]
    return result
