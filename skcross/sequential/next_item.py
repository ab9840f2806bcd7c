"""NextItem: a sparse table of what follows what, applied to a user's latest items."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import BoolArray, FloatArray
from skcross.data import Growth, Interactions
from skcross.data.events import events_of
from skcross.linalg.scaling import damping, reciprocal, scaled
from skcross.parameters import Count, Fraction, Jobs, NonNegative, Positive
from skcross.ranking import Scorer
from skcross.sequential.base import EventCounter
from skcross.sequential.scorer import SparseScorer
from skcross.sequential.transitions import (
    Steps,
    find_time_scale,
    fresh_steps,
    history_weights,
    keep_in_each_domain,
    transition_table,
)

_MOST_ENTRIES = 1.5  # times those that a fit may keep


@dataclass(eq=False, repr=False)
class NextItem(EventCounter):
    """Predict a user's next item from their latest ones, in all domains, in closed form.

    The first model to try where order matters. The scores are x B, where x weighs the user's latest
    items and B is a sparse table::

        B_ij = C_ij / ((n_i + regularization) · n_j^damping)

    C_ij counts how often j came within `window` steps after i, and n_i how often i came at all. A
    pair counts less the more steps and time lie between the two. A pair in the wrong order counts
    too, nearly in full if the times are equal. With no damping, this is the ridge regression from
    earlier items to later ones, with the off-diagonal of its Gram matrix left out.

    Rows are ordered by ``time``, and then by their place in the table. A run of rows on one item is
    one step, which counts log₂(1 + its weight). Fitting takes time linear in the rows, and a list
    costs `history_length` rows of the table. `partial_fit` adds the fresh pairs to the entries that
    were kept, unless a row is older than its user's last one: then it counts everything again.

    Parameters
    ----------
    window : int, default=15
        The most steps between two items that are counted together.
    n_neighbors : int, default=100
        The entries of B that an item keeps for each domain.
    regularization : float, default=50
        A larger one gives rare items of a history less say.
    damping : float, default=0.1
        A larger one favours less popular items.
    tie_weight : float, default=0.7
        What a pair in the wrong order counts if its times are equal, as in one basket. Lower it to
        0.1, the weight of other such pairs, if the table's order of equal times means something.
    history_length : int, default=10
        How many of a user's latest distinct items are used.
    history_decay : float, default=0.6
        The k-th latest of them weighs k to the minus this power.
    time_weight : float, default=0.8
        The share of that weight that fades with the time t from the item to the user's last one,
        as 1 / (1 + t / time_scale).
    time_scale : float, optional
        In the unit of the ``time`` column, which is seconds for dates. By default twice the median
        time between steps, so that the unit plays no part. A step with no time takes half of it.
    event_weights : dict, optional
        What a row's weight is multiplied by for each value of its ``event`` column, such as
        ``{"view": 1, "buy": 5}``; by default 1.
    n_jobs : int, optional
        The number of threads; by default all.

    Attributes
    ----------
    transitions_ : scipy.sparse.csr_array of shape (n_items, n_items)
        B, in single precision. `similar_items` lists a row of it: what tends to come next.
    totals_ : ndarray of shape (n_items,)
        How often each item came, n.
    time_scale_ : float
        The time scale that was used.

    References
    ----------
    Park, Yoon, Choi and Lee, "Temporal Linear Item-Item Model for Sequential Recommendation", WSDM
    2025, solves the full, dense regression.

    Examples
    --------
    >>> X = pd.DataFrame({"user": [1, 1, 1, 2], "item": ["tent", "stove", "gas", "stove"]})
    >>> NextItem().fit(X).recommend(2)["item"].tolist()
    ['gas', 'tent']
    """

    window: Count = 15
    _: KW_ONLY
    n_neighbors: Count = 100
    regularization: Positive = 50.0
    damping: Fraction = 0.1
    tie_weight: Fraction = 0.7
    history_length: Count = 10
    history_decay: NonNegative = 0.6
    time_weight: Fraction = 0.8
    time_scale: Positive | None = None
    event_weights: Mapping[Hashable, float] | None = None
    n_jobs: Jobs = None

    def _count(self, data: Interactions) -> None:
        self.time_scale_ = float(self.time_scale or find_time_scale(events_of(data)))
        steps = Steps.of(events_of(data), self.time_scale_)
        self.totals_ = np.bincount(steps.item, steps.weight, data.n_items)
        self.transitions_ = self._table(steps, np.ones(len(steps.item), bool))

    def _add(self, growth: Growth) -> None:
        events, catalogue = events_of(self.data_), self.data_.catalogue
        found = fresh_steps(events, events_of(growth.fresh), self.window, self.time_scale_)
        if found is None:
            return self._fit(self.data_)
        steps, is_fresh = found
        before = growth.item_rows(self.totals_)
        self.totals_ = before + np.bincount(steps.item, steps.weight * is_fresh, len(before))
        old_scales, new_scales = self._scales(before), self._scales(self.totals_)
        changes = (new * reciprocal(old) for old, new in zip(old_scales, new_scales, strict=True))
        table = scaled(growth.item_columns(growth.item_rows(self.transitions_)), *changes)
        table += self._table(steps, is_fresh)
        # Pruning costs more than all the rest, so it waits until the table has grown.
        if table.nnz > _MOST_ENTRIES * self.n_neighbors * len(before) * len(catalogue.domains):
            table = keep_in_each_domain(table, self.n_neighbors, catalogue)
        self.transitions_ = table
        return None

    def _scales(self, totals: np.ndarray) -> tuple[FloatArray, FloatArray]:
        return (1 / (totals + self.regularization)).astype(np.float32), damping(
            totals, self.damping
        )

    def _table(self, steps: Steps, is_counted: BoolArray) -> sparse.csr_array:
        settings = self.window, self.n_neighbors, self.tie_weight, self.n_jobs
        scales = self._scales(self.totals_)
        return transition_table(steps, is_counted, scales, self.data_.catalogue, *settings)

    def _user_state(self, rows: Interactions, domain: int) -> sparse.csr_array:
        def weigh() -> sparse.csr_array:
            settings = self.history_length, self.history_decay, self.time_weight
            return history_weights(rows, self.time_scale_, *settings)

        return self._remember("histories", weigh) if rows is self.data_ else weigh()

    def _user_scorer(self, state: sparse.csr_array, domain: int) -> Scorer:
        order = self._remember(("tie order", domain), lambda: np.argsort(self._tie_rank(domain)))
        return SparseScorer(state, self.transitions_, self.data_.span(domain), order, self.n_jobs)

    def _serves(self, rows: Interactions, state: sparse.csr_array, domain: int) -> BoolArray:
        def count_links() -> np.ndarray:
            return self.transitions_ @ np.float32(self.data_.catalogue.item_domain == domain)

        return state @ self._remember(("links", domain), count_links) > 0

    def _item_scorer(self, source: int, domain: int) -> Scorer:
        def each_item() -> sparse.csr_array:
            span, n_items = self.data_.span(source), self.data_.n_items
            return sparse.eye_array(
                span.stop - span.start, n_items, k=span.start, dtype="f"
            ).tocsr()

        return self._user_scorer(self._remember(("each item", source), each_item), domain)

    def _explain(self, user: int, item: int) -> pd.DataFrame:
        history = self._trained_state(int(self.data_.catalogue.item_domain[item]))[[user]]
        weights = self.transitions_[history.indices, np.full(history.nnz, item)]
        return self._item_contributions(history.indices, history.data * weights)
