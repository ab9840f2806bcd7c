"""The weighted edges that join the tags of users to the tags of items."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from skcross._typing import FloatArray, IntArray
from skcross.linalg.pruning import keep_largest
from skcross.semantic.alignment import Topics, align_topics
from skcross.semantic.tags import Profiles

#: Maps some user tags to their similarities with all item tags.
Similarity: TypeAlias = Callable[[IntArray], FloatArray]

_BLOCK_ENTRIES = 2**22
_AGREEMENT_WEIGHT = 3.0
_HUB_CORRECTION = 0.9
_RELIABLE_COUNT = 40
_SHARPENING = 4.0


def nearest_edges(
    similarity: Similarity, shape: tuple[int, int], k: int | None
) -> sparse.csr_array:
    """Keep the positive similarities that are among the `k` largest of their row or column."""
    by_row, by_column = [], sparse.csr_array((shape[1], 0), dtype=np.float32)
    for rows in gen_batches(shape[0], max(1, _BLOCK_ENTRIES // shape[1])):
        block = sparse.csr_array(similarity(np.arange(rows.start, rows.stop)).clip(min=0))
        by_row.append(keep_largest(block, k))
        by_column = keep_largest(sparse.hstack([by_column, block.T.tocsr()], format="csr"), k)
    return sparse.vstack(by_row, format="csr").maximum(by_column.T).astype(np.float64)


def sample_confidence(count: int) -> float:
    """Return how far, from 0 to 1, to believe a pattern among so many tags, users or items."""
    return min(count / _RELIABLE_COUNT, 1) ** 2


def aligned_edges(
    similarity: Similarity, users: Profiles, items: Profiles, prior: FloatArray, k: int | None
) -> sparse.csr_array:
    """Do as `nearest_edges`, on similarities corrected by the way that the tags are used."""
    shape = len(users.names), len(items.names)
    # The alignment matters most for the items that are likely to be recommended.
    left = Topics.of(users, np.sqrt(users.weights.sum(axis=1)))
    right = Topics.of(items, prior**1.5)

    # Among a few tags or owners, means, topics and weak edges are accidents that must not overrule
    # the plain meaning. There the corrections fade, and each tag's strongest edges are sharpened.
    n_tagged = (len(np.flatnonzero(np.diff(side.weights.indptr))) for side in (users, items))
    strength = sample_confidence(min(*shape, *n_tagged))

    # A tag that is like all others says little. With few tags, though, the mean is the signal.
    core_rows, correction = similarity(left.core), _HUB_CORRECTION * strength
    user_mass, item_mass = (
        (side.mass * correction * len(side.core) / (len(side.core) + 2)).astype(np.float32)
        for side in (left, right)
    )
    column_means = user_mass @ core_rows

    def centred(block: FloatArray) -> FloatArray:
        block = block - column_means
        return block - (block[:, right.core] @ item_mass)[:, None]

    core = centred(core_rows)[:, right.core]
    spread = np.sqrt(np.mean(np.square(core)))
    if not spread:
        return nearest_edges(similarity, shape, k)
    related_columns = (core_rows > 0).any(axis=0)
    mapping = _AGREEMENT_WEIGHT * strength * align_topics(core / spread, left, right)
    agreement = mapping @ right.directions.T

    def corrected(rows: IntArray) -> FloatArray:
        block = similarity(rows)
        # The correction must not invent a meaning for a tag that is related to nothing.
        related = block > 0
        allowed = related | (related.any(axis=1, keepdims=True) & related_columns)
        block = allowed * (centred(block) / spread + left.directions[rows] @ agreement)
        return block * normalize(block.clip(min=0), "max") ** (_SHARPENING * (1 - strength))

    return nearest_edges(corrected, shape, k)
