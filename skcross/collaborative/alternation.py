"""The epochs of `ALS`, arranged so that implicit's conjugate gradients need fewer steps.

The scores are held as a singular value decomposition ``U diag(strengths) Vᵀ``, as in Hastie,
Mazumder, Lee and Zadeh, "Matrix Completion and Low-Rank SVD via Fast Alternating Least Squares",
JMLR 2015. Of all factors with that product, ``U √strengths`` and ``V √strengths`` have the least
penalty. They also make ``YᵀY + penalty I`` diagonal, so scaling the columns turns it into ``I``.
Each row's equations are then close to the identity, and one step mostly solves them.
"""

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import linalg, sparse
from tqdm import trange

from skcross._typing import FloatArray
from skcross.parallel import for_each_block, openmp_thread_count, single_blas_thread

_FAINTEST = 1e-6  # a direction under this share of the strongest is dropped
_STIFFNESS_FOR_MORE_STEPS = (0.5, 3.0)  # the mean eigenvalue that confidences add to I
_PRODUCTS_PER_BLOCK = 2**28  # a few milliseconds; less is not worth a thread


def factorize(
    confidence: sparse.csr_matrix,
    n_factors: int,
    penalty: float,
    n_epochs: int,
    seed: int,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> tuple[FloatArray, FloatArray]:
    """Return the factors of users and of items, strongest first; those that died out are 0."""
    n_users, n_items = confidence.shape
    rank = min(n_factors, n_users, n_items)
    # Both have spare rows at the end, for the penalty.
    users, items = (np.zeros((n + rank, rank), np.float32) for n in confidence.shape)
    strengths = np.full(rank, 1 + penalty, np.float32)
    with single_blas_thread():
        by_user, by_item = (_Side(c, penalty, n_jobs) for c in (confidence, confidence.T.tocsr()))
        items[:n_items] = _first_directions(confidence, rank, seed)
        for epoch in trange(n_epochs, disable=not verbose):
            users, strengths, items = by_user.improve(users, strengths, items)
            if epoch == 0:
                items[:] = 0  # A step or two would leave some of the starting noise in them.
            items, strengths, users = by_item.improve(items, strengths, users)
        shares = np.eye(len(strengths), n_factors) * np.sqrt(strengths)[:, None]
        return _mix(users[:n_users], shares, n_jobs), _mix(items[:n_items], shares, n_jobs)


def _first_directions(confidence: sparse.csr_matrix, rank: int, seed: int) -> FloatArray:
    """Return orthonormal columns from one power iteration, which saves about two epochs."""
    noise = np.random.default_rng(seed).random((confidence.shape[1], rank), np.float32) - 0.5
    return linalg.qr(confidence.T @ (confidence @ noise), mode="economic", check_finite=False)[0]


class _Side:
    """The least-squares problems of the rows of `confidence`, with its columns' factors fixed."""

    def __init__(self, confidence: sparse.csr_matrix, penalty: float, n_jobs: int | None) -> None:
        self.confidence, self.penalty, self.n_jobs = confidence, penalty, n_jobs
        self._surplus = np.bincount(confidence.indices, confidence.data - 1, confidence.shape[1])
        self._model = AlternatingLeastSquares()

    def improve(
        self, free: FloatArray, strengths: FloatArray, fixed: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Take a step on `free` and decompose the new product, overwriting both matrices."""
        n_free, n_fixed = self.confidence.shape
        scale = np.sqrt(strengths / (strengths + self.penalty))
        free *= strengths / scale
        fixed *= scale
        # Scaled columns each have their own penalty, and implicit takes one for all. So the
        # penalties enter as the squares of extra rows that nobody has picked.
        roots = np.sqrt(self.penalty / (strengths + self.penalty))
        fixed[n_fixed:] = np.eye(*fixed[n_fixed:].shape) * roots
        self._model.cg_steps = self._n_steps(fixed[:n_fixed])
        self._model.solver(
            self.confidence, free[:n_free], fixed, 0, openmp_thread_count(self.n_jobs)
        )

        squares, axes = _principal_axes(_gram(free[:n_free], self.n_jobs) * np.outer(scale, scale))
        strengths = np.sqrt(squares)
        return (
            _mix(free, axes * scale[:, None] / strengths, self.n_jobs),
            strengths.astype(np.float32),
            _mix(fixed, axes / scale[:, None], self.n_jobs),
        )

    def _n_steps(self, whitened: FloatArray) -> int:
        """Take more steps where high confidences move the equations far from the identity."""
        added_trace = self._surplus @ np.einsum("if,if->i", whitened, whitened)
        added_rank = np.minimum(np.diff(self.confidence.indptr), whitened.shape[1]).sum()
        return 1 + int(np.searchsorted(_STIFFNESS_FOR_MORE_STEPS, added_trace / added_rank))


def _principal_axes(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues that matter, largest first, and their vectors."""
    if not (np.isfinite(gram).all() and gram.any()):
        raise FloatingPointError("ALS diverged: alpha or regularization is far too large.")
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > _FAINTEST**2 * values[-1])[::-1]
    return values[kept], vectors[:, kept]


def _mix(tall: FloatArray, small: FloatArray, n_jobs: int | None) -> FloatArray:
    """Return the product, in the memory of `tall` if it has that shape."""
    small, shape = small.astype(np.float32), (len(tall), small.shape[1])
    product = tall if shape == tall.shape else np.empty(shape, np.float32)

    def multiply(rows: slice) -> None:
        product[rows] = tall[rows] @ small

    for_each_block(multiply, len(tall), _block_size(tall), n_jobs)
    return product


def _gram(tall: FloatArray, n_jobs: int | None) -> FloatArray:
    parts = for_each_block(lambda b: tall[b].T @ tall[b], len(tall), _block_size(tall), n_jobs)
    return np.sum(parts, axis=0, dtype=np.float64)


def _block_size(tall: FloatArray) -> int:
    """BLAS's own threads would round differently for each number of them; fixed blocks do not."""
    return max(_PRODUCTS_PER_BLOCK // tall.shape[1] ** 2, 8 * tall.shape[1])
