"""Adam for the small networks that train without torch."""

from collections.abc import Sequence

import numpy as np

from skcross._typing import FloatArray
from skcross.parallel import kernel


class Adam:
    """Updates contiguous arrays in place, with the decay rates 0.9 and 0.99.

    Parameters
    ----------
    weights : sequence of ndarray
        The arrays to learn.
    weight_decay : float
        The share of a weight that a step at rate 1 removes, as in AdamW.
    epsilon : float
        Gradients that stay below this size move a weight less than the others.
    """

    def __init__(
        self, weights: Sequence[FloatArray], weight_decay: float = 0.0, epsilon: float = 1e-8
    ) -> None:
        self._weights = [array.reshape(-1, copy=False) for array in weights]
        self._moments = [np.zeros((2, array.size), array.dtype) for array in weights]
        self._settings = weight_decay, epsilon
        self._n_steps = 0

    def step(self, gradients: Sequence[FloatArray], rate: float) -> None:
        """Move each array against its gradient."""
        self._n_steps += 1
        for weights, gradient, moments in zip(self._weights, gradients, self._moments, strict=True):
            _step(weights, gradient.ravel(), moments, self._n_steps, rate, *self._settings)


@kernel(fastmath=True, error_model="numpy")
def _step(weights, gradient, moments, n_steps, rate, weight_decay, epsilon):  # type: ignore[no-untyped-def]
    means, squares = moments[0], moments[1]
    mean_bias, square_bias = 1 - 0.9**n_steps, 1 - 0.99**n_steps
    for n, slope in enumerate(gradient):
        means[n] += 0.1 * (slope - means[n])
        squares[n] += 0.01 * (slope * slope - squares[n])
        spread = np.sqrt(squares[n] / square_bias) + epsilon
        weights[n] -= rate * (means[n] / mean_bias / spread + weight_decay * weights[n])
