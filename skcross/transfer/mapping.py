"""Functions from one domain's space to another's, learned from pairs of vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.linalg.adam import Adam

_N_STEPS = 200
_BATCH_SIZE = 256
_LEARNING_RATE = 0.015

#: Given the mapping and a batch of pairs, the gradients of one more term of the loss.
ExtraLoss: TypeAlias = Callable[["Mapping", IntArray], list[FloatArray]]


@dataclass(frozen=True)
class Mapping:
    """Affine layers with tanh between them.

    Attributes
    ----------
    layers : list of ndarray
        The weights of each layer, with its bias as the last row.
    """

    layers: list[FloatArray]

    @classmethod
    def linear(cls, inputs: FloatArray, outputs: FloatArray, penalty: float) -> Self:
        """Fit a ridge regression. The bias is penalised too, so that a few pairs say little."""
        inputs = _with_ones(inputs).astype(np.float64)
        normal = inputs.T @ inputs + penalty * np.eye(inputs.shape[1])
        return cls([np.linalg.solve(normal, inputs.T @ outputs).astype(np.float32)])

    @classmethod
    def perceptron(
        cls,
        inputs: FloatArray,
        outputs: FloatArray,
        penalty: float,
        rng: np.random.Generator,
        extra: ExtraLoss | None = None,
    ) -> Self:
        """Fit one hidden layer, twice as wide as the vectors, to the same loss by Adam."""
        n_pairs, width = inputs.shape
        hidden = rng.standard_normal((width + 1, 2 * width), np.float32) / width**0.5
        mapping = cls([hidden, np.zeros((2 * width + 1, width), np.float32)])
        adam = Adam(mapping.layers)
        for step in range(_N_STEPS):
            batch = rng.integers(n_pairs, size=min(_BATCH_SIZE, 4 * n_pairs))
            terms = [mapping.gradients(inputs[batch], mapping(inputs[batch]) - outputs[batch])]
            terms += [] if extra is None else [extra(mapping, batch)]
            gradients = [
                sum(parts) / len(batch) + penalty / n_pairs * layer
                for layer, *parts in zip(mapping.layers, *terms, strict=True)
            ]
            adam.step(gradients, _LEARNING_RATE * (1 - step / _N_STEPS))
        return mapping

    def __call__(self, vectors: FloatArray) -> FloatArray:
        """Map a row for each vector."""
        return self._inputs_of_layers(vectors)[-1] @ self.layers[-1]

    def gradients(self, vectors: FloatArray, errors: FloatArray) -> list[FloatArray]:
        """Back-propagate `errors`, the gradient of a loss by the images of `vectors`."""
        inputs = self._inputs_of_layers(vectors)
        gradients: list[FloatArray] = [inputs[-1].T @ errors]
        for depth in range(len(self.layers) - 1, 0, -1):
            errors = (errors @ self.layers[depth][:-1].T) * (1 - inputs[depth][:, :-1] ** 2)
            gradients.insert(0, inputs[depth - 1].T @ errors)
        return gradients

    def _inputs_of_layers(self, vectors: FloatArray) -> list[FloatArray]:
        inputs = [_with_ones(vectors)]
        for layer in self.layers[:-1]:
            inputs.append(_with_ones(np.tanh(inputs[-1] @ layer)))
        return inputs


def _with_ones(vectors: FloatArray) -> FloatArray:
    return np.column_stack([vectors, np.ones(len(vectors), vectors.dtype)])
