"""Intervals and paired differences, by resampling users."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from skcross._typing import FloatArray, IntArray
from skcross.metrics.names import Metric

_N_RESAMPLES = 2000
_DRAWS_PER_BLOCK = 2**16  # so that they stay in the cache

#: The endings of the columns that a metric has besides its own.
SUFFIXES = ("_low", "_high", "_diff", "_diff_low", "_diff_high", "_p")


def summarize(
    totals: FloatArray,
    counts: FloatArray,
    user: IntArray,
    metrics: Sequence[Metric],
    confidence: float,
    seed: int,
) -> pd.DataFrame:
    """Return each model's metrics with their intervals and their differences from the best.

    Parameters
    ----------
    totals, counts : ndarray of shape (n_cases, n_models, n_metrics)
        The tallies, with counts of 0 where a model has no result.
    user : ndarray of shape (n_cases,)
        The user of each case. A user's cases, in any split or domain, are resampled together.
    metrics : list of Metric
        The metrics.
    confidence : float
        The level of the intervals.
    seed : int
        Fixes the resamples.

    Returns
    -------
    pandas.DataFrame
        A row per model; for each metric, its column and those of `SUFFIXES`.
    """
    owner = np.unique(user, return_inverse=True)[1]
    by_user = sparse.csr_array((np.ones(len(owner)), (owner, np.arange(len(owner)))))
    sums = by_user @ np.stack([totals, counts], axis=1).reshape(len(owner), -1)
    drawn = np.vstack([sums.sum(axis=0), _resample(sums, seed)]).reshape(-1, 2, *totals.shape[1:])
    with np.errstate(invalid="ignore"):
        ratios = drawn[:, 0] / drawn[:, 1]
    if len(sums) < 2:
        ratios[1:] = np.nan  # one user shows nothing of the spread

    columns: dict[str, FloatArray] = {}
    for position, metric in enumerate(metrics):
        values = metric.finish(ratios[:, :, position])
        estimate, resampled = values[0], values[1:]
        low, high = np.quantile(resampled, [0.5 - confidence / 2, 0.5 + confidence / 2], axis=0)
        if metric.kind == "coverage":
            high = np.minimum(high, 1)  # resampled shares of the credit can add up to more
        differences = np.full((4, len(estimate)), np.nan)
        if (ran := ~np.isnan(estimate)).any():
            differences[:, ran] = _against_best(
                estimate[ran], resampled[:, ran], metric, confidence
            )
        names = [metric.name + suffix for suffix in ("", *SUFFIXES)]
        columns |= dict(zip(names, [estimate, low, high, *differences], strict=True))
    return pd.DataFrame(columns)


def _resample(sums: FloatArray, seed: int) -> FloatArray:
    rng, n_users = np.random.default_rng(seed), len(sums)
    per_block, blocks = max(_DRAWS_PER_BLOCK // n_users, 1), []
    for start in range(0, _N_RESAMPLES, per_block):
        n_rows = min(per_block, _N_RESAMPLES - start)
        draws = rng.integers(n_users, size=(n_rows, n_users)) + n_users * np.arange(n_rows)[:, None]
        blocks.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) @ sums)
    return np.vstack(blocks)


def _against_best(
    estimate: FloatArray, resampled: FloatArray, metric: Metric, confidence: float
) -> list[FloatArray]:
    """Return each difference from the best, its interval and its p-value.

    The best is picked after seeing the data, so the correction covers every pair of models: each
    difference is held against the largest studentised deviation of any pair (the max-t method).
    """
    best = estimate.argmin() if metric.is_error else estimate.argmax()
    deviation = resampled - estimate
    deviation = deviation[:, :, None] - deviation[:, None, :]
    error = np.maximum(deviation.std(axis=0), 1e-12)
    largest = (np.abs(deviation) / error).max(axis=(1, 2))

    # Models that differ only by single-precision rounding are the same, however consistently.
    is_level = np.isclose(estimate, estimate[best], rtol=1e-6, atol=0)
    difference = np.where(is_level, 0, estimate - estimate[best])
    margin = np.quantile(largest, confidence) * deviation[:, best].std(axis=0)
    exceeded = (largest[:, None] >= np.abs(difference) / error[best]).sum(axis=0)
    p_value = np.where(np.isnan(margin), np.nan, (1 + exceeded) / (1 + len(largest)))
    return [difference, difference - margin, difference + margin, p_value]
