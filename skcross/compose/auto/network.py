"""A network with one hidden layer that scores the items of a list, and its training.

It is compiled, as a step is so brief that NumPy's calls would keep threads waiting for the GIL.
"""

from typing import NamedTuple, Self

import numpy as np

from skcross._typing import FloatArray, IntArray
from skcross.linalg.adam import Adam
from skcross.parallel import kernel

SOFTNESS = 0.5

_N_HIDDEN = 32
_N_EPOCHS = 10
_LEAST_STEPS, _MOST_STEPS = 60, 1500
_LISTS_PER_STEP = 32
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 1.0


class TrainingLists(NamedTuple):
    """Lists to learn from: the features of their items and users, and two numbers for each item."""

    pairs: FloatArray
    users: FloatArray
    offsets: FloatArray
    gains: FloatArray


class Network(NamedTuple):
    """One hidden layer over the features of an item and of its user, beside a linear term."""

    pair_weights: FloatArray
    user_weights: FloatArray
    hidden_bias: FloatArray
    output_weights: FloatArray
    linear_weights: FloatArray

    @classmethod
    def random(cls, n_pair: int, n_user: int, rng: np.random.Generator) -> Self:
        """Return a network that is yet to be trained."""
        weights = (
            rng.normal(0, 0.5 / np.sqrt(n_pair), (n_pair, _N_HIDDEN)),
            rng.normal(0, 0.3 / np.sqrt(n_user), (n_user, _N_HIDDEN)),
            np.zeros(_N_HIDDEN),
            rng.normal(0, 0.05, _N_HIDDEN),
            np.zeros(n_pair),
        )
        return cls(*(array.astype(np.float32) for array in weights))

    def logits(
        self, pairs: FloatArray, users: FloatArray, softness: float = SOFTNESS
    ) -> FloatArray:
        """Return a number for each listed item. Lists are scored one by one, whatever the batch."""
        return _logits(self, pairs, users, softness)

    def gradient(self, lists: TrainingLists, batch: IntArray) -> Self:
        """Differentiate ``−Σ gains × log softmax(logits + offsets)`` over the lists in `batch`."""
        return type(self)(*_gradient(self, *(each.take(batch, axis=0) for each in lists)))

    def train(self, lists: TrainingLists, rng: np.random.Generator) -> None:
        """Run AdamW in place, with a rate that warms up and then falls to 0."""
        n_lists = len(lists.users)
        if not n_lists:
            return
        n_steps = np.clip(_N_EPOCHS * n_lists // _LISTS_PER_STEP, _LEAST_STEPS, _MOST_STEPS)
        order = np.concatenate([rng.permutation(n_lists) for _ in range(_N_EPOCHS)])
        adam = Adam(self, _WEIGHT_DECAY, epsilon=1e-4)
        for step, batch in enumerate(np.resize(order, (n_steps, _LISTS_PER_STEP)), 1):
            rate = _LEARNING_RATE * min(step / 10, 1) * (1 - step / n_steps)
            adam.step(self.gradient(lists, batch), rate)


@kernel(fastmath=True, error_model="numpy")
def _forward(network, pairs, users, softness):  # type: ignore[no-untyped-def]
    """Return some lists' logits, and for each of their items the hidden layer and its slopes.

    A unit is a rounded rectifier, ``(x + √(x² + softness)) / 2``.
    """
    n_lists, length, width = pairs.shape
    rows = pairs.reshape(n_lists * length, width)
    hidden, logits = rows @ network.pair_weights, rows @ network.linear_weights
    shifts, slopes = users @ network.user_weights + network.hidden_bias, np.empty_like(hidden)
    for one in range(n_lists):
        for row in range(np.uint64(one * length), np.uint64((one + 1) * length)):
            total = logits.dtype.type(0)
            for unit in range(hidden.shape[1]):
                x = hidden[row, unit] + shifts[one, unit]
                root = np.sqrt(x * x + np.float32(softness + 1e-30))
                value = (x + root) * np.float32(0.5)
                hidden[row, unit], slopes[row, unit] = value, value / root
                total += value * network.output_weights[unit]
            logits[row] += total
    return logits.reshape(n_lists, length), hidden, slopes


@kernel()
def _logits(network, pairs, users, softness):  # type: ignore[no-untyped-def]
    logits = np.empty(pairs.shape[:2], pairs.dtype)
    for one in range(len(pairs)):
        logits[one] = _forward(network, pairs[one : one + 1], users[one : one + 1], softness)[0][0]
    return logits


@kernel(fastmath=True, error_model="numpy")
def _gradient(network, pairs, users, offsets, gains):  # type: ignore[no-untyped-def]
    errors, hidden, by_unit = _forward(network, pairs, users, SOFTNESS)
    by_user, length = np.zeros((len(users), hidden.shape[1]), hidden.dtype), pairs.shape[1]
    for one in range(len(users)):
        logits = errors[one] + offsets[one]
        shares = np.exp(logits - logits.max())
        scale = gains[one].sum() / shares.sum()
        for place in range(length):
            errors[one, place] = error = shares[place] * scale - gains[one, place]
            row = np.uint64(one * length + place)
            for unit in range(hidden.shape[1]):
                by_unit[row, unit] *= error * network.output_weights[unit]
                by_user[one, unit] += by_unit[row, unit]
    rows, flat = pairs.reshape(len(hidden), pairs.shape[2]), errors.ravel()
    return rows.T @ by_unit, users.T @ by_user, by_user.sum(axis=0), flat @ hidden, flat @ rows
