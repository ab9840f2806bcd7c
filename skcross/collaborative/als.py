"""Weighted matrix factorisation of implicit feedback, by alternating least squares."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import FloatArray
from skcross.base import FactorRecommender
from skcross.base.updates import stale_codes
from skcross.collaborative.alternation import factorize
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.linalg.ridge import ridge_parts
from skcross.linalg.scaling import confidence_of
from skcross.parameters import Count, Jobs, NonNegative, Positive, Seed, draw_seed

_STEPS_PER_UPDATE = 3
_GROWTH_PER_SWEEP = 0.025
_RELAXATION = 1.5
_SHARE_OF_NOISE = 0.7
_SHARE_OF_SIGNAL = 0.3
_SEEN_MASS = 0.12  # the extra confidence of all seen pairs, as a share of the unseen ones'
_EXTRA_CONFIDENCE = (1.0, 20.0)  # the range of a typical row's, by default


class ALS(FactorRecommender):
    """Factorise the users-by-items matrix of all domains, with implicit as the solver.

    A good first model where domains share users. It minimises::

        Σ_ui c_ui (p_ui − x_u·y_i)² + regularization (Σ_u ‖x_u‖² + Σ_i ‖y_i‖²)

    where p_ui is 1 for a user's items and otherwise 0, and the confidence
    c_ui = 1 + alpha log₂(1 + weight_ui), where a light row has the weight 1. An epoch takes time
    proportional to ``rows * n_factors + (users + items) * n_factors**2``. That is less than in
    implicit's own ``fit``, as the solver gets better conditioned equations.

    Parameters
    ----------
    n_factors : int, default=128
        The length of a user's or an item's vector.
    regularization : float, optional
        The L2 penalty. By default it is set from the size and density of the data, to just under
        the level that would remove all patterns as weak as those of random choices.
    alpha : float, optional
        How much more a row of weight 1 counts than a pair that was never seen. By default a typical
        row counts 20 more on sparse data, and down to 1 more on dense data.
    max_epochs : int, default=10
        The number of passes over users and items.
    n_jobs : int, optional
        The number of threads; by default all. It does not change the result.
    device : str, default="cpu"
        Where torch ranks large batches, such as ``"cuda"``. The lists are those of the CPU, which
        also serves where that device is missing.
    random_state : int, RandomState or None
        Fixes the result.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    user_factors_ : ndarray of shape (n_users, n_factors)
        The users' vectors.
    item_factors_ : ndarray of shape (n_items, n_factors)
        The items' vectors. The strongest factor comes first, and one that the penalty removed is 0.
    regularization_, alpha_ : float
        The values that were used.

    References
    ----------
    Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets", ICDM 2008.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> model = ALS(random_state=0).fit(X)
    >>> newcomer = pd.DataFrame({"user": -1, "item": [3, 5], "domain": "book"})
    >>> model.recommend(-1, k=3, domain="music", history=newcomer).shape
    (3, 5)
    """

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {"alpha": 40.0}

    def __init__(
        self,
        n_factors: Count = 128,
        *,
        regularization: NonNegative | None = None,
        alpha: Positive | None = None,
        max_epochs: Count = 10,
        n_jobs: Jobs = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_factors = n_factors
        self.regularization = regularization
        self.alpha = alpha
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, data: Interactions) -> None:
        self.alpha_ = self.alpha or _default_alpha(data)
        # implicit takes only the older matrix class.
        confidence = sparse.csr_matrix(data.to_matrix(self._confidence(data.weight)))
        penalty = (
            _default_penalty(confidence) if self.regularization is None else self.regularization
        )
        # A trace of a penalty keeps the fold-in solvable with more factors than items.
        self.regularization_ = max(float(penalty), 1e-3)
        self.user_factors_, self.item_factors_ = factorize(
            confidence,
            self.n_factors,
            self.regularization_,
            self.max_epochs,
            draw_seed(self.random_state),
            self.n_jobs,
            self.verbose,
        )

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Solve the users whose rows have grown, then such items, then the users of new items.

        Vectors that only take their turn move past their solution. This over-relaxation still
        lowers the loss, and turns the weak factors towards new patterns in fewer sweeps.
        """
        matrix, fresh = self.data_.matrix, growth.fresh
        users, items = growth.user_rows(self.user_factors_), growth.item_rows(self.item_factors_)
        stale_users, stale_items = stale_codes(before, self.data_, growth, _GROWTH_PER_SWEEP)
        early_users = np.unique(fresh.user[growth.previous_items[fresh.item] < 0])

        for free, fixed, stale, rows, touched in (
            (users, items, stale_users, matrix[stale_users], fresh.user),
            (items, users, stale_items, matrix[:, stale_items].T.tocsr(), fresh.item),
            (users, items, early_users, matrix[early_users], fresh.user),
        ):
            if len(stale):
                solved = self._solve(rows, self._whiten(fixed), _STEPS_PER_UPDATE)
                step = np.where(np.isin(stale, touched), 1, _RELAXATION).astype(np.float32)
                free[stale] += step[:, None] * (solved - free[stale])
        self.user_factors_, self.item_factors_ = users, items

    def _user_state(self, rows: Interactions, domain: int) -> FloatArray:
        if rows is self.data_:
            return self.user_factors_
        items = self._remember("whitened", lambda: self._whiten(self.item_factors_))
        return self._solve(rows.matrix, items)

    # Not implicit's solver: its threads do not survive a fork, and it is slow to set up.
    def _solve(
        self,
        weights: sparse.csr_array,
        fixed: tuple[FloatArray, FloatArray],
        n_steps: int | None = None,
    ) -> FloatArray:
        from skcross.linalg.solvers import solve_whitened  # loads numba, which a fit does not need

        return solve_whitened(weights, self._confidence(weights.data), *fixed, self.n_jobs, n_steps)

    def _whiten(self, factors: FloatArray) -> tuple[FloatArray, FloatArray]:
        from skcross.linalg.solvers import whiten

        return whiten(factors, self.regularization_)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        """Split the score among the user's items, as in section 5 of the paper."""
        rows = slice(*self.data_.matrix.indptr[user : user + 2])
        own, confidence = self.data_.item[rows], self._confidence(self.data_.weight[rows])
        gram = self._remember("gram", self._gram)
        parts = ridge_parts(self.item_factors_[own], confidence - 1, confidence, gram)
        return self._item_contributions(own, parts @ self.item_factors_[item])

    def _confidence(self, weight: FloatArray) -> FloatArray:
        return confidence_of(weight, self.alpha_)

    def _gram(self) -> FloatArray:
        items = self.item_factors_.astype(np.float64)
        return items.T @ items + self.regularization_ * np.eye(items.shape[1])


def _default_alpha(data: Interactions) -> float:
    """Choose an alpha at which the seen pairs do not drown the unseen ones."""
    density = len(data) / (data.n_users * data.n_items)
    strength = np.log1p(data.weight).mean(dtype=np.float64) / np.log(2)
    return float(np.clip(_SEEN_MASS / density, *_EXTRA_CONFIDENCE) / strength)


def _default_penalty(confidence: sparse.csr_matrix) -> float:
    """Choose a penalty, which removes each direction whose singular value is below it.

    Random entries would give singular values up to about √(rows per user) + √(rows per item), times
    their size. On tiny data that is above the real ones too, so the largest of those is a cap.
    """
    n_users, n_items = confidence.shape
    energy = np.square(confidence.data, dtype=np.float64).sum()
    noise = np.sqrt(energy / n_users) + np.sqrt(energy / n_items)
    # Where the seen pairs weigh much, the model leans to "everything", and patterns get fainter.
    seen_mass = (confidence.data - 1).sum(dtype=np.float64) / (n_users * n_items)
    noise /= max(seen_mass / _SEEN_MASS, 1) ** 0.25
    direction = np.ones(n_items, dtype=np.float32)
    for _ in range(3):
        direction = confidence.T @ (confidence @ (direction / np.linalg.norm(direction)))
    signal = np.sqrt(np.linalg.norm(direction))
    return float(min(_SHARE_OF_NOISE * noise, _SHARE_OF_SIGNAL * signal))
