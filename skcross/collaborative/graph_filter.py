"""Random walks and a low-pass filter on the graph of users and items."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray
from skcross.collaborative.item_filter import ItemFilter, Retrieval
from skcross.data import Growth, Interactions
from skcross.limits import require_memory
from skcross.linalg.blocks import as_block, leading_directions, times
from skcross.linalg.scaling import damping, scaled
from skcross.parameters import Count, Fraction, Jobs, NonNegative, Whole

_NODES_PER_FACTOR = 100
_MAX_FACTORS = 256


class GraphFilter(ItemFilter):
    """Walk from a user's items to the people who share them, and on to those people's items.

    Often the best plain model for sparse data and for users who are new to a domain. With X the
    users-by-items matrix, and U and D the diagonal matrices of its row and column sums, a history
    x scores::

        x D^−item_damping Xᵀ U^−user_damping X D^−popularity_damping + low_pass x D^−½ V Vᵀ D^½

    The first term is the walk, rescaled so that the dampings do not change its total. In the
    second, V holds the leading right singular vectors of U^−½ X D^−½: it spreads a history over the
    broad regions of the graph. ``low_pass=0`` is the walk alone, which needs no decomposition.
    Fitting takes time proportional to ``rows * n_factors``.

    Parameters
    ----------
    n_factors : int, optional
        The number of singular vectors. By default one for each 100 users or items, whichever are
        fewer, and at most 256.
    low_pass : float, default=0.1
        The weight of the second term.
    user_damping, item_damping : float, default=0.6 and 0.5
        How much less a path counts for passing through an active user, or a popular item.
    popularity_damping : float, default=0.3
        How much less it counts for ending at a popular item.
    sharpening : float, default=0.25
        The weight with which a walk that is one move longer is subtracted, so that what is near the
        history stands out from its region. Only a history's items in the domain being served start
        that walk.
    n_hops : int, default=1
        The number of moves from item to user to item. Each further one continues the walk by a
        plain random move and adds the result, which reaches more items on very sparse data.
    domain_weights : dict, optional
        What the rows of each domain are multiplied by, such as ``{"book": 0.5}``; by default 1.
    trust : float, optional
        How much a user's rows in other domains count, from 0 to 1, against those in the domain
        being served. A user who is new to it also gets its popular items, the more so the lower the
        trust. By default it is estimated for each domain; 1 gives the paper's model.
    retrieval : {"auto", "exact", "tables"}, default="auto"
        ``"exact"`` walks over the rows for each request.
        ``"tables"`` answers from a few weights for each item and a low-rank part, at a cost that
        does not grow with the rows. ``"auto"`` takes tables above a million rows.
    n_jobs : int, optional
        The number of threads; by default all.

    Attributes
    ----------
    trust_ : ndarray of shape (n_domains,)
        How much each domain trusts the others, in the order of their names.
    components_ : ndarray of shape (n_items, n_factors)
        V, after the factor D^−½.
    item_degree_, user_degree_ : ndarray
        The diagonals of D and U.

    References
    ----------
    Shen et al., "How Powerful is Graph Convolution for Recommendation?", CIKM 2021.

    Choi et al., "Blurring-Sharpening Process Models for Collaborative Filtering", SIGIR 2023.

    Paudel et al., "Updatable, Accurate, Diverse, and Scalable Recommendations for Interactive
    Applications", TiiS 2017.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"user": [1, 1, 2, 2], "item": ["Dune", "Low", "Emma", "Blue"]})
    >>> model = GraphFilter().fit(X.assign(domain=["book", "music"] * 2))
    >>> model.similar_items("Emma", k=1, domain="book", to_domain="music")["similar_item"].tolist()
    ['Blue']
    """

    #: The parameters of GF-CF, as published.
    PAPER: ClassVar[dict[str, Any]] = {
        "n_factors": 256,
        "low_pass": 0.3,
        "user_damping": 1,
        "popularity_damping": 0.5,
        "sharpening": 0,
        "trust": 1,
        "retrieval": "exact",
    }

    _popularity_weight = 0.5  # a walk leans to them already

    def __init__(
        self,
        n_factors: Whole | None = None,
        *,
        low_pass: NonNegative = 0.1,
        user_damping: Fraction = 0.6,
        item_damping: Fraction = 0.5,
        popularity_damping: Fraction = 0.3,
        sharpening: Fraction = 0.25,
        n_hops: Count = 1,
        domain_weights: Mapping[Hashable, float] | None = None,
        trust: Fraction | None = None,
        retrieval: Retrieval = "auto",
        n_jobs: Jobs = None,
    ) -> None:
        self.n_factors = n_factors
        self.low_pass = low_pass
        self.user_damping = user_damping
        self.item_damping = item_damping
        self.popularity_damping = popularity_damping
        self.sharpening = sharpening
        self.n_hops = n_hops
        self.domain_weights = domain_weights
        self.trust = trust
        self.retrieval = retrieval
        self.n_jobs = n_jobs

    def _fit_filter(self, signals: sparse.csr_array) -> None:
        self.user_degree_, self.item_degree_ = signals.sum(axis=1), signals.sum(axis=0)
        by_user, by_item = damping(self.user_degree_, 0.5), damping(self.item_degree_, 0.5)
        self.components_: FloatArray = np.zeros((len(by_item), 0), dtype=np.float32)
        if rank := self._rank(min(signals.shape)):
            require_memory(
                32.0 * rank * sum(signals.shape), f"n_factors={rank:,}", "Lower n_factors."
            )
            directions = _item_directions(scaled(signals, by_user, by_item), rank)
            self.components_ = by_item[:, None] * directions

    def _update_filter(self, growth: Growth, before: Interactions) -> None:
        signals = self._signals(self.data_)
        self.user_degree_, self.item_degree_ = signals.sum(axis=1), signals.sum(axis=0)
        self.components_ = growth.item_rows(self.components_)

    def _rank(self, n_nodes: int) -> int:
        if not self.low_pass:
            return 0
        if self.n_factors is None:
            return min(n_nodes // _NODES_PER_FACTOR, _MAX_FACTORS)
        return min(self.n_factors, n_nodes)

    def _filter(self, signals: sparse.csr_array, domain: int) -> FloatArray:
        scores, span = super()._filter(signals, domain), self.data_.span(domain)
        if self.components_.size:
            smooth = self.components_[span] @ (signals @ self.components_).T
            smooth *= np.float32(self.low_pass) * self.item_degree_[span, None]
            scores += smooth.T
        return scores

    def _first_order(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        outward, homeward = self._remember("steps", self._steps)
        return outward.T.tocsr(), homeward.T.tocsr()

    def _exact(self, signals: sparse.csr_array, span: slice) -> FloatArray:
        """Return the scores of the walk."""
        outward, homeward = self._remember("steps", self._steps)
        departures, arrivals = self._remember(
            ("steps", span.start, span.stop), lambda: (outward[:, span], homeward[span])
        )
        block = as_block(signals)
        visits = hop = first = times(outward, block)
        for _ in range(self.n_hops - 1):
            hop = self._move(hop)
            visits = visits + hop
        if self.sharpening and (own := signals[:, span]).nnz:
            near = first if own.nnz == signals.nnz else times(departures, block[span])
            visits = visits - np.float32(self.sharpening) * self._move(near)
        return times(arrivals, visits).T

    def _move(self, visits: FloatArray) -> FloatArray:
        """Go on at random from each user to one of their items, and to one of its users."""
        to_items, to_users = self._remember("random steps", self._random_steps)
        return times(to_users, times(to_items, visits))

    def _steps(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the walk's damped steps from items to users, and from users to items."""
        signals = self._trained_signals()

        def total(user_power: float, first_power: float, last_power: float) -> float:
            first, last = (
                signals @ damping(self.item_degree_, p) for p in (first_power, last_power)
            )
            return np.sum(first * damping(self.user_degree_, user_power) * last, dtype=float)

        powers = self.user_damping, self.item_damping, self.popularity_damping
        by_user = (
            damping(self.user_degree_, self.user_damping) * total(1, 0.5, 0.5) / total(*powers)
        )
        outward = scaled(signals, columns=damping(self.item_degree_, self.item_damping))
        homeward = scaled(signals, by_user, damping(self.item_degree_, self.popularity_damping))
        return outward, homeward.T.tocsr()

    def _random_steps(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        signals = self._trained_signals()
        to_items = scaled(signals, rows=damping(self.user_degree_, 1)).T.tocsr()
        return to_items, scaled(signals, columns=damping(self.item_degree_, 1))


def _item_directions(matrix: sparse.csr_array, rank: int) -> FloatArray:
    """Return V, by iterating on the shorter side of the matrix, where the dense work is less."""
    if matrix.shape[1] <= matrix.shape[0]:
        return leading_directions(matrix, rank)
    by_item = matrix.T.tocsr()
    return normalize(times(by_item, leading_directions(by_item, rank)), axis=0, copy=False)
