"""Choose each user's list from their candidates, under quotas, boosts and diversity."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from skcross._typing import BoolArray, FloatArray, IntArray
from skcross.compose.rules.attributes import Quotas
from skcross.parallel import kernel

_LAST_RESORT = -1e12  # below the value of any candidate that competes


class Candidates(NamedTuple):
    """Each user's candidates, in the model's order.

    Attributes
    ----------
    starts : ndarray of shape (n_users + 1,)
        User ``u`` has the candidates ``starts[u]:starts[u + 1]``.
    n_best : ndarray of shape (n_users,)
        How many of them are the start of the model's ranking. The rest only serve minimums.
    item, score : ndarray
        Their catalogue codes and the model's scores.
    """

    starts: IntArray
    n_best: IntArray
    item: IntArray
    score: FloatArray


class Policy(NamedTuple):
    """The rules, as arrays over the catalogue. The rows of `vectors` have length 1 or 0."""

    quotas: Quotas
    boosts: FloatArray
    diversity: float
    vectors: sparse.csr_array


def select(
    candidates: Candidates, policy: Policy, k: int, n_competing: int
) -> tuple[IntArray, BoolArray]:
    """Return users by `k` positions in `candidates`, padded with -1, and who misses a minimum."""
    quotas, vectors = policy.quotas, policy.vectors
    return _select(
        *candidates,
        k,
        n_competing,
        policy.boosts,
        (quotas.matrix.indptr, quotas.matrix.indices),
        quotas.most,
        quotas.least,
        policy.diversity,
        (vectors.indptr, vectors.indices, vectors.data),
    )


def lengthen(chosen: IntArray, rows: IntArray, items: IntArray, quotas: Quotas) -> None:
    """Make one list as long as the maximums allow, in place, from the candidates at `rows`.

    Where maximums overlap, the best item can block two others. So this solves an integer program,
    which keeps the minimums that the list meets.
    """
    k, held = len(chosen), chosen[chosen >= 0]
    # Of the items that have the same values, only the first k can matter.
    kind = quotas.matrix[items[rows]] @ np.random.default_rng(0).random(len(quotas.most))
    rows = np.union1d(rows[pd.Series(kind).groupby(kind).cumcount() < k], held)
    met = np.minimum(quotas.least, quotas.matrix[items[held]].sum(axis=0))
    limits = optimize.LinearConstraint(quotas.matrix[items[rows]].T * 1.0, met, quotas.most)
    length = optimize.LinearConstraint(np.ones(len(rows)), ub=k)
    cost = np.linspace(0, 1, len(rows)) - (k + 1)  # One more item outweighs any ranks.
    result = optimize.milp(cost, integrality=1, bounds=(0, 1), constraints=[limits, length])
    if result.success and len(best := rows[result.x > 0.5]) > len(held):
        chosen[: len(best)] = best


@kernel()
def _select(
    starts: IntArray,
    n_best: IntArray,
    items: IntArray,
    scores: FloatArray,
    k: int,
    n_competing: int,
    boosts: FloatArray,
    values: tuple[IntArray, IntArray],
    most: IntArray,
    least: IntArray,
    diversity: float,
    vectors: tuple[IntArray, IntArray, FloatArray],
) -> tuple[IntArray, BoolArray]:
    chosen = np.full((len(n_best), k), -1)
    misses = np.zeros(len(n_best), dtype=np.bool_)
    count, n_required = np.zeros(len(most), dtype=np.int64), least.sum()
    for user in range(len(n_best)):
        item = items[starts[user] : starts[user + 1]]
        n_first = min(n_best[user], n_competing)
        if not n_first:
            continue
        score = scores[starts[user] : starts[user] + n_first]
        relevance = (score - score[-1]) / max(score[0] - score[-1], 1e-300)
        gain = (1 - diversity) * (relevance + boosts[item[:n_first]])
        similarity, n_compared = np.zeros(n_first), np.zeros(n_first, dtype=np.int64)
        is_out = np.zeros(len(item), dtype=np.bool_)
        picks, worths = np.empty(k, dtype=np.int64), np.empty(k)
        n_picks, n_owed = 0, n_required

        # The minimums choose first, so that no other item uses up a maximum that they need.
        while n_picks < k:
            best, worth = -1, -np.inf
            for place in range(len(item) if n_owed else n_best[user]):
                if place >= n_first and best >= 0:
                    break
                if is_out[place] or (place < n_first and gain[place] <= worth):
                    continue
                is_owed = False
                for entry in range(values[0][item[place]], values[0][item[place] + 1]):
                    is_out[place] |= count[values[1][entry]] >= most[values[1][entry]]
                    is_owed |= count[values[1][entry]] < least[values[1][entry]]
                if is_out[place] or (n_owed and not is_owed):
                    continue
                own = _LAST_RESORT - place
                if place < n_first:
                    # Similarity only grows, so it is brought up to date only where it can matter.
                    while n_compared[place] < n_picks and (
                        diversity and gain[place] - diversity * similarity[place] > worth
                    ):
                        cosine = _dot(vectors, item[place], item[picks[n_compared[place]]])
                        similarity[place] = max(similarity[place], cosine)
                        n_compared[place] += 1
                    own = gain[place] - diversity * similarity[place]
                if own > worth:
                    best, worth = place, own
            if best < 0:
                if not n_owed:
                    break
                misses[user], n_owed = True, 0
                continue
            is_out[best], picks[n_picks], worths[n_picks] = True, best, worth
            n_picks += 1
            for value in values[1][values[0][item[best]] : values[0][item[best] + 1]]:
                n_owed -= n_owed > 0 and count[value] < least[value]
                count[value] += 1

        order = np.argsort(-worths[:n_picks], kind="mergesort")
        for rank in range(n_picks):
            pick = picks[order[rank]]
            chosen[user, rank] = starts[user] + pick
            for entry in range(values[0][item[pick]], values[0][item[pick] + 1]):
                count[values[1][entry]] = 0
    return chosen, misses


@kernel()
def _dot(vectors: tuple[IntArray, IntArray, FloatArray], first: int, second: int) -> float:
    starts, columns, values = vectors
    left, right, total = starts[first], starts[second], 0.0
    while left < starts[first + 1] and right < starts[second + 1]:
        if columns[left] == columns[right]:
            total += values[left] * values[right]
        left, right = (
            left + (columns[left] <= columns[right]),
            right + (columns[right] <= columns[left]),
        )
    return total
