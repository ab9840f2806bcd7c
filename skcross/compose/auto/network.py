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
        slopes = type(self)(*map(np.zeros_like, self))
        _add_gradient(self, lists, batch, slopes)
        return slopes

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
def _forward(network, pairs, user, softness):  # type: ignore[no-untyped-def]
    """Return one list's logits, its hidden layer, and each unit's slope.

    A unit is a rounded rectifier, ``(x + √(x² + softness)) / 2``.
    """
    hidden, shift = pairs @ network.pair_weights, user @ network.user_weights + network.hidden_bias
    slopes = np.empty_like(hidden)
    for item in range(len(hidden)):
        for unit in range(len(shift)):
            x = hidden[item, unit] + shift[unit]
            root = np.sqrt(x * x + np.float32(softness + 1e-30))
            hidden[item, unit] = (x + root) * np.float32(0.5)
            slopes[item, unit] = hidden[item, unit] / root
    return hidden @ network.output_weights + pairs @ network.linear_weights, hidden, slopes


@kernel()
def _logits(network, pairs, users, softness):  # type: ignore[no-untyped-def]
    logits = np.empty(pairs.shape[:2], pairs.dtype)
    for one in range(len(pairs)):
        logits[one] = _forward(network, pairs[one], users[one], softness)[0]
    return logits


@kernel(fastmath=True, error_model="numpy")
def _add_gradient(network, lists, batch, total):  # type: ignore[no-untyped-def]
    to_pairs, to_users, to_bias, to_output, to_linear = total
    for one in batch:
        pairs, user, gains = lists.pairs[one], lists.users[one], lists.gains[one]
        logits, hidden, by_unit = _forward(network, pairs, user, SOFTNESS)
        logits += lists.offsets[one]
        shares = np.exp(logits - logits.max())
        errors = shares * (gains.sum() / shares.sum()) - gains
        by_user = np.zeros_like(to_bias)
        for item in range(len(errors)):
            for unit in range(len(by_user)):
                by_unit[item, unit] *= errors[item] * network.output_weights[unit]
                by_user[unit] += by_unit[item, unit]
        to_pairs += pairs.T @ by_unit
        to_users += np.outer(user, by_user)
        to_bias += by_user
        to_output += errors @ hidden
        to_linear += errors @ pairs
