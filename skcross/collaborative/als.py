"""Weighted matrix factorisation of implicit feedback, by alternating least squares."""

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from sklearn.utils import check_random_state

from skcross.base import FactorRecommender
from skcross.data import Interactions
from skcross.parallel import single_blas_thread, thread_count
from skcross.parameters import Count, Jobs, Positive, Seed


class ALS(FactorRecommender):
    """Factorise the users-by-items matrix of all domains, trusting seen pairs more than unseen."""

    def __init__(
        self,
        n_factors: Count = 64,
        *,
        regularization: Positive | None = None,
        alpha: Positive | None = None,
        max_epochs: Count = 15,
        n_jobs: Jobs = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_factors = n_factors
        self.regularization = regularization
        self.alpha = alpha
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, data: Interactions) -> None:
        self.alpha_ = 5.0 if self.alpha is None else self.alpha
        self.regularization_ = 30.0 if self.regularization is None else self.regularization
        with single_blas_thread():
            solver = self._solver(check_random_state(self.random_state).randint(2**31))
            solver.fit(self._confidence(), show_progress=self.verbose)
        self.user_factors_, self.item_factors_ = solver.user_factors, solver.item_factors

    def _confidence(self) -> sparse.csr_matrix:
        # implicit takes only the older matrix class.
        return sparse.csr_matrix(
            self.data_.to_matrix(1 + np.float32(self.alpha_) * np.log2(1 + self.data_.weight))
        )

    def _solver(self, seed: int = 0) -> AlternatingLeastSquares:
        return AlternatingLeastSquares(
            factors=self.n_factors,
            regularization=self.regularization_,
            iterations=self.max_epochs,
            num_threads=thread_count(self.n_jobs),
            random_state=seed,
        )
