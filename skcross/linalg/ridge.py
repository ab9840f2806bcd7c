"""Split the solution of a ridge regression among its rows, which is how scores are explained."""

import numpy as np

from skcross._typing import FloatArray


def ridge_parts(
    rows: FloatArray, weights: FloatArray, targets: FloatArray, penalty: FloatArray
) -> FloatArray:
    """Return a vector for each of `rows`; together they add up to the solution ``x`` of::

        (penalty + Σ weight · row rowᵀ) x = Σ target · row

    `penalty` is a matrix. For an ordinary regression, a target is the weight times the value.
    """  # noqa: D400
    rows = rows.astype(np.float64)
    return np.linalg.solve(penalty + (rows.T * weights) @ rows, rows.T * targets).T
