"""Correct a noisy similarity between two vocabularies by how each vocabulary is used.

Tags that are used together form topics on each side. Any one similarity is unreliable, but many of
them together show which topics correspond, and that in turn says which tags do. The two steps
alternate, as in fused Gromov-Wasserstein matching.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from skcross._typing import FloatArray, IntArray
from skcross.semantic.tags import Profiles

_CORE_TAGS = 1000  # the most used tags of each side, which decide the alignment
_N_TOPICS = 10
_SHRINKAGE_USES = 3  # the topics of a tag on this many users or items are halved
_ROUNDS = 6
_SINKHORN_STEPS = 5
_MEANING_SHARPNESS = 0.8
_TOPIC_SHARPNESS = 0.7
_LARGEST_DEVIATION = 5.0


@dataclass(frozen=True, eq=False)
class Topics:
    """The principal directions in which the users, or the items, differ in their tags."""

    directions: FloatArray  #: For each tag, of length up to 1; shorter if it is seldom used.
    core: IntArray  #: The most used tags.
    mass: FloatArray  #: How much each of those matters to the topics; the sum is 1.

    @classmethod
    def of(cls, profiles: Profiles, importance: FloatArray) -> Self:
        """Analyse the tags of users or items, each of which counts by its `importance`."""
        rows, uses = profiles.tf_idf(), profiles.weights.count_nonzero(axis=0)
        importance = importance * (rows.count_nonzero(axis=1) > 0)
        weighted = sparse.diags_array(importance / importance.sum()) @ rows
        mean = weighted.sum(axis=0)
        core = np.sort(np.argsort(-mean, kind="stable")[:_CORE_TAGS])

        covariance = (weighted.T @ rows[:, core]).toarray() - np.outer(mean, mean[core])
        largest = max(len(core) - _N_TOPICS, 0), len(core) - 1
        variances, axes = linalg.eigh(covariance[core], subset_by_index=largest)
        loadings = covariance @ (axes * (variances > 1e-9) / np.sqrt(variances.clip(1e-9)))

        lengths = np.linalg.norm(loadings, axis=1) + 1e-6
        shrinkage = uses / (uses + _SHRINKAGE_USES)
        directions = loadings * (shrinkage / lengths)[:, None]
        return cls(directions.astype(np.float32), core, lengths[core] / lengths[core].sum())


def align_topics(deviations: FloatArray, users: Topics, items: Topics) -> FloatArray:
    """Return the matrix R for which ``users.directions @ R @ items.directions.T`` is agreement.

    `deviations` holds the standardised similarities of the two cores. Agreement is standardised
    too, for tags that are used often.
    """
    left, right = users.directions[users.core], items.directions[items.core]
    meaning = _MEANING_SHARPNESS * np.minimum(deviations, _LARGEST_DEVIATION)
    user_mass, item_mass = users.mass.astype(np.float32), items.mass.astype(np.float32)
    mapping = np.zeros((left.shape[1], right.shape[1]), dtype=np.float32)
    for _ in range(_ROUNDS):
        logits = meaning + _TOPIC_SHARPNESS * (left @ mapping @ right.T)
        plan = _transport(np.exp(logits.clip(-15, 15)), user_mass, item_mass)
        covariance = left.T @ plan @ right - np.outer(user_mass @ left, item_mass @ right)
        u, strengths, vt = np.linalg.svd(covariance, full_matrices=False)
        if strengths[0] < 1e-6:
            break
        # The square root keeps the first topic from drowning the rest.
        mapping = (u * np.sqrt(strengths)) @ vt
        mapping /= np.sqrt(np.mean(np.square(normalize(left) @ mapping @ normalize(right).T)))
    return mapping


def _transport(kernel: FloatArray, row_mass: FloatArray, column_mass: FloatArray) -> FloatArray:
    """Scale `kernel` towards the given row and column sums (Sinkhorn)."""
    rows = row_mass
    for _ in range(_SINKHORN_STEPS):
        columns = column_mass / (rows @ kernel)
        rows = row_mass / (kernel @ columns)
    return kernel * rows[:, None] * columns
