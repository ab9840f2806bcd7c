"""How much each source domain knows about tastes in the target, and so how much it counts."""

import numpy as np

from skcross._typing import BoolArray, FloatArray
from skcross.collaborative.trust import estimate_trust
from skcross.data import Interactions

_FULL_TRUST = 0.2  # real sources that help reach about this
_LEAST_WEIGHT = 0.02


def source_trust(data: Interactions, target: int) -> FloatArray:
    """Return the trust in each domain: 0 for the target, and for one that shares under 2 users."""
    rows, trust = data.matrix.sign(), np.zeros(data.n_domains)
    own = rows[:, data.span(target)]
    rows, own = rows[np.diff(own.indptr) > 0], own[np.diff(own.indptr) > 0]
    for source in np.delete(np.arange(data.n_domains), target).tolist():
        other = rows[:, data.span(source)]
        if np.count_nonzero(np.diff(other.indptr)) > 1:
            trust[source] = estimate_trust(other, own)
    return trust


def linked_domains(data: Interactions) -> BoolArray:
    """Tell which domains a chain of shared users joins. Between others only noise would pass."""
    return np.array([data.reaches(one) @ data.activity > 0 for one in range(data.n_domains)])


def source_weights(trust: FloatArray) -> FloatArray:
    """Return how much a row of each source counts beside one of the target."""
    return (trust / _FULL_TRUST).clip(_LEAST_WEIGHT, 1)
