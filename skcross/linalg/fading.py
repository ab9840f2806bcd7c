"""Counts that fade with age, and the search for the half-life that best predicts the next rows."""

import numpy as np

from skcross._typing import FloatArray, IntArray

#: More events than this say no more about the half-life, so callers pass a sample.
SEARCH_EVENTS = 100_000

_LIST_LENGTH = 20
#: The half-lives to try, as shares of the time that the rows span. Of equal ones, the first wins.
_SHARES = np.r_[np.inf, 0.5 ** np.arange(13)]


def fade(ages: FloatArray | float, half_life: float) -> FloatArray:
    """Return what a count of 1 is worth at each age. No age counts as less than 0."""
    return np.exp2(np.maximum(ages, 0) / -half_life)


def find_half_life(
    lists: IntArray,
    items: IntArray,
    weights: FloatArray,
    ages: FloatArray,
    n_periods: int = 5,
    cautious: bool = False,
) -> float:
    """Return the half-life under which faded counts best rank the events that come next.

    Each of the last few periods is predicted from the events before it, and judged by DCG.

    Parameters
    ----------
    lists, items : ndarray of int
        The ranked list that each event counts in, and its item.
    weights, ages : ndarray
        What it adds to the count, and how long ago it happened.
    n_periods : int
        The number of periods, at most 9. The search takes time in proportion to it.
    cautious : bool
        Whether to put small leads down to chance. Plain counts then stay unless the best half-life
        beats them by three standard errors, and a longer half-life unless by one.
    """
    keys, key = np.unique(lists.astype(np.int64) << 32 | items, return_inverse=True)
    list_of_key = np.unique(keys >> 32, return_inverse=True)[1]
    # The periods share 5% of the events, or more if each would have too few to judge by.
    share = np.clip(300 / len(ages), 0.05 / n_periods, 0.1)
    *cuts, span = np.quantile(ages, [*share * np.arange(1, n_periods + 1), 0.99], method="lower")
    if span <= 0:
        return np.inf

    credits, all_hits, previous = [], [], -np.inf
    for cut in np.unique(cuts):
        n_hits = np.bincount(key[(previous < ages) & (ages <= cut)], minlength=len(keys))
        is_judged = np.bincount(list_of_key, n_hits)[list_of_key] > 0
        past, previous = np.flatnonzero((ages > cut) & is_judged[key]), cut
        counted, slot = np.unique(key[past], return_inverse=True)
        groups, hits = list_of_key[counted], n_hits[counted]
        ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
        discounts = (ranks < _LIST_LENGTH) / np.log2(ranks + 2)
        past_weights, past_ages = weights[past], ages[past] - cut
        credit = np.empty((len(_SHARES), len(groups)))
        for trial, half_life in enumerate(_SHARES * span):
            counts = np.bincount(slot, past_weights * fade(past_ages, half_life))
            credit[trial, np.lexsort((-counts, groups))] = discounts
        credits.append(credit[:, hits > 0])
        all_hits.append(hits[hits > 0])

    credit, hits = np.hstack(credits), np.concatenate(all_hits)
    leads = credit[np.argmax(credit @ hits)] - credit
    margins = np.sqrt(leads**2 @ hits) * np.where(np.inf == _SHARES, 3, 1) if cautious else 0
    return float(span * _SHARES[np.argmax(leads @ hits <= margins)])
