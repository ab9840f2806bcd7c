"""EASE: a ridge regression of each item on all the others."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import islice
from typing import Any, ClassVar, Literal

import numpy as np
from scipy import linalg, sparse
from sklearn.utils import gen_batches

from skcross._typing import FloatArray, IntArray
from skcross.collaborative.item_filter import ItemFilter, Retrieval
from skcross.data import Growth, Interactions
from skcross.limits import require_memory
from skcross.linalg.blocks import as_block, times
from skcross.linalg.scaling import scaled
from skcross.linalg.solvers import conjugate_gradients
from skcross.parameters import Fraction, Jobs, Positive

_LARGEST_INVERSE = 10_000
_LARGEST_REINVERTED = 300  # a few milliseconds
_ROWS_PER_BLOCK = 512
_N_PROBES = 128
_TOLERANCE = 1e-4
_MAX_STEPS = 500


class EASE(ItemFilter):
    """Predict each item from a user's other items, of all domains, in closed form.

    Often the best plain model for users with a long history. With X the users-by-items matrix and
    P = (XᵀX + regularization I)⁻¹, the scores are X B, where B_ij = −P_ij / P_jj and B_jj = 0.
    An entry of X is log(1 + weight), scaled to a mean of 1. The cost is cubic in the users or the
    items, whichever are fewer, until `solver` turns to one that is linear in the rows.

    `partial_fit` keeps an inverse until the rows have grown by 5%. Meanwhile fresh rows count in
    their users' histories, and each new item is regressed on the older ones.

    Parameters
    ----------
    regularization : float, default=250
        The L2 penalty. A larger one favours popular items.
    domain_weights : dict, optional
        What the rows of each domain are multiplied by, such as ``{"book": 0.5}``; by default 1.
    trust : float, optional
        How much a user's rows in other domains count, from 0 to 1, against those in the domain
        being served. A user who is new to it also gets its popular items, the more so the lower the
        trust. By default it is estimated for each domain; 1 gives the paper's model.
    solver : {"auto", "primal", "dual", "iterative"}, default="auto"
        The primal inverts an items-by-items matrix and the dual a users-by-users one, in cubic time
        and quadratic memory, with the same result. ``"iterative"`` inverts nothing: it solves for
        the users being served, in time and memory linear in the rows, and estimates each P_jj,
        typically to within 1%. ``"auto"`` takes the smaller inverse, up to a side of 10,000.
    retrieval : {"auto", "exact", "tables"}, default="auto"
        ``"exact"`` has the iterative solver pass over the rows for each request.
        ``"tables"`` answers from a few weights for each item and a low-rank part, at a cost that
        does not grow with the rows. ``"auto"`` takes tables above a million rows.
    n_jobs : int, optional
        The number of threads; by default all.

    Attributes
    ----------
    trust_ : ndarray of shape (n_domains,)
        How much each domain trusts the others, in the order of their names.
    solver_ : str
        The solver that was used.
    inverse_ : ndarray
        P in the primal, and (X Xᵀ + regularization I)⁻¹ in the dual.
    n_steps_ : int
        The conjugate-gradient steps of the iterative solver.
    diagonal_ : ndarray of shape (n_items,)
        The diagonal of P.
    inverted_ : tuple or None
        While updates keep an inverse: the codes of its items and, in the dual, its X.

    References
    ----------
    Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": [1, 1, 2], "item": ["Dune", "Low", "Dune"]})
    >>> model = EASE().fit(X.assign(domain=["book", "music", "book"]))
    >>> model.explain(2, "Low", domain="music")[["name", "domain"]]
       name domain
    0  Dune   book
    """

    #: The parameters of the published model.
    PAPER: ClassVar[dict[str, Any]] = {"trust": 1, "retrieval": "exact"}

    inverted_: tuple[IntArray, sparse.csr_array | None] | None = None

    def __init__(
        self,
        regularization: Positive = 250.0,
        *,
        domain_weights: Mapping[Hashable, float] | None = None,
        trust: Fraction | None = None,
        solver: Literal["auto", "primal", "dual", "iterative"] = "auto",
        retrieval: Retrieval = "auto",
        n_jobs: Jobs = None,
    ) -> None:
        self.regularization = regularization
        self.domain_weights = domain_weights
        self.trust = trust
        self.solver = solver
        self.retrieval = retrieval
        self.n_jobs = n_jobs

    def _fit_filter(self, signals: sparse.csr_array) -> None:
        self.regularization_, self.inverted_ = float(self.regularization), None
        self.solver_ = self._choose_solver(*signals.shape)
        if self.solver_ == "primal":
            self.inverse_ = self._invert_gram(signals.T.tocsr())
            self.diagonal_ = self.inverse_.diagonal().copy()
        elif self.solver_ == "dual":
            self.inverse_ = self._invert_gram(signals)
            self.diagonal_ = self._dual_diagonal(signals.T.tocsr())
        else:
            self.n_steps_, self.diagonal_ = self._probe()
        if not (self.diagonal_ > 0).all():
            raise self._ill_conditioned()

    def _update_filter(self, growth: Growth, before: Interactions) -> None:
        if self.solver_ == "iterative":
            # 1 / P_jj grows with an item's squared length, and is the penalty for an empty item.
            added = self._signals(growth.fresh).power(2).sum(axis=0)
            lengths = growth.item_rows(1 / self.diagonal_, self.regularization_)
            self.diagonal_ = 1 / (lengths + added)
        elif len(self.inverse_) <= _LARGEST_REINVERTED:
            self._fit_filter(self._signals(self.data_))
        elif self.inverted_ is None:
            self.inverted_ = growth.items, self._signals(before) if self.solver_ == "dual" else None
        else:
            self.inverted_ = growth.items[self.inverted_[0]], self.inverted_[1]

    def _trained_signals(self) -> sparse.csr_array:
        kept = self.inverted_ and self.inverted_[1]
        return super()._trained_signals() if kept is None else kept

    def _exact(self, signals: sparse.csr_array, span: slice) -> FloatArray:
        if self.inverted_ is None:
            return signals[:, span].toarray() - self._solve(signals)[:, span] / self.diagonal_[span]
        old = self.inverted_[0]
        new, products, steps = self._remember("new items", lambda: self._new_items(old))
        scores, solved = (signals[:, new] @ steps).toarray(), self._solve(signals[:, old])
        scores[:, old] += signals[:, old].toarray() - solved / self.diagonal_
        scores[:, new] += solved @ products
        return scores[:, span]

    def _new_items(self, old: IntArray) -> tuple[IntArray, sparse.csr_array, sparse.csr_array]:
        """Return the items that the inverse lacks, their columns of XᵀX, and their rows of B.

        Those rows are of the first order, which is close while an item has few users.
        """
        new, signals = np.delete(np.arange(self.data_.n_items), old), self._signals(self.data_)
        gram = (signals[:, new].T @ signals).tocsr()
        lengths = gram[:, new].diagonal()
        own = sparse.csr_array((lengths, new, np.arange(len(new) + 1)), gram.shape)
        return new, gram[:, old].T, scaled(gram - own, 1 / (lengths + self.regularization_))

    def _solve(self, signals: sparse.csr_array) -> FloatArray:
        """Return ``signals @ P``."""
        if self.solver_ == "primal":
            return signals @ self.inverse_
        solve = self._solve_dual if self.solver_ == "dual" else self._solve_iteratively
        return solve(as_block(signals)).T

    def _exact_by_domain(self, signals: sparse.csr_array) -> Iterator[FloatArray]:
        scores = self._exact(signals, slice(0, self.data_.n_items))  # one solve serves all domains
        return (scores[:, span] for span in self._spans())

    def _first_order(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        """For a large penalty, B_ij is near (XᵀX)_ij / (XᵀX + regularization I)_ii."""
        if self.solver_ == "primal" and self.retrieval == "auto":
            return None
        _, by_item, lengths = self._matrices()
        return scaled(by_item, 1 / lengths[:, 0]), self._trained_signals()

    def _choose_solver(self, n_users: int, n_items: int) -> str:
        if self.solver != "auto":
            return self.solver
        if min(n_users, n_items) > _LARGEST_INVERSE:
            return "iterative"
        return "primal" if n_items <= n_users else "dual"

    def _invert_gram(self, rows: sparse.csr_array) -> FloatArray:
        """Return ``(rows @ rows.T + regularization I)⁻¹``, within the memory of the result."""
        size, columns = rows.shape[0], rows.T.tocsr()
        job = f"EASE's {self.solver_} inverse of side {size:,}"
        require_memory(5.0 * size**2, job, "Use solver='iterative'.")
        gram = np.empty((size, size), dtype=np.float32)
        for batch in gen_batches(size, _ROWS_PER_BLOCK):
            gram[batch] = (rows[batch] @ columns).toarray()
        gram.flat[:: size + 1] += self.regularization_
        factor, failed = linalg.lapack.spotrf(gram.T, overwrite_a=True)
        if failed:
            raise self._ill_conditioned()
        inverse = linalg.lapack.spotri(factor, overwrite_c=True)[0].T
        for batch in gen_batches(size, _ROWS_PER_BLOCK):  # LAPACK fills one triangle
            inverse[: batch.stop, batch] += np.tril(inverse[batch, : batch.stop], batch.start - 1).T
        return inverse

    def _ill_conditioned(self) -> ValueError:
        return ValueError(
            f"regularization={self.regularization} is too small to solve EASE on these data. "
            "Raise it: 10 to 1000 is usual."
        )

    def _matrices(self) -> tuple[sparse.csr_array, sparse.csr_array, FloatArray]:
        """Return X and Xᵀ, with each item divided by √(XᵀX + regularization I)_jj, and that."""

        def build() -> tuple[sparse.csr_array, sparse.csr_array, FloatArray]:
            signals = self._trained_signals()
            lengths = np.sqrt(signals.power(2).sum(axis=0) + self.regularization_)
            balanced = scaled(signals, columns=1 / lengths)
            return balanced, balanced.T.tocsr(), lengths[:, None]

        return self._remember("matrices", build)

    # By Woodbury's identity, P = (I − Xᵀ (X Xᵀ + regularization I)⁻¹ X) / regularization.

    def _solve_dual(self, block: FloatArray) -> FloatArray:
        by_user, by_item, lengths = self._matrices()
        explained = lengths * times(by_item, self.inverse_ @ times(by_user, lengths * block))
        return (block - explained) / self.regularization_

    def _dual_diagonal(self, items: sparse.csr_array) -> FloatArray:
        explained = [
            items[batch].multiply(times(items[batch], self.inverse_)).sum(axis=1)
            for batch in gen_batches(items.shape[0], _ROWS_PER_BLOCK)
        ]
        return (1 - np.concatenate(explained)) / self.regularization_

    # The balanced system has a diagonal of ones, so conjugate gradients need few steps.

    def _steps(self, block: FloatArray) -> Iterator[tuple[FloatArray, FloatArray]]:
        by_user, by_item, lengths = self._matrices()
        penalty = self.regularization_ / lengths[:, 0] ** 2
        return conjugate_gradients(lambda x: times(by_item, times(by_user, x)), penalty, block)

    def _solve_iteratively(self, block: FloatArray) -> FloatArray:
        lengths = self._matrices()[2]
        solution, _ = next(islice(self._steps(block / lengths), self.n_steps_ - 1, None))
        return solution / lengths

    def _probe(self) -> tuple[int, FloatArray]:
        """Count the steps that solve for random signs z, and estimate diag(P) as E[z ∘ P z]."""
        lengths = self._matrices()[2][:, 0]
        rng = np.random.default_rng(0)
        signs = rng.choice([-1, 1], (len(lengths), _N_PROBES)).astype(np.float32)
        for n_steps, (solution, errors) in enumerate(islice(self._steps(signs), _MAX_STEPS), 1):
            if errors.max() <= _TOLERANCE**2 * len(signs):
                # The inverse of a matrix with a diagonal of ones has none below 1.
                return n_steps, (signs * solution).mean(axis=1).clip(min=1) / lengths**2
        raise self._ill_conditioned()
