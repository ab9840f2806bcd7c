"""Conjugate gradients: one system with many right-hand sides, or a small system for each row.

Both take the same `_step`. `conjugate_gradients` gets its product from any Python function. The
rows' loop is compiled whole, since a request solves one row and calls from Python would dominate.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.parallel import for_each_block, kernel, single_blas_thread

_ROWS_PER_BLOCK = 512
_TINY = np.float32(1e-30)  # in a divisor, so that a system that is solved, or empty, stays as it is


def conjugate_gradients(
    product: Callable[[FloatArray], FloatArray], shift: FloatArray | float, block: FloatArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Solve ``product(x) + shift * x = block``, where `shift` has a value for each row.

    Yields the solution and each column's squared residual after every step, for ever. Later steps
    change the solution in place.
    """
    solution, residual, direction = np.zeros_like(block), block.copy(), block.copy()
    shifts = np.full(len(block), shift, dtype=np.float32)
    errors = _column_dots(block, block)
    while True:
        errors = _step_columns(product(direction), shifts, solution, residual, direction, errors)
        yield solution, errors


@numba.njit(inline="always")
def _step(image, solution, residual, direction, error, dot, add, turn):  # type: ignore[no-untyped-def]
    """Step along `direction`, whose product is `image`, and return the squared residual.

    The last three arguments are the operations on one vector, or on all the columns of a block.
    """
    length = error / (dot(direction, image) + _TINY)
    add(solution, length, direction)
    add(residual, -length, image)
    remaining = dot(residual, residual)
    turn(direction, remaining / (error + _TINY), residual)
    return remaining


@kernel()
def _step_columns(image, shifts, solution, residual, direction, errors):  # type: ignore[no-untyped-def]
    for row, shift in enumerate(shifts):
        _add(image[row], shift, direction[row])
    return _step(
        image, solution, residual, direction, errors, _column_dots, _add_columns, _turn_columns
    )


@kernel()
def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    dots = np.zeros(left.shape[1], dtype=np.float32)
    for row in range(len(left)):
        for column in range(len(dots)):
            dots[column] += left[row, column] * right[row, column]
    return dots


@numba.njit(inline="always")
def _add_columns(block, scales, other):  # type: ignore[no-untyped-def]
    for row in range(len(block)):
        for column in range(len(scales)):
            block[row, column] += scales[column] * other[row, column]


@numba.njit(inline="always")
def _turn_columns(block, scales, other):  # type: ignore[no-untyped-def]
    for row in range(len(block)):
        for column in range(len(scales)):
            block[row, column] = other[row, column] + scales[column] * block[row, column]


@dataclass(frozen=True)
class RowEquations:
    """The equations ``(Σ_d G_d + Σ surplus y yᵀ + penalty √n I) x = Σ pull y`` of each row.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        Its ``n`` entries in a row choose that row's vectors ``y``. Their values play no part.
    pull, surplus : ndarray of float32
        A value for each entry of `matrix`.
    domains : scipy.sparse.csr_array
        Its entries in a row choose that row's matrices ``G``.
    penalty : float
        The penalty of a row with one entry.
    """

    matrix: sparse.csr_array
    pull: FloatArray
    surplus: FloatArray
    domains: sparse.csr_array
    penalty: float

    def improve(
        self,
        vectors: FloatArray,
        fixed: FloatArray,
        grams: FloatArray,
        n_steps: int,
        n_jobs: int | None,
    ) -> None:
        """Take up to `n_steps` from `vectors`, in place; `fixed` holds the ``y``."""
        entries = (self.matrix.indptr.astype(np.int64), self.matrix.indices.astype(np.int32))
        domains = (self.domains.indptr.astype(np.int64), self.domains.indices.astype(np.int32))
        equations = (*entries, self.pull, self.surplus, *domains, np.float32(self.penalty))

        def work(rows: slice) -> None:
            _improve_rows(vectors[rows], rows.start, fixed, grams, n_steps, *equations)

        for_each_block(work, len(vectors), _ROWS_PER_BLOCK, n_jobs)


def whiten(fixed: FloatArray, penalty: float) -> tuple[FloatArray, FloatArray]:
    """Return `fixed` in a basis where ``fixedᵀ fixed + penalty I`` is ``I``, and that basis."""
    with single_blas_thread():
        gram = (fixed.T @ fixed).astype(np.float64)
        values, axes = np.linalg.eigh(gram)
        whitening = (axes / np.sqrt(values.clip(0) + penalty)).astype(np.float32)
        return fixed @ whitening, np.ascontiguousarray(whitening.T)


def solve_whitened(
    matrix: sparse.csr_array,
    confidence: FloatArray,
    fixed: FloatArray,
    whitening: FloatArray,
    n_jobs: int | None,
    n_steps: int | None = None,
) -> FloatArray:
    """Solve ``(I + Σ (confidence - 1) y yᵀ) x = Σ confidence y`` for each row, and undo a basis.

    The entries of a row of `matrix` choose its vectors ``y`` from `fixed`. The equations differ
    from the identity by one rank an entry, so a short row takes few steps. Without
    `n_steps`, they go on to single precision.
    """
    vectors = np.zeros((matrix.shape[0], fixed.shape[1]), np.float32)
    entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), confidence

    def work(rows: slice) -> None:
        _solve_whitened(vectors[rows], rows.start, fixed, n_steps or 2 * len(whitening), *entries)
        if n_steps:
            vectors[rows] = vectors[rows] @ whitening
        else:  # BLAS is faster, but how it rounds a row depends on the rest of the batch.
            _multiply_rows(vectors[rows], whitening)

    for_each_block(work, len(vectors), _ROWS_PER_BLOCK, n_jobs)
    return vectors


@kernel(fastmath=True, error_model="numpy")
def _solve_whitened(vectors, first, fixed, n_steps, starts, columns, confidence):  # type: ignore[no-untyped-def]
    width = vectors.shape[1]
    no_gram, room = np.empty((0, width), np.float32), np.empty((3, width), np.float32)
    for offset, vector in enumerate(vectors):
        entries = slice(starts[first + offset], starts[first + offset + 1])
        pull, one = confidence[entries], np.float32(1)
        _improve(vector, no_gram, one, fixed, columns[entries], pull, pull - one, n_steps, room)


@kernel(fastmath=True, error_model="numpy")
def _multiply_rows(vectors, square):  # type: ignore[no-untyped-def]
    for vector in vectors:
        shares = vector.copy()
        vector[:] = 0
        for k in range(len(square)):
            _add(vector, shares[k], square[k])


@kernel(fastmath=True, error_model="numpy")
def _improve_rows(  # type: ignore[no-untyped-def]
    vectors, first, fixed, grams, n_steps, starts, columns, pull, surplus, spans, domains, penalty
):
    width = vectors.shape[1]
    gram, room = np.empty((width, width), np.float32), np.empty((3, width), np.float32)
    for offset, vector in enumerate(vectors):
        row = first + offset
        entries, visited = slice(starts[row], starts[row + 1]), domains[spans[row] : spans[row + 1]]
        own, ridge = columns[entries], penalty * np.float32(np.sqrt(starts[row + 1] - starts[row]))
        if not len(visited):  # a row with no entries keeps its vector
            continue
        total = grams[visited[0]]
        for domain in visited[1:]:
            total = np.add(total, grams[domain], gram)
        _improve(vector, total, ridge, fixed, own, pull[entries], surplus[entries], n_steps, room)


@numba.njit(inline="always")
def _improve(vector, gram, ridge, fixed, own, pull, surplus, n_steps, room):  # type: ignore[no-untyped-def]
    residual, direction, image = room[0], room[1], room[2]
    _multiply(residual, vector, gram, ridge, fixed, own, surplus)
    residual *= -1
    for column, strength in zip(own, pull):  # noqa: B905 (numba has no strict)
        _add(residual, strength, fixed[column])
    direction[:] = residual
    error = _dot(residual, residual)
    enough = max(1e-11 * error, 1e-30)
    for _ in range(n_steps):
        if error <= enough:
            break
        _multiply(image, direction, gram, ridge, fixed, own, surplus)
        error = _step(image, vector, residual, direction, error, _dot, _add, _turn)


@numba.njit(inline="always")
def _multiply(image, vector, gram, ridge, fixed, columns, surplus):  # type: ignore[no-untyped-def]
    for k in range(len(vector)):
        image[k] = ridge * vector[k] + (_dot(gram[k], vector) if len(gram) else np.float32(0))
    for entry, column in enumerate(columns):
        _add(image, surplus[entry] * _dot(fixed[column], vector), fixed[column])


@numba.njit(inline="always")
def _dot(left, right):  # type: ignore[no-untyped-def]
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@numba.njit(inline="always")
def _add(vector, scale, other):  # type: ignore[no-untyped-def]
    for k in range(len(vector)):
        vector[k] += scale * other[k]


@numba.njit(inline="always")
def _turn(vector, scale, other):  # type: ignore[no-untyped-def]
    for k in range(len(vector)):
        vector[k] = other[k] + scale * vector[k]
