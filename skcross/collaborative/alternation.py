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
from skcross.parallel import for_each_block, single_blas_thread, thread_count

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
    with single_blas_thread():
        by_user, by_item = (_Side(c, penalty, n_jobs) for c in (confidence, confidence.T.tocsr()))
        items = _first_directions(confidence, n_factors, seed)
        users = np.zeros((confidence.shape[0], items.shape[1]), np.float32)
        strengths = np.full(items.shape[1], 1 + penalty, np.float32)
        for epoch in trange(n_epochs, disable=not verbose):
            users, strengths, items = by_user.improve(users, strengths, items)
            if epoch == 0:
                items[:] = 0  # A step or two would leave some of the starting noise in them.
            items, strengths, users = by_item.improve(items, strengths, users)
        shares = np.eye(len(strengths), n_factors, dtype=np.float32) * np.sqrt(strengths)[:, None]
        return _product(users, shares, n_jobs), _product(items, shares, n_jobs)


def _first_directions(confidence: sparse.csr_matrix, n_factors: int, seed: int) -> FloatArray:
    """Return orthonormal columns from one power iteration, which saves about two epochs."""
    shape = confidence.shape[1], min(n_factors, *confidence.shape)
    noise = np.random.default_rng(seed).random(shape, np.float32) - np.float32(0.5)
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
        """Take a step on `free`, overwriting it, and decompose the new product."""
        scale = np.sqrt(strengths / (strengths + self.penalty))
        free *= strengths / scale
        self._solve(free, fixed, scale, np.sqrt(self.penalty / (strengths + self.penalty)))

        squares, axes = _principal_axes(_gram(free, self.n_jobs) * np.outer(scale, scale))
        strengths = np.sqrt(squares)
        free = _product(free, scale[:, None] * axes / strengths, self.n_jobs)
        return free, strengths.astype(np.float32), _product(fixed, axes, self.n_jobs)

    def _solve(
        self, free: FloatArray, fixed: FloatArray, scale: FloatArray, roots: FloatArray
    ) -> None:
        # Scaled columns each have their own penalty, the square of `roots`. implicit takes only
        # one for all, so they enter as extra rows that nobody has picked.
        whitened = np.empty((len(fixed) + len(scale), len(scale)), np.float32)
        np.multiply(fixed, scale, out=whitened[: len(fixed)])
        whitened[len(fixed) :] = np.diag(roots)
        self._model.cg_steps = self._n_steps(whitened[: len(fixed)])
        self._model.solver(self.confidence, free, whitened, 0, thread_count(self.n_jobs))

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


# BLAS's own threads would round differently for each number of them; fixed blocks do not.


def _product(tall: FloatArray, small: FloatArray, n_jobs: int | None) -> FloatArray:
    small, product = small.astype(np.float32), np.empty((len(tall), small.shape[1]), np.float32)

    def multiply(rows: slice) -> None:
        np.matmul(tall[rows], small, out=product[rows])

    for_each_block(multiply, len(tall), _block_size(tall), n_jobs)
    return product


def _gram(tall: FloatArray, n_jobs: int | None) -> FloatArray:
    parts = for_each_block(lambda b: tall[b].T @ tall[b], len(tall), _block_size(tall), n_jobs)
    return np.sum(parts, axis=0, dtype=np.float64)


def _block_size(tall: FloatArray) -> int:
    return max(_PRODUCTS_PER_BLOCK // tall.shape[1] ** 2, 8 * tall.shape[1])
