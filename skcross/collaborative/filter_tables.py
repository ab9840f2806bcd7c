"""An items-by-items filter B as tables: a few weights for each item, plus a low-rank part.

With V the leading right singular vectors of the normalised graph, D the items' degrees and S a
sparse first approximation of B::

    B ≈ S + D^−½ V Vᵀ D^½ (B − S)

The second term makes the tables exact on the broad regions of the graph, where pruning loses most.
It takes as many exact solves as V has columns.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray
from skcross.data import Growth, Interactions
from skcross.linalg.blocks import leading_directions, times
from skcross.linalg.products import pruned_product
from skcross.linalg.scaling import damping, scaled

_RANK = 64
_N_KEPT, _FEWEST_KEPT = 200, 30  # weights of an item in all domains, and in each
_TERMS_PER_ROW = 300
_N_SAMPLED = 64


@dataclass(frozen=True, eq=False)
class FilterTables:
    """The tables of one filter.

    Attributes
    ----------
    neighbours : list of scipy.sparse.csr_array
        For each domain, the columns of S.
    projection, factors : ndarray of shape (n_items, rank)
        The low-rank part is ``projection @ factors.T``.
    """

    neighbours: list[sparse.csr_array]
    projection: FloatArray
    factors: FloatArray

    @classmethod
    def fit(
        cls,
        signals: sparse.csr_array,
        spans: list[slice],
        steps: tuple[sparse.csr_array, sparse.csr_array],
        exact: Callable[[sparse.csr_array], Iterable[FloatArray]],
        n_jobs: int | None,
    ) -> Self:
        """Approximate the filter that `exact` applies to some rows, a domain at a time.

        The product of `steps`, from items to users and back, must be roughly in proportion to it.
        """
        degree = signals.sum(axis=0)
        by_item = damping(degree, 0.5)[:, None]
        balanced = scaled(signals, damping(signals.sum(axis=1), 0.5), by_item[:, 0])
        directions = leading_directions(balanced, _RANK, 2)
        projection, rank = directions * by_item, directions.shape[1]
        regions = sparse.csr_array(directions.T * np.sqrt(degree, dtype=np.float32))
        users = signals[:: max(signals.shape[0] // _N_SAMPLED, 1)]
        positions = times(users, projection)

        n_kept = max(_N_KEPT // len(spans), _FEWEST_KEPT)
        neighbours, factors = [], []
        probes = sparse.vstack([regions, users], format="csr")
        for span, scores in zip(spans, exact(probes), strict=True):
            last = steps[1][:, span]
            most = _TERMS_PER_ROW * max(last.nnz, 1e6)
            table = pruned_product(steps[0], last, n_kept, max_terms=most, n_jobs=n_jobs)
            rough = (probes @ table).toarray()
            # Scale S to fit what the low-rank part leaves of some users' scores for unseen items.
            is_unseen = users[:, span].toarray() == 0
            left, right = ((s[rank:] - positions @ s[:rank])[is_unseen] for s in (rough, scores))
            scale = np.float32(left.astype(float) @ right / max(left.astype(float) @ left, 1e-30))
            neighbours.append(table * scale)
            factors.append((scores[:rank] - scale * rough[:rank]).T)
        return cls(neighbours, projection, np.vstack(factors, dtype=np.float32))

    def moved(self, growth: Growth, before: Interactions) -> Self:
        """Return the tables under the codes of an update, with nothing for its new items."""
        neighbours = []
        for domain, table in enumerate(self.neighbours):
            span = growth.fresh.span(domain)
            columns = (growth.items[before.span(domain)] - span.start)[table.indices]
            shape = table.shape[0], span.stop - span.start
            neighbours.append(
                growth.item_rows(sparse.csr_array((table.data, columns, table.indptr), shape))
            )
        return type(self)(neighbours, *map(growth.item_rows, (self.projection, self.factors)))

    def apply(self, signals: sparse.csr_array, domain: int, span: slice) -> FloatArray:
        """Return ``signals @ B[:, span]`` for the items of one domain."""
        scores = times(signals, self.projection) @ self.factors[span].T
        near = (signals @ self.neighbours[domain]).tocoo()
        scores[near.coords] += near.data
        return scores
