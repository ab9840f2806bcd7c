"""The baseline: what a careful user writes around implicit, from raw ids to a table."""

from typing import Any, Self

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k
from scipy import sparse

from skcross import ALS
from skcross.parallel import single_blas_thread  # as implicit advises

ALPHA = 10


def our_als(n_factors: int, regularization: float, max_epochs: int) -> ALS:
    """Return the `ALS` that solves the problem of ``ByHand`` with the same arguments."""
    settings = {"regularization": regularization, "max_epochs": max_epochs}
    return ALS(n_factors, alpha=ALPHA, random_state=0, **settings)


class ByHand:
    """A table is coded once, however many models are then fitted."""

    def __init__(self, X: pd.DataFrame) -> None:
        (user, self.users), (item, self.items) = X["user"].factorize(), X["item"].factorize()
        self.seen = sparse.csr_matrix((np.ones(len(X), np.float32), (user, item)))

    def fit(self, n_factors: int, regularization: float, max_epochs: int) -> Self:
        with single_blas_thread():
            self.model = AlternatingLeastSquares(
                n_factors, regularization, 1 + ALPHA, iterations=max_epochs, random_state=0
            )
            self.model.fit(self.seen, show_progress=False)
        return self

    def partial_fit(self, X: pd.DataFrame) -> None:
        """Add rows of known users and items, and solve those again."""
        fresh = self.truth(X)
        self.seen += fresh
        users, items = (np.unique(codes) for codes in fresh.nonzero())
        with single_blas_thread():
            self.model.partial_fit_users(users, self.seen[users])
            self.model.partial_fit_items(items, self.seen[:, items].T.tocsr())

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        users = self.model.user_factors[self.users.get_indexer(X["user"])]
        return np.vecdot(users, self.model.item_factors[self.items.get_indexer(X["item"])])

    def recommend(self, users: Any, k: int = 10, candidates: Any = None) -> pd.DataFrame:
        codes = self.users.get_indexer(users)
        only = None if candidates is None else self.items.get_indexer(candidates)
        with single_blas_thread():
            return self._table(users, *self.model.recommend(codes, self.seen[codes], k, items=only))

    def recommend_for(self, history: pd.DataFrame) -> pd.DataFrame:
        codes, users = history["user"].factorize()
        rows = self._matrix(codes, history["item"], len(users))
        with single_blas_thread():
            lists = self.model.recommend(np.arange(len(users)), rows, recalculate_user=True)
        return self._table(users, *lists)

    def recommend_users(self, items: Any, k: int) -> pd.DataFrame:
        codes = self.items.get_indexer(items)
        scores = self.model.item_factors[codes] @ self.model.user_factors.T
        scores[self.seen[:, codes].T.nonzero()] = -np.inf
        best = np.argpartition(-scores, k)[:, :k]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        return pd.DataFrame(
            {
                "item": pd.Index(items).repeat(k),
                "user": self.users.take(best.ravel()),
                "score": np.take_along_axis(scores, best, 1).ravel(),
                "rank": np.tile(np.arange(1, k + 1), len(codes)),
            }
        )

    def similar_items(self, items: Any) -> pd.DataFrame:
        with single_blas_thread():
            similar, scores = self.model.similar_items(self.items.get_indexer(items), N=11)
        return self._table(items, similar[:, 1:], scores[:, 1:])

    def truth(self, X: pd.DataFrame) -> sparse.csr_matrix:
        return self._matrix(self.users.get_indexer(X["user"]), X["item"], len(self.users))

    def ndcg(self, truth: sparse.csr_matrix) -> float:
        with single_blas_thread():
            return ranking_metrics_at_k(self.model, self.seen, truth, show_progress=False)["ndcg"]

    def _matrix(self, rows: np.ndarray, items: pd.Series, n_rows: int) -> sparse.csr_matrix:
        columns = self.items.get_indexer(items)
        known = (rows >= 0) & (columns >= 0)
        entries = np.ones(known.sum(), np.float32), (rows[known], columns[known])
        return sparse.csr_matrix(entries, (n_rows, len(self.items)))

    def _table(self, owners: Any, items: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
        n_lists, k = items.shape
        return pd.DataFrame(
            {
                "user": pd.Index(owners).repeat(k),
                "item": self.items.take(items.ravel()),
                "score": scores.ravel(),
                "rank": np.tile(np.arange(1, k + 1), n_lists),
            }
        )
