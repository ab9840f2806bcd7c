"""Vectors in a byte for each factor, which screen a large catalogue for a single query.

One query uses each factor once, so its time goes to reading memory. A batch does not gain.
"""

from typing import NamedTuple, Self

import numpy as np

from skcross._typing import FloatArray
from skcross.parallel import kernel

_LANES = 32  # Rows are padded to whole vector instructions.


class Quantized(NamedTuple):
    """A vector is `levels` times its step, give or take the share `error` of its length."""

    levels: np.ndarray
    steps: FloatArray
    error: float

    @classmethod
    def of(cls, vectors: FloatArray) -> Self:
        """Round single-precision `vectors`."""
        levels = np.zeros((len(vectors), -(-vectors.shape[1] // _LANES) * _LANES), np.int8)
        steps = np.zeros(len(vectors), np.float32)
        return cls(levels, steps, _round(vectors, levels, steps))


NOT_QUANTIZED = Quantized(np.zeros((0, 0), np.int8), np.zeros(0, np.float32), 0.0)


@kernel(fastmath={"reassoc", "nnan"}, error_model="numpy")
def _round(vectors: FloatArray, levels: np.ndarray, steps: FloatArray) -> float:
    worst = 0.0
    for row, vector in enumerate(vectors):
        largest = np.float32(0)
        for factor in range(len(vector)):
            largest = max(largest, abs(vector[factor]))
        steps[row] = step = np.float32(np.maximum(largest / 127, 2.0**-126))
        lost = total = 0.0
        for factor in range(len(vector)):
            level, value = np.rint(vector[factor] / step), np.float64(vector[factor])
            levels[row, factor] = np.int32(level)
            lost += (value - np.float64(level) * step) ** 2
            total += value**2
        worst = max(worst, lost / total) if total else worst
    return np.sqrt(worst)


@kernel(fastmath=True, _nrt=False)
def multiply(vectors: Quantized, first: int, query: FloatArray, products: FloatArray) -> None:
    """Fill `products` for the vectors from `first` on. `query` is padded as they are."""
    for place in range(len(products)):
        row, total = np.uint64(first + place), np.float32(0)
        for factor in range(len(query)):
            total += np.float32(vectors.levels[row, factor]) * query[factor]
        products[place] = total * vectors.steps[row]
