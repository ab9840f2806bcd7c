"""Score queries against items, where both have a sparse part and a dense part."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.linalg.products import Parts, parts
from skcross.parallel import kernel
from skcross.ranking import BlockScorer

_SCORES_PER_PAIR = 100  # A pair on its own costs about as much as so many scores of a block.

#: The sparse and the dense part of some queries.
Queries = tuple[sparse.csr_array, FloatArray]


@dataclass(frozen=True, eq=False)
class FeatureIndex:
    """The items of one domain, which score ``scale * (query · item)``.

    Attributes
    ----------
    features : scipy.sparse.csr_array of shape (n_items, n_features)
    factors : ndarray of shape (n_items, n_factors)
    scale : ndarray of shape (n_items,)
    """

    features: sparse.csr_array
    factors: FloatArray
    scale: FloatArray

    @cached_property
    def _items_by_feature(self) -> Parts:
        return parts(self.features.T.tocsr())

    def scorer(self, queries: Callable[[IntArray], Queries], n_jobs: int | None) -> BlockScorer:
        """Return what ranks these items, given a function from codes to their queries."""

        def score_block(codes: IntArray) -> FloatArray:
            features, factors = queries(codes)
            scores = factors @ self.factors.T
            _add_matches(parts(features), self._items_by_feature, self.scale, scores)
            return scores

        def score_pairs(codes: IntArray, items: IntArray) -> FloatArray:
            distinct, row = np.unique(codes, return_inverse=True)
            if len(distinct) * len(self.scale) < _SCORES_PER_PAIR * len(items):
                return score_block(distinct)[row, items]
            features, factors = queries(distinct)
            scores = np.einsum("pf,pf->p", factors[row], self.factors[items])
            if (own := self.features[items].tocoo()).nnz:
                features.sum_duplicates()  # Sorted rows are searched by bisection.
                matches = own.data * features[row[own.row], own.col]
                scores = scores + np.bincount(own.row, matches, len(items))
            return self.scale[items] * scores

        return BlockScorer(score_block, len(self.scale), n_jobs, score_pairs)


@kernel()
def _add_matches(queries: Parts, items: Parts, scale: FloatArray, scores: FloatArray) -> None:
    for row, total in enumerate(scores):
        for entry in range(queries[0][row], queries[0][row + 1]):
            feature, weight = queries[1][entry], queries[2][entry]
            for match in range(items[0][feature], items[0][feature + 1]):
                total[items[1][match]] += weight * items[2][match]
        total *= scale
