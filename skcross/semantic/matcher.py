"""The base of models that compare the tags of users with the tags of items."""

from typing import Self

import numpy as np
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from skcross._typing import FloatArray
from skcross.limits import require_memory
from skcross.linalg.scaling import scaled
from skcross.semantic.bridge import aligned_edges
from skcross.semantic.domain_model import Affinity
from skcross.semantic.similarity import TagSimilarity
from skcross.semantic.tag_recommender import TagRecommender
from skcross.semantic.tags import Names, Profiles

_BLOCK_ROWS = 1024


class Matcher(TagSimilarity, TagRecommender):
    """Base class of matchers.

    By default a score is the mean strength of the edges between a user's and an item's tags,
    times the prior. With ``literal=True`` it is the cosine of their summed tag vectors.
    """

    _smoothing = 0.3

    def _matcher(self) -> Self:
        return self

    def _is_pairwise(self) -> bool:
        return self.literal

    def _affinity(self, users: Profiles, items: Profiles, popularity: FloatArray) -> Affinity:
        if self.literal:
            return self._all_pairs(users.names, items.names)
        similarity = self._tag_similarity(users, items)
        edges = aligned_edges(similarity, users, items, popularity, self.n_neighbors)
        # As in a walk on the tag graph, a much-used tag passes on less to each of its owners.
        shares = (side.weights.sum(axis=0) / side.weights.sum() for side in (users, items))
        rows, columns = (1 / np.sqrt(share * len(share)) for share in shares)
        return scaled(edges, rows, columns)

    def _all_pairs(self, tags: Names, others: Names) -> FloatArray:
        require_memory(
            4.0 * len(tags) * len(others),
            f"literal=True on {len(tags):,} user tags and {len(others):,} item tags",
            "Drop the rarest tags, or leave literal=False.",
        )
        compare = self._comparison(self._vectors(tags), self._vectors(others))
        pairs = np.empty((len(tags), len(others)), dtype=np.float32)
        for rows in gen_batches(len(tags), _BLOCK_ROWS):
            pairs[rows] = compare(np.arange(rows.start, rows.stop))
        return pairs

    def _lengths(self, profiles: Profiles) -> FloatArray:
        if not self.literal or not profiles.weights.nnz:
            return super()._lengths(profiles)
        used = np.unique(profiles.weights.indices)
        weights, vectors = profiles.weights[:, used], self._vectors(profiles.names[used])
        vectors = vectors.astype(np.float64)
        batches = gen_batches(weights.shape[0], _BLOCK_ROWS)
        return np.concatenate([row_norms(weights[rows] @ vectors) for rows in batches])
