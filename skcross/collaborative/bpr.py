"""Matrix factorisation trained to rank a user's items above the others."""

from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.recommender_base import ModelFitError
from scipy import sparse

from skcross._typing import FloatArray
from skcross.base import FactorRecommender
from skcross.base.updates import stale_codes
from skcross.data import Interactions
from skcross.data.growth import Growth
from skcross.parallel import openmp_thread_count
from skcross.parameters import Count, Jobs, NonNegative, Positive, Seed, draw_seed


class BPR(FactorRecommender):
    """Bayesian personalised ranking over all domains at once, with implicit as the solver.

    It learns from whether a user has an item, and ignores the size of a weight. `ALS` is usually
    more accurate. An epoch takes time proportional to the rows times `n_factors`.

    The solver draws negative items in proportion to their popularity, so what it learns is how much
    more a user likes an item than people in general do. Adding the log of the popularity back turns
    that into how likely the user is to choose it.

    ``history=`` and `explain` use a regression of the users' vectors on those of their items.

    Parameters
    ----------
    n_factors : int, default=64
        The length of a user's or an item's vector.
    learning_rate : float, default=0.05
        The step of stochastic gradient descent.
    regularization : float, default=0.01
        The L2 penalty on the vectors of each step.
    popularity_weight : float, default=1.0
        The weight of an item's log popularity in its score. 0 gives the solver's own scores.
    max_epochs : int, default=50
        The number of passes over the rows.
    n_jobs : int, optional
        The number of threads; by default all. The solver repeats itself only on one thread, so a
        fit with a `random_state` uses one.
    device : str, default="cpu"
        Where torch ranks large batches, such as ``"cuda"``. The lists are those of the CPU, which
        also serves where that device is missing.
    random_state : int, RandomState or None
        Fixes the result.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    user_factors_ : ndarray of shape (n_users, n_factors + 1)
        The users' vectors, each followed by a 1.
    item_factors_ : ndarray of shape (n_items, n_factors + 1)
        The items' vectors, each followed by its bias.

    References
    ----------
    Rendle, Freudenthaler, Gantner and Schmidt-Thieme, "BPR: Bayesian Personalized Ranking from
    Implicit Feedback", UAI 2009.

    Examples
    --------
    >>> from skcross.datasets import make_cross_domain
    >>> X = make_cross_domain(random_state=0).interactions
    >>> BPR(max_epochs=10, random_state=0).fit(X).recommend(0, k=3, domain="music").shape
    (3, 5)
    """

    #: The parameters that come closest to the published model.
    PAPER: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        n_factors: Count = 64,
        *,
        learning_rate: Positive = 0.05,
        regularization: NonNegative = 0.01,
        popularity_weight: NonNegative = 1.0,
        max_epochs: Count = 50,
        n_jobs: Jobs = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_factors = n_factors
        self.learning_rate = learning_rate
        self.regularization = regularization
        self.popularity_weight = popularity_weight
        self.max_epochs = max_epochs
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, data: Interactions) -> None:
        self._descend(data.matrix, self.max_epochs)
        self.item_factors_[:, -1] += self._prior(data)

    def _update(self, growth: Growth, before: Interactions) -> None:
        """Go on with the descent, on the rows of the users whose rows have grown."""
        data, stale = self.data_, stale_codes(before, self.data_, growth)[0]
        users, items = growth.user_rows(self.user_factors_), growth.item_rows(self.item_factors_)
        users[:, -1] = 1
        items[growth.items, -1] -= self._prior(before)
        if len(stale):
            self._descend(data.matrix[stale], -(-self.max_epochs // 5), (users[stale], items))
            users[stale] = self.user_factors_
        items[:, -1] += self._prior(data)
        self.user_factors_, self.item_factors_ = users, items

    def _descend(
        self, rows: sparse.csr_array, n_epochs: int, start: tuple[FloatArray, ...] = ()
    ) -> None:
        solver = BayesianPersonalizedRanking(
            factors=self.n_factors,
            learning_rate=self.learning_rate,
            regularization=self.regularization,
            iterations=n_epochs,
            num_threads=openmp_thread_count(self.n_jobs) if self.random_state is None else 1,
            random_state=draw_seed(self.random_state),
        )
        if start:
            solver.user_factors, solver.item_factors = start
        # The base class reports a divergence, with what to do about it.
        with suppress(ModelFitError):
            solver.fit(sparse.csr_matrix(rows), show_progress=self.verbose)
        self.user_factors_, self.item_factors_ = solver.user_factors, solver.item_factors

    def _prior(self, data: Interactions) -> FloatArray:
        return self.popularity_weight * np.log(data.item_degree.clip(min=0.5))

    def _item_vectors(self) -> FloatArray:
        return self.item_factors_[:, :-1]
