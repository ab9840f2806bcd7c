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
    result = np.zeros((len(starts) - 1, block.shape[1]), dtype=np.float32)
    for row in range(len(result)):
        total = result[row]
        for entry in range(starts[row], starts[row + 1]):
            term, value = block[columns[entry]], values[entry]
            for user in range(len(total)):
                total[user] += value * term[user]
    return result
